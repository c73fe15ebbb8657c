"""CrystalRegressor away from the standard task: unseen chemical systems, an unseen element, and other properties."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from periodic_cm import KRR, EnvironmentFingerprint
from periodic_cm.datasets import load_mp3938

from .common.data import Dataset, Ints, crystals
from .common.run import start
from .common.scoring import seeds
from .environment_accuracy import coverage, regressor

# One from each block of the periodic table.
UNSEEN_ELEMENTS = {"Sr", "Ge", "Rh", "Nd"}


def split_by_system(data: Dataset, seed: int) -> tuple[Ints, Ints]:
    """Whole sets of elements go to training, in random order, until it is full."""
    systems = pd.factorize(np.array(["-".join(structure.symbol_set) for structure in data.structures]))[0]
    places = np.random.default_rng(seed).permutation(systems.max() + 1)[systems]
    tested = places >= np.sort(places)[data.n_train]
    return np.flatnonzero(~tested), np.flatnonzero(tested)


def split_by_element(data: Dataset) -> tuple[Ints, Ints]:
    tested = np.array([not UNSEEN_ELEMENTS.isdisjoint(structure.symbol_set) for structure in data.structures])
    return np.random.default_rng(0).permutation(np.flatnonzero(~tested))[: data.n_train], np.flatnonzero(tested)


def score(model: Any, data: Dataset, train: Ints, test: Ints) -> dict[str, float]:
    mean, std = clone(model).fit(data.take(train), data.y[train]).predict(data.take(test), return_std=True)
    rows = pd.DataFrame({"error": np.abs(mean - data.y[test]), "std": std})
    return {"n_train": len(train), "n_test": len(test), "mae": rows.error.mean(), "coverage_90": coverage(rows, 0.9)}


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    data = crystals(run.quick)
    tasks = [("unseen systems", seed, data, split_by_system(data, seed)) for seed in seeds(run)[:3]]
    tasks.append(("unseen elements", 0, data, split_by_element(data)))
    if not run.quick:
        hull = Dataset(data.structures, load_mp3938().e_above_hull.to_numpy(), data.n_train)
        tasks.append(("energy above hull", 0, hull, hull.split(0)))
    models = {
        "CrystalRegressor": regressor(run),
        "EnvironmentFingerprint, Gaussian KRR": make_pipeline(
            EnvironmentFingerprint(), StandardScaler(), KRR("gaussian")
        ),
    }
    table = pd.DataFrame(
        {"task": task, "seed": seed, "model": name} | run.call(score, model=model, data=rows, train=train, test=test)
        for task, seed, rows, (train, test) in tasks
        for name, model in models.items()
    )
    print(table.to_string(index=False))
    run.save_table("environment_transfer", table)


if __name__ == "__main__":
    main()
