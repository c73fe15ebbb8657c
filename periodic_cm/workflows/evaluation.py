"""How well a model does on rows of a user's table that it has not seen."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pyarrow as pa

from ..atomic import atomic_path
from ..io.frames import TEXT_COLUMNS
from ..io.sources import Inputs, Layout, PathLike, optional_path
from ..io.tables.writers import table_writer
from ..io.text import InputError
from ..models.robust import suspect_rows
from .answers import probability_column, suffixes, with_every_row
from .cluster import Cluster
from .findings import label_remarks
from .folds import Fold, run_folds
from .labelled import Labelled, Roles, name_list, read_labelled, rejecting_for, require_classes, require_rows
from .learning import compute_features
from .parity import PLOT_FORMATS, draw_evaluation, units_for
from .representations import CLASSES, ENVIRONMENT, NUMBERS, SITES, make_model
from .rows import typed_column
from .scores import Evaluation
from .splits import MIN_STRUCTURES, SYSTEM, given_splits, random_splits


def _held_out(rows: Labelled, folds: Sequence[Fold]) -> pd.DataFrame:
    """The folds' answers beside the truth, indexed by position among the usable rows."""
    table, endings = pd.concat([fold.answers for fold in folds]).sort_index(kind="stable"), suffixes(rows.roles.targets)
    if table.empty:
        raise InputError(f"no held-out row can be predicted: {next(iter(folds[0].errors.values()))}")
    table[[f"target{suffix}" for suffix in endings]] = rows.take(table.index.unique().to_numpy()).values
    if rows.roles.kind == CLASSES:
        names = ["target", "prediction", *map(probability_column, np.unique(rows.values)), "baseline"]
    else:
        names = [name + s for s in endings for name in ("target", "prediction", "std", "baseline", "low", "high")]
    return table[[*["site", "element"] * (rows.roles.kind == SITES), *names, "fold", "note"]]


def _wild_rows(rows: Labelled, folds: Sequence[Fold], held: pd.DataFrame) -> np.ndarray:
    """The rows that most fits left out; or, if none saw them, that are far out and were not predicted to be."""
    fits = np.bincount(np.concatenate([fold.trained for fold in folds]), minlength=len(rows))
    votes = np.bincount(np.concatenate([fold.trained[fold.findings.outliers] for fold in folds]), minlength=len(rows))
    wild = 2 * votes > fits
    for suffix in suffixes(rows.roles.targets) if rows.roles.kind != CLASSES else ():
        known = held[held[f"target{suffix}"].notna()]
        truth, guess, median = (known[name + suffix].to_numpy() for name in ("target", "prediction", "baseline"))
        if len(known):
            far = known.index[suspect_rows(truth) & (np.abs(truth - guess) > 0.9 * np.abs(truth - median))]
            wild[far] |= fits[far] == 0
    return np.flatnonzero(wild)


def _evaluation(rows: Labelled, folds: Sequence[Fold], method: str, notes: list[str]) -> Evaluation:
    usable, roles = rows.usable(), rows.roles
    places, held = usable.data.frame.index.to_numpy(), _held_out(usable, folds)
    wild = _wild_rows(usable, folds, held)
    held.loc[held.index.isin(wild), "note"] = "the label is wild, and is left out of the scores"
    rows = rows.rejecting({int(places[row]): error for fold in folds for row, error in fold.errors.items()})
    table = rows.data.frame[list(TEXT_COLUMNS)].join(with_every_row(held, places, len(rows)))
    table = table.loc[
        table["fold"].notna() | table["error"].notna(), [*TEXT_COLUMNS[:3], *held.columns[:-1], "error", "note"]
    ]
    conflicts = {tuple(fold.trained[twins]) for fold in folds for twins in fold.findings.conflicts}
    # A remark on the target counts if most folds make it.
    remarks = [note for fold in folds for note in fold.findings.notes]
    summary, fate = rows.summary(), "were left out of the training and the scores"
    summary.remark([*notes, *label_remarks(usable, wild, list(map(np.array, sorted(conflicts))), fate)])
    summary.remark(note for note in dict.fromkeys(remarks) if 2 * remarks.count(note) >= len(folds))
    left_out = places[wild].tolist(), places[usable.weights == 0].tolist()
    return Evaluation(table, summary, roles.targets, roles.kind or NUMBERS, method, *left_out)


