"""A regressor from structures to one or more properties."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from ...core.compiled import Floats, Ints
from ...core.options import check_choice, check_count
from ...featurizers.columns import describe_errors, is_dask
from ...featurizers.partitions import predict_partitions
from ..groups import copy_groups
from ..storage.steps import Path
from .base import CrystalEstimator, rows_of
from .copies import CLOSE, signatures
from .fitting import Fit
from .graphs import Graphs
from .labels import on_given_sites, read_site_values, read_values
from .preparation import Problem
from .remarks import GROWS_WITH_CELL, conflicting_rows, grows_with_cell
from .selection import GOALS, choose
from .targets import TRANSFORMS


class Assessment(NamedTuple):
    """Predictions with their error bars and intervals, each shaped like y, and a remark or "" for each row."""

    mean: Any
    std: Any
    low: Any
    high: Any
    notes: list[str]


class CrystalRegressor(MultiOutputMixin, RegressorMixin, CrystalEstimator):
    """Predicts properties of crystals or molecules from the mean of a learned function of each site's surroundings.

    The function is a kernel ridge regression with a learned metric, a message-passing network, or a blend of the two;
    ``fit`` chooses. A prediction does not depend on the cell, the order of the sites or the orientation.

    ``X`` is a list, Series or array of pymatgen ``Structure`` or ``Molecule`` objects or ``ase.Atoms``; or a DataFrame
    of one such column and further numeric or categorical columns, such as a temperature.

    Args:
        extensive: The target grows with the number of atoms, as a total energy does.
        disorder: ``"error"`` rejects partial occupancy; ``"average"`` weights each element of a site by its occupancy.
        n_metrics: How many kernels to learn and average.
        n_steps: Optimiser steps for each kernel's metric.
        random_state: Seeds the training and the choice of calibration rows.
        pbar: Show a progress bar in ``fit``. ``None``: only on a terminal or in a notebook.
        n_jobs: Threads; ``None`` means all usable cores.
        without: Names of groups of site features to leave out, such as ``("Ewald",)``.
        unrelaxed: Learn, from relaxed crystals, the property that a rough structure will have once it is relaxed.
        per_site: ``y`` holds an array for each structure, with a value or NaN for each of its sites.
        learner: ``"auto"``, or ``"kernel"``, ``"network"`` or ``"blend"`` to choose for yourself.
        n_epochs: The networks' passes over the data; ``None`` chooses by the size of the data.
        target_transform: ``"auto"`` chooses by validation, ``"none"`` learns the values as they are, and ``"log"``
            learns their logarithms, which keeps predictions positive and makes errors relative.

    Attributes:
        validation_error_: The mean absolute error of held-out training rows, per atom for an extensive target; an
            array if there are several targets.
        baseline_error_: The same for guessing the median.
        outliers_: The positions of the rows whose labels were wild, and were left out.
        conflicts_: Arrays of the positions of rows with equal inputs and very different labels.
        notes_: Remarks on the training data, as sentences.
        target_names_: The names of the columns of ``y``, or None.
    """

    _kind = "CrystalRegressor"

    def __init__(
        self,
        extensive: bool = False,
        disorder: str = "error",
        n_metrics: int = 4,
        n_steps: int = 120,
        random_state: Any = 0,
        pbar: bool | None = None,
        n_jobs: int | None = None,
        without: Sequence[str] = (),
        unrelaxed: bool = False,
        per_site: bool = False,
        learner: str = "auto",
        n_epochs: int | None = None,
        target_transform: str = "auto",
    ) -> None:
        self.extensive = extensive
        self.disorder = disorder
        self.n_metrics = n_metrics
        self.n_steps = n_steps
        self.random_state = random_state
        self.pbar = pbar
        self.n_jobs = n_jobs
        self.without = without
        self.unrelaxed = unrelaxed
        self.per_site = per_site
        self.learner = learner
        self.n_epochs = n_epochs
        self.target_transform = target_transform

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, checkpoint: Path | None = None
    ) -> Self:
        """Train the learners, and calibrate the error bars.

        Args:
            X: The structures, perhaps with further columns.
            y: (rows,); or (rows, targets), with NaN where a value is unknown; or, with ``per_site``, an array for
                each structure.
            sample_weight: How much each row counts. A row of weight 0 is left out.
            groups: A label for each row. Validation holds out rows with one label together, as it does copies.
            checkpoint: A file in which a long fit keeps its state. The same call resumes from it after a kill.
        """
        if self.per_site is True and (self.extensive or self.unrelaxed):
            raise ValueError("per_site=True cannot be combined with extensive=True or unrelaxed=True")
        check_choice("target_transform", self.target_transform, TRANSFORMS)
        if self.target_transform == "log" and self.extensive:
            raise ValueError("target_transform='log' cannot be combined with extensive=True")
        described = self._training_data(X)
        if self.per_site:
            values, flat = read_site_values(y, described.graphs)
        else:
            values = read_values(y, len(described))
            values, flat = values.reshape(len(described), -1), values.ndim == 1
            _refuse_target_in_columns(described.columns, values)
        kind = {"per_site": bool(self.per_site), "extensive": bool(self.extensive), "classes": False}
        if self.target_transform == "log" and (values <= 0).any():
            sample = np.argmax((values <= 0).any(axis=1))
            row = int(described.graphs.owners[sample] if self.per_site else sample)
            raise ValueError(describe_errors({row: "target_transform='log' needs a value above 0."}, X))
        problem, result = self._fit(
            described, values, sample_weight, groups, checkpoint, transform=self.target_transform, **kind
        )
        names = y.columns if isinstance(y, pd.DataFrame) else [y.name] if getattr(y, "name", None) is not None else []
        self._flat, self.target_names_ = flat, list(map(str, names)) or None
        self._report(problem, result)
        return self

    def _report(self, problem: Problem, result: Fit) -> None:
        model, graphs = self.predictor_, problem.graphs
        values, held_out = np.where(result.wild, np.nan, problem.values), result.held_out
        if model.element_fit is not None:
            values = values / graphs.atoms[:, None]
            linear = (graphs.fractions() @ model.element_fit.values)[held_out.samples]
        predicted = np.column_stack(
            [model.targets[k].decode(held_out.predictions[:, k]) for k in range(model.n_targets)]
        )
        guesses = predicted + (0 if model.element_fit is None else linear), np.nanmedian(values, axis=0)
        shares = held_out.shares[:, None] * np.isfinite(values[held_out.samples])
        with np.errstate(invalid="ignore"):
            errors = [np.nansum(shares * abs(g - values[held_out.samples]), 0) / shares.sum(axis=0) for g in guesses]
        self.validation_error_, self.baseline_error_ = (float(e[0]) if self._flat else e for e in errors)
        self.outliers_ = rows_of(problem, np.flatnonzero(result.wild.any(axis=1)))
        self.conflicts_ = [] if problem.per_site else conflicting_rows(problem, errors[0])
        self.notes_ = (
            [GROWS_WITH_CELL] if not (problem.extensive or problem.per_site) and grows_with_cell(problem) else []
        )

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict, in blocks of bounded memory. The result is shaped like ``y``; for a Dask collection it is lazy.

        With ``return_std``, also return error bars, of which ±1.645 hold the truth for 90% of structures like those
        in training.
        """
        check_is_fitted(self)
        if is_dask(X):
            return predict_partitions(
                self, X, return_std, None if self._flat else self._names(), self.predictor_.per_site
            )
        if return_std:
            return tuple(self.assess(X)[:2])
        model = self.predictor_
        blocks = ((g, model.values(g, model.outputs(g, self.n_jobs).samples)) for g, _ in self._blocks(X))
        return self._joined([self._shaped(graphs, values) for graphs, values in blocks])

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Any, Any]:
        """Return the low and the high ends of intervals that hold this share of the true values.

        They follow a skewed target's tail and respect its floor, so they need not be symmetric.
        """
        assessment = self.assess(X, level)
        return assessment.low, assessment.high

    def assess(self, X: Any, level: float = 0.9) -> Assessment:
        """Return the predictions, their error bars and intervals, and a note on each doubtful row, in one pass."""
        check_is_fitted(self)
        if not (isinstance(level, float | np.floating) and 0 < level < 1):
            raise ValueError(f"level must lie between 0 and 1, such as 0.9, not {level!r}")
        model, parts, notes = self.predictor_, [], []
        for graphs, columns in self._blocks(X):
            outputs, strains = model.outputs(graphs, self.n_jobs), model.strains(graphs)
            parts.append([self._shaped(graphs, each) for each in model.estimates(graphs, outputs, strains, level)])
            notes += self._notes(graphs, columns, strains)
        mean, std, low, high = (self._joined([part[k] for part in parts]) for k in range(4))
        return Assessment(mean, std, low, high, notes)

    def predict_scale(self, X: Any) -> Floats:
        """Return the factor on each structure's lengths that gives it its relaxed volume. It needs ``unrelaxed``."""
        check_is_fitted(self)
        model = self.predictor_
        if not model.unrelaxed:
            raise ValueError("predict_scale needs a model that was fitted with unrelaxed=True")
        blocks = ((g, model.outputs(g, self.n_jobs).samples[:, -1]) for g, _ in self._blocks(X))
        return np.exp(np.concatenate([[], *(model.targets[-1].decode(z) - graphs.log_scales for graphs, z in blocks)]))

    def site_contributions(self, X: Any) -> list[Floats]:
        """Return an array for each structure, with a number for each of its sites. They add up to the prediction."""
        check_is_fitted(self)
        if self.predictor_.per_site:
            raise ValueError("a per_site model has no contributions: predict gives each site's value")
        contributions = []
        for graphs, _ in self._blocks(X):
            values = self.predictor_.site_values(graphs, self.predictor_.outputs(graphs, self.n_jobs))
            contributions += on_given_sites(graphs, values, shares=True)
        return [each[:, 0] for each in contributions] if self._flat else contributions

    def suggest(self, X: Any, n: int, goal: str = "min", target: int | str = 0) -> Ints:
        """Return the positions of ``n`` distinct rows to compute next, best first.

        Args:
            X: The candidates. Of several copies of one crystal, at most one is chosen.
            n: How many to choose.
            goal: ``"min"`` or ``"max"`` seeks low or high values, and ``"explore"`` what the model knows least.
            target: The position or the name of the target, if there are several.
        """
        check_is_fitted(self)
        check_choice("goal", goal, GOALS)
        model, names = self.predictor_, self._names()
        if target not in (*names, *range(len(names))):
            raise ValueError(f"target must be one of {names} or a position among them, not {target!r}")
        k, parts = names.index(target) if isinstance(target, str) else target, []
        for graphs, _ in self._blocks(X):
            outputs = model.outputs(graphs, self.n_jobs)
            mean, std = (
                each[:, k : k + 1] for each in model.estimates(graphs, outputs, model.strains(graphs), 0.9)[:2]
            )
            pool = graphs.means if model.per_site else np.asarray
            parts.append(
                (pool(mean), pool(std), model.index.places(graphs.means(outputs.summaries)), signatures(graphs))
            )
        if not parts:
            raise ValueError("X has no candidates")
        means, stds, places, points = map(np.concatenate, zip(*parts, strict=True))
        groups = copy_groups(points, CLOSE)
        check_count(f"n, since X holds {groups.max() + 1} distinct structures,", n, int(groups.max()) + 1)
        return choose(means[:, 0], stds[:, 0], places, groups, n, goal)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² over the known values, as a mean over the targets."""
        predicted, weights = self.predict(X), np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        if self.predictor_.per_site:
            weights, predicted, y = (
                weights.repeat(list(map(len, predicted))),
                *map(np.concatenate, (predicted, list(y))),
            )
        pairs = zip(*(np.asarray(each, float).reshape(len(weights), -1).T for each in (y, predicted)), strict=True)
        known = [
            (true[np.isfinite(true)], found[np.isfinite(true)], weights[np.isfinite(true)]) for true, found in pairs
        ]
        return float(np.mean([r2_score(true, found, sample_weight=w) for true, found, w in known]))

    def _names(self) -> list[str]:
        return self.target_names_ or [f"target {k}" for k in range(self.predictor_.n_targets)]

    def _shaped(self, graphs: Graphs, values: Floats) -> Any:
        if not self.predictor_.per_site:
            return values[:, 0] if self._flat else values
        return [each[:, 0] if self._flat else each for each in on_given_sites(graphs, values, shares=False)]

    def _joined(self, parts: list[Any]) -> Any:
        if self.predictor_.per_site:
            return [each for part in parts for each in part]
        return np.concatenate([np.empty(0 if self._flat else (0, self.predictor_.n_targets)), *parts])


def _refuse_target_in_columns(columns: pd.DataFrame | None, values: Floats) -> None:
    for name, column in [] if columns is None else columns.select_dtypes("number").items():
        if any(np.array_equal(column.to_numpy(float), target) for target in values.T if np.ptp(target) > 0):
            raise ValueError(f"the column {name!r} of X is the target itself: drop it from X")
