"""Measured formation enthalpies from few rows, with and without the bundled models' predictions as further columns.

Rows of one mp_id stay on one side of a split. Errors are in eV/atom.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from periodic_cm import PredictedProperties, load_model
from periodic_cm.io import read_table

from .common.benchmarks import Scores, add_curve_arguments, assessed, data_file, estimator, sizes_and_seeds
from .common.data import Ints, crystals
from .common.run import Run, start

TARGET = "e_form_expt"
OVERLAP = (
    "The bundled models saw no measured value, but may have been trained on the DFT energies of these very crystals: "
    "{:.0%} have an mp_id that is in mp_rebuilt. mae_outside is the error on the other test rows."
)


def load(run: Run) -> pd.DataFrame:
    """The columns structure, mp_id and the target, and ``inside``: whether mp_rebuilt has the crystal."""
    if run.quick:
        data = crystals(True)
        rows = np.arange(len(data.y))
        return pd.DataFrame({"structure": data.structures, "mp_id": rows, TARGET: data.y, "inside": rows % 2 == 0})
    path = data_file(run, "measured_enthalpy.parquet")
    frame = pd.read_parquet(path).assign(structure=read_table(path, TARGET)["structure"])
    known = pd.read_parquet(data_file(run, "mp_rebuilt.parquet"), columns=["mp_id"]).mp_id
    return frame.assign(inside=frame.mp_id.isin(known))


def split_by_id(ids: pd.Series, size: int, seed: int) -> tuple[Ints, Ints]:
    """``size`` training rows, and all the rows that share no id with them."""
    numbers = pd.factorize(ids)[0]
    train = np.argsort(np.random.default_rng(seed).permutation(numbers.max() + 1)[numbers], kind="stable")[:size]
    return train, np.flatnonzero(~np.isin(numbers, numbers[train]))


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv, partial(add_curve_arguments, sizes=(100, 400), seeds=5))
    scores, frame = Scores(run, "measured_enthalpy", ["n_train", "method", "seed"]), load(run)
    y, alone = frame[TARGET].to_numpy(), frame[["structure"]]
    featurizer = PredictedProperties(["formation_energy"]) if run.quick else PredictedProperties()
    joined = featurizer.featurize_dataframe(alone, "structure")
    inputs = {"structure alone": alone, "with PredictedProperties": joined}
    bundled = load_model("formation_energy").predict(frame.structure)
    for size, seed in sizes_and_seeds(run):
        train, test = split_by_id(frame.mp_id, size, seed)
        outside, key = ~frame.inside.to_numpy()[test], {"n_train": size, "seed": seed}
        for name in scores.missing("method", inputs, **key):
            X = inputs[name]
            found = estimator(run).fit(X.iloc[train], y[train]).assess(X.iloc[test])
            row = {"n_outside": outside.sum(), "mae_outside": np.abs(found.mean - y[test])[outside].mean()}
            scores.add(key | {"method": name} | assessed(y[test], found) | row)
        errors = np.abs(bundled - y)[test]
        row = {"n_test": len(test), "mae": errors.mean(), "mae_outside": errors[outside].mean()}
        scores.add(key | {"method": "bundled formation energy, not fitted", "n_outside": outside.sum()} | row)
    scores.show(["n_train", "method"], ["mae", "mae_outside", "coverage"])
    print(OVERLAP.format(frame.inside.mean()))


if __name__ == "__main__":
    main()
