"""CrystalRegressor on the standard splits: its error, the calibration of its error bars, and its invariance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import norm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from periodic_cm import KRR, CrystalRegressor, EnvironmentFingerprint

from .common.data import Dataset, crystals, features
from .common.run import Run, start
from .common.scoring import feature_errors, fitted, seeds
from .common.style import subplots

LEVELS = (0.5, 0.68, 0.8, 0.9, 0.95, 0.99)
# Twice the volume, in a skewed basis.
SUPERCELL = [[1, 1, 0], [0, 2, 1], [0, 0, 1]]


def regressor(run: Run, **options: Any) -> CrystalRegressor:
    """The model with its defaults or, for a quick run, a small one."""
    return CrystalRegressor().set_params(
        **options | ({"n_metrics": 1, "n_steps": 2, "n_epochs": 1} if run.quick else {})
    )


def predictions(run: Run, data: Dataset, seed: int) -> pd.DataFrame:
    model, test = fitted(run, regressor(run), data, seed), data.split(seed)[1]
    mean, std = model.predict(data.take(test), return_std=True)
    change = np.abs(model.predict([crystal * SUPERCELL for crystal in data.take(test)]) - mean)
    columns = {"truth": data.y[test], "prediction": mean, "std": std, "error": np.abs(mean - data.y[test])}
    return pd.DataFrame(columns).assign(seed=seed, change=change, validation_mae=model.validation_error_)


def coverage(rows: pd.DataFrame, level: float) -> float:
    return float((rows.error <= norm.ppf((1 + level) / 2) * rows["std"]).mean())


def summary(rows: pd.DataFrame) -> dict[str, float]:
    low, _, high = np.array_split(rows.sort_values("std").error.to_numpy(), 3)
    return {
        "test_mae": rows.error.mean(),
        "median_error": rows.error.median(),
        "rmse": np.sqrt((rows.error**2).mean()),
        "validation_mae": rows.validation_mae.mean(),
        **{f"coverage_{100 * level:.0f}": coverage(rows, level) for level in LEVELS},
        "mae_smallest_std": low.mean(),
        "mae_largest_std": high.mean(),
        "supercell_change": rows.change.max(),
    }


def plot(rows: pd.DataFrame) -> Figure:
    figure, (parity, calibration, ranking) = subplots(1, 3, size=(12, 3.8))
    parity.plot(rows.truth, rows.prediction, ".", markersize=2)
    parity.set(xlabel="Formation energy (eV/atom)", ylabel="Prediction (eV/atom)")
    calibration.plot(LEVELS, [coverage(rows, level) for level in LEVELS], "o-")
    calibration.set(xlabel="Nominal coverage", ylabel="Test crystals covered")
    tenths = rows.groupby(pd.qcut(rows["std"].rank(), 10), observed=True).mean()
    ranking.plot(tenths["std"], tenths.error, "o-")
    ranking.set(xlabel="Mean std of each tenth (eV/atom)", ylabel="Its MAE (eV/atom)")
    for axes, slope in ((parity, 1), (calibration, 1), (ranking, np.sqrt(2 / np.pi))):
        axes.axline((0, 0), slope=slope, color="grey", linewidth=0.7)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    data = crystals(run.quick)
    splits = {seed: predictions(run, data, seed) for seed in seeds(run)}
    table = pd.DataFrame([{"seed": seed} | summary(rows) for seed, rows in splits.items()])
    columns = features(run, EnvironmentFingerprint(), data)
    for kernel in ("laplacian", "gaussian"):
        task = {"model": make_pipeline(StandardScaler(), KRR(kernel)), "features": columns, "data": data}
        errors = [run.call(feature_errors, **task, seed=seed, n_train=data.n_train) for seed in splits]
        table[f"fingerprint_{kernel}_mae"] = [each.test.mean() for each in errors]
    print(table.set_index("seed").T.assign(mean=table.mean()).to_string(float_format="{:.3g}".format))
    run.save_table("environment_accuracy", table)
    run.save_figure("environment_accuracy", plot(pd.concat(splits.values(), ignore_index=True)))


if __name__ == "__main__":
    main()
