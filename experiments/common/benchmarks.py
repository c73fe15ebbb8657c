"""The benchmark tables that are not bundled, stand-ins for ``--quick``, and score tables that grow row by row."""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ase import Atoms
from filelock import FileLock

from periodic_cm import CrystalRegressor
from periodic_cm.geometry.batch import Batch
from periodic_cm.geometry.objects import read_batch
from periodic_cm.io import Dataset, read_dataset
from periodic_cm.models.crystal.regressor import Assessment

from .data import Floats, crystals
from .run import Row, Run

TINY = {"n_metrics": 1, "n_steps": 2, "n_epochs": 1}
QUICK_SIZE = 30


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder of benchmark tables")
    parser.add_argument("--jobs", type=int, metavar="N", help="threads (default: all cores)")
    parser.add_argument("--again", action="store_true", help="also compute the rows that the table already has")


def add_curve_arguments(parser: argparse.ArgumentParser, sizes: Sequence[int], seeds: int) -> None:
    add_shared_arguments(parser)
    parser.add_argument("--sizes", type=int, nargs="+", default=sizes, help="training rows (default: %(default)s)")
    add_seeds_argument(parser, seeds)


def add_seeds_argument(parser: argparse.ArgumentParser, seeds: int) -> None:
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(seeds)), help="default: %(default)s")


def sizes_and_seeds(run: Run) -> list[tuple[int, int]]:
    return [(QUICK_SIZE, 0)] if run.quick else list(product(run.options.sizes, run.options.seeds))


def estimator(run: Run, kind: Any = CrystalRegressor, **options: Any) -> Any:
    """An estimator with its defaults, or a tiny one for ``--quick``."""
    return kind(**{"n_jobs": run.options.jobs, **(TINY if run.quick else {}), **options})


def data_file(run: Run, name: str) -> Path:
    if run.options.data is None or not (run.options.data / name).is_file():
        raise SystemExit(f"This needs --data DIR, a folder that holds {name}.")
    return Path(run.options.data / name)


def read_benchmark(run: Run, name: str) -> Dataset:
    return read_whole(data_file(run, f"{name}.parquet"))


def read_whole(path: Path) -> Dataset:
    """A table's structures and all its other columns. A bad row is an error, since a score must cover every row."""
    batch = read_dataset(path).batch
    if batch.errors:
        raise ValueError(f"{path} has {len(batch.errors)} bad rows, such as {next(iter(batch.errors.items()))}")
    return Dataset(batch, pd.read_parquet(path).drop(columns="structure"))


@cache
def stand_in() -> Dataset:
    """A few bundled crystals with their ``e_form``, which take the place of any table under ``--quick``."""
    data = crystals(True)
    return Dataset(read_batch(data.structures), pd.DataFrame({"e_form": data.y}))


def atoms_of(batch: Batch) -> list[Atoms]:
    """Ordered crystals, as the peers take them."""
    parts = (batch.part(row, row + 1) for row in range(len(batch)))
    return [Atoms(p.charges.astype(int), p.positions, cell=p.lattices[0], pbc=True) for p in parts]


def formulas(batch: Batch) -> list[tuple[tuple[int, int], ...]]:
    """Each ordered row's reduced formula, as pairs of an atomic number and a count."""
    counted = (np.unique(row, return_counts=True) for row in np.split(batch.charges.astype(int), batch.offsets[1:-1]))
    return [tuple(zip(z.tolist(), (n // np.gcd.reduce(n)).tolist(), strict=True)) for z, n in counted]


def rattled(batch: Batch, deviation: float, seed: int = 0) -> Batch:
    """Each Cartesian coordinate moves by a normal deviate of this many Å, as in ASE's ``rattle``. The cells stay."""
    noise = np.random.default_rng(seed).normal(0, deviation, batch.positions.shape)
    return replace(batch, positions=batch.positions + noise)


def timed(name: str, work: Callable[[], Any]) -> tuple[Any, dict[str, float]]:
    """The result, and the wall and CPU seconds as columns."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, {f"{name}_s": time.perf_counter() - wall, f"{name}_cpu_s": time.process_time() - cpu}


def accuracy(truth: Floats, mean: Floats, low: Floats, high: Floats) -> dict[str, float]:
    """The error, and the share of values in their intervals: of all, and of those predicted in the top tenth."""
    covered = (low <= truth) & (truth <= high)
    return {
        "mae": float(np.abs(mean - truth).mean()),
        "coverage": float(covered.mean()),
        "coverage_top_tenth": float(covered[mean >= np.quantile(mean, 0.9)].mean()),
    }


def assessed(truth: Floats, found: Assessment) -> dict[str, float]:
    """``accuracy``, with the number of rows and the share that have a note."""
    noted = float(np.mean(list(map(bool, found.notes))))
    return {"n_test": len(truth), **accuracy(truth, found.mean, found.low, found.high), "noted": noted}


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

    def missing(self, name: str, values: Iterable[Any], **key: Any) -> Iterator[Any]:
        """Those values of the column ``name`` whose rows are still to be computed."""
        return (value for value in values if self.wants(**key, **{name: value}))

    def show(self, by: Sequence[str], columns: Sequence[str]) -> None:
        """Print the means of the whole table."""
        groups = self.read().groupby(list(by))
        print(groups.mean(numeric_only=True).filter(columns).assign(runs=groups.size()).to_string(float_format="%.4g"))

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
