"""What flaws in the training data cost CrystalRegressor, on the standard splits of the bundled data.

  near-copies  each training crystal comes twice, the second time with its coordinates moved by 0.01 Å
  wild label   one label is 9999
  offsets      QM7 with extensive=True, as total energies that include the free atoms'; errors are in eV per molecule
  without X    no training crystal holds the element; the test rows hold it, and are all that neither model saw

clean_mae is the error on the same test rows after ordinary training on as many rows, and ratio is mae over that.
"""

import argparse
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from ase.data import atomic_numbers

from periodic_cm.geometry.batch import Batch
from periodic_cm.geometry.objects import read_batch

from .common.benchmarks import Scores, add_curve_arguments, assessed, estimator, rattled, sizes_and_seeds
from .common.data import Floats, crystals, molecules
from .common.run import Run, start

UNSEEN = ("F", "O", "H", "Sr")
CASES = ("near-copies", "wild label", "offsets", *(f"without {symbol}" for symbol in UNSEEN))
COPY_SHIFT, WILD = 0.01, 9999.0
# eV: roughly the all-electron energies of the free atoms. Only their size matters.
ATOM_ENERGIES = {1: -13.6, 6: -1029.8, 7: -1485.3, 8: -2042.6, 16: -10832.3}


def row_sums(batch: Batch, of_sites: Any) -> Floats:
    return np.add.reduceat(np.asarray(of_sites, float), batch.offsets[:-1])


def score(run: Run, case: str, size: int, seed: int, clean_models: dict[bool, Any]) -> dict[str, float] | None:
    """``clean_models`` keeps this size's and seed's ordinary fits, by ``extensive``."""
    extensive = case == "offsets"
    data = (molecules if extensive else crystals)(run.quick)
    batch, (train, test) = as_batch(data), data.split(seed, size)
    if extensive not in clean_models:
        clean_models[extensive] = estimator(run, extensive=extensive).fit(batch.take(train), data.y[train])
    X, y, truth = batch.take(train), data.y[train], data.y
    if case == "near-copies":
        X, y = Batch.concatenate([X, rattled(X, COPY_SHIFT, seed)]), np.tile(y, 2)
    elif case == "wild label":
        y[0] = WILD
    elif case == "offsets":
        truth = data.y + row_sums(batch, [ATOM_ENERGIES[int(z)] for z in batch.charges])
        y = truth[train]
    else:
        holds = row_sums(batch, batch.charges == atomic_numbers[case.removeprefix("without ")]) > 0
        pool, test = data.split(seed)[0], np.setdiff1d(np.flatnonzero(holds), train)
        rows = pool[~holds[pool]][:size]
        X, y = batch.take(rows), data.y[rows]
    if not len(test):
        return None
    queries = clean_models[extensive].describe(batch.take(test))
    row = assessed(truth[test], estimator(run, extensive=extensive).fit(X, y).assess(queries))
    clean = assessed(data.y[test], clean_models[extensive].assess(queries))
    return row | {"clean_mae": clean["mae"], "clean_coverage": clean["coverage"], "ratio": row["mae"] / clean["mae"]}


@cache
def as_batch(data: Any) -> Batch:
    return read_batch(data.structures)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_curve_arguments(parser, [300], 3)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv, add_arguments)
    scores = Scores(run, "robustness", ["case", "n_train", "seed"])
    for size, seed in sizes_and_seeds(run):
        clean_models: dict[bool, Any] = {}
        for case in scores.missing("case", run.options.cases, n_train=size, seed=seed):
            if row := score(run, case, size, seed, clean_models):
                scores.add({"case": case, "n_train": size, "seed": seed} | row)
    scores.show(["case", "n_train"], ["n_test", "mae", "clean_mae", "ratio", "coverage", "noted"])


if __name__ == "__main__":
    main()
