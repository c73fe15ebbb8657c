"""What the regressor and the classifier share: their options, the reading of X, the fit, and similarity."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from pymatgen.core import Element
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ...core.compiled import Floats, Ints
from ...core.errors import StructureError
from ...core.options import check_choice, check_count
from ...descriptors.sites.elements import element_table
from ...descriptors.sites.features import GROUPS, within_limits
from ...featurizers.columns import as_entries, describe_errors, is_dask
from ...featurizers.partitions import bad_rows_of_partitions
from ...geometry.batch import Batch
from ...geometry.objects import read_batch
from ..checks import read_groups, read_weights
from ..storage.steps import Path
from . import fitting
from .columns import Column, column_errors, encode_columns, fit_columns, range_notes, split_frame
from .description import Description
from .graphs import Graphs, build_graphs
from .importance import group_importances
from .network.checkpoint import Checkpoint
from .predictor import Predictor
from .preparation import Problem
from .similarity import nearest_places
from .sites import GROUP_OF, row_spans
from .storage import MAX_METRICS, load_model_of, save_model

_SITES_AT_ONCE = 30_000


class CrystalEstimator(BaseEstimator):
    """The base of ``CrystalRegressor`` and ``CrystalClassifier``, which document the options."""

    _kind: str
    predictor_: Predictor
    disorder: str
    n_metrics: int
    n_steps: int
    random_state: Any
    pbar: bool | None
    n_jobs: int | None
    without: Sequence[str]
    unrelaxed: bool
    learner: str
    n_epochs: int | None

    def describe(self, X: Any, columns: pd.DataFrame | None = None, ids: Any = None) -> Description:
        """Compute the site features once. ``fit``, ``predict`` and the others take the result, or parts of it, as X.

        Args:
            X: Structures, or a DataFrame of one structure column and further columns.
            columns: Further columns, if X has none.
            ids: The rows' labels, for ``nearest``; by default the index of X.
        """
        if hasattr(self, "predictor_") and self.predictor_.unrelaxed == self.unrelaxed:
            return self._describe(X, None, self.predictor_.table, self.unrelaxed, columns, ids)
        return self._describe(X, None, element_table(), self.unrelaxed, columns, ids)

    def bad_rows(self, X: Any, columns: pd.DataFrame | None = None) -> dict[int, str]:
        """Return the reason for each row, by position, that ``fit`` or ``predict`` would refuse."""
        if is_dask(X):
            return bad_rows_of_partitions(self, X)
        return self._read(X, self.predictor_.columns if hasattr(self, "predictor_") else None, columns)[2]

    def embed(self, X: Any) -> Floats:
        """Return (rows, dimensions): coordinates in which structures with like properties lie close together."""
        places = [self.predictor_.index.places(summaries) for summaries in self._summaries(X)]
        return np.vstack([np.empty((0, self.predictor_.index.projection.shape[1])), *places])

    def nearest(self, X: Any, k: int = 5, return_ids: bool = False) -> tuple[Floats, Any]:
        """Return the distances to each structure's ``k`` nearest training rows, and their positions in training.

        Both are (structures, k), nearest first. The distance is that of ``embed``. With ``return_ids``, the rows'
        labels in the index of the training data take the place of their positions.
        """
        check_is_fitted(self)
        index = self.predictor_.index
        check_count("k", k, len(index.rows))
        found = [nearest_places(index.places(index.rounded(s)), index.row_places, k) for s in self._summaries(X)]
        distances, positions = map(np.vstack, zip((np.empty((0, k)), np.empty((0, k), np.int64)), *found, strict=True))
        return distances, self.ids_[positions] if return_ids else positions

    def importances(self, X: Any, random_state: Any = 0) -> pd.Series:
        """Return how much each group of site features, the bonds, and each further column matter, largest first.

        Each is shuffled among the rows of X, and its importance is the mean absolute change of the predictions, as a
        share of their own mean absolute deviation. Up to 1000 rows are used.
        """
        check_is_fitted(self)
        rng, model = np.random.default_rng(check_random_state(random_state).randint(2**31)), self.predictor_
        described = self._describe(X, model.columns, model.table, model.unrelaxed, most=(1000, rng))
        if len(described) < 2:
            raise ValueError("importances needs at least 2 structures")
        shares = group_importances(model, self._encoded(described, model.columns), rng, self.n_jobs)
        return pd.Series(shares, name="importance").sort_values(ascending=False)

    def save(self, path: Path, metadata: dict[str, Any] | None = None) -> None:
        """Write the fitted model to one file of arrays and JSON. ``metadata`` comes back as ``metadata_``."""
        save_model(self, self._kind, path, metadata)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a model that ``save`` wrote."""
        return load_model_of(cls, cls._kind, path)  # type: ignore[no-any-return]

    @property
    def elements_(self) -> list[str]:
        """The symbols of the elements in the training data."""
        return [Element.from_Z(z + 1).symbol for z in np.flatnonzero(self.predictor_.seen).tolist()]

    @property
    def columns_(self) -> list[str]:
        """The names of the further columns that predictions need."""
        return [column.name for column in self.predictor_.columns]

    @property
    def learners_(self) -> dict[str, float]:
        """Each learner's share in the predictions, as a mean over the targets."""
        model = self.predictor_
        return {
            each.name: float(w[: model.n_targets].mean()) for each, w in zip(model.learners, model.shares, strict=True)
        }

    @property
    def ids_(self) -> np.ndarray:
        """The training rows' labels."""
        if self._ids is None:
            return np.arange(len(self.predictor_.index.rows))
        return np.array(json.loads(self._ids), object)

    def _check_options(self) -> None:
        for name in ("unrelaxed", "extensive", "per_site"):
            if getattr(self, name, False) not in (True, False):
                raise ValueError(f"{name} must be True or False, not {getattr(self, name)!r}")
        check_choice("disorder", self.disorder, ("error", "average"))
        check_choice("learner", self.learner, fitting.LEARNERS)
        check_count("n_metrics", self.n_metrics, MAX_METRICS)
        if self.n_epochs is not None:
            check_count("n_epochs", self.n_epochs, 100_000)
        if not isinstance(self.n_steps, Integral) or self.n_steps < 0:
            raise ValueError(f"n_steps must be a whole number from 0 up, not {self.n_steps!r}")
        if isinstance(self.without, str) or set(self.without) >= set(GROUPS):
            raise ValueError(f"without must be a list of some of the groups {list(GROUPS)}, not {self.without!r}")
        for group in self.without:
            check_choice("each name in without", group, GROUPS)

    def _read(self, X: Any, known: list[Column] | None, columns: Any = None) -> tuple[Batch, Any, dict[int, str]]:
        """The structures, the further columns, and the bad rows."""
        structures, frame = (X.batch, X.columns) if isinstance(X, Description) else split_frame(X)
        batch = within_limits(read_batch(as_entries(structures), self.disorder, n_jobs=self.n_jobs))
        if columns is not None and columns.shape[1]:
            if frame is not None or len(columns) != len(batch):
                raise ValueError(f"columns must have a row for each of the {len(batch)} structures, and X no columns")
            frame = columns.rename(columns=str)
        return batch, frame, column_errors(frame, known) | batch.errors

    def _read_all(self, X: Any, known: list[Column] | None, columns: Any = None) -> tuple[Batch, Any]:
        batch, frame, errors = self._read(X, known, columns)
        if errors:
            raise StructureError(describe_errors(errors, X) + " The method bad_rows lists all such rows.")
        return batch, frame

    def _describe(
        self,
        X: Any,
        known: list[Column] | None,
        table: Floats,
        unrelaxed: bool,
        columns: Any = None,
        ids: Any = None,
        most: tuple[int, np.random.Generator] | None = None,
    ) -> Description:
        batch, frame = self._read_all(X, known, columns)
        ids = pd.Index(_own_ids(X, len(batch)) if ids is None else ids)
        if len(ids) != len(batch):
            raise ValueError(f"ids has {len(ids)} labels for {len(batch)} structures")
        if most and len(batch) > most[0]:
            rows = most[1].permutation(len(batch))[: most[0]]
            batch, frame, ids = batch.take(rows), None if frame is None else frame.iloc[rows], ids[rows]
        elif _is_described(X, table, unrelaxed):
            return replace(X, columns=frame, ids=ids)
        return Description(batch, build_graphs(batch, table, unrelaxed, self.n_jobs), frame, ids, table, unrelaxed)

    @staticmethod
    def _encoded(described: Description, columns: list[Column]) -> Graphs:
        return replace(described.graphs, columns=encode_columns(described.columns, columns, len(described)))

    def _training_data(self, X: Any) -> Description:
        self._check_options()
        described = self._describe(X, None, element_table(), self.unrelaxed)
        if len(described) < 2:
            raise ValueError(f"fit needs at least 2 structures, but got {len(described)}")
        return described

    def _fit(
        self, described: Description, values: Floats, sample_weight: Any, groups: Any, checkpoint: Any, **kind: Any
    ) -> tuple[Problem, fitting.Fit]:
        columns = fit_columns(described.columns)
        problem = Problem(
            *(described.batch, self._encoded(described, columns), described.table, values),
            *(read_weights(sample_weight, len(described)), read_groups(groups, len(described))),
            used=~np.isin(GROUP_OF, list(self.without)),
            unrelaxed=bool(self.unrelaxed),
            **kind,
        )
        seed = int(check_random_state(self.random_state).randint(2**31))
        settings = fitting.Settings(
            *(self.learner, self.n_metrics, self.n_steps, self.n_epochs, seed, self.n_jobs, self.pbar, self._kind),
            None if checkpoint is None else Checkpoint(checkpoint),
        )
        result = fitting.fit(problem, columns, settings)
        self.predictor_, positions = result.predictor, described.ids.equals(pd.RangeIndex(len(described)))
        labels = [label if isinstance(label, int | str) else str(label) for label in described.ids.tolist()]
        self._ids = None if positions else json.dumps(labels, separators=(",", ":"))
        self.__dict__.pop("metadata_", None)
        return problem, result

    def _blocks(self, X: Any) -> Iterator[tuple[Graphs, Any]]:
        """Runs of rows of bounded size: their graphs, and their further columns as given."""
        check_is_fitted(self)
        model = self.predictor_
        batch, frame = self._read_all(X, model.columns)
        for start, stop in row_spans(batch.offsets, _SITES_AT_ONCE):
            if _is_described(X, model.table, model.unrelaxed):
                graphs = X.graphs.take(np.arange(start, stop))
            else:
                graphs = build_graphs(batch.part(start, stop), model.table, model.unrelaxed, self.n_jobs)
            columns = frame.iloc[start:stop] if model.columns else None
            yield replace(graphs, columns=encode_columns(columns, model.columns, stop - start)), columns

    def _summaries(self, X: Any) -> Iterator[Floats]:
        for graphs, _ in self._blocks(X):
            yield graphs.means(self.predictor_.learners[0].summaries(graphs, self.n_jobs))

    def _notes(self, graphs: Graphs, columns: Any, strains: Floats) -> list[str]:
        notes, outside = self.predictor_.notes(graphs, strains), range_notes(columns, self.predictor_.columns)
        return ["; ".join(own + ([outside[row]] if row in outside else [])) for row, own in enumerate(notes)]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = True
        return tags


def _own_ids(X: Any, rows: int) -> Any:
    if isinstance(X, Description):
        return X.ids
    return X.index if isinstance(X, pd.Series | pd.DataFrame) else range(rows)


def _is_described(X: Any, table: Floats, unrelaxed: bool) -> bool:
    return isinstance(X, Description) and X.unrelaxed == unrelaxed and np.array_equal(X.table, table)


def rows_of(problem: Problem, samples: Ints) -> Ints:
    """The distinct rows that hold some samples."""
    return np.unique(problem.graphs.owners[samples] if problem.per_site else samples)
