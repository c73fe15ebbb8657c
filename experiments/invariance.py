"""How features and predictions change when the same crystal is written down another way.

Each model is trained on the first standard split. Its test crystals are then given with their sites shuffled, in
another lattice basis, and as a doubled cell.
"""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pymatgen.core import Structure
from sklearn.base import clone
from tqdm import tqdm

from periodic_cm import EwaldSumMatrix, ExtendedCoulombMatrix, SineMatrix

from .common import peers
from .common.data import Dataset, Floats, crystals
from .common.methods import OURS, Method, fingerprint, site_model, with_krr
from .common.run import Run, start
from .common.scoring import fitted
from .common.style import subplots

# A vector has changed if an entry moved by more than this share of its largest entry.
TOLERANCE = 1e-6


def shuffled(structure: Structure, rng: np.random.Generator) -> Structure:
    return Structure.from_sites([structure[int(index)] for index in rng.permutation(len(structure))])


def rebased(structure: Structure, rng: np.random.Generator) -> Structure:
    """Add one lattice vector to another."""
    lattice = structure.lattice.matrix.copy()
    target, source = rng.permutation(3)[:2]
    lattice[target] += lattice[source]
    return Structure(lattice, structure.species, structure.cart_coords, coords_are_cartesian=True, to_unit_cell=True)


def doubled(structure: Structure, rng: np.random.Generator) -> Structure:
    return structure * rng.permutation([2, 1, 1])


CHANGES: dict[str, Callable[[Structure, np.random.Generator], Structure]] = {
    "site order": shuffled,
    "basis": rebased,
    "supercell": doubled,
}


def methods(quick: bool, largest: int) -> list[Method]:
    compared = [
        with_krr(OURS, "Sine", SineMatrix()),
        with_krr(OURS, "Ewald", EwaldSumMatrix()),
        with_krr(OURS, "Extended", ExtendedCoulombMatrix()),
        fingerprint(),
        site_model(quick),
        with_krr("matminer", "SineCoulombMatrix", peers.sine()),
        with_krr("matminer", "CoulombMatrix", peers.coulomb()),
    ]
    if find_spec("dscribe") is None:
        print("DScribe is not installed, so its rows are left out. It comes with: pip install -e '.[bench]'")
        return compared
    return compared + [with_krr("DScribe", name, peers.DScribe(name, largest)) for name in peers.DScribe.MATRICES]


def with_copies(data: Dataset) -> Dataset:
    """The training crystals, the test crystals, and then the test crystals under each change."""
    train, test = data.split(0)
    rng = np.random.default_rng(0)
    copies = [change(structure, rng) for change in CHANGES.values() for structure in data.take(test)]
    targets = np.concatenate([data.y[train], np.tile(data.y[test], 1 + len(CHANGES))])
    return Dataset(data.take(train) + data.take(test) + copies, targets, len(train))


def predict_copies(model: Any, features: Floats, copies: Dataset) -> Floats:
    n_train = copies.n_train
    return clone(model).fit(features[:n_train], copies.y[:n_train]).predict(features[n_train:])


def measure(run: Run, method: Method, data: Dataset, copies: Dataset) -> list[dict[str, Any]]:
    blocks = 1 + len(CHANGES)
    if method.featurizers:
        features = method.features(run, copies)
        predicted = run.call(predict_copies, model=method.model, features=features, copies=copies)
        before, *after = np.split(features[copies.n_train :], blocks)
        # Written so that a NaN row counts as a change.
        shares = np.mean(~(np.abs(np.array(after) - before).max(-1) <= TOLERANCE * np.abs(before).max(-1)), axis=1)
    else:
        queries = copies.structures[copies.n_train :]
        predicted = run.cached(
            "predict_copies", lambda: fitted(run, method.model, data, 0).predict(queries), method.model, copies
        )
        shares = np.full(len(CHANGES), np.nan)
    predicted = predicted.reshape(blocks, -1)
    shifts = np.abs(predicted[1:] - predicted[0])
    return [
        method.columns | {"change": name, "share_changed": share, "mean_shift": shift.mean(), "max_shift": shift.max()}
        for name, share, shift in zip(CHANGES, shares, shifts, strict=True)
    ]


def plot(table: pd.DataFrame) -> Figure:
    figure, panels = subplots(1, 2, size=(11, 6), sharey=True)
    table = table.assign(name=table.group + ": " + table.representation, percent=100 * table.share_changed)
    names = table.name.unique()
    columns = {
        "percent": ("Vectors changed (%)", "{:.0f}"),
        "mean_shift": ("Mean shift of prediction (eV/atom)", "{:.3f}"),
    }
    for axes, (column, (label, number)) in zip(panels, columns.items(), strict=True):
        for index, (change, rows) in enumerate(table.groupby("change", sort=False)):
            bars = axes.barh(np.arange(len(names)) + 0.28 * (index - 1), rows[column], 0.28, label=change)
            axes.bar_label(bars, fmt=number, fontsize=7, padding=2)
        axes.set_xlabel(label)
        axes.margins(x=0.1)
    panels[0].set_yticks(range(len(names)), names)
    panels[0].invert_yaxis()
    panels[1].legend(title="Change", loc="upper right")
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    data = crystals(run.quick)
    copies = with_copies(data)
    compared = methods(run.quick, int(copies.sites.max()))
    table = pd.DataFrame([row for method in tqdm(compared, "Invariance") for row in measure(run, method, data, copies)])
    run.save_table("invariance", table)
    run.save_figure("invariance", plot(table))


if __name__ == "__main__":
    main()
