"""Seeded structures of any size, which nothing was tuned to, and the peers' calls on them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from ase import Atoms
from matminer.featurizers.structure import CoulombMatrix as MatminerCoulomb
from matminer.featurizers.structure import SineCoulombMatrix
from pymatgen.core import Composition, Molecule, Structure

from periodic_cm import CoulombMatrix, EwaldSumMatrix, ExtendedCoulombMatrix, SineMatrix

from .timing import Call

MATRICES = {"Coulomb": CoulombMatrix, "Sine": SineMatrix, "Ewald": EwaldSumMatrix, "Extended": ExtendedCoulombMatrix}
MATMINER = {"Coulomb": MatminerCoulomb, "Sine": SineCoulombMatrix}

_PERMUTATIONS = {"sorted": "sorted_l2", "eigenvalues": "eigenspectrum", "random": "random"}
_SPECIES = [Composition(symbol) for symbol in ("H", "Li", "C", "O", "Mg", "Si", "S", "Fe", "Sr", "Te", "Ba", "W")]


def crystals(sizes: Sequence[int]) -> list[Structure]:
    """Triclinic cells of up to four elements at 15 Å³ a site, with the sites on a shaken grid."""
    rng, made = np.random.default_rng(0), []
    for n in sizes:
        side = int(np.ceil(n ** (1 / 3) - 1e-9))
        places = np.array(np.unravel_index(rng.permutation(side**3)[:n], (side,) * 3)).T
        lattice = (np.eye(3) + rng.uniform(-0.15, 0.15, (3, 3))) * (15 * n) ** (1 / 3)
        species = rng.integers(len(_SPECIES), size=4)[rng.integers(4, size=n)]
        made.append(Structure(lattice, [_SPECIES[s] for s in species], (places + rng.uniform(0, 0.4, (n, 3))) / side))
    return made


def mixed_sizes(rows: int) -> list[int]:
    """From 2 to 20 sites, each equally often."""
    return [2 + (9 + 7 * row) % 19 for row in range(rows)]


def as_atoms(name: str, structures: Sequence[Any]) -> list[Atoms]:
    """DScribe's input. Its Coulomb matrix is not periodic, so that one is timed on molecules."""
    if name == "Coulomb":
        return [Atoms(s.atomic_numbers, s.cart_coords) for s in structures]
    return [Atoms(s.atomic_numbers, s.cart_coords, cell=s.lattice.matrix, pbc=True) for s in structures]


def our_input(name: str, structures: list[Any]) -> list[Any]:
    """Structures, or for the Coulomb matrix the same ``ase.Atoms`` that DScribe gets."""
    return as_atoms(name, structures) if name == "Coulomb" else structures


def dscribe(name: str, max_sites: int, output: str = "sorted") -> Any:
    """DScribe's descriptor for one of our outputs."""
    from dscribe import descriptors

    noise = {"sigma": 1.0} if output == "random" else {}
    kind = getattr(descriptors, MATRICES[name].__name__)
    return kind(max_sites, permutation=_PERMUTATIONS.get(output, "none"), **noise)


def dscribe_calls(name: str, structures: Sequence[Any], output: str = "sorted", jobs: int = 2) -> dict[str, Call]:
    """DScribe's batch call at each job count up to ``jobs``."""
    descriptor, atoms = dscribe(name, max(map(len, structures)), output), as_atoms(name, structures)
    return {
        "DScribe" + (f", {n_jobs} jobs" if n_jobs > 1 else ""): partial(descriptor.create, atoms, n_jobs=n_jobs)
        for n_jobs in range(1, jobs + 1)
    }


def matminer(name: str, structures: Sequence[Any], flatten: bool = True) -> tuple[Any, list[Any]]:
    """matminer's fitted featurizer and its input. It runs serially, since its pool is slower on these matrices."""
    entries = [Molecule(s.species, s.cart_coords) for s in structures] if name == "Coulomb" else list(structures)
    featurizer = MATMINER[name](flatten=flatten).fit(entries)
    featurizer.set_n_jobs(1)
    return featurizer, entries
