"""Site environments as a matminer site featurizer."""

from dataclasses import dataclass, field
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matminer.featurizers.base import BaseFeaturizer
from pymatgen.core import Structure

from ..core.compiled import Floats, Ints
from ..descriptors.sites.features import LABELS, SITE_COST, within_limits
from ..descriptors.sites.moments import site_means
from ..geometry.batch import Batch
from ..geometry.objects import is_structure, read_batch
from .batching import BatchFeaturizerMixin, Progress, check_output_size
from .citations import FABER_2015
from .columns import as_entries, intact, is_dask


class _Sites(NamedTuple):
    """Distinct structures, the site of theirs that each entry asks for, and the reasons for bad entries."""

    batch: Batch
    sites: Ints
    errors: dict[int, str]


@dataclass(frozen=True)
class _Snapshot:
    """A copy of a structure that compares by value, so that a change in place makes it another."""

    contents: tuple[object, ...]
    batch: Batch = field(compare=False)


@lru_cache(maxsize=4)
def _recent_features(snapshot: _Snapshot) -> Floats:
    return site_means(snapshot.batch)


class SiteEnvironment(BatchFeaturizerMixin, BaseFeaturizer):
    """A site's element and what surrounds it, in a crystal or a molecule.

    It extends the rows of the extended Coulomb and Ewald matrices of Faber et al., Int. J. Quantum Chem. 115, 1094
    (2015), from nuclear charge to element properties. An entry is a structure and the index of one of its sites. All
    sites of a structure are computed together, once; ``featurize_sites`` returns them all. ``fit`` is not needed.

    Features:
        environment x - The site feature x, such as coordination or bond order q4. There are 141, all of order one.

    Args:
        disorder: ``"error"`` rejects partial occupancy; ``"average"`` gives a mixed site the mean of its elements'
            features, weighted by occupancy.
        n_jobs: Threads; ``None`` means all usable cores.
    """

    def __init__(self, disorder: str = "error", n_jobs: int | None = None) -> None:
        self.disorder = disorder
        self.n_jobs = n_jobs

    def _load_kernels(self) -> None:
        self.featurize(Structure(3 * np.eye(3), ["H"], [[0, 0, 0]]), 0)

    def _structures(self, structures: Any) -> Batch:
        return within_limits(read_batch(structures, self.disorder, n_jobs=self.n_jobs))

    def _all_sites(self, batch: Batch) -> Floats:
        check_output_size(len(batch.charges) * len(LABELS))
        features = np.empty((len(batch.charges), len(LABELS)))

        def fill(part: Batch, rows: slice) -> None:
            if len(part.charges):
                features[batch.offsets[rows.start] : batch.offsets[rows.stop]] = site_means(part)

        batch.map_parts(fill, self.n_jobs, SITE_COST)
        return features

    def featurize(self, structure: Any, idx: int) -> Floats:  # type: ignore[override]
        """Return the features of site ``idx``. The other sites of the same structure are then looked up."""
        batch = self._structures([structure])
        error = batch.errors.get(0) or _index_error(idx, len(batch.charges))
        if error:
            self._raise_error_of_one({0: error}, structure)
        contents = *(array.tobytes() for array in batch.arrays), *batch.mixtures.items()
        return np.array(_recent_features(_Snapshot(contents, batch))[int(idx)])

    def featurize_sites(self, structures: Any) -> Any:
        """Return a (sites, features) array for one structure, or a list of them for a column of structures."""
        is_one = is_structure(structures)
        batch = self._structures([structures] if is_one else as_entries(structures))
        if is_one:
            self._raise_error_of_one(batch.errors, structures)
            return self._all_sites(batch)
        self._raise_errors(batch, structures, " Remove the bad rows.")
        return np.split(self._all_sites(batch), batch.offsets[1:])[:-1]

    def _entries(self, column: Any) -> list[Any]:
        column = intact(column.compute()) if is_dask(column) else column
        entries = list(column.to_numpy(object) if isinstance(column, pd.DataFrame | pd.Series) else column)
        if not all(isinstance(entry, tuple | list | np.ndarray) and len(entry) == 2 for entry in entries):
            raise ValueError(
                "SiteEnvironment takes pairs of a structure and a site's index, or two such columns. "
                "For all sites of each structure, call featurize_sites."
            )
        return entries

    def _read(self, entries: list[Any]) -> _Sites:
        distinct = {id(structure): structure for structure, _ in entries}
        rows = dict(zip(distinct, range(len(distinct)), strict=True))
        batch = self._structures(list(distinct.values()))
        offsets, sites, errors = batch.offsets.tolist(), np.zeros(len(entries), np.int64), {}
        for position, (structure, idx) in enumerate(entries):
            row = rows[id(structure)]
            size = offsets[row + 1] - offsets[row]
            if error := batch.errors.get(row) or _index_error(idx, size):
                errors[position] = error
            else:
                sites[position] = offsets[row] + int(idx) % size
        return _Sites(batch, sites, errors)

    def _compute(self, batch: _Sites, progress: Progress) -> Floats:
        check_output_size(len(batch.sites) * len(LABELS))
        features, order = np.empty((len(batch.sites), len(LABELS))), np.argsort(batch.sites)
        wanted, offsets = batch.sites[order], batch.batch.offsets

        def fill(part: Batch, rows: slice) -> None:
            first, last = np.searchsorted(wanted, offsets[[rows.start, rows.stop]])
            if len(part.charges):
                features[order[first:last]] = site_means(part)[wanted[first:last] - offsets[rows.start]]

        batch.batch.map_parts(fill, self.n_jobs, SITE_COST)
        if progress is not None:
            progress(len(features))
        return features

    def featurize_wrapper(self, x: Any, return_errors: bool = False, ignore_errors: bool = False) -> list[Any]:
        """Featurize one row of arguments for ``MultipleFeaturizer``, which goes site by site."""
        try:
            return [*self.featurize(*x).tolist(), *[np.nan] * return_errors]
        except self._row_error:
            return super().featurize_wrapper(x, return_errors, ignore_errors)

    def precheck(self, structure: Any, idx: int = 0) -> bool:  # type: ignore[override]
        """Whether a site can be featurized."""
        return not self.bad_rows([(structure, idx)])

    def feature_labels(self) -> list[str]:
        """Return the columns' names."""
        return [f"environment {label}" for label in LABELS]

    def citations(self) -> list[str]:
        """The papers to cite, as BibTeX."""
        return [FABER_2015]


def _index_error(idx: Any, size: int) -> str | None:
    # A gap in a column of indices makes pandas hold the others as floats.
    if isinstance(idx, Real) and not isinstance(idx, bool) and -size <= float(idx) < size and float(idx).is_integer():
        return None
    return f"it has no site {idx!r}. Give a whole number from 0 to {size - 1}."
