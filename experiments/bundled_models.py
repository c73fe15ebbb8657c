"""The bundled models on the chemical systems that they were not trained on, and the tables of docs/bundled/."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pymatgen.core import Element
from scipy import sparse

from periodic_cm import CrystalRegressor, load_model
from periodic_cm.geometry.batch import Batch
from periodic_cm.geometry.objects import read_batch
from periodic_cm.io import Dataset, read_dataset
from periodic_cm.models.crystal.description import Description
from periodic_cm.models.crystal.guesses import substituted
from periodic_cm.screening.compositions import SYMBOLS, atomic_fractions
from periodic_cm.screening.hull import Hull
from periodic_cm.screening.stability import Reference
from periodic_cm.workflows.hulls import own_hull
from periodic_cm.workflows.loading import FOLDER, hull_path
from tools.bundled_models import RECIPES, chemical_systems, held_out, train, write_hull

from .common.benchmarks import data_file
from .common.data import Floats, crystals
from .common.pages import rewrite_tables
from .common.run import RESULTS, ROOT, Row, Run, start

PAGES = ROOT / "docs" / "bundled"
DONORS, FEWEST = 12_000, 10
ANIONS = {"oxides": "O", "halides": "F Cl Br I", "sulfides, selenides, tellurides": "S Se Te", "nitrides": "N"}
MAGNETIC = "V Cr Mn Fe Co Ni"


class Inputs(NamedTuple):
    """Structures, and the row of the table whose labels each has."""

    described: Description
    rows: Any


def _stoichiometries(batch: Batch) -> Any:
    fractions = atomic_fractions(batch)
    return np.array([str(sorted(row.tolist())) for row in np.split(fractions.data.round(3), fractions.indptr[1:-1])])


def held_out_inputs(batch: Batch, jobs: int | None) -> dict[str, Inputs]:
    """The held-out crystals; and a guess of each that has a training crystal of its structure type to start from."""
    reader, rng = CrystalRegressor(unrelaxed=True, n_jobs=jobs), np.random.default_rng(0)
    held, kinds = held_out(chemical_systems(batch)), _stoichiometries(batch)
    usable = ~np.isin(np.arange(len(batch)), list(reader.bad_rows(batch)))
    tested = np.flatnonzero(held & usable)
    donors = rng.permutation(np.flatnonzero(~held & usable & np.isin(kinds, kinds[tested])))[:DONORS]
    both = reader.describe(batch.take(np.r_[tested, donors]))
    guesses, origins = substituted(both.batch, both.graphs, both.table, rng)
    # A guess has its donor's very lattice.
    trained = {lattice.tobytes() for lattice in batch.lattices[donors]}
    fair = np.flatnonzero((origins < len(tested)) & [lattice.tobytes() in trained for lattice in guesses.lattices])
    chosen = fair[np.unique(origins[fair], return_index=True)[1]]
    return {
        "relaxed": Inputs(both.take(np.arange(len(tested))), tested),
        "guesses": Inputs(reader.describe(guesses.take(chosen)), tested[origins[chosen]]),
    }


def classes(batch: Batch, values: Floats, name: str) -> dict[str, Any]:
    """Masks of some kinds of crystal, which may overlap. A compound's anion is its most electronegative element."""
    present, elements = atomic_fractions(batch).toarray() > 0, [Element(symbol) for symbol in SYMBOLS]
    anions = np.take(SYMBOLS, (present * np.nan_to_num([e.data.get("X", 0) for e in elements], nan=0)).argmax(axis=1))
    kinds = {kind: np.isin(anions, symbols.split()) for kind, symbols in ANIONS.items()}
    kinds["only metals"] = ~present[:, [not e.is_metal for e in elements]].any(axis=1)
    kinds["with hydrogen"] = present[:, 0]
    kinds["with V, Cr, Mn, Fe, Co or Ni"] = present[:, np.isin(SYMBOLS, MAGNETIC.split())].any(axis=1)
    kinds["with a lanthanide or actinide"] = present[:, [e.is_lanthanoid or e.is_actinoid for e in elements]].any(
        axis=1
    )
    kinds["two elements"], kinds["over 50 sites"] = present.sum(axis=1) == 2, batch.sizes > 50
    if name == "formation_energy":
        return kinds | {"positive formation energy": values > 0}
    if name == "band_gap":
        return kinds | {"no gap": values == 0, "gap up to 1 eV": (values > 0) & (values <= 1), "over 4 eV": values > 4}
    return kinds | {"under 20 GPa": values < 20, "over 150 GPa": values > 150}


