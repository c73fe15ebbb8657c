"""Data sets, their splits, and their cached features."""

import warnings
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from periodic_cm.datasets import load_mp3938, load_qm7, standard_split

from .keys import cache_key
from .run import Run

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

QUICK_ROWS = 80
CHUNK_ROWS = 200


@dataclass(frozen=True, eq=False)
class Dataset:
    """Structures and their targets. Each split trains on ``n_train`` rows and tests on the rest."""

    structures: list[Any]
    y: Floats
    n_train: int

    @cached_property
    def structures_key(self) -> str:
        return str(joblib.hash([_as_bytes(structure) for structure in self.structures]))

    @property
    def cache_key(self) -> str:
        return str(joblib.hash((self.structures_key, self.y.tobytes(), self.n_train)))

    def split(self, seed: int, n_train: int | None = None) -> tuple[Ints, Ints]:
        """The first ``n_train`` training rows of a standard split, and its whole test part."""
        train, test = standard_split(len(self.y), seed, self.n_train)
        return train[:n_train], test

    def take(self, rows: Sequence[int] | Ints) -> list[Any]:
        return [self.structures[row] for row in rows]


def _as_bytes(structure: Any) -> bytes:
    lattice = structure.lattice.matrix.tobytes() if hasattr(structure, "lattice") else b""
    return " ".join(site.species_string for site in structure).encode() + structure.cart_coords.tobytes() + lattice


def shrunk(data: Dataset) -> Dataset:
    """A few of the smaller structures, for ``--quick``."""
    sites = np.array([len(structure) for structure in data.structures])
    rows = np.random.default_rng(0).permutation(np.flatnonzero(sites <= np.quantile(sites, 0.25)))[:QUICK_ROWS]
    return Dataset(data.take(rows), data.y[rows], len(rows) * 3 // 4)


@cache
def crystals(quick: bool = False) -> Dataset:
    """The paper's 3938 crystals and their formation energies in eV/atom."""
    if quick:
        return shrunk(crystals(False))
    with warnings.catch_warnings(action="ignore"):  # pymatgen: noble gases have no electronegativity
        table = load_mp3938()
    return Dataset(list(table.structure), table.formation_energy_per_atom.to_numpy(), 3000)


@cache
def molecules(quick: bool = False) -> Dataset:
    """QM7 and its atomization energies in eV per molecule."""
    if quick:
        return shrunk(molecules(False))
    table = load_qm7()
    energies = table.atomization_energy_per_atom * table.structure.map(len)
    return Dataset(list(table.structure), energies.to_numpy(), 3000)


def featurize(featurizer: Any, structures: list[Any]) -> Floats:
    """The features of a fitted matminer featurizer. The row of a structure that it cannot read is NaN."""
    with warnings.catch_warnings(action="ignore"):
        return np.array(featurizer.featurize_many(structures, ignore_errors=True, pbar=False), dtype=float)


def features(run: Run, featurizer: Any, data: Dataset) -> Floats:
    """Featurize a data set in cached chunks. ``fit`` sees every structure, to learn the padding, and no target."""
    name, key = type(featurizer).__name__, cache_key(featurizer, data.structures_key)

    @cache
    def fitted() -> Any:
        with warnings.catch_warnings(action="ignore"):
            return deepcopy(featurizer).fit(data.structures)

    def chunk(start: int) -> Floats:
        return run.cached(name, lambda: featurize(fitted(), data.structures[start : start + CHUNK_ROWS]), key, start)

    return np.vstack([chunk(start) for start in tqdm(range(0, len(data.y), CHUNK_ROWS), name, leave=False, delay=1)])
