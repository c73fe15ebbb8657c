"""A user's table as a data set."""

from pathlib import Path

import numpy as np

from periodic_cm import SineMatrix
from periodic_cm.io import InputError, read_table

from .data import Dataset

FEWEST_ROWS = 20
# Three quarters of these are training rows, and KRR takes 20,000.
MOST_ROWS = 25_000


def own_table(path: Path, target: str, max_rows: int, max_sites: int) -> Dataset:
    """Read the rows that every method can take, and print how many were left out, and why.

    The sorted matrices grow as the square of the largest cell, hence ``max_sites``.
    """
    if not FEWEST_ROWS <= max_rows <= MOST_ROWS:
        raise SystemExit(f"--max-rows must be from {FEWEST_ROWS} to {MOST_ROWS}")
    try:
        table = read_table(path, target)
    except (InputError, OSError) as error:
        raise SystemExit(str(error)) from None
    for row in table[table.error.notna()].head(5).itertuples():
        print(f"{row.source}: {row.error}")
    checks = {
        "could not be read": lambda row: not isinstance(row.error, str),
        f"have more than {max_sites} sites (--max-sites)": lambda row: len(row.structure) <= max_sites,
        "are not ordered crystals with distinct sites": lambda row: SineMatrix().precheck(row.structure),
    }
    for reason, passes in checks.items():
        kept = table[np.array([passes(row) for row in table.itertuples()], dtype=bool)]
        if len(kept) < len(table):
            print(f"Left out {len(table) - len(kept)} rows that {reason}.")
        table = kept
    if len(table) < FEWEST_ROWS:
        raise SystemExit(f"{path} has {len(table)} usable rows, and a learning curve needs {FEWEST_ROWS}.")
    if len(table) > max_rows:
        print(f"Using a random {max_rows} of the {len(table)} usable rows (--max-rows).")
    rows = np.sort(np.random.default_rng(0).permutation(len(table))[:max_rows])
    return Dataset(list(table.structure), table.target.to_numpy(dtype=float), 0).subset(rows)