def error_rows(name: str, found: dict[str, Any], inputs: dict[str, Inputs], values: Floats) -> Iterator[Row]:
    for kind, (described, rows) in inputs.items():
        truth, (mean, _, low, high, _) = values[rows], found[kind]
        subsets = {"all": np.ones(len(rows), bool)}
        if kind == "relaxed":
            subsets |= {"with a guess": np.isin(rows, inputs["guesses"].rows)} | classes(described.batch, truth, name)
        for subset, mask in subsets.items():
            if (at := mask & np.isfinite(truth)).sum() >= (1 if subset == "all" else FEWEST):
                errors = mean[at] - truth[at]
                sizes = {"mae": np.abs(errors).mean(), "median": np.median(np.abs(errors)), "bias": errors.mean()}
                if name.endswith("modulus"):  # The labels are whole GPa, from 1 up.
                    sizes["log10_mae"] = np.abs(np.log10(np.maximum(mean[at], 1) / truth[at])).mean()
                keys = {"model": name, "inputs": kind, "crystals": subset, "n": at.sum()}
                yield keys | sizes | {"coverage": ((low <= truth) & (truth <= high))[at].mean()}


def element_rows(model: Any, batch: Batch, values: Floats) -> pd.DataFrame:
    """Each element's lowest crystal, if that is its ground state. These are training rows."""
    frame = pd.DataFrame({"element": chemical_systems(batch), "label": values})
    lowest = frame[~frame.element.str.contains("-") & (frame.label < 0.002)].sort_values("label", kind="stable")
    lowest = lowest.drop_duplicates("element").sort_values("element")
    return lowest[["element"]].assign(prediction=model.predict(batch.take(lowest.index.to_numpy())))


def without_held_out(hull: Hull) -> Hull:
    numbers, values = hull.to_arrays()
    systems = np.array(["-".join(sorted(SYMBOLS[z - 1] for z in row if z)) for row in numbers.tolist()])
    return Hull.from_arrays(numbers[~(held := held_out(systems))], values[~held])


def _share(hits: Any, among: Any) -> float:
    return float(hits[among].mean()) if among.any() else np.nan


def stability_rows(
    found: dict[str, Any], inputs: dict[str, Inputs], values: Floats, references: dict[str, Reference]
) -> Iterator[Row]:
    """No hull holds a held-out system. The truth is a crystal's label against the DFT hull."""
    for kind, (described, rows) in inputs.items():
        known = np.flatnonzero(
            ~np.isin(np.arange(len(rows)), list(references["bundled"].hull.bad_rows(described.batch)))
        )
        hulls = {name: reference.hull.energy(described.batch.take(known)) for name, reference in references.items()}
        truth = values[rows[known]] - hulls["DFT"]
        for name, reference in references.items():
            above = found[kind].mean[known] - hulls[name]
            p, stable = reference.p_stable(above, found[kind].std[known]), truth <= 0
            row = {"inputs": kind, "hull": name, "n": len(known), "stable": stable.sum()}
            row |= {"mae": np.abs(above - truth).mean(), "precision": _share(stable, above <= 0)}
            row |= {"recall": _share(above <= 0, stable), "n_sure": (p >= 0.9).sum()}
            ranges = {"sure": p >= 0.9, "likely": (p >= 0.5) & (p < 0.9), "possible": (p >= 0.1) & (p < 0.5)}
            yield row | {f"stable_{k}": _share(stable, among) for k, among in (ranges | {"unlikely": p < 0.1}).items()}


def hull_row(label: str, own: Hull, true: Hull, fractions: sparse.csr_array) -> Row:
    fractions = fractions[~np.isin(np.arange(fractions.shape[0]), list(own.bad_rows(fractions)))]
    excess = own.energy(fractions) - true.energy(fractions)
    sizes = {"mae": np.abs(excess).mean(), "median": np.median(np.abs(excess)), "far_above": (excess > 0.1).mean()}
    return {"compositions": label, "n": len(excess)} | sizes


def screening_tables(
    folder: Path, energies: pd.DataFrame, found: dict[str, Any], inputs: dict[str, Inputs], values: Floats
) -> dict[str, pd.DataFrame]:
    shipped, fractions = own_hull(hull_path(folder / "formation_energy.npz")), atomic_fractions(energies.formula)
    trained, labels = ~held_out(chemical_systems(fractions)), energies.e_form.to_numpy()
    own, true = without_held_out(shipped.hull), Hull(fractions[trained], labels[trained])
    references = {"bundled": shipped._replace(hull=own), "DFT": Reference(true)}
    rng, metals = np.random.default_rng(0), [symbol for symbol in own.elements if Element(symbol).is_metal]
    perovskites = [f"{''.join(rng.choice(metals, 2, False))}{rng.choice(['O', 'F', 'S', 'N'])}3" for _ in range(2000)]
    costs = [
        hull_row(
            "Held-out crystals; no hull has their systems", own, true, atomic_fractions(inputs["relaxed"][0].batch)
        ),
        hull_row("Random ABX3; all DFT entries", shipped.hull, Hull(fractions, labels), atomic_fractions(perovskites)),
    ]
    return {"stability": pd.DataFrame(stability_rows(found, inputs, values, references)), "hull": pd.DataFrame(costs)}


HEADINGS = {
    "inputs": "Structures",
    "crystals": "Crystals",
    "hull": "Hull",
    "compositions": "Compositions",
    "n": "Count",
    "stable": "Stable",
    "mae": "MAE",
    "median": "Median error",
    "bias": "Mean signed error",
    "log10_mae": "MAE of log10",
    "n_sure": "With `p_stable` ≥ 0.9",
    "largest": "Largest",
}
SHARES = {
    "coverage": "In the 90% interval",
    "precision": "Precision",
    "recall": "Recall",
    "far_above": "Over 0.1 too high",
    "stable_sure": "0.9 to 1",
    "stable_likely": "0.5 to 0.9",
    "stable_possible": "0.1 to 0.5",
    "stable_unlikely": "0 to 0.1",
}


