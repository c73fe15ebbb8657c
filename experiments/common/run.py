"""One run of an experiment: its arguments, its cache and its output files."""

import argparse
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import joblib
import pandas as pd
from matplotlib.figure import Figure
from tqdm import tqdm

from .keys import cache_key, code_hash

ROOT = Path(__file__).resolve().parents[2]
RESULTS = ROOT / "results"
Value = TypeVar("Value")
Row = Mapping[str, Any]


def _computed(name: str, key: str, compute: Callable[[], Value]) -> Value:
    return compute()


@dataclass(frozen=True)
class Run:
    """Where a run reads and writes. ``options`` holds a script's own arguments."""

    quick: bool
    out: Path
    cache: Path
    options: argparse.Namespace
    code: str  # Hashed at the start, so that an edit during the run does not file old results under new code.

    def cached(self, name: str, compute: Callable[[], Value], *key: Any) -> Value:
        """Return ``compute()``, from the cache if it was stored under the same ``name`` and ``key``."""
        memory = joblib.Memory(self.cache / self.code, verbose=0)
        return memory.cache(_computed, ignore=["compute"])(name, cache_key(key), compute)

    def call(self, function: Callable[..., Value], **arguments: Any) -> Value:
        """Return ``function(**arguments)``, cached by the function and its arguments."""
        return self.cached(function.__name__, lambda: function(**arguments), function, arguments)

    def rows(self, label: str, function: Callable[..., Row | Sequence[Row]], tasks: Iterable[Row]) -> pd.DataFrame:
        """Tabulate ``function(**task)`` for each task. An interrupted run resumes at the first unfinished task.

        The function returns a row or a list of rows. Each gains the task's numbers and strings as columns.
        """
        table = []
        for task in tqdm(list(tasks), desc=label):
            columns = {name: value for name, value in task.items() if pd.api.types.is_scalar(value)}
            result = self.call(function, **task)
            table += [{**columns, **row} for row in ([result] if isinstance(result, Mapping) else result)]
        return pd.DataFrame(table)

    def save_table(self, name: str, table: pd.DataFrame) -> None:
        """Write ``NAME.csv``."""
        table.to_csv(self._output(f"{name}.csv"), index=False, float_format="%.6g")

    def save_figure(self, name: str, figure: Figure) -> None:
        """Write ``NAME.png``."""
        figure.savefig(self._output(f"{name}.png"), dpi=50 if self.quick else 130)

    def _output(self, name: str) -> Path:
        self.out.mkdir(parents=True, exist_ok=True)
        print(f"Writing {self.out / name}")
        return self.out / name


def start(
    description: str | None,
    argv: Sequence[str] | None = None,
    add_arguments: Callable[[argparse.ArgumentParser], object] | None = None,
) -> Run:
    """Parse a script's command line. ``add_arguments(parser)`` adds the script's own options."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="run small, and write to CACHE/quick, not to results/")
    parser.add_argument("--out", type=Path, help="folder for tables and figures (default: results/)")
    parser.add_argument("--cache", type=Path, default=ROOT / ".cache", help="cache folder (default: .cache/)")
    if add_arguments is not None:
        add_arguments(parser)
    options = parser.parse_args(argv)
    out = options.out or (options.cache / "quick" if options.quick else RESULTS)
    if options.quick and out.resolve() == RESULTS:
        parser.error("--quick would overwrite the full results: choose another --out")
    return Run(options.quick, out, options.cache, options, code_hash())
