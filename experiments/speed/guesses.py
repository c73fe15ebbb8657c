"""The bundled formation energy of unrelaxed guesses, beside CHGNet's single energies and its relaxations.

The errors on the guesses that CHGNet relaxes go to results/speed_guesses_errors.csv. CHGNet gives total energies, so
each element's reference is fitted to its energies of relaxed training crystals of mp37k.
"""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pymatgen.core import Structure
from sklearn.linear_model import QuantileRegressor

from periodic_cm import load_model
from periodic_cm.geometry.batch import Batch
from periodic_cm.io import Dataset
from periodic_cm.screening.compositions import atomic_fractions

from ..common.benchmarks import atoms_of, read_whole, stand_in
from ..common.data import Floats
from ..common.run import RESULTS
from .timing import Row, best_time

RELAXED, REFERENCE_ROWS, REFERENCE_SITES = 100, 1500, 20
FORCE, MOST_STEPS = 0.1, 500  # eV/Å; CHGNet's defaults


def structures_of(batch: Batch) -> list[Structure]:
    return [Structure.from_ase_atoms(atoms) for atoms in atoms_of(batch)]


def single_energies(chgnet: Any, structures: list[Structure], batch_size: int = 1) -> Floats:
    """In eV/atom, without forces."""
    found = chgnet.predict_structure(structures, task="e", batch_size=batch_size)
    return np.array([float(each["e"]) for each in found])


def element_references(chgnet: Any, train: Dataset) -> Any:
    """The fit of least absolute error, since a few labels are wrong."""
    differences = single_energies(chgnet, structures_of(train.batch)) - train.frame.e_form
    return QuantileRegressor(alpha=0, fit_intercept=False).fit(atomic_fractions(train.batch).toarray(), differences)


def sample(data: Dataset, rows: Any, count: int) -> Dataset:
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(rows))[:count]
    return Dataset(data.batch.take(chosen), data.frame.iloc[chosen])


def load(quick: bool, folder: Path | None) -> tuple[Dataset, Dataset]:
    """The guesses, in random order, and relaxed crystals for the references."""
    if quick or folder is None:
        few = sample(stand_in(), stand_in().batch.sizes <= 4, 3)
        return few, few
    guesses, known = (read_whole(folder / f"{name}.parquet") for name in ("mp37k_guesses", "mp37k"))
    small = (known.frame.split == "train") & (known.batch.sizes <= REFERENCE_SITES)
    return sample(guesses, guesses.batch.sizes > 0, len(guesses.batch)), sample(known, small, REFERENCE_ROWS)


def run(quick: bool, folder: Path | None) -> Iterator[Row]:
    from chgnet.model import CHGNet, StructOptimizer

    guesses, train = load(quick, folder)
    structures = structures_of(guesses.batch)
    model, few = load_model("formation_energy"), structures[:RELAXED]
    chgnet = CHGNet.load(use_device="cpu", verbose=False)
    # A cell that was not relaxed can leave an atom with no neighbour.
    optimizer = StructOptimizer(chgnet, use_device="cpu", on_isolated_atoms="ignore")
    predicted = model.predict(few)
    ours = best_time(partial(model.predict, structures), 2) / len(structures)
    job = f"Formation energy, each of {len(structures):,} guesses"
    single = single_energies(chgnet, few)
    seconds = min(best_time(partial(single_energies, chgnet, few, size)) for size in (1, 16)) / len(few)
    yield Row(job, ours, peer="CHGNet, one energy", peer_seconds=seconds)
    begin, steps = time.perf_counter(), 3 if quick else MOST_STEPS
    paths = [optimizer.relax(each, fmax=FORCE, steps=steps, verbose=False)["trajectory"] for each in few]
    yield Row(job, ours, peer="CHGNet, relaxation", peer_seconds=(time.perf_counter() - begin) / len(few))

    relaxed = np.array([path.energies[-1] / len(each) for path, each in zip(paths, few, strict=True)])
    references = element_references(chgnet, train).predict(atomic_fractions(guesses.batch.part(0, len(few))).toarray())
    found = {"bundled model": predicted, "CHGNet": single - references, "CHGNet, relaxed": relaxed - references}
    errors = pd.DataFrame(found).sub(guesses.frame.e_form.to_numpy()[: len(few)], axis=0).abs()
    table = pd.DataFrame({"n_test": len(few), "mae": errors.mean(), "median_error": errors.median()})
    print(table.to_string(), "Both models were trained on most of these crystals, once relaxed.", sep="\n")
    if not quick:
        table.to_csv(RESULTS / "speed_guesses_errors.csv", index_label="method", float_format="%.4g")
