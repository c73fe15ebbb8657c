"""Rebuild the bundled models from tables: ``python -m tools.bundled_models [NAME...] --data DIR``."""

import hashlib
import logging
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from periodic_cm import CrystalRegressor
from periodic_cm.atomic import atomic_path
from periodic_cm.core.compiled import Floats
from periodic_cm.geometry.batch import Batch
from periodic_cm.io import read_dataset
from periodic_cm.screening.compositions import SYMBOLS, Compositions, atomic_fractions
from periodic_cm.screening.hull import Hull
from periodic_cm.workflows.loading import FOLDER, hull_path

HELD_OUT_PERCENT = 5
HULL = "formation_energy_hull"

_PROJECT = "The Materials Project (Jain et al., APL Mater. 1, 011002, 2013), CC BY 4.0"
_MATBENCH = "labels as in Matbench (Dunn et al., npj Comput. Mater. 6, 138, 2020)"
_CREDIT = {
    "mp_rebuilt": f"{_PROJECT}; {_MATBENCH}",
    "elastic_rebuilt": f"{_PROJECT}; elastic constants by de Jong et al., Sci. Data 2, 150009 (2015); {_MATBENCH}",
}


class Recipe(NamedTuple):
    """Where a model's labels are, and what they mean. A column whose name starts with log10 holds logarithms."""

    table: str
    column: str
    quantity: str
    unit: str
    epochs: int | None = None

    def values(self, frame: pd.DataFrame) -> Floats:
        """The table's labels in the model's unit."""
        values = frame[self.column].to_numpy(float)
        return 10**values if self.column.startswith("log10") else values


RECIPES = {
    "formation_energy": Recipe("mp_rebuilt", "e_form", "formation energy", "eV/atom", 36),
    "band_gap": Recipe("mp_rebuilt", "gap_pbe", "PBE band gap", "eV", 12),
    "bulk_modulus": Recipe("elastic_rebuilt", "log10_K_VRH", "bulk modulus", "GPa"),
    "shear_modulus": Recipe("elastic_rebuilt", "log10_G_VRH", "shear modulus", "GPa"),
}


def chemical_systems(compositions: Compositions) -> NDArray[np.str_]:
    """Each row's elements in alphabetical order, such as ``O-Sr-Ti``."""
    fractions = atomic_fractions(compositions)
    rows = np.split(fractions.indices, fractions.indptr[1:-1])
    return np.array(["-".join(sorted(SYMBOLS[column] for column in row)) for row in rows])


def held_out(systems: NDArray[np.str_]) -> NDArray[np.bool_]:
    """Whether each system is kept from training. A pure element never is, since it is the zero of energy."""
    hashes = np.array([int.from_bytes(hashlib.sha256(system.encode()).digest()[:4]) for system in systems])
    return (hashes % 100 < HELD_OUT_PERCENT) & (np.char.count(systems, "-") > 0)


def split(name: str, data: Path, most: int | None) -> tuple[Batch, Floats, Batch]:
    """Of the labelled crystals that a model takes, or a random ``most``: those to train on, their values, the rest."""
    recipe = RECIPES[name]
    batch, frame = read_dataset(data / f"{recipe.table}.parquet", [recipe.column]).usable()
    rows = np.sort(np.random.default_rng(0).permutation(len(batch))[:most])
    rows = np.delete(rows, list(CrystalRegressor(unrelaxed=True).bad_rows(batch.take(rows))))
    held = held_out(chemical_systems(batch))[rows]
    return batch.take(rows[~held]), recipe.values(frame)[rows[~held]], batch.take(rows[held])


