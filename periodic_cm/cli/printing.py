"""Messages, tables and exit statuses."""

import atexit
import gc
import logging
import math
import re
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from ..workflows.representations import CLASSES, SITES

if TYPE_CHECKING:
    from ..workflows.bundled import Result
    from ..workflows.scores import Evaluation
    from ..workflows.summary import Summary
    from ..workflows.training import Training

SOME_ROWS_FAILED, FAILED, INTERRUPTED = 1, 2, 130


def _safe(text: str) -> str:
    """Return text without the control characters that a file or its name may hold."""
    return re.sub("[\0-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def tell(message: str) -> None:
    """Print to stderr."""
    click.echo(_safe(message), err=True)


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


def print_validation(training: "Training", per_atom: bool) -> None:
    """Print each target's error on held-out training rows, beside that of a constant guess."""
    for target, error in training.validation_errors.items():
        baseline = training.baseline_errors[target]
        if math.isnan(error):
            text = "too few rows to hold any out for validation"
        elif training.kind == CLASSES:
            text = f"validation error {error:.1%} wrong; a constant guess (the commonest class) has {baseline:.1%}"
        else:
            text = (
                f"validation MAE {error:.4g}{' per atom' * per_atom}; a constant guess (the median) has {baseline:.4g}"
            )
        click.echo(_safe(f"{target}: {text}"))


def _print_class_scores(evaluation: "Evaluation", model: str) -> None:
    scores = evaluation.scores
    click.echo(_safe(f"{evaluation.targets[0]}: {scores['count'].iloc[0]:,} rows, {evaluation.method}"))
    click.echo(f"{'':<22}{'accuracy':>10}{'balanced':>10}{'AUC':>8}")
    for name, score in zip([model, "commonest (baseline)"], scores.itertuples(), strict=True):
        click.echo(f"{name:<22}{score.accuracy:>10.3f}{score.balanced_accuracy:>10.3f}{score.auc:>8.3f}")
    click.echo("\nConfusion matrix: a row for each true class, a column for each predicted one")
    click.echo(_safe(evaluation.confusion.rename_axis(index=None, columns=None).to_string()))


def print_scores(evaluation: "Evaluation", model: str) -> None:
    """Print a model's held-out scores above the baseline's, for each target."""
    if evaluation.kind == CLASSES:
        _print_class_scores(evaluation, model)
        return
    scores, raw = evaluation.scores, evaluation.scores_of(evaluation.scored(with_wild=True))
    for number, target in enumerate(evaluation.targets):
        ours, whole = scores.iloc[2 * number], raw.iloc[2 * number]
        size = f"{ours['count']:,.0f} {'sites' if evaluation.kind == SITES else 'rows'}, {evaluation.method}"
        checks = f"rank correlation {ours['spearman']:.3f}; coverage of 90% intervals {ours['coverage']:.0%}"
        click.echo(_safe("\n" * bool(number) + f"{target}: {size}; {checks}"))
        click.echo(f"{'':<20}{'MAE':>10}{'RMSE':>11}{'R2':>8}")
        lines = {model: ours, "median (baseline)": scores.iloc[2 * number + 1]}
        for name, score in (lines | ({"with the wild rows": whole} if whole["count"] > ours["count"] else {})).items():
            click.echo(f"{name:<20}{score['mae']:>10.4g}{score['rmse']:>11.4g} {score['r2']:>7.3f}")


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
