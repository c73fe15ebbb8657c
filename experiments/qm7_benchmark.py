"""Learning curves for the atomization energies of QM7: our Coulomb matrices and site model beside matminer's."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from periodic_cm import KRR, CoulombMatrix

from .common import peers
from .common.augmented import Augmented
from .common.curves import draw_curves, legend_below, log_errors
from .common.data import molecules
from .common.methods import METHOD_COLUMNS, OURS, TUNED, Method, baseline, learning_curves, site_model, with_krr
from .common.paper import molecule_summary
from .common.run import start
from .common.style import subplots

DRAWS = 4
# A fit of the site model on this many molecules takes over a minute of one core.
SITE_MODEL_ROWS = 1000


def methods(quick: bool, slow: bool, extensive: bool = True) -> list[Method]:
    sites = site_model(quick, extensive)
    draws = [CoulombMatrix(output="random", random_state=seed) for seed in range(DRAWS)]
    return [
        with_krr(OURS, "Sorted Coulomb", CoulombMatrix()),
        with_krr(OURS, "Coulomb eigenvalues", CoulombMatrix(output="eigenvalues")),
        Method(OURS, f"Random Coulomb, {DRAWS} draws", TUNED, Augmented(KRR(), DRAWS), draws),
        sites if slow else replace(sites, largest_size=SITE_MODEL_ROWS),
        *baseline("CoulombMatrix", peers.coulomb()),
        *baseline("BagofBonds", peers.bag_of_bonds()),
    ]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--slow", action="store_true", help=f"also fit the site model past {SITE_MODEL_ROWS} molecules")


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv, add_arguments)
    data = molecules(run.quick)
    table = learning_curves(run, methods(run.quick, run.options.slow), data, molecule_summary(data))
    run.save_table("qm7_benchmark", table)
    print(table.pivot_table("test_mae_kcal_mol", METHOD_COLUMNS, "n_train", sort=False).round(2).to_string())

    figure, panels = subplots(2, 2, size=(9.5, 8), sharey="row")
    labels = {"test_mae": "Test MAE (eV/atom)", "test_mae_kcal_mol": "Test MAE (kcal/mol per molecule)"}
    for (top, bottom), (group, rows) in zip(panels.T, table.groupby("group", sort=False), strict=True):
        draw_curves(top, rows, "test_mae")
        legend_below(bottom, draw_curves(bottom, rows, "test_mae_kcal_mol"))
        top.set_title(group)
    for (left, right), label in zip(panels, labels.values(), strict=True):
        log_errors(left, label)
        log_errors(right, "")
    run.save_figure("qm7_benchmark", figure)


if __name__ == "__main__":
    main()
