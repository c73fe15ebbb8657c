"""The fitted models, ``PredictedProperties`` and ``SiteEnvironment`` through each batch interface."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matminer.featurizers.structure import SiteStatsFingerprint
from sklearn.pipeline import make_pipeline

from periodic_cm import CrystalClassifier, CrystalRegressor, PredictedProperties, SiteEnvironment, load_model

from ..common.data import crystals as bundled
from .inputs import crystals, mixed_sizes
from .interfaces import every_interface, structure_frame
from .timing import Call, Row, beside


def fitted_models(quick: bool, with_column: bool = False) -> dict[str, Any]:
    """Models of 500 bundled crystals. They are barely trained, which does not change their time to predict."""
    data = bundled(quick)
    short: dict[str, Any] = {"n_steps": 1, "n_epochs": 1, "pbar": False}
    X, y = data.structures[:500], data.y[:500]
    by_site = [np.array(structure.atomic_numbers, float) for structure in X]
    models = {
        "Bundled model": load_model(),
        "Regressor": CrystalRegressor(**short).fit(X, y),
        "Classifier": CrystalClassifier(**short).fit(X, y > np.median(y)),
        "Per-site regressor": CrystalRegressor(per_site=True, **short).fit(X, by_site),
    }
    if with_column:
        models["Regressor with a further column"] = CrystalRegressor(**short).fit(_with_column(X), y)
    return models


def _with_column(structures: list[Any]) -> pd.DataFrame:
    return structure_frame(structures).assign(T=np.arange(len(structures)) % 7)


def _model_calls(models: dict[str, Any], structures: list[Any]) -> dict[str, Call]:
    frame, calls = _with_column(structures), dict[str, Call]()
    for name in ("Bundled model", "Regressor"):
        for method in ("predict", "assess", "site_contributions", "embed", "nearest"):
            calls[f"{name}, {method}"] = partial(getattr(models[name], method), frame.structure)
        calls[f"{name}, suggest"] = partial(models[name].suggest, frame.structure, 20)
    calls["Regressor, Pipeline.predict"] = partial(make_pipeline(models["Regressor"]).predict, frame.structure)
    for name in ("Regressor with a further column", "Per-site regressor"):
        calls[f"{name}, predict"] = partial(models[name].predict, frame)
    return calls | {"Classifier, predict_proba": partial(models["Classifier"].predict_proba, frame.structure)}


def _featurizer_calls(structures: list[Any]) -> dict[str, Call]:
    calls = every_interface(PredictedProperties, structures)
    pairs = pd.DataFrame([(s, idx) for s in structures for idx in range(len(s))], columns=["structure", "site"])
    sites, statistics = SiteEnvironment(), SiteStatsFingerprint(SiteEnvironment(), stats=("mean",))
    statistics.set_n_jobs(1)
    return {f"PredictedProperties, {interface}": call for interface, call in calls.items()} | {
        "SiteEnvironment, featurize_sites": partial(sites.featurize_sites, structures),
        "SiteEnvironment, featurize_dataframe": partial(sites.featurize_dataframe, pairs, list(pairs), pbar=False),
        "SiteEnvironment, in SiteStatsFingerprint": partial(statistics.featurize_many, structures, pbar=False),
    }


def run(quick: bool) -> Iterator[Row]:
    structures = crystals(mixed_sizes(20 if quick else 1000))
    models = fitted_models(quick, with_column=True)
    for job, call in (_model_calls(models, structures) | _featurizer_calls(structures)).items():
        yield beside(job, call, None, budget=0.2)
