"""The Ising gauge theory, ground states against infinite temperature: what each method needs to find the plaquette."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from periodic_cm.spins import OrderParameterSVC, sample_gauge

from .common.run import Run, start
from .common.style import series, subplots
from .spins_study import TEST_SEED

PHASES = (0, np.inf)
KERNEL_C = 1.0  # scikit-learn's default
WINDOW = 3
Line = tuple[str, str, list[tuple[int, int, int]]]  # label, method, and the degree, size and samples of each point


def train(method: str, degree: int, size: int, n_train: int) -> OrderParameterSVC:
    table = sample_gauge(size, PHASES, n_train // 2, 0)
    model = OrderParameterSVC(degree, KERNEL_C if method == "kernel" else "simplest", method)
    return model.fit(table.spins, table.temperature == 0)


def is_plaquette(sites: Sequence[tuple[int, ...]], size: int) -> bool:
    return any(
        set(sites) == {(0, x, y), (0, x, (y + 1) % size), (1, x, y), (1, (x + 1) % size, y)} for _, x, y in sites
    )


def outcome(method: str, degree: int, size: int, n_train: int, n_test: int) -> dict[str, Any]:
    """Test accuracy, the number of plaquettes that lead the terms, and the last one's ratio to the next term."""
    model, test = train(method, degree, size, n_train), sample_gauge(size, PHASES, n_test // 2, TEST_SEED)
    row = {"accuracy": model.score(test.spins, test.temperature == 0)}
    if degree == 4 and (method == "correlations" or size == 4):
        terms = model.terms(17)
        count = row["leading_plaquettes"] = [is_plaquette(sites, size) for sites in terms.sites].index(False)
        row["lead"] = abs(terms.coefficient[count - 1] / terms.coefficient[count]) if count else np.nan
    return row


def panels_of_lines(quick: bool) -> dict[str, list[Line]]:
    """For each horizontal axis, the lines to draw."""
    degrees, sizes = ((2, 4), (4, 8)) if quick else ((2, 3, 4, 5), (4, 6, 8, 16, 32, 64, 128))
    counts = (20, 100) if quick else (20, 100, 400, 1000, 4000, 12_000)
    many, most = counts[-2:]
    return {
        "degree": [
            (f"kernel, L = 4, {most:,} samples", "kernel", [(degree, 4, most) for degree in degrees]),
            ("correlations, L = 16, 20 samples", "correlations", [(degree, 16, 20) for degree in degrees]),
        ],
        "size": [
            (f"kernel, {many:,} samples", "kernel", [(4, size, many) for size in sizes]),
            ("correlations, 20 samples", "correlations", [(4, size, 20) for size in sizes]),
        ],
        "n_train": [
            (f"{method}, L = {size}", method, [(4, size, count) for count in counts[:stop]])
            for size in (4, 8)
            for method, stop in (("kernel", None), ("correlations", -1))
        ],
    }


def accuracy_table(run: Run, panels: dict[str, list[Line]]) -> pd.DataFrame:
    points = {(method, *point) for lines in panels.values() for _, method, line in lines for point in line}
    names, n_test = ("method", "degree", "size", "n_train"), 100 if run.quick else 2000
    return run.rows("Gauge", outcome, [dict(zip(names, point, strict=True), n_test=n_test) for point in sorted(points)])


def obeying(rule: NDArray[np.int64], size: int, n: int, rng: np.random.Generator) -> NDArray[np.int8]:
    """Random links, changed in raster order so that the rule's product is +1 except across the boundary."""
    links = rng.choice(np.array([-1, 1], np.int8), (2, size, size, n))
    rule = rule[np.lexsort((rule[:, 0], rule[:, 2], rule[:, 1]))]
    for x, y in np.ndindex(*(size - rule[:, 1:].max(axis=0))):
        *others, last = ((link, x + dx, y + dy) for link, dx, dy in rule.tolist())
        links[last] = links[others[0]] * links[others[1]] * links[others[2]]
    return np.moveaxis(links, -1, 0)


def planted(seed: int, size: int) -> dict[str, Any]:
    """Plant a random four-link rule in ten samples, add ten random ones, and see where the rule ranks."""
    rng = np.random.default_rng(seed)
    rule = rng.choice(list(product(range(2), range(WINDOW), range(WINDOW))), 4, replace=False)
    rule[:, 1:] -= rule[:, 1:].min(axis=0)
    X = [*obeying(rule, size, 10, rng), *rng.choice([-1, 1], (10, 2, size, size))]
    terms = OrderParameterSVC(4, method="correlations", window=WINDOW).fit(X, np.arange(20) < 10).terms(None)
    position = terms.sites.map(set).tolist().index(set(map(tuple, rule.tolist())))
    return {"rule": terms.term[position], "rank": position + 1}


def plot_accuracy(table: pd.DataFrame, panels: dict[str, list[Line]]) -> Figure:
    figure, all_axes = subplots(1, 3, size=(12, 4.2), sharey=True)
    accuracy = table.set_index(["method", "degree", "size", "n_train"], drop=False)
    names = {"degree": "Degree", "size": "Size L, at degree 4", "n_train": "Training samples, at degree 4"}
    for axes, (column, lines) in zip(all_axes, panels.items(), strict=True):
        for index, (label, method, points) in enumerate(lines):
            rows = accuracy.loc[[(method, *point) for point in points]]
            axes.plot(rows[column], rows.accuracy, label=label, linestyle="-" if index < 2 else "--", **series(index))
        ticks = sorted({int(x) for line in axes.lines for x in line.get_xdata()})
        axes.set(xlabel=names[column], xscale="linear" if column == "degree" else "log")
        axes.set_xticks(ticks, map(str, ticks))
        axes.minorticks_off()
        axes.axhline(0.5, color="grey", linewidth=0.6)
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(lines) // 2)
    all_axes[0].set_ylabel("Test accuracy")
    return figure


def plot_decisions(axes: Axes, model: OrderParameterSVC, size: int) -> None:
    """The decision function at temperatures that it was not trained on, beside the exact mean plaquette, tanh(1/T)."""
    scan = sample_gauge(size, np.geomspace(0.2, 30, 12), 20, TEST_SEED)
    values = pd.Series(model.decision_function(scan.spins)).groupby(scan.temperature).mean()
    fine = np.geomspace(0.2, 30, 100)
    exact = model.terms(1).coefficient[0] * np.tanh(1 / fine) + model.intercept_
    axes.plot(fine, exact, color="black", linewidth=1, label="Top term alone")
    axes.plot(values, linestyle="", label="Mean of 20 samples", **series(0))
    axes.set(xscale="log", xlabel="Temperature T/J", ylabel="Decision function", title=f"Correlations, L = {size}")
    axes.legend(loc="upper right", handlelength=1.2)


def plot_terms(run: Run) -> Figure:
    figure, panels = subplots(1, 3, size=(14, 4.4))
    n_train, size = (100, 8) if run.quick else (12_000, 128)
    train("kernel", 4, 4, n_train).plot_terms(20, panels[0]).set_title(f"Kernel, L = 4, {n_train:,} samples")
    model = train("correlations", 4, size, 20)
    model.plot_terms(20, panels[1]).set_title(f"Correlations, L = {size}, 20 samples")
    plot_decisions(panels[2], model, size)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    panels = panels_of_lines(run.quick)
    table = accuracy_table(run, panels)
    run.save_table("spins_gauge", table)
    run.save_figure("spins_gauge", plot_accuracy(table, panels))
    run.save_figure("spins_gauge_terms", plot_terms(run))
    n_rules, size = (2, 16) if run.quick else (100, 128)
    rules = run.rows("Planted rules", planted, [{"seed": seed, "size": size} for seed in range(n_rules)])
    run.save_table("spins_gauge_planted", rules)
    print(f"{(rules['rank'] == 1).sum()} of {n_rules} planted rules rank first.")


if __name__ == "__main__":
    main()
