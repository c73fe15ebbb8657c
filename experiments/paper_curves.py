"""Fig. 3 of the paper: learning curves with its representations and the settings of its Table 1."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from .common.curves import draw_curves, legend_below, log_errors
from .common.data import Dataset, crystals, fitted_copy, molecules
from .common.methods import Method, learning_curves
from .common.paper import TRAINING_ERROR_BOUND, crystal_methods, draw_reported, molecule_summary, paper_method
from .common.run import start
from .common.style import subplots


def without_self_term(data: Dataset) -> Method:
    """The paper does not say what its extended matrix holds for a site with itself. This is the reading "nothing"."""
    method = paper_method("Extended")
    labels = fitted_copy(method.featurizers[0], data.structures).feature_labels()
    own = [column for column, label in enumerate(labels) if re.search(r" (\d+)-\1 cell 0$", label)]
    if not own:
        raise ValueError(f"no self term among the labels, which begin with {labels[0]!r}")
    model = make_pipeline(make_column_transformer(("drop", own), remainder="passthrough"), method.model)
    return replace(method, representation="Extended, no self term", model=model)


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    mp, qm7 = crystals(run.quick), molecules(run.quick)
    table = pd.concat(
        [
            learning_curves(run, crystal_methods(), mp),
            learning_curves(run, [paper_method("QM7")], qm7, molecule_summary(qm7)),
            learning_curves(run, [without_self_term(mp)], mp),
        ]
    )
    run.save_table("paper_curves", table)

    figure, (test, train) = subplots(1, 2, size=(9.5, 4.8))
    legend_below(test, [*draw_curves(test, table, "test_mae"), draw_reported(test, table)])
    log_errors(test, "Test MAE (eV/atom)")
    bound = train.axhline(TRAINING_ERROR_BOUND, color="black", linestyle=":", label="The paper's bound")
    legend_below(train, [*draw_curves(train, table, "train_mae"), bound])
    log_errors(train, "Training MAE (eV/atom)")
    run.save_figure("paper_curves", figure)


if __name__ == "__main__":
    main()
