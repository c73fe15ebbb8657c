"""Run the experiments on the bundled data, then write the tables of docs/results.md.

--long adds those on the larger benchmark tables, which take many hours. The speed benchmark is run on its own.
"""

import argparse
import pkgutil
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from .common.run import Run, start
from .matbench import TASKS

PAPER_FIGURES = ("sine_potential", "element_frequencies", "paper_curves", "hyperparameters", "pca")
LONG = ("active_learning", "matbench", "measured_enthalpy", "metals", "si_nmr", "unrelaxed")
# These keep their finished rows in their tables, and not in the cache.
ROW_BY_ROW = (*LONG, "environment_sizes", "robustness")


def script_names() -> list[str]:
    """Every module here that has a ``main``, the paper's figures first and the report last."""
    modules = {module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if not module.ispkg}
    others = sorted(modules - {*PAPER_FIGURES, "report", "reproduce"})
    return [
        *PAPER_FIGURES,
        *(name for name in others if hasattr(import_module(f"experiments.{name}"), "main")),
        "report",
    ]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--paper", action="store_true", help="only the figures and the table of Faber et al. 2015")
    parser.add_argument("--long", action="store_true", help=f"also run {', '.join(LONG)}")
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder of benchmark tables, for --long")
    parser.add_argument("--resume", action="store_true", help="keep the rows that row-by-row tables already have")


def own_arguments(run: Run, name: str) -> list[str]:
    if run.quick:
        return []
    models = ["--models", str(run.cache / run.code / "models")]
    own = {"mp_benchmark": ["--slow"], "matbench": [*TASKS, *models], "unrelaxed": models}.get(name, [])
    again = ["--again"] if name in ROW_BY_ROW and not run.options.resume else []
    return own + again + (["--data", str(run.options.data)] if name in LONG else [])


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv, add_arguments)
    if not run.quick and run.options.long != (run.options.data is not None):
        raise SystemExit("--long and --data DIR go together.")
    names = [name for name in script_names() if run.quick or run.options.long or name not in LONG]
    shared = ["--out", str(run.out), "--cache", str(run.cache), *(["--quick"] if run.quick else [])]
    for name in PAPER_FIGURES if run.options.paper else names:
        print(f"\n== {name}", flush=True)
        begin = time.perf_counter()
        import_module(f"experiments.{name}").main(own_arguments(run, name) + shared)
        print(f"== {name} took {time.perf_counter() - begin:.1f} s", flush=True)


if __name__ == "__main__":
    main()
