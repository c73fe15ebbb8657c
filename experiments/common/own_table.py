"""A user's table as a data set."""

import argparse
from pathlib import Path

import pandas as pd

from periodic_cm import CoulombMatrix, CrystalRegressor
from periodic_cm.io import InputError, Layout, read_table

from .data import TRAINING_SHARE, Dataset

FEWEST_ROWS = 20
# Three quarters of these are training rows, and KRR takes 20,000.
MOST_ROWS = 25_000
SHOWN_ERRORS = 5


def add_table_arguments(parser: argparse.ArgumentParser, target: str) -> None:
    group = parser.add_argument_group("your own data")
    group.add_argument("--data", type=Path, help="a table of structures, in any format that periodic-cm train reads")
    group.add_argument("--target", default=target, help="its target column (%(default)s)")
    group.add_argument("--structures", nargs="+", help="files or folders to join to its rows by id")
    group.add_argument("--structure-column", help="its column of structures or paths, if it has several")
    group.add_argument("--id-column", help="its column of ids, if it has several")
    group.add_argument("--sheet", help="the sheet of an Excel workbook")
    group.add_argument("--decimal", choices=[".", ","], help="the decimal mark, if the table leaves it open")
    group.add_argument("--extensive", action="store_true", help="the target grows with the number of atoms")
    group.add_argument("--max-rows", type=int, default=5000, help="sample a longer table down to this (%(default)s)")
    group.add_argument("--max-sites", type=int, default=60, help="leave out its larger structures (%(default)s)")


def table_options_given(options: argparse.Namespace, target: str) -> list[str]:
    """The table's options that are not at their defaults."""
    parser = argparse.ArgumentParser()
    add_table_arguments(parser, target)
    defaults = vars(parser.parse_args([]))
    return [f"--{name.replace('_', '-')}" for name, value in defaults.items() if getattr(options, name) != value]


def _without(table: pd.DataFrame, reasons: pd.Series, summary: str) -> pd.DataFrame:
    """Drop the rows that have a reason, and print the first few."""
    reasons = reasons.dropna()
    if len(reasons):
        print(f"Left out {len(reasons)} of {len(table)} rows: {summary}.")
    for row, reason in reasons.head(SHOWN_ERRORS).items():
        print(f"  {table.source[row]}: {reason}")
    return table.drop(reasons.index)


def _candidates(table: pd.DataFrame, max_sites: int) -> pd.DataFrame:
    table = _without(table, table.error, "they could not be read")
    sites = table.structure.map(len)
    table = _without(table, sites[sites > max_sites].map("{} sites".format), f"more than --max-sites {max_sites}")
    kinds = table.structure.map(lambda structure: "crystal" if hasattr(structure, "lattice") else "molecule")
    return _without(table, kinds[kinds != kinds.mode().min()], "crystals and molecules need different methods")


def _featurizable(table: pd.DataFrame) -> pd.DataFrame:
    structures = list(table.structure)
    faults = CoulombMatrix(output="matrix").featurize_batch(structures)[1] | CrystalRegressor().bad_rows(structures)
    reasons = pd.Series(list(faults.values()), table.index[list(faults)]).sort_index()
    return _without(table, reasons, "they cannot be featurized")


def own_table(options: argparse.Namespace) -> Dataset:
    """Read the rows that every method can take, and print how many were left out, and why.

    The sorted matrices grow as the square of the largest cell, hence ``--max-sites``.
    """
    if not FEWEST_ROWS <= options.max_rows <= MOST_ROWS:
        raise SystemExit(f"--max-rows must be from {FEWEST_ROWS} to {MOST_ROWS}")
    layout = Layout(options.structure_column, options.id_column, options.sheet, options.decimal)
    try:
        table = _candidates(read_table(options.data, options.target, options.structures, layout), options.max_sites)
    except (InputError, OSError) as error:
        raise SystemExit(str(error)) from None
    if len(table) > options.max_rows:
        print(f"Using a random {options.max_rows} of the {len(table)} rows (--max-rows).")
        table = table.sample(options.max_rows, random_state=0).sort_index()
    table = _featurizable(table) if len(table) else table
    if len(table) < FEWEST_ROWS:
        raise SystemExit(f"{options.data} has {len(table)} usable rows, and a learning curve needs {FEWEST_ROWS}.")
    # matminer's featurizers take a charged species for an unknown element.
    plain = [structure.copy().remove_oxidation_states() for structure in table.structure]
    return Dataset(plain, table.target.to_numpy(dtype=float), round(len(table) * TRAINING_SHARE))
