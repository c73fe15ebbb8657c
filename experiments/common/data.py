"""Data sets, their splits, and their cached features."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from periodic_cm.datasets import load_mp3938, load_qm7, standard_split
from periodic_cm.paper import N_TRAIN

from .keys import cache_key
from .run import Run

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

TRAINING_SHARE = N_TRAIN / 3938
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

    @cached_property
    def sites(self) -> Ints:
        return np.array([len(structure) for structure in self.structures])

    def subset(self, rows: Ints) -> "Dataset":
        """Some of the rows, with the training share of the standard splits."""
        return Dataset(self.take(rows), self.y[rows], round(len(rows) * TRAINING_SHARE))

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
    small = np.flatnonzero(data.sites <= np.sort(data.sites)[min(max(QUICK_ROWS, len(data.y) // 4), len(data.y) - 1)])
    return data.subset(np.random.default_rng(0).permutation(small)[:QUICK_ROWS])


@cache
def crystals(quick: bool = False) -> Dataset:
    """The paper's 3938 crystals and their formation energies in eV/atom."""
    if quick:
        return shrunk(crystals(False))
    with warnings.catch_warnings(action="ignore"):  # pymatgen: noble gases have no electronegativity
        table = load_mp3938()
    return Dataset(list(table.structure), table.formation_energy_per_atom.to_numpy(), N_TRAIN)


@cache
def molecules(quick: bool = False) -> Dataset:
    """QM7 and its atomization energies in eV per molecule."""
    if quick:
        return shrunk(molecules(False))
    table = load_qm7()
    energies = table.atomization_energy_per_atom * table.structure.map(len)
    return Dataset(list(table.structure), energies.to_numpy(), N_TRAIN)


def featurize(featurizer: Any, structures: list[Any]) -> Floats:
    """The features of a fitted featurizer. Where another library's fails on a structure, the row is NaN."""
    with warnings.catch_warnings(action="ignore"):
        if type(featurizer).__module__.startswith("periodic_cm."):
            return featurizer.transform(structures)
        # With ignore_errors, matminer would take Ctrl-C for a bad structure, and its NaN row would be cached.
        rows = np.full((len(structures), len(featurizer.feature_labels())), np.nan)
        for row, structure in zip(rows, structures, strict=True):
            with suppress(Exception):
                row[:] = np.real(featurizer.featurize(structure))
        return rows


def fitted_copy(featurizer: Any, structures: list[Any]) -> Any:
    # matminer's StructureComposition.fit returns another object than itself.
    copy = deepcopy(featurizer)
    with warnings.catch_warnings(action="ignore"):
        copy.fit(structures)
    return copy


def features(run: Run, featurizer: Any, data: Dataset) -> Floats:
    """Featurize a data set in cached chunks. ``fit`` sees every structure, to learn the padding, and no target."""
    name, key = type(featurizer).__name__, cache_key((featurizer, data.structures_key, CHUNK_ROWS))
    fitted = cache(lambda: fitted_copy(featurizer, data.structures))

    def chunk(start: int) -> Floats:
        return run.cached(name, lambda: featurize(fitted(), data.structures[start : start + CHUNK_ROWS]), key, start)

    columns = np.vstack([chunk(start) for start in tqdm(range(0, len(data.y), CHUNK_ROWS), name, leave=False, delay=1)])
    if np.isnan(columns).all():
        # This raises the featurizer's own error, if there is one.
        fitted().featurize(data.structures[0])
        raise ValueError(f"{name} gave only NaN")
    return columns
