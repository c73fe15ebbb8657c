"""Messages, tables and exit statuses."""

import atexit
import gc
import logging
import re
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ..workflows.bundled import Result
    from ..workflows.evaluation import Evaluation
    from ..workflows.summary import Summary

SOME_ROWS_FAILED, FAILED, INTERRUPTED = 1, 2, 130


def tell(message: str) -> None:
    """Print to stderr, without the control characters that a file or its name may hold."""
    click.echo(re.sub("[\0-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", message), err=True)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


@contextmanager
def reporting() -> Iterator[None]:
    """Show the package's notes, and turn its errors into a message and an exit status."""
    logger, notes = logging.getLogger("periodic_cm"), _Notes()
    level = logger.level
    logger.addHandler(notes)
    logger.setLevel(logging.INFO)
    # A batch system's SIGTERM cleans up as Ctrl-C does.
    is_main = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler) if is_main else None
    # Searching the libraries' objects for garbage, while importing and again at exit, costs half a second.
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        yield
    except BrokenPipeError:
        raise  # Click ends quietly when `head` has had enough
    except KeyboardInterrupt:
        tell("Interrupted.")
        sys.exit(INTERRUPTED)
    except (ValueError, OSError, ImportError, MemoryError) as error:
        tell(f"Error: {str(error) or 'out of memory'}")
        sys.exit(FAILED)
    finally:
        gc.set_threshold(*thresholds)
        logger.removeHandler(notes)
        logger.setLevel(level)
        if previous is not None:
            signal.signal(signal.SIGTERM, previous)


def finish(summary: "Summary", done: str | None, fate: str = "failed") -> None:
    """Say what was done and which rows failed, and exit with a non-zero status if any did."""
    if summary.resumed:
        tell(f"Took over {summary.resumed:,} rows from an interrupted run.")
    if done:
        tell(done)
    if summary.failed:
        tell(f"{summary.failed:,} of {summary.rows:,} rows {fate}:")
        for source, error in summary.examples:
            tell(f"  {source}: {error}")
        if more := summary.failed - len(summary.examples):
            tell(f"  and {more:,} more; see the error column")
        sys.exit(SOME_ROWS_FAILED)


def print_scores(evaluation: "Evaluation", model: str, target: str, folds: int) -> None:
    """Print a model's cross-validated errors above the baseline's."""
    click.echo(f"{target}: {evaluation.summary.rows - evaluation.summary.failed:,} rows, {folds}-fold cross-validation")
    click.echo(f"{'':<20}{'MAE':>10}{'RMSE':>11}{'R2':>8}")
    for name, (mae, rmse, r2) in zip([model, "median (baseline)"], evaluation.scores.to_numpy(), strict=True):
        click.echo(f"{name:<20}{mae:>10.4g}{rmse:>11.4g}{r2:>8.3f}")


def print_results(results: Iterable["Result"], molecules: bool, seed: int) -> None:
    """Print each result on the bundled data as it comes."""

    def line(*cells: Any) -> None:
        click.echo("{:<13}{:<10}{:>8}{:>8}{:>13}{:>16}".format(*cells))

    what = "Atomization energy of 7101 of QM7's 7165 molecules" if molecules else "Formation energy of 3938 crystals"
    click.echo(f"{what}: 3000 to train, the rest to test (split {seed}). Errors in eV/atom.\n")
    line("model", "settings", "MAE", "paper", "featurize", "fit + predict")
    models = set()
    for result in results:
        models.add(result.model)
        paper = "-" if result.paper_mae is None else f"{'<' if molecules else ''}{result.paper_mae:.2f}"
        featurizing = "-" if result.featurize_seconds is None else f"{result.featurize_seconds:.2f} s"
        line(result.model, result.settings, f"{result.mae:.3f}", paper, featurizing, f"{result.learn_seconds:.1f} s")
    click.echo("\npaper: the conventions and kernel settings of Faber et al. 2015, doi:10.1002/qua.24917.")
    click.echo("default: this package's, with every setting chosen on the training rows.")
    if "extended" in models:
        click.echo("extended: the paper gives neither the layout nor the self term, so both rows use ours.")
