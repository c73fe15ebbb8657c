"""Small structures, and the ways of saving one crystal differently."""

import numpy as np
from pymatgen.core import Lattice, Molecule, Structure
from scipy.stats import ortho_group

from periodic_cm import CoulombMatrix, EnvironmentFingerprint, EwaldSumMatrix, ExtendedCoulombMatrix, SineMatrix

MATRICES = CoulombMatrix, SineMatrix, EwaldSumMatrix, ExtendedCoulombMatrix
FEATURIZERS = *MATRICES, EnvironmentFingerprint
FCC = np.array([[0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]])


def rock_salt(a=5.64):
    return Structure(a * FCC, ["Na", "Cl"], [[0, 0, 0], [0.5, 0.5, 0.5]])


def perovskite():
    sites = [[0, 0, 0], [0.5, 0.5, 0.5], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]]
    return Structure(Lattice.cubic(3.905), ["Sr", "Ti", "O", "O", "O"], sites)


def symmetric_crystals():
    """Crystals whose sites tie and whose lattices have several reduced bases."""
    group = Structure.from_spacegroup
    return {
        "rock salt": rock_salt(),
        "perovskite": perovskite(),
        "diamond": Structure(3.567 * FCC, ["C", "C"], [[0, 0, 0], [0.25, 0.25, 0.25]]),
        "bcc iron": group("Im-3m", Lattice.cubic(2.87), ["Fe"], [[0, 0, 0]]),
        "wurtzite": group(186, Lattice.hexagonal(3.25, 5.21), ["Zn", "O"], [[1 / 3, 2 / 3, 0], [1 / 3, 2 / 3, 0.382]]),
        "rutile": group(136, Lattice.tetragonal(4.594, 2.959), ["Ti", "O"], [[0, 0, 0], [0.305, 0.305, 0]]),
        "selenium": group(152, Lattice.hexagonal(4.366, 4.954), ["Se"], [[0.225, 0, 1 / 3]]),
    }


def triclinic(seed=0, species=("Fe", "O", "O", "Li")):
    """A crystal with no symmetry, whose sites are well apart."""
    rng = np.random.default_rng(seed)
    corners = np.indices((2, 2, 2)).reshape(3, -1).T[rng.permutation(8)[: len(species)]]
    return Structure(
        np.diag([3.6, 4.3, 5.1]) + rng.uniform(-0.7, 0.7, (3, 3)),
        species,
        corners / 2 + rng.uniform(-0.1, 0.1, (len(species), 3)),
    )


def formaldehyde():
    return Molecule(["C", "O", "H", "H"], [[0, 0, 0], [0.02, 0, 1.21], [0.94, 0.03, -0.58], [-0.91, 0, -0.6]])


def rebuilt(crystal, lattice=None, positions=None):
    lattice = crystal.lattice.matrix if lattice is None else lattice
    positions = crystal.cart_coords if positions is None else positions
    return Structure(lattice, crystal.species_and_occu, positions, coords_are_cartesian=True)


def shuffled(crystal, rng):
    return type(crystal).from_sites([crystal[i] for i in rng.permutation(len(crystal))])


def rotated(crystal, rng, sign=1):
    turn = ortho_group.rvs(3, random_state=rng)
    turn *= sign * np.sign(np.linalg.det(turn))
    return rebuilt(crystal, crystal.lattice.matrix @ turn, crystal.cart_coords @ turn)


def reflected(crystal, rng):
    return rotated(crystal, rng, sign=-1)


def translated(crystal, rng):
    return rebuilt(crystal, positions=crystal.cart_coords + rng.uniform(-9, 9, 3))


def unwrapped(crystal, rng):
    steps = rng.integers(-4, 5, (len(crystal), 3))
    return rebuilt(crystal, positions=crystal.cart_coords + steps @ crystal.lattice.matrix)


def rebased(crystal, rng):
    change = np.eye(3)[rng.permutation(3)]
    for _ in range(4):
        i, j = rng.permutation(3)[:2]
        change[i] += rng.choice([-2, -1, 1, 2]) * change[j]
    return rebuilt(crystal, change @ crystal.lattice.matrix)


def supercell(crystal, rng):
    scaling = np.diag(rng.permutation([1, 2, rng.integers(1, 4)])) + np.triu(rng.integers(-1, 2, (3, 3)), 1)
    return crystal * scaling


TRANSFORMATIONS = shuffled, rotated, reflected, translated, unwrapped, rebased, supercell


def disguised(crystal, rng):
    """The crystal after all the exact transformations."""
    for transformation in reversed(TRANSFORMATIONS):
        crystal = transformation(crystal, rng)
    return crystal


def rounded(crystal, rng, decimals):
    """The crystal as a CIF holds it, with another origin so that every coordinate is rounded."""
    lattice = Lattice.from_parameters(*np.round(crystal.lattice.parameters, decimals))
    return shuffled(Structure(lattice, crystal.species, np.round(crystal.frac_coords + rng.random(3), decimals)), rng)


def change(before, after):
    """The largest change in each vector, as a share of its largest entry."""
    return np.abs(np.asarray(after) - before).max(axis=-1) / np.abs(before).max(axis=-1)
