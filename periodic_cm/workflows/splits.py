"""Which rows are held out together, and what a score on them then means."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from ..io.text import InputError
from ..models.crystal.copies import validation_groups
from ..models.groups import first_rows, merge_groups
from .elements import row_elements
from .labelled import MIN_ROWS
from .learning import Features
from .representations import CLASSES

SYSTEM = "system"
MIN_STRUCTURES = 2 * MIN_ROWS
_EQUAL = 1e-4  # between the signatures of one structure in two cells; the frames of a trajectory differ by more
_RUNS = (
    "Most rows are near-copies of one another, as the frames of a trajectory are, so {} held out. "
    "The score describes further frames of the same system, and says nothing about other structures."
)


class Splits(NamedTuple):
    """The positions of each named fold's rows, which all the other rows predict; the rows' groups; and remarks."""

    tests: dict[str, np.ndarray]
    groups: np.ndarray
    notes: list[str]


def _found(groups: np.ndarray) -> str:
    count = groups.max() + 1
    return f"Found {count:,} group{'s' * int(count > 1)} of copies and near-copies in {len(groups):,} rows."


def _automatic_groups(data: Features, copies: np.ndarray, least: int) -> tuple[np.ndarray, list[str]]:
    equal, further = data.copies(_EQUAL), data.rows.further
    inputs = pd.DataFrame(equal) if further is None else further.set_index(equal).reset_index(allow_duplicates=True)
    if (distinct := (~inputs.duplicated()).sum()) < least:
        raise InputError(f"the rows hold {distinct} different crystals; at least {least} are needed")
    if equal.max() + 1 < MIN_STRUCTURES:
        note = (
            "The rows hold too few structures to hold one out. The score describes other conditions of the same ones."
        )
        return validation_groups(np.zeros_like(copies)), [note]
    runs = validation_groups(copies[first_rows(equal)])[equal]
    return runs, [_RUNS.format("runs of consecutive rows are") if runs.max() > copies.max() else "Each shares a fold."]


def _given_groups(data: Features, copies: np.ndarray, name: str) -> tuple[np.ndarray, list[str]]:
    rows, notes = data.rows, []
    labels = ["-".join(each) for each in row_elements(rows.data.batch)] if name == SYSTEM else rows.column(name)
    given, what = (
        pd.factorize(np.array(labels, object))[0],
        "chemical systems" if name == SYSTEM else f"values of {name}",
    )
    groups = merge_groups(given, copies)
    if given.max() and validation_groups(copies).max() > copies.max() and groups.max() < given.max():
        groups, notes = merge_groups(given, data.copies(_EQUAL)), [_RUNS.format(f"only the {what} are")]
    if not groups.max():
        raise InputError(f"the {what}, joined where they share a structure, make only one group; 2 are needed")
    return groups, [f"Whole {what} are held out, with their copies: {groups.max() + 1:,} groups.", *notes]


def random_splits(data: Features, folds: int, by: str | None, seed: int) -> Splits:
    """Deal the groups of copies, joined by a column or by chemical ``SYSTEM``, into folds."""
    copies = data.copies()
    groups, notes = (
        _given_groups(data, copies, by) if by else _automatic_groups(data, copies, max(folds, MIN_STRUCTURES))
    )
    count, labels = min(folds, int(groups.max()) + 1), None
    if data.rows.roles.kind == CLASSES and data.rows.y.value_counts().max() >= count:
        labels = data.rows.values[:, 0]
    splitter = (GroupKFold if labels is None else StratifiedGroupKFold)(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about a class with fewer rows than folds
        tests = [test for _, test in splitter.split(groups, labels, groups) if len(test)]
    return Splits({str(n): test for n, test in enumerate(tests, 1)}, groups, [" ".join([_found(copies), *notes])])


def given_splits(data: Features, labels: np.ndarray) -> Splits:
    """Hold out each label's rows in turn, or only those marked ``test`` if others are marked ``train``."""
    copies, names = data.copies(), np.array(labels, str)
    tests = {name: np.flatnonzero(names == name) for name in dict.fromkeys(names.tolist())}
    if len(tests) < 2:
        raise InputError("the usable rows are all in one fold; at least 2 are needed")
    if {"train", "test"} <= {name.lower() for name in tests}:
        tests = {"test": np.flatnonzero(np.char.lower(names) == "test")}
    leaked = sum(np.isin(copies[test], np.delete(copies, test)).sum() for test in tests.values())
    warning = f" {leaked:,} held-out rows have one among their training rows, so new structures will score worse."
    return Splits(tests, copies, [_found(copies) + warning * bool(leaked)])
