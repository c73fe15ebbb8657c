"""What each part of the site kernel is worth: its test error on split 0 with that part taken away."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import pandas as pd
from tqdm import tqdm

from periodic_cm.descriptors.sites.features import GROUPS
from periodic_cm.models.crystal.kernel import metric

from .common.data import Dataset, crystals
from .common.run import start
from .environment_accuracy import regressor
from .environment_transfer import score

# A variant's options, and the constants that it replaces in ``metric``.
VARIANTS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "all parts": ({}, {}),
    "one metric": ({"n_metrics": 1}, {}),
    "metric not learned": ({"n_steps": 0}, {}),
    "no amplitudes": ({}, {"RATES": metric.RATES | {"log_amplitudes": 0}}),
    "mixing not learned": ({}, {"RATES": metric.RATES | {"mixing": 0}}),
    "no element shifts": ({}, {"RATES": metric.RATES | {"shifts": 0}}),
    "squared loss": ({}, {"LOSS_WIDTH": 100}),
    "random batches": ({}, {"LOCALITY": 0}),
    **{f"without {group}": ({"without": (group,)}, {}) for group in GROUPS},
}


def variant_error(model: Any, constants: dict[str, Any], data: Dataset, seed: int) -> float:
    with ExitStack() as stack:
        for name, value in constants.items():
            stack.enter_context(patch.object(metric, name, value))
        return score(model, data, *data.split(seed))["mae"]


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    data, rows = crystals(run.quick), []
    for name, (options, constants) in tqdm(VARIANTS.items(), "Ablation"):
        model = regressor(run, **{"n_metrics": 2, "learner": "kernel"} | options)
        error = run.call(variant_error, model=model, constants=constants, data=data, seed=0)
        rows.append({"variant": name, "test_mae": error})
    table = pd.DataFrame(rows)
    print(table.round(4).to_string(index=False))
    run.save_table("environment_ablation", table)


if __name__ == "__main__":
    main()
