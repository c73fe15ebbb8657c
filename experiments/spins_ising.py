"""The Ising model: the SVM learns m², and Binder cumulants of what it learns locate the transition."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from periodic_cm.spins import OrderParameterSVC, binder_crossing, binder_cumulants, sample_ising

from .common.run import Run, start
from .common.style import series, subplots
from .spins_study import METHODS, TC, TEST_SEED, Spins, Study, plot_map, plot_sweep, train

FAR_TEMPERATURES = (1.6, 1.7, 2.8, 2.9)


def closeness(model: OrderParameterSVC, test: Spins) -> float:
    """The correlation of the decision function with the squared magnetisation."""
    return float(np.corrcoef(model.decision_function(test), test.mean(axis=(1, 2)) ** 2)[0, 1])


def cumulants(size: int, seed: int, temperatures: list[float], n_train: int, n_scan: int) -> list[dict[str, Any]]:
    """Train far from the transition, then scan across it with no labels."""
    far = sample_ising(size, FAR_TEMPERATURES, n_train, seed)
    scan = sample_ising(size, temperatures, n_scan, TEST_SEED + seed)
    rows = []
    for method in METHODS:
        model = OrderParameterSVC(method=method).fit(far.spins, far.temperature < 2)
        curve = binder_cumulants(model.order_parameter(scan.spins), scan.temperature)
        rows += [
            {"method": method, "temperature": temperature, "binder": value} for temperature, value in curve.items()
        ]
    return rows


def binder_table(run: Run) -> pd.DataFrame:
    sizes, n_seeds, n_train, n_scan = ((4, 8), 1, 10, 2000) if run.quick else ((16, 32), 3, 300, 20_000)
    temperatures = [1.5, 2.2, 3.0] if run.quick else np.linspace(2.16, 2.4, 9).round(2).tolist()
    shared = {"temperatures": temperatures, "n_train": n_train, "n_scan": n_scan}
    tasks = [{"size": size, "seed": seed, **shared} for size, seed in product(sizes, range(n_seeds))]
    return run.rows("Binder cumulants", cumulants, tasks)


def crossings(table: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (method, seed), part in table.groupby(["method", "seed"], sort=False):
        small, large = (curve.set_index("temperature").binder for _, curve in part.groupby("size"))
        rows.append({"method": method, "seed": seed, "tc": binder_crossing(small, large)})
    return pd.DataFrame(rows)


def plot_binder(axes: Axes, table: pd.DataFrame, tc: pd.DataFrame) -> None:
    for index, (size, rows) in enumerate(table[table.method == "kernel"].groupby("size")):
        axes.plot(rows.groupby("temperature").binder.mean(), label=f"L = {size}", **series(index))
    axes.axvline(TC, color="black", linestyle=":", label=f"Exact, {TC:.3f}")
    title = f"Kernel: curves cross at {tc[tc.method == 'kernel'].tc.mean():.3f}"
    axes.set(title=title, xlabel="Temperature T/J", ylabel="Binder cumulant")
    axes.legend(loc="lower left", handlelength=1.2)


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    study = Study.sample(run, sample_ising)
    sweep, binder = study.sweep(closeness), binder_table(run)
    tc = crossings(binder)
    run.save_table("spins_ising", sweep)
    run.save_table("spins_ising_binder", binder)
    run.save_table("spins_ising_tc", tc)

    figure, panels = subplots(2, 3, size=(12, 6.8))
    simplest = train(study.training[0], "simplest", "kernel")
    plot_sweep(panels[0, 0], sweep, "accuracy", "Test accuracy")
    plot_sweep(panels[0, 1], sweep, "closeness", "Correlation with m²", legend=True)
    study.plot_decisions(panels[0, 2], simplest)
    plot_map(panels[1, 0], simplest)
    plot_map(panels[1, 1], train(study.training[0], 100, "correlations"))
    plot_binder(panels[1, 2], binder, tc)
    run.save_figure("spins_ising", figure)


if __name__ == "__main__":
    main()