def page_table(table: str, name: str, results: Path) -> pd.DataFrame:
    source = {"classes": "errors", "calibration": "stability"}.get(table, table)
    frame = pd.read_csv(results / f"bundled_{source}.csv")
    if source == "errors":
        frame = frame[frame.model == name].drop(columns="model").dropna(axis=1, how="all")
        overall = frame.crystals.isin(["all", "with a guess"])
        return frame[overall] if table == "errors" else frame[~overall].drop(columns="inputs")
    if source == "stability":
        ranges = ["n_sure", *(column for column in frame if column.startswith("stable_"))]
        return frame.drop(columns=ranges) if table == "stability" else frame[["inputs", "hull", *ranges]]
    if source == "elements":
        sizes = frame.prediction.astype(float).abs()
        largest = ", ".join(
            f"{row.element} {row.prediction:+.2f}" for row in frame.loc[sizes.nlargest(4).index].itertuples()
        )
        return pd.DataFrame(
            [{"n": len(frame), "mae": sizes.mean(), "bias": frame.prediction.mean(), "largest": largest}]
        )
    return frame


def with_tables(page: str, name: str, results: Path) -> str:
    def cell(column: str, value: Any) -> str:
        if isinstance(value, float):
            digits = 1 if name.endswith("modulus") and column != "log10_mae" else 3
            return "–" if np.isnan(value) else f"{value:.0%}" if column in SHARES else f"{value:.{digits}f}"
        return str(value)

    def lines(table: str) -> Iterator[list[str]]:
        frame = page_table(table, name, results)
        yield [(HEADINGS | SHARES)[column] for column in frame]
        yield ["--:" if pd.api.types.is_numeric_dtype(frame[column]) else "---" for column in frame]
        yield from ([cell(column, value) for column, value in row.items()] for row in frame.to_dict("records"))

    return rewrite_tables(page, lines)


def stand_ins(run: Run) -> tuple[Dataset, Path]:
    """For ``--quick``: small bundled crystals with made-up columns, and a folder of tiny models of them."""
    data, folder = crystals(False), run.cache / "quick_models"
    rows = [row for row, structure in enumerate(data.structures) if len(structure) <= 4][:500]
    batch, y = read_batch([data.structures[row] for row in rows]), data.y[rows]
    columns = {recipe.column: y if name == "formation_energy" else np.tanh(y) ** 2 for name, recipe in RECIPES.items()}
    frame = pd.DataFrame(columns | {"formula": [data.structures[row].formula for row in rows]})
    folder.mkdir(parents=True, exist_ok=True)
    trained = np.flatnonzero(~held_out(chemical_systems(batch)))[:150]
    for name, recipe in RECIPES.items():
        train(name, batch.take(trained), recipe.values(frame)[trained], folder, 1, run.options.jobs)
    write_hull(batch.take(trained), y[trained], folder, run.options.jobs)
    return Dataset(batch, frame), folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder of benchmark tables")
    parser.add_argument("--models", type=Path, default=FOLDER, metavar="DIR", help="models other than the bundled ones")
    parser.add_argument("--jobs", type=int, metavar="N", help="threads (default: all cores)")


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv, add_arguments)
    if not run.quick and run.options.data is None:
        print("Skipped: this needs --data DIR, with mp_rebuilt, elastic_rebuilt and mp_energies.")
        return
    small, folder = stand_ins(run) if run.quick else (None, run.options.models)
    energies = small.frame if small else pd.read_parquet(data_file(run, "mp_energies.parquet"))
    errors: list[Row] = []
    tables = {}
    for table in dict.fromkeys(recipe.table for recipe in RECIPES.values()):
        columns = [recipe.column for recipe in RECIPES.values() if recipe.table == table]
        batch, frame = small or read_dataset(data_file(run, f"{table}.parquet"), columns).usable()
        inputs = held_out_inputs(batch, run.options.jobs)
        for name in (name for name, recipe in RECIPES.items() if recipe.table == table):
            model, values = load_model(folder / f"{name}.npz"), RECIPES[name].values(frame)
            model.set_params(n_jobs=run.options.jobs)
            found = {kind: model.assess(each.described) for kind, each in inputs.items()}
            errors += error_rows(name, found, inputs, values)
            if name == "formation_energy":
                tables = screening_tables(folder, energies, found, inputs, values)
                tables["elements"] = element_rows(model, batch, values)
    for name, result in (tables | {"errors": pd.DataFrame(errors)}).items():
        run.save_table(f"bundled_{name}", result)
    for name in RECIPES:
        page = with_tables((PAGES / f"{name}.md").read_text("utf-8"), name, run.out)
        ((PAGES if run.out.resolve() == RESULTS else run.out) / f"{name}.md").write_text(page, "utf-8")


if __name__ == "__main__":
    main()
