"""Learning curves for the atomization energies of QM7: our Coulomb matrices and site model beside the peers'."""

from collections.abc import Sequence

from periodic_cm import KRR, CoulombMatrix

from .common import peers
from .common.augmented import Augmented
from .common.curves import draw_curves, legend_below, log_errors
from .common.data import molecules
from .common.methods import (
    METHOD_COLUMNS,
    OURS,
    TUNED,
    Method,
    add_only_argument,
    baseline,
    chosen,
    learning_curves,
    site_model,
    soap,
    with_kept_rows,
    with_krr,
)
from .common.paper import molecule_summary
from .common.run import start
from .common.style import subplots

DRAWS = 4


def methods(quick: bool, extensive: bool = True) -> list[Method]:
    draws = [CoulombMatrix(output="random", random_state=seed) for seed in range(DRAWS)]
    return [
        with_krr(OURS, "Sorted Coulomb", CoulombMatrix()),
        with_krr(OURS, "Coulomb eigenvalues", CoulombMatrix(output="eigenvalues")),
        Method(OURS, f"Random Coulomb, {DRAWS} draws", TUNED, Augmented(KRR(), DRAWS), draws),
        site_model(quick, extensive),
        *baseline("CoulombMatrix", peers.coulomb()),
        *baseline("BagofBonds", peers.bag_of_bonds()),
        *soap(extensive),
    ]


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv, add_only_argument)
    data = molecules(run.quick)
    compared = methods(run.quick)
    table = learning_curves(run, chosen(run, compared), data, molecule_summary(data))
    table = with_kept_rows(run, "qm7_benchmark", table, compared)
    run.save_table("qm7_benchmark", table)
    print(table.pivot_table("test_mae_kcal_mol", METHOD_COLUMNS, "n_train", sort=False).round(2).to_string())

    groups = table.groupby("group", sort=False)
    figure, panels = subplots(2, len(groups), size=(4.75 * len(groups), 8), sharey="row", squeeze=False)
    labels = {"test_mae": "Test MAE (eV/atom)", "test_mae_kcal_mol": "Test MAE (kcal/mol per molecule)"}
    for (top, bottom), (group, rows) in zip(panels.T, groups, strict=True):
        draw_curves(top, rows, "test_mae")
        legend_below(bottom, draw_curves(bottom, rows, "test_mae_kcal_mol"))
        top.set_title(group)
    for row, label in zip(panels, labels.values(), strict=True):
        for axes in row:
            log_errors(axes, label if axes is row[0] else "")
    run.save_figure("qm7_benchmark", figure)


if __name__ == "__main__":
    main()
