"""The paper's experiment on the bundled data, beside this package's defaults."""

from collections.abc import Iterator, Sequence
from functools import cache
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

import periodic_cm

from ..datasets import load_mp3938, load_qm7, standard_split
from ..paper import EXPERIMENTS, N_TRAIN
from .representations import ENVIRONMENT, make_featurizer, make_model

CRYSTAL_MODELS = ("sine", "ewald", "extended", ENVIRONMENT)

_DATA = {"mp3938": (load_mp3938, "formation_energy_per_atom"), "qm7": (load_qm7, "atomization_energy_per_atom")}


class Result(NamedTuple):
    """One model's mean absolute error on the test rows, in eV/atom, and its wall times in seconds."""

    model: str
    settings: str  # "paper": its conventions and Table 1; "default": ours, chosen on the training rows
    mae: float
    paper_mae: float | None
    featurize_seconds: float | None  # all rows; None where the model takes structures itself
    learn_seconds: float  # fit and predict


def _learn(model: Any, X: np.ndarray, y: np.ndarray, seed: int, n_train: int) -> tuple[float, float]:
    train, test = standard_split(len(y), seed, N_TRAIN)
    start = perf_counter()
    predicted = model.fit(X[train[:n_train]], y[train[:n_train]]).predict(X[test])
    return float(np.abs(predicted - y[test]).mean()), perf_counter() - start


def evaluate_bundled(models: Sequence[str] = CRYSTAL_MODELS, seed: int = 0, n_train: int = N_TRAIN) -> Iterator[Result]:
    """Yield results on one standard split as they finish. ``"coulomb"`` runs on the QM7 molecules.

    The test rows are the same for any ``n_train`` up to the paper's 3000.
    """
    if not 2 <= n_train <= N_TRAIN:
        raise ValueError(f"n_train must be from 2 to {N_TRAIN}, not {n_train}")

    @cache
    def data(name: str) -> tuple[np.ndarray, np.ndarray]:
        load, target = _DATA[name]
        frame = load()
        return frame["structure"].to_numpy(), frame[target].to_numpy()

    for name in models:
        if name == ENVIRONMENT:
            mae, seconds = _learn(make_model(name).set_params(pbar=None), *data("mp3938"), seed, n_train)
            yield Result(name, "default", mae, None, None, seconds)
            continue
        default, paper = make_featurizer(name), EXPERIMENTS[name]
        structures, y = data(paper.dataset)
        for settings, featurizer, model in (
            ("paper", default.from_preset("faber2015"), periodic_cm.KRR(sigma=paper.sigma, alpha=paper.alpha)),
            ("default", default, periodic_cm.KRR()),
        ):
            featurizer.fit_transform(structures[:2])  # loads or compiles the kernels, which is not timed
            start = perf_counter()
            features = featurizer.fit_transform(structures)
            featurizing = perf_counter() - start
            mae, seconds = _learn(model, features, y, seed, n_train)
            yield Result(name, settings, mae, paper.mae, featurizing, seconds)
