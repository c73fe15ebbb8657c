"""Learning curves on the 3938 crystals, or on your own table: the paper's methods, ours, and the peers'."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure

from periodic_cm import EwaldSumMatrix, ExtendedCoulombMatrix, SineMatrix

from . import qm7_benchmark
from .common import peers
from .common.curves import PLAIN, draw_curves, key, legend_below, log_errors
from .common.data import Dataset, crystals, shrunk
from .common.featurizing_time import featurizing_time
from .common.methods import (
    METHOD_COLUMNS,
    OURS,
    Method,
    add_only_argument,
    baseline,
    chosen,
    fingerprint,
    learning_curves,
    site_model,
    soap,
    with_kept_rows,
    with_krr,
)
from .common.own_table import add_table_arguments, own_table, table_options_given
from .common.paper import PAPER, crystal_methods, draw_reported, paper_method
from .common.run import Run, start
from .common.style import series, subplots

TARGET = "formation_energy_per_atom"
ERROR_FLOOR = 1e-4
TITLES = {PAPER: "The paper's representations"}


def methods(quick: bool, slow: bool, extensive: bool = False) -> list[Method]:
    """To compare another matminer featurizer, add a line."""
    table_1 = crystal_methods()
    return [
        *table_1,
        *(with_krr(PAPER, method.representation, *method.featurizers) for method in table_1),
        with_krr(OURS, "Sine", SineMatrix()),
        with_krr(OURS, "Ewald", EwaldSumMatrix()),
        with_krr(OURS, "Extended", ExtendedCoulombMatrix()),
        with_krr(OURS, "Ewald, atomic diagonal", EwaldSumMatrix(diagonal="atomic")),
        fingerprint(),
        site_model(quick, extensive),
        *baseline("SineCoulombMatrix", peers.sine()),
        replace(paper_method("Sine"), group="matminer", representation="SineCoulombMatrix", featurizers=[peers.sine()]),
        *baseline("CoulombMatrix", peers.coulomb()),
        *baseline("OrbitalFieldMatrix", peers.orbital_field()),
        *baseline("Magpie", peers.magpie(), scale=True),
        *baseline("Magpie + sine", peers.magpie(), peers.sine(), scale=True),
        *(baseline("Ward's Voronoi set", peers.ward(), scale=True) if slow else []),
        *soap(extensive),
    ]


def plot_curves(table: pd.DataFrame, column: str, label: str, reported: bool) -> Figure:
    groups = table.groupby("group", sort=False)
    figure, (panels,) = subplots(1, len(groups), size=(4 * len(groups), 5.4), sharey=True, squeeze=False)
    for axes, (group, rows) in zip(panels, groups, strict=True):
        entries = draw_curves(axes, rows, column)
        if reported and group == PAPER:
            entries.append(draw_reported(axes, rows))
        axes.set_title(TITLES.get(group, group))
        legend_below(axes, entries)
    for axes in panels:
        log_errors(axes, "" if axes is not panels[0] else label)
    return figure


def plot_training_error(table: pd.DataFrame, unit: str) -> Figure:
    """Trees fit their training rows exactly, so the logarithmic axis needs a floor."""
    floored = table.assign(train_mae=table.train_mae.clip(lower=ERROR_FLOOR))
    return plot_curves(floored, "train_mae", f"Training MAE ({unit}), floored at {ERROR_FLOOR:g}", False)


def plot_cost(table: pd.DataFrame, unit: str) -> Figure:
    """Each representation's error, with its better learner, against its time."""
    full = table[(table.n_train == table.n_train.max()) & (table.group != PAPER)]
    means = full.groupby(METHOD_COLUMNS, sort=False)[["test_mae", "cpu_ms_per_structure"]].mean().reset_index()
    best = means.loc[means.groupby(["group", "representation"], sort=False).test_mae.idxmin()]
    figure, axes = subplots(size=(9.5, 4.6))
    entries = []
    for group, rows in best.groupby("group", sort=False):
        for index, row in enumerate(rows.itertuples()):
            style = series(index) | {"linestyle": "", "markersize": 9, "fillstyle": "full" if group == OURS else "none"}
            axes.plot(row.cpu_ms_per_structure, row.test_mae, **style)
            entries.append(key(f"{group}: {row.representation}, {row.learner}", **style))
    axes.set(xscale="log", xlabel="Featurizing time (CPU ms per structure)")
    axes.xaxis.set_major_formatter(PLAIN)
    log_errors(axes, f"Test MAE ({unit})")
    figure.legend(handles=entries, loc="outside right center")
    return figure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--slow", action="store_true", help="add Ward's Voronoi set: about 0.3 s for each crystal")
    add_only_argument(parser)
    add_table_arguments(parser, TARGET)


def chosen_data(run: Run) -> tuple[Dataset, str, str]:
    """The data, the stem of the output files' names, and the unit of the errors."""
    options = run.options
    if options.data is None:
        if given := table_options_given(options, TARGET):
            raise SystemExit(f"{given[0]} describes the table of --data: give that too")
        return crystals(run.quick), "mp", "eV/atom"
    data = own_table(options)
    stem = re.sub(r"\W+", "_", f"data_{options.data.name}_{options.target}")
    # Between dollar signs, matplotlib would read the column's name as a formula.
    return shrunk(data) if run.quick else data, stem, "units of " + options.target.replace("$", r"\$")


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv, add_arguments)
    data, name, unit = chosen_data(run)
    slow, extensive = run.options.slow, run.options.extensive
    periodic = hasattr(data.structures[0], "lattice")
    compared = methods(run.quick, slow, extensive) if periodic else qm7_benchmark.methods(run.quick, extensive)
    table = learning_curves(run, chosen(run, compared), data)
    times = pd.DataFrame([method.columns | featurizing_time(run, method, data) for method in chosen(run, compared)])
    table = with_kept_rows(run, f"{name}_benchmark", table.merge(times, on=METHOD_COLUMNS), compared)
    run.save_table(f"{name}_benchmark", table)
    print(table.pivot_table("test_mae", METHOD_COLUMNS, "n_train", sort=False).round(3).to_string())

    reported = run.options.data is None and not run.quick
    run.save_figure(f"{name}_benchmark", plot_curves(table, "test_mae", f"Test MAE ({unit})", reported))
    run.save_figure(f"{name}_training_error", plot_training_error(table, unit))
    run.save_figure(f"{name}_error_against_time", plot_cost(table, unit))


if __name__ == "__main__":
    main()
