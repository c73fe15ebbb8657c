"""Does a restricted chemical space help, as the paper hopes? Oxides against a random set of as many crystals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.dummy import DummyRegressor
from tqdm import tqdm

from periodic_cm import EwaldSumMatrix, ExtendedCoulombMatrix, SineMatrix

from .common import peers
from .common.data import Dataset, Ints, crystals
from .common.methods import OURS, Method, fingerprint, with_krr, with_trees
from .common.run import start
from .common.scoring import feature_errors, seeds
from .common.style import subplots


def methods() -> list[Method]:
    return [
        Method("none", "Median", "no features", DummyRegressor(strategy="median"), [SineMatrix()]),
        with_krr(OURS, "Sine", SineMatrix()),
        with_krr(OURS, "Ewald", EwaldSumMatrix()),
        with_krr(OURS, "Extended", ExtendedCoulombMatrix()),
        fingerprint(),
        with_trees("matminer", "Magpie", peers.magpie()),
    ]


def oxide_rows(data: Dataset) -> Ints:
    """Compounds of oxygen without fluorine, the only element that is more electronegative."""
    elements = [set(structure.symbol_set) for structure in data.structures]
    return np.flatnonzero([len(each) > 1 and "O" in each and "F" not in each for each in elements])


def plot(table: pd.DataFrame) -> Figure:
    figure, axes = subplots(size=(8, 4.4))
    for index, (space, rows) in enumerate(table.groupby("space", sort=False)):
        errors = rows.groupby(["representation", "learner"], sort=False).test_mae.agg(["mean", "std"])
        places = np.arange(len(errors))
        bars = axes.barh(places + 0.4 * index - 0.2, errors["mean"], 0.4, xerr=errors["std"], label=space)
        axes.bar_label(bars, fmt="{:.3f}", fontsize=8, padding=3)
    axes.set_yticks(places, [",\n".join(names) for names in errors.index])
    axes.set(xlabel="Test MAE (eV/atom)", title=f"{table.n_train.max()} training crystals")
    axes.margins(x=0.1)
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    data = crystals(run.quick)
    oxides = oxide_rows(data)
    subsets = {}
    for seed in seeds(run):
        drawn = np.sort(np.random.default_rng(seed).choice(len(data.y), len(oxides), replace=False))
        for space, rows in (("oxides", oxides), ("random", drawn)):
            subsets[space, seed] = rows, data.subset(rows)

    table = []
    for method in tqdm(methods(), "Chemical space"):
        features = method.features(run, data)
        for (space, seed), (rows, subset) in subsets.items():
            split = {"seed": seed, "n_train": subset.n_train}
            errors = run.call(feature_errors, model=method.model, features=features[rows], data=subset, **split)
            table.append(
                method.columns | split | {"space": space, "crystals": len(rows), "test_mae": errors.test.mean()}
            )
    run.save_table("chemical_space", pd.DataFrame(table))
    run.save_figure("chemical_space", plot(pd.DataFrame(table)))


if __name__ == "__main__":
    main()
