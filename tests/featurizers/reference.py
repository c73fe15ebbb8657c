"""Each matrix the slow and obvious way, in ångström, with none of the package's code."""

import itertools

import numpy as np
from pymatgen.core import Structure
from scipy.special import erfc


def _steps(reach):
    return np.array(list(itertools.product(range(-reach, reach + 1), repeat=3)))


def _image_distances(crystal, i, j, reach):
    apart = crystal.frac_coords[j] - crystal.frac_coords[i]
    return np.sort(np.linalg.norm((apart - np.round(apart) + _steps(reach)) @ crystal.lattice.matrix, axis=1))


def _with_self_terms(structure, entry):
    z = structure.atomic_numbers
    sites = range(len(z))
    return np.array([[0.5 * z[i] ** 2.4 if i == j else z[i] * z[j] * entry(i, j) for j in sites] for i in sites])


def coulomb(structure):
    if isinstance(structure, Structure):
        return _with_self_terms(structure, lambda i, j: 1 / _image_distances(structure, i, j, 4)[0])
    return _with_self_terms(structure, lambda i, j: 1 / structure.get_distance(i, j))


def sine(crystal):
    f, lattice = crystal.frac_coords, crystal.lattice.matrix
    return _with_self_terms(crystal, lambda i, j: 1 / np.linalg.norm(np.sin(np.pi * (f[i] - f[j])) ** 2 @ lattice))


def ewald(crystal, form="interaction"):
    """Eqs. 17 to 22, summed at the paper's own screening parameter."""
    z, n, volume = crystal.atomic_numbers, len(crystal), crystal.volume
    a = np.sqrt(np.pi) * (0.01 * n / volume) ** (1 / 6)
    waves = _steps(9)[np.any(_steps(9), axis=1)] @ crystal.lattice.reciprocal_lattice.matrix
    squares = (waves**2).sum(axis=1)
    weights = 4 * np.pi / volume * np.exp(-squares / (4 * a * a)) / squares
    matrix = np.empty((n, n))
    for i, j in itertools.product(range(n), repeat=2):
        r = _image_distances(crystal, i, j, 9)[int(i == j) :]
        sums = (erfc(a * r) / r).sum() + weights @ np.cos(waves @ (crystal[i].coords - crystal[j].coords))
        if i == j:
            matrix[i, j] = z[i] ** 2 * (sums / 2 - a / np.sqrt(np.pi) - np.pi / (2 * volume * a * a))
        elif form == "interaction":
            matrix[i, j] = z[i] * z[j] * (sums - np.pi / (volume * a * a))
        else:
            constant = (z[i] ** 2 + z[j] ** 2) * a / np.sqrt(np.pi) + (z[i] + z[j]) ** 2 * np.pi / (2 * volume * a * a)
            matrix[i, j] = z[i] * z[j] * sums - constant
    return matrix


def _decays(crystal, i, j):
    z = crystal.atomic_numbers
    entries = z[i] * z[j] * np.exp(-_image_distances(crystal, i, j, 4))
    if i == j:
        entries[0] = 0.5 * z[i] ** 2.4
    return entries


def extended_neighbors(crystal, n_neighbors=26):
    rows = []
    for i in range(len(crystal)):
        others = np.concatenate([_decays(crystal, i, j)[int(i == j) :] for j in range(len(crystal))])
        rows.append([_decays(crystal, i, i)[0], *np.sort(others)[::-1][:n_neighbors]])
    return np.array(rows)


def extended_cells(crystal, n_cells=7):
    sites = range(len(crystal))
    return np.array([[_decays(crystal, i, j)[c] for c in range(n_cells) for j in sites] for i in sites])
