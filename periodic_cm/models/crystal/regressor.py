"""A regressor from structures to a property."""

import os
from collections.abc import Iterator, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from pymatgen.core import Element
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from ...core.compiled import Floats, Ints
from ...core.errors import StructureError
from ...core.options import check_choice, check_count
from ...descriptors.sites.elements import element_table
from ...descriptors.sites.features import GROUPS, SITE_COST, site_environments, within_limits
from ...featurizers.columns import as_entries, describe_errors, is_dask
from ...featurizers.partitions import predict_partitions
from ...geometry.batch import Batch
from ...geometry.objects import read_batch
from ..checks import read_targets
from .kernel.ensemble import fit_ensemble
from .sites import Sites, distinct_sites, elements_of, joined
from .storage import load_model_of, save_model

MAX_METRICS = 64
_SITES_AT_ONCE = 50_000


class _Block(NamedTuple):
    """A run of rows: their distinct sites; each row's multiplier; each given site's share of each distinct one."""

    sites: Sites
    sizes: Floats
    shares: sparse.csr_array
    offsets: Ints


class CrystalRegressor(RegressorMixin, BaseEstimator):
    """Predicts a property of crystals or molecules as the mean of a learned function of each site's environment.

    The function is a kernel ridge regression whose metric is learned in ``fit``; several metrics are averaged. A
    prediction does not depend on the cell, the order of the sites or the orientation. ``X`` is a list, Series or
    array of pymatgen ``Structure`` or ``Molecule`` objects or ``ase.Atoms``.

    Args:
        extensive: The target grows with the number of atoms, as a total energy does.
        disorder: ``"error"`` rejects partial occupancy; ``"average"`` weights each element of a site by its occupancy.
        n_metrics: How many metrics to learn and average. Fitting and predicting take time in proportion.
        n_steps: Optimiser steps for each metric.
        random_state: Seeds the metrics and the choice of calibration rows.
        pbar: Show a progress bar in ``fit``. ``None``: only on a terminal or in a notebook.
        n_jobs: Threads; ``None`` means all usable cores.
        without: Names of groups of site features to leave out, such as ``("Ewald",)``.

    Attributes:
        elements_: The symbols of the elements in the training data.
        validation_error_: The mean absolute leave-one-out error of rows that the metrics were not learned from.
            For an extensive target it is per atom.
    """

    def __init__(
        self,
        extensive: bool = False,
        disorder: str = "error",
        n_metrics: int = 6,
        n_steps: int = 120,
        random_state: Any = 0,
        pbar: bool | None = None,
        n_jobs: int | None = None,
        without: Sequence[str] = (),
    ) -> None:
        self.extensive = extensive
        self.disorder = disorder
        self.n_metrics = n_metrics
        self.n_steps = n_steps
        self.random_state = random_state
        self.pbar = pbar
        self.n_jobs = n_jobs
        self.without = without

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the metrics, solve for the site function, and calibrate the error bars."""
        self._check_options()
        batch = self._read(X)
        if len(batch) < 2:
            raise ValueError(f"fit needs at least 2 structures, but got {len(batch)}")
        targets = read_targets(y, len(batch))
        if targets.size != len(batch):
            raise ValueError(f"y has {targets.shape[1]} columns: fit one CrystalRegressor for each")
        table = element_table()

        def describe(part: Batch, _: slice) -> tuple[Sites, Floats]:
            environments = site_environments(part, table)
            return distinct_sites(environments)[0].rounded(), environments.atoms

        parts, atoms = zip(*batch.map_parts(describe, self.n_jobs, SITE_COST), strict=True)
        sites = joined(parts)
        del parts
        targets = targets.ravel() / (np.concatenate(atoms) if self.extensive else 1)
        used = np.array([group not in self.without for group, labels in GROUPS.items() for _ in labels])
        seed = check_random_state(self.random_state).randint(2**31)
        total, hidden = 2 * self.n_metrics * (self.n_steps + 1), None if self.pbar is None else not self.pbar
        with tqdm(total=total, desc="CrystalRegressor", disable=hidden, bar_format="{l_bar}{bar}| {elapsed}") as bar:
            self.ensemble_, self.validation_error_ = fit_ensemble(
                sites, targets, used, self.n_metrics, self.n_steps, seed, self.n_jobs, bar.update
            )
        self.element_table_, self.extensive_ = table, bool(self.extensive)
        self.elements_ = [Element.from_Z(z + 1).symbol for z in np.unique(elements_of(sites.features)).tolist()]
        self.__dict__.pop("metadata_", None)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict, in blocks of bounded memory. For a Dask Series the result is lazy.

        With ``return_std``, also return error bars, of which ±1.645 hold the truth for 90% of structures like those
        in training.
        """
        check_is_fitted(self)
        if is_dask(X):
            return predict_partitions(self, X, return_std)
        means, stds = [np.empty(0)], [np.empty(0)]
        for block in self._blocks(X):
            members = block.sites.means(self.ensemble_.site_values(block.sites.features, self.n_jobs).T).T
            means.append(members.mean(axis=0) * block.sizes)
            if return_std:
                stds.append(self.ensemble_.std(block.sites, members) * block.sizes)
        return (np.concatenate(means), np.concatenate(stds)) if return_std else np.concatenate(means)

    def site_contributions(self, X: Any) -> list[Floats]:
        """Return an array for each structure, with one number for each of its sites. They add up to the prediction."""
        contributions = []
        for block in self._blocks(X):
            values = self.ensemble_.site_values(block.sites.features, self.n_jobs).mean(axis=0)
            contributions += np.split(block.shares @ (values * block.sizes[block.sites.owners]), block.offsets[1:-1])
        return contributions

    def nearest(self, X: Any, k: int = 5) -> tuple[Floats, Ints]:
        """Return the distances to each structure's ``k`` nearest training structures, and their positions in training.

        Both are (structures, k), nearest first. The distance is that between mean site features, in the learned metric.
        """
        check_is_fitted(self)
        check_count("k", k, len(self.ensemble_.means))
        found = [self.ensemble_.nearest(block.sites, k) for block in self._blocks(X)]
        distances, positions = zip((np.empty((0, k)), np.empty((0, k), np.int64)), *found, strict=True)
        return np.vstack(distances), np.vstack(positions)

    def bad_rows(self, X: Any) -> dict[int, str]:
        """Return the reason for each structure, by position, that ``fit`` or ``predict`` would refuse."""
        return self._batch(X).errors

    def save(self, path: str | os.PathLike[str], metadata: dict[str, Any] | None = None) -> None:
        """Write the fitted model to one file of arrays and JSON. ``metadata`` comes back as ``metadata_``."""
        save_model(self, "CrystalRegressor", path, metadata)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model that ``save`` wrote."""
        return load_model_of(cls, "CrystalRegressor", path)

    def _check_options(self) -> None:
        if self.extensive not in (True, False):
            raise ValueError(f"extensive must be True or False, not {self.extensive!r}")
        check_count("n_metrics", self.n_metrics, MAX_METRICS)
        if not isinstance(self.n_steps, Integral) or self.n_steps < 0:
            raise ValueError(f"n_steps must be a whole number from 0 up, not {self.n_steps!r}")
        if isinstance(self.without, str) or set(self.without) >= set(GROUPS):
            raise ValueError(f"without must be a list of some of the groups {list(GROUPS)}, not {self.without!r}")
        for group in self.without:
            check_choice("each name in without", group, GROUPS)

    def _batch(self, X: Any) -> Batch:
        return within_limits(read_batch(as_entries(X), self.disorder, n_jobs=self.n_jobs))

    def _read(self, X: Any) -> Batch:
        batch = self._batch(X)
        if batch.errors:
            raise StructureError(describe_errors(batch.errors, X) + " The method bad_rows lists all such rows.")
        return batch

    def _blocks(self, X: Any) -> Iterator[_Block]:
        check_is_fitted(self)
        batch = self._read(X)
        cuts = np.flatnonzero(np.diff(batch.offsets[:-1] // _SITES_AT_ONCE, prepend=-1)).tolist()

        def describe(part: Batch, _: slice) -> tuple[Sites, Any, Floats]:
            every = site_environments(part, self.element_table_)
            sites, groups = distinct_sites(every)
            shares = sparse.coo_array((every.weights, (every.sources, groups)))
            return sites, shares, every.atoms if self.extensive_ else np.ones(len(part))

        for start, stop in pairwise([*cuts, len(batch)]):
            rows = batch.part(start, stop)
            sites, shares, sizes = zip(*rows.map_parts(describe, self.n_jobs, SITE_COST), strict=True)
            yield _Block(joined(sites), np.concatenate(sizes), sparse.block_diag(shares, "csr"), rows.offsets)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ensemble_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = True
        return tags
