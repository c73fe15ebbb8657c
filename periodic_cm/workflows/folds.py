"""Fitting and predicting each fold, here or on a cluster."""

import pickle
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from ..io.text import InputError
from .answers import probability_column, suffixes
from .cluster import Cluster, map_on_cluster, use_one_thread
from .findings import Findings, findings_of
from .labelled import MIN_ROWS, lone_rows
from .learning import Features, apply_model, fit_model
from .representations import CLASSES
from .splits import Splits


class _Job(NamedTuple):
    model: Any
    data: Features
    groups: np.ndarray


class Fold(NamedTuple):
    """The answers for the held-out rows, beside a constant guess; those rows that the model refused; and its fit.

    The positions in ``findings`` are among the rows ``trained``. All others are among the whole table's.
    """

    answers: pd.DataFrame
    errors: dict[int, str]
    trained: np.ndarray
    findings: Findings


def _fold(job: _Job, test: np.ndarray) -> Fold:
    model, data, groups = job
    train = np.setdiff1d(np.flatnonzero(data.rows.weights > 0), test)
    train = train[~lone_rows(data.rows.take(train))]
    if len(train) < MIN_ROWS:
        raise InputError(f"{len(train)} rows are left to train on, and at least {MIN_ROWS} are needed")
    training, held, errors = data.take(train), data.take(test), {}
    fitted = fit_model(model, training, groups[train])
    if data.rows.roles.columns:  # A category may occur in this fold alone.
        errors = {int(test[row]): error for row, error in fitted.bad_rows(held.described).items()}
        held = data.take(test := np.setdiff1d(test, list(errors)))
    table, values = apply_model(fitted, held), training.rows.values
    if data.rows.roles.kind == CLASSES:
        table["baseline"] = pd.Series(values[:, 0]).mode()[0]
        table[[name for name in map(probability_column, np.unique(data.rows.values)) if name not in table]] = 0.0
    else:
        for suffix, median in zip(suffixes(data.rows.roles.targets), np.nanmedian(values, axis=0), strict=True):
            table[f"baseline{suffix}"] = median
    return Fold(table.set_axis(test[table.index]), errors, train, findings_of(fitted, training))


def _named_fold(job: _Job, task: tuple[str, np.ndarray]) -> Fold:
    try:
        fold = _fold(job, task[1])
    except ValueError as error:
        raise InputError(f"without the rows of fold {task[0]}: {error}") from error
    fold.answers["fold"] = task[0]
    return fold


def _pickled_fold(job: _Job, task: tuple[str, np.ndarray]) -> bytes:
    return pickle.dumps(_named_fold(job, task))


def run_folds(model: Any, data: Features, splits: Splits, cluster: Cluster | None, progress: bool) -> list[Fold]:
    """Return the folds' results, in order."""
    job, tasks = _Job(model, data, splits.groups), list(enumerate(splits.tests.items()))
    results: Iterator[tuple[int, Fold]] = ((number, _named_fold(job, task)) for number, task in tasks)
    with ExitStack() as stack:
        if cluster is not None:
            use_one_thread(model)
            stream = stack.enter_context(map_on_cluster(cluster, _pickled_fold, job, tasks))
            results = ((number, pickle.loads(result)) for number, result in stream)
        elif progress and data.matrix is None:
            model.set_params(pbar=None if len(tasks) == 1 else False)
        bar = tqdm(results, "folds", len(tasks), leave=False, disable=None if progress and len(tasks) > 1 else True)
        return [fold for _, fold in sorted(bar, key=lambda pair: pair[0])]