def train(name: str, batch: Batch, values: Floats, folder: Path, epochs: int | None, jobs: int | None) -> None:
    """Fit one model and write it to the folder, where an interrupted fit also keeps its checkpoint."""
    recipe, systems = RECIPES[name], chemical_systems(batch)
    # Error bars are calibrated on unseen systems. An element's rows are not grouped, or all of them could be unseen.
    groups = [system if "-" in system else f"{system} {row}" for row, system in enumerate(systems)]
    model = CrystalRegressor(unrelaxed=True, learner="network", n_epochs=epochs or recipe.epochs, n_jobs=jobs)
    model.set_params(target_transform="log" if recipe.column.startswith("log10") else "auto")
    model.fit(batch, values, groups=groups, checkpoint=folder / f"{name}.checkpoint")
    metadata = {
        "description": f"{recipe.quantity} in {recipe.unit} once relaxed, "
        f"learned from {len(batch):,} Materials Project crystals (DFT)",
        "target": name,
        "unit": recipe.unit,
        "data": f"{len(batch):,} crystals of {recipe.table}, without {HELD_OUT_PERCENT}% of its chemical systems",
        "credit": _CREDIT[recipe.table],
        "only_crystals": True,
    }
    model.set_params(n_jobs=None).save(folder / f"{name}.npz", metadata)
    transform = {1: "none", 0: "logarithm", -1: "reciprocal"}[model.predictor_.targets[0].power]
    click.echo(f"{name}: validation error {model.validation_error_:.4g} {recipe.unit}, transform: {transform}")


def _stacked(parts: list[NDArray[Any]]) -> NDArray[Any]:
    width = max(part.shape[1] for part in parts)
    return np.vstack([np.pad(part, [(0, 0), (width - part.shape[1], 0)]) for part in parts])


def write_hull(batch: Batch, values: Floats, folder: Path, jobs: int | None, others: Batch | None = None) -> None:
    """Write the hull of the model's own predictions, and its mean distance from the hull of the labels.

    The ``others`` are reduced apart, so that dropping their systems' entries leaves the hull of the training crystals.
    """
    model = CrystalRegressor.load(folder / "formation_energy.npz").set_params(n_jobs=jobs)
    hulls = [Hull(part, model.predict(part)).reduce() for part in (batch, others) if part]
    sample = batch.take(np.random.default_rng(0).permutation(len(batch))[:3000])
    error = np.abs(hulls[0].energy(sample) - Hull(batch, values).energy(sample)).mean()
    numbers, entries = (_stacked(list(parts)) for parts in zip(*(hull.to_arrays() for hull in hulls), strict=True))
    with atomic_path(hull_path(folder / "formation_energy.npz")) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, numbers=numbers, values=entries, error=error)
    click.echo(f"{HULL}: {len(numbers):,} stable entries, {error:.4f} eV/atom from the hull of the labels")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*RECIPES, HULL]))
@click.option("--data", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path), help="Tables.")
@click.option("--epochs", type=click.IntRange(1), help="Passes over the data.  [default: as in the bundled files]")
@click.option("--jobs", type=click.IntRange(1), help="Threads.  [default: all cores]")
@click.option("--rows", type=click.IntRange(2), help="Train on a random sample of this many rows.")
@click.option("-o", "folder", default=FOLDER, type=click.Path(file_okay=False, path_type=Path), help="Folder.")
def main(
    names: tuple[str, ...],
    data: Path,
    epochs: int | None,
    jobs: int | None,
    rows: int | None,
    folder: Path,
) -> None:
    """Rebuild the named models, or all four, from mp_rebuilt.parquet and elastic_rebuilt.parquet.

    The hull comes with formation_energy, or alone from the saved model. Run the command again to resume a model
    that was interrupted.
    """
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    folder.mkdir(parents=True, exist_ok=True)
    for name in names or RECIPES:
        batch, values, others = split("formation_energy" if name == HULL else name, data, rows)
        if name != HULL:
            train(name, batch, values, folder, epochs, jobs)
        if name in ("formation_energy", HULL):
            write_hull(batch, values, folder, jobs, others)
    for path in sorted(folder.glob("*.npz")):
        click.echo(f"{path}: {path.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
