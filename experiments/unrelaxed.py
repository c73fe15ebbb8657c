"""Formation energies of structures that are not relaxed, from models of mp37k's training rows.

One model has unrelaxed=True and the other the defaults. Both are scored on these versions of the test rows:

  relaxed             as they are
  guesses             mp37k_guesses: a training crystal of the same structure type, with its elements swapped
  guesses, relaxed    the crystals that those stand for
  unfiltered guesses  the donor shares only the space group and the anonymous formula, so it may be of another type,
                      which would not relax to the crystal whose label it gets
  rattled             each Cartesian coordinate moves by a normal deviate of 0.05 or 0.2 Å, so that an atom's rms
                      displacement is √3 times that; the cell stays

A high-energy polymorph lies over 0.1 eV/atom above the lowest crystal of its formula in mp37k; the bias is the
prediction less the label. Volume errors are mean absolute shares of the relaxed volume per atom.
"""

import argparse
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import moyopy
import numpy as np
import pandas as pd

from periodic_cm import CrystalRegressor
from periodic_cm.descriptors.sites.elements import ELECTRONEGATIVITY, element_table
from periodic_cm.geometry.batch import Batch
from periodic_cm.io import Dataset

from .common.benchmarks import Scores, add_shared_arguments, assessed, estimator, formulas, rattled, read_benchmark
from .common.data import Floats, Ints
from .common.run import Run, start
from .matbench import TASKS, load, model_file, split

# Each model's name in the folder of models. The plain one is matbench's.
MODELS = {"plain": "mp37k", "unrelaxed": "mp37k_unrelaxed"}
RATTLES = (0.05, 0.2)
HIGH_ENERGY = 0.1
SYMMETRY_TOLERANCE = 0.1  # Å, as in the Materials Project


def space_group(crystal: Batch) -> int | None:
    lattice = crystal.lattices[0]
    fractions = crystal.positions @ np.linalg.inv(lattice)
    cell = moyopy.Cell(lattice.tolist(), fractions.tolist(), crystal.charges.astype(int).tolist())
    try:
        return int(moyopy.MoyoDataset(cell, symprec=SYMMETRY_TOLERANCE).number)
    except ValueError:
        return None


def unfiltered_guesses(batch: Batch, train: Ints, test: Ints) -> tuple[Batch, Ints]:
    """A guess for each test row that has a donor, and those rows. Elements pair up by count, then electronegativity."""
    electronegativity, rng = element_table()[:, ELECTRONEGATIVITY], np.random.default_rng(0)
    ranked = [
        sorted(formula, key=lambda pair: (pair[1], electronegativity[pair[0] - 1])) for formula in formulas(batch)
    ]

    def family(row: int) -> tuple[Any, ...]:
        return space_group(batch.part(row, row + 1)), *(count for _, count in ranked[row])

    families, guesses, rows = defaultdict(list), [], []
    for row in train.tolist():
        families[family(row)].append(row)
    for row in test.tolist():
        key = family(row)
        if key[0] and (donors := [donor for donor in families[key] if ranked[donor] != ranked[row]]):
            donor = donors[rng.integers(len(donors))]
            swaps = {old: new for (old, _), (new, _) in zip(ranked[donor], ranked[row], strict=True)}
            crystal = batch.part(donor, donor + 1)
            guesses.append(replace(crystal, charges=np.array([swaps[int(z)] for z in crystal.charges], float)))
            rows.append(row)
    return Batch.concatenate(guesses), np.array(rows, np.int64)


def versions(run: Run, data: Dataset, train: Ints, test: Ints) -> dict[str, tuple[Batch, Ints]]:
    """Each set of queries, and the rows that they stand for."""
    relaxed = data.batch.take(test)
    sets = {"relaxed": (relaxed, test), "unfiltered guesses": unfiltered_guesses(data.batch, train, test)}
    if not run.quick:
        guesses, frame = read_benchmark(run, "mp37k_guesses")
        rows = pd.Series(np.arange(len(data.frame)), data.frame["id"])[frame["id"]].to_numpy()
        sets |= {"guesses": (guesses, rows), "guesses, relaxed": (data.batch.take(rows), rows)}
    return sets | {f"rattled by {size} Å": (rattled(relaxed, size), test) for size in RATTLES}


def fitted(run: Run, name: str, data: Dataset, train: Ints) -> CrystalRegressor:
    path = run.options.models and model_file(run.options.models, MODELS[name], 0)
    if path and path.exists():
        model = CrystalRegressor.load(path).set_params(n_jobs=run.options.jobs)
        if len(model.ids_) != len(train):
            raise SystemExit(f"{path} was fitted on {len(model.ids_)} rows, not these {len(train)}: remove it.")
        print(f"Using {path}")
        return model
    model = estimator(run, unrelaxed=name == "unrelaxed")
    model.fit(data.batch.take(train), data.frame.e_form.to_numpy()[train])
    if path:
        model.save(path)
    return model


def volumes(batch: Batch) -> Floats:
    return np.abs(np.linalg.det(batch.lattices)) / batch.sizes


def score(model: CrystalRegressor, queries: Batch, truth: pd.DataFrame) -> dict[str, float]:
    described = model.describe(queries)
    found = model.assess(described)
    errors = found.mean - truth.e_form
    high = errors[truth.above_lowest > HIGH_ENERGY]
    row = assessed(truth.e_form.to_numpy(), found) | {"median_error": errors.abs().median(), "bias": errors.mean()}
    row |= {"n_high_energy": len(high), "high_energy_bias": high.mean(), "high_energy_median_bias": high.median()}
    ratios = volumes(queries) / truth.volume.to_numpy()
    row["given_volume_error"] = np.abs(ratios - 1).mean()
    if model.unrelaxed:
        row["volume_error"] = np.abs(ratios * model.predict_scale(described) ** 3 - 1).mean()
    return row


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser)
    parser.add_argument("--only", choices=MODELS, help="one of the two models")
    parser.add_argument("--models", type=Path, metavar="DIR", help="use the models here, and keep new ones here")


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv, add_arguments)
    logging.getLogger("moyo").setLevel(logging.ERROR)  # It warns of every supercell.
    scores = Scores(run, "unrelaxed", ["model", "queries"])
    if names := list(scores.missing("model", [run.options.only] if run.options.only else MODELS)):
        data = load(run, TASKS["mp37k"])
        train, test = split(TASKS["mp37k"], data.frame, 0)
        energies, sets = data.frame.e_form, versions(run, data, train, test)
        lowest = energies.groupby(list(map(str, formulas(data.batch)))).transform("min")
        truth = data.frame.assign(above_lowest=energies - lowest, volume=volumes(data.batch))
        for name in names:
            model = fitted(run, name, data, train)
            found = {label: score(model, queries, truth.iloc[rows]) for label, (queries, rows) in sets.items()}
            scores.add(*({"model": name, "queries": label} | row for label, row in found.items()))
    scores.show(scores.keys, ["n_test", "mae", "coverage", "noted", "high_energy_bias", "volume_error"])


if __name__ == "__main__":
    main()
