"""A classifier of structures, with calibrated probabilities."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ...core.compiled import Floats, Ints
from ...featurizers.columns import describe_errors, is_dask
from ...featurizers.partitions import predict_partitions
from ..storage.steps import Path
from .base import CrystalEstimator
from .calibration import calibrate_scores
from .graphs import Graphs
from .remarks import conflicting_rows

MAX_CLASSES = 100


def _read_labels(y: Any, rows: int) -> tuple[np.ndarray, Ints]:
    """The classes, and each row's position among them."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    if np.shape(y) not in ((rows,), (rows, 1)):
        raise ValueError(f"y has shape {np.shape(y)}, but X has {rows} rows: pass one label for each row")
    labels = pd.Series(np.asarray(y, object).ravel())
    if labels.isna().any():
        missing = dict.fromkeys(
            np.flatnonzero(labels.isna()).tolist(), "the label is missing. Fill in or remove the row."
        )
        raise ValueError(describe_errors(missing, y))
    if len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError("y mixes text and numbers: give all labels as one or the other")
    classes, numbers, counts = np.unique(labels.tolist(), return_inverse=True, return_counts=True)
    if classes.dtype.kind == "f" and (classes != np.round(classes)).any():
        raise ValueError("Unknown label type: y holds continuous values, not classes. Use CrystalRegressor")
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise ValueError(f"y holds {len(classes)} class(es), and must hold from 2 to {MAX_CLASSES}")
    if counts.min() < 2:
        lone = {int(np.argmax(numbers == k)): classes[k].item() for k in np.flatnonzero(counts < 2)}
        advice = "Each class needs at least 2: correct the label, merge the class with another, or remove the row."
        raise ValueError(
            describe_errors({r: f"the class {c!r} has only this row. {advice}" for r, c in lone.items()}, y)
        )
    return classes, numbers


class CrystalClassifier(ClassifierMixin, CrystalEstimator):
    """Sorts crystals or molecules into two or more classes, with the learners of ``CrystalRegressor``.

    By default a forest of randomised trees joins them. Each learner estimates the classes' probabilities, and their
    blend is calibrated on rows that it never saw. The options and ``X`` are those of ``CrystalRegressor``.

    Attributes:
        classes_: The labels, in the order of the columns of ``predict_proba``.
        validation_error_: The share of held-out training rows that were classed wrongly.
        baseline_error_: The same for guessing the commonest class.
        conflicts_: Arrays of the positions of rows with equal inputs and different labels.
    """

    _kind = "CrystalClassifier"

    def __init__(
        self,
        disorder: str = "error",
        n_metrics: int = 4,
        n_steps: int = 120,
        random_state: Any = 0,
        pbar: bool | None = None,
        n_jobs: int | None = None,
        without: Sequence[str] = (),
        unrelaxed: bool = False,
        learner: str = "auto",
        n_epochs: int | None = None,
    ) -> None:
        self.disorder = disorder
        self.n_metrics = n_metrics
        self.n_steps = n_steps
        self.random_state = random_state
        self.pbar = pbar
        self.n_jobs = n_jobs
        self.without = without
        self.unrelaxed = unrelaxed
        self.learner = learner
        self.n_epochs = n_epochs

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, checkpoint: Path | None = None
    ) -> Self:
        """Train and calibrate. ``y`` holds text, booleans or whole numbers; the rest is as for ``CrystalRegressor``."""
        described = self._training_data(X)
        classes, numbers = _read_labels(y, len(described))
        marks = np.eye(len(classes))[numbers]
        problem, result = self._fit(
            described, marks, sample_weight, groups, checkpoint, per_site=False, extensive=False, classes=True
        )
        prior = np.maximum(np.average(marks, axis=0, weights=problem.weights), 1e-9)
        rows, predictions, shares = result.crossed
        self.classes_ = classes
        self.calibration_ = calibrate_scores(self._scores(predictions), marks[rows], shares, prior)
        rows, predictions, shares = result.held_out
        guesses = self.calibration_.logits(self._scores(predictions)).argmax(axis=1), prior.argmax()
        wrong = (float(shares @ (guess != numbers[rows]) / (shares.sum() or np.nan)) for guess in guesses)
        self.validation_error_, self.baseline_error_ = wrong
        self.conflicts_ = conflicting_rows(problem, np.zeros(len(classes)))
        return self

    def predict(self, X: Any) -> Any:
        """Return each row's most probable class. For a Dask collection the result is lazy."""
        check_is_fitted(self)
        if is_dask(X):
            return predict_partitions(self, X, objects=True)
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> Any:
        """Return (rows, classes): the probability of each of ``classes_``."""
        check_is_fitted(self)
        if is_dask(X):
            return predict_partitions(self, X, names=self.classes_.tolist(), method="predict_proba")
        return np.vstack([np.empty((0, len(self.classes_))), *(self._proba(graphs) for graphs, _ in self._blocks(X))])

    def assess(self, X: Any) -> tuple[Floats, list[str]]:
        """Return the probabilities, and a remark or "" for each row, in one pass."""
        check_is_fitted(self)
        parts, notes = [np.empty((0, len(self.classes_)))], []
        for graphs, columns in self._blocks(X):
            parts.append(self._proba(graphs))
            notes += self._notes(graphs, columns, self.predictor_.strains(graphs))
        return np.vstack(parts), notes

    def _proba(self, graphs: Graphs) -> Floats:
        return self.calibration_.probabilities(self._scores(self.predictor_.outputs(graphs, self.n_jobs).samples))

    def _scores(self, labels: Floats) -> Floats:
        targets = self.predictor_.targets[: self.predictor_.n_targets]
        return np.column_stack([target.center + target.spread * labels[:, k] for k, target in enumerate(targets)])
