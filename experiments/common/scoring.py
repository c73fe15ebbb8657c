"""Fits on the standard splits, cached, and their errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .data import Dataset, Floats
from .run import Run

SEEDS = (0, 1, 2, 3, 4)


@dataclass
class Errors:
    """Absolute errors on the training and test rows of one split, and the kernel settings where a model has them."""

    train: Floats
    test: Floats
    sigma: float = np.nan
    alpha: float = np.nan


def seeds(run: Run) -> tuple[int, ...]:
    return SEEDS[: 2 if run.quick else getattr(run.options, "splits", None)]


def fit_on_structures(model: Any, data: Dataset, seed: int, n_train: int) -> Any:
    train, _ = data.split(seed, n_train)
    return clone(model).fit(data.take(train), data.y[train])


def fitted(run: Run, model: Any, data: Dataset, seed: int, n_train: int | None = None) -> Any:
    """A model that takes structures, fitted on one split. Every script that asks for the same fit shares it."""
    return run.call(fit_on_structures, model=model, data=data, seed=seed, n_train=n_train or data.n_train)


def structure_errors(run: Run, model: Any, data: Dataset, seed: int, n_train: int) -> Errors:
    """The errors of a model that takes structures."""

    def compute() -> Errors:
        errors = np.abs(fitted(run, model, data, seed, n_train).predict(data.structures) - data.y)
        return Errors(*(errors[rows] for rows in data.split(seed, n_train)))

    return run.cached("structure_errors", compute, model, data, seed, n_train)


def feature_errors(model: Any, features: Floats, data: Dataset, seed: int, n_train: int) -> Errors:
    """The errors of a model that takes one row of features for each structure."""
    train, test = data.split(seed, n_train)
    model = clone(model).fit(features[train], data.y[train])
    last = model[-1] if isinstance(model, Pipeline) else model
    on_train, on_test = (np.abs(model.predict(features[rows]) - data.y[rows]) for rows in (train, test))
    return Errors(on_train, on_test, getattr(last, "sigma_", np.nan), getattr(last, "alpha_", np.nan))
