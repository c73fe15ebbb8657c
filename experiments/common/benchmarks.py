"""The benchmark tables that are not bundled, stand-ins for ``--quick``, and score tables that grow row by row."""

import argparse
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from periodic_cm import CrystalRegressor
from periodic_cm.geometry.objects import read_batch
from periodic_cm.io import Dataset, read_dataset

from .data import Floats, crystals
from .run import Row, Run

TINY = {"n_metrics": 1, "n_steps": 2, "n_epochs": 1}


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder of benchmark tables")
    parser.add_argument("--jobs", type=int, metavar="N", help="threads (default: all cores)")
    parser.add_argument("--again", action="store_true", help="also compute the rows that the table already has")


def estimator(run: Run, kind: Any = CrystalRegressor, **options: Any) -> Any:
    """An estimator with its defaults, or a tiny one for ``--quick``."""
    return kind(**{"n_jobs": run.options.jobs, **(TINY if run.quick else {}), **options})


def data_file(run: Run, name: str) -> Path:
    if run.options.data is None or not (run.options.data / name).is_file():
        raise SystemExit(f"This needs --data DIR, a folder that holds {name}.")
    return Path(run.options.data / name)


def read_benchmark(run: Run, name: str) -> Dataset:
    """A table's structures and all its other columns. A bad row is an error, since a score must cover every row."""
    path = data_file(run, f"{name}.parquet")
    batch = read_dataset(path).batch
    if batch.errors:
        raise ValueError(f"{path} has {len(batch.errors)} bad rows, such as {next(iter(batch.errors.items()))}")
    return Dataset(batch, pd.read_parquet(path).drop(columns="structure"))


@cache
def stand_in() -> Dataset:
    """A few bundled crystals with their ``e_form``, which take the place of any table under ``--quick``."""
    data = crystals(True)
    return Dataset(read_batch(data.structures), pd.DataFrame({"e_form": data.y}))


def coverage(truth: Floats, low: Floats, high: Floats) -> float:
    return float(np.mean((low <= truth) & (truth <= high)))


class Scores:
    """``NAME.csv``, whose rows are told apart by ``keys``. Several processes may add to it at once."""

    def __init__(self, run: Run, name: str, keys: Sequence[str]) -> None:
        self.path, self.keys, self.again = run.out / f"{name}.csv", list(keys), run.quick or run.options.again
        for folder in (run.out, run.cache):
            folder.mkdir(parents=True, exist_ok=True)
        self.lock = FileLock(run.cache / f"{name}.lock")

    def read(self) -> pd.DataFrame:
        return pd.read_csv(self.path) if self.path.exists() else pd.DataFrame(columns=self.keys)

    def wants(self, **key: Any) -> bool:
        """Whether the rows with these values are still to be computed."""
        return self.again or not (self.read()[list(key)] == pd.Series(key)).all(axis=1).any()

    def add(self, *rows: Row) -> None:
        """Write rows, in place of any with the same keys."""
        with self.lock:
            table = pd.DataFrame([*self.read().to_dict("records"), *rows]).drop_duplicates(self.keys, keep="last")
            partial = self.path.with_suffix(".partial")
            table.sort_values(self.keys).to_csv(partial, index=False, float_format="%.6g")
            partial.replace(self.path)
        for row in rows:
            cells = (f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in row.items() if pd.notna(v))
            print(", ".join(cells), flush=True)


def top_tenth(values: Floats) -> Any:
    return values >= np.quantile(values, 0.9)