def evaluate_table(
    table: PathLike,
    target: str | Sequence[str] | None,
    *,
    structures: Inputs | None = None,
    kind: str | None = None,
    columns: Sequence[str] = (),
    weight: str | None = None,
    model: str = ENVIRONMENT,
    folds: int = 5,
    groups: str | None = None,
    fold_column: str | None = None,
    test: PathLike | None = None,
    plot: PathLike | None = None,
    unit: str | Sequence[str] | None = None,
    output: PathLike | None = None,
    disorder: str = "error",
    extensive: bool = False,
    unrelaxed: bool = False,
    seed: int = 0,
    layout: Layout | None = None,
    cluster: Cluster | None = None,
    progress: bool = False,
) -> Evaluation:
    """Score a model on held-out rows of a table, beside a constant guess.

    Args:
        folds: The number of random folds. Everything that a model learns is learned inside each, and copies and
            near-copies of one structure share a fold.
        groups: A column whose equal values share a fold, or ``"system"`` for the chemical system.
        fold_column: A column that names each row's fold, or marks it ``train`` or ``test``.
        test: A second table to score, after training on all of the first.
        plot: Where to draw a parity plot, or a confusion matrix for classes: ``.png``, ``.pdf`` or ``.svg``.
        unit: The unit in the plot, or one for each target. By default it is taken from the column's name.
        output: Where to write each row's held-out prediction.
        cluster: Where to fit the folds.

    The other arguments are those of ``train_model``.
    """
    if sum(option is not None for option in (groups, fold_column, test)) > 1:
        raise InputError("give only one of --groups, --fold-column and --test")
    make_model(model, disorder, extensive, seed, unrelaxed)  # Wrong options must not cost the reading.
    split = fold_column or (None if groups == SYSTEM else groups)
    roles = Roles(name_list(target), kind, name_list(columns), weight, split)
    units = units_for(unit, len(roles.targets) or 1)
    plot_path, table_path = outputs = [optional_path(plot), optional_path(output)]
    if plot_path and plot_path.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"cannot tell the format of {plot_path}; end its name in {', '.join(PLOT_FORMATS)}")
    with ExitStack() as stack:
        canvas = plot_path and stack.enter_context(atomic_path(plot_path))
        write = table_path and stack.enter_context(table_writer(table_path))
        rows = read_labelled(table, roles, structures, layout, outputs, model == ENVIRONMENT and not extensive)
        estimator = make_model(model, disorder, extensive, seed, unrelaxed, rows.roles.kind or NUMBERS)
        rows = rejecting_for(estimator, rows)
        require_rows(table, rows, MIN_STRUCTURES if test or split else max(folds, MIN_STRUCTURES))
        require_classes(table, rows.usable())
        first_test_row = len(rows)
        if test is not None:
            # A test table needs no weights.
            test_roles = Roles(rows.roles.targets, rows.roles.kind, rows.roles.columns)
            tested = rejecting_for(estimator, read_labelled(test, test_roles, structures, layout, outputs, False))
            require_rows(test, tested, 1)
            if weight and weight not in roles.columns:
                tested.data.frame[rows.column(weight).name] = 1.0
            rows = rows.followed_by(tested)

        data = compute_features(estimator, rows.usable())
        if test is not None:
            splits = given_splits(data, np.where(data.rows.data.frame.index < first_test_row, "train", "test"))
        elif fold_column is not None:
            splits = given_splits(data, data.rows.column(fold_column).to_numpy())
        else:
            splits = random_splits(data, folds, groups, seed)
        method = f"{len(splits.tests)}-fold cross-validation" if len(splits.tests) > 1 else "test set"
        evaluation = _evaluation(rows, run_folds(estimator, data, splits, cluster, progress), method, splits.notes)

        if write:
            shown = evaluation.rows.drop(columns=[] if evaluation.rows["id"].notna().any() else ["id"])
            write([pa.table({name: typed_column(column) for name, column in shown.items()})])
        if canvas and plot_path:
            draw_evaluation(evaluation, units).savefig(canvas, format=plot_path.suffix[1:].lower(), dpi=300)
    return evaluation
