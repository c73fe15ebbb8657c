"""A method is a representation and a learner. This module scores methods along a learning curve."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from periodic_cm import KRR, CrystalRegressor, EnvironmentFingerprint

from . import peers
from .data import Dataset, Floats, features
from .run import Run
from .scoring import Errors, feature_errors, seeds, structure_errors

OURS = "periodic_cm"
TUNED = "tuned KRR"
TREES = "extra trees"
METHOD_COLUMNS = ["group", "representation", "learner"]


@dataclass
class Method:
    """``model`` takes the columns of ``featurizers`` side by side or, where there are none, the structures."""

    group: str
    representation: str
    learner: str
    model: Any
    featurizers: Sequence[Any] = ()

    @property
    def columns(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in METHOD_COLUMNS}

    def features(self, run: Run, data: Dataset) -> Floats:
        return np.hstack([features(run, featurizer, data) for featurizer in self.featurizers])


def imputed(*steps: Any) -> Pipeline:
    # matminer leaves NaN where a tessellation fails or an element lacks a property.
    return make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), *steps)


def with_krr(group: str, name: str, *featurizers: Any, scale: bool = False) -> Method:
    """KRR with σ and λ chosen on the training rows. ``scale`` standardises columns of unlike units first."""
    return Method(group, name, TUNED, imputed(StandardScaler(), KRR()) if scale else imputed(KRR()), featurizers)


def with_trees(group: str, name: str, *featurizers: Any) -> Method:
    return Method(group, name, TREES, imputed(ExtraTreesRegressor(100, random_state=0, n_jobs=-1)), featurizers)


def fingerprint() -> Method:
    """``EnvironmentFingerprint`` with the Gaussian kernel, which suits it better on held-out training rows."""
    model = imputed(StandardScaler(), KRR("gaussian"))
    return Method(OURS, "EnvironmentFingerprint", TUNED, model, [EnvironmentFingerprint()])


def site_model(quick: bool, extensive: bool = False) -> Method:
    """``CrystalRegressor`` with its defaults or, for ``--quick``, with one barely trained metric."""
    model = CrystalRegressor(extensive)
    return Method(
        OURS,
        "CrystalRegressor",
        "its defaults",
        model.set_params(n_metrics=1, n_steps=2, n_epochs=1) if quick else model,
    )


def baseline(name: str, *featurizers: Any, scale: bool = False) -> list[Method]:
    """One of matminer's representations, with each of the two learners."""
    return [with_krr("matminer", name, *featurizers, scale=scale), with_trees("matminer", name, *featurizers)]


def soap(extensive: bool) -> list[Method]:
    """SOAP with the Gaussian kernel, if DScribe is installed."""
    method = Method("DScribe", "SOAP", TUNED, imputed(KRR("gaussian")), [peers.Soap(extensive)])
    return [method] if peers.has_dscribe() else []


def add_only_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", metavar="NAME", help="run these representations, and keep the other rows")
    parser.add_argument("--splits", type=int, choices=range(1, 6), help="use only this many of the five splits")


def chosen(run: Run, methods: Sequence[Method]) -> list[Method]:
    """The methods that ``--only`` names, or else all."""
    names = dict.fromkeys(method.representation for method in methods)
    if unknown := set(run.options.only or ()) - set(names):
        raise SystemExit(f"No representation is called {min(unknown)!r}. Choose from: {'; '.join(names)}")
    return [method for method in methods if method.representation in (run.options.only or names)]


def with_kept_rows(run: Run, name: str, table: pd.DataFrame, methods: Sequence[Method]) -> pd.DataFrame:
    """With ``--only``, add the other representations' rows of ``NAME.csv``, all in the order of ``methods``."""
    if not (run.options.only and (path := run.out / f"{name}.csv").exists()):
        return table
    old = pd.read_csv(path)
    table = pd.concat([old[~old.representation.isin(run.options.only)], table], ignore_index=True)
    places = {tuple(method.columns.values()): place for place, method in enumerate(methods)}
    order = [places.get(key, len(places)) for key in table[METHOD_COLUMNS].itertuples(index=False, name=None)]
    return table.iloc[np.argsort(order, kind="stable")]


def training_sizes(run: Run, data: Dataset) -> list[int]:
    """100, 300, 1000, 3000 and so on, ending with all the training rows."""
    steps = [30] if run.quick else [step * 10**power for power in range(2, 7) for step in (1, 3)]
    return [size for size in steps if size < 0.8 * data.n_train] + [data.n_train]


def scorer(run: Run, method: Method, data: Dataset) -> Callable[[int, int], Errors]:
    """A cached function from a split's seed and a training size to the method's errors."""
    if not method.featurizers:
        return lambda seed, n_train: structure_errors(run, method.model, data, seed, n_train)
    columns = method.features(run, data)
    if gaps := np.isnan(columns).any(axis=1).sum():
        print(f"{method.representation} left NaN in {gaps} of {len(columns)} rows. Training medians fill them.")
    return lambda seed, n_train: run.call(
        feature_errors, model=method.model, features=columns, data=data, seed=seed, n_train=n_train
    )


def mean_errors(errors: Errors, train: Any, test: Any) -> dict[str, float]:
    return {"test_mae": errors.test.mean(), "train_mae": errors.train.mean()}


def learning_curves(
    run: Run,
    methods: Sequence[Method],
    data: Dataset,
    summary: Callable[[Errors, Any, Any], dict[str, float]] = mean_errors,
) -> pd.DataFrame:
    """One row for each method, training size and split. ``summary(errors, train, test)`` gives its figures."""
    rows = []
    for method in methods:
        score = scorer(run, method, data)
        tasks = [(size, seed) for size in training_sizes(run, data) for seed in seeds(run)]
        for size, seed in tqdm(tasks, f"{method.group}: {method.representation}, {method.learner}"):
            errors = score(seed, size)
            figures = summary(errors, *data.split(seed, size))
            settings = {"sigma": errors.sigma, "alpha": errors.alpha}
            rows.append(method.columns | {"n_train": size, "seed": seed} | figures | settings)
    return pd.DataFrame(rows)
