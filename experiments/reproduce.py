"""Run every experiment, then write the tables of docs/results.md. The speed benchmark is run on its own."""

import argparse
import pkgutil
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from .common.run import start

PAPER_FIGURES = ("sine_potential", "element_frequencies", "paper_curves", "hyperparameters", "pca")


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


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv, add_arguments)
    shared = ["--out", str(run.out), "--cache", str(run.cache), *(["--quick"] if run.quick else [])]
    for name in PAPER_FIGURES if run.options.paper else script_names():
        print(f"\n== {name}", flush=True)
        begin = time.perf_counter()
        slow = ["--slow"] if name == "mp_benchmark" and not run.quick else []
        import_module(f"experiments.{name}").main(shared + slow)
        print(f"== {name} took {time.perf_counter() - begin:.1f} s", flush=True)


if __name__ == "__main__":
    main()
