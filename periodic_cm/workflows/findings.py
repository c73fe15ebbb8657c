"""What a fit shows about a table: its validation error, wild labels, conflicting rows and an extensive target."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..models.crystal.preparation import Problem
from ..models.crystal.remarks import GROWS_WITH_CELL, conflicting_rows, grows_with_cell
from .labelled import Labelled
from .learning import Features
from .representations import SITES
from .rows import row_name

_LISTED = 20


class Findings(NamedTuple):
    """Errors for each target, the positions of rows with wild and with conflicting labels, and other remarks."""

    validation_errors: np.ndarray
    baseline_errors: np.ndarray
    outliers: np.ndarray
    conflicts: list[np.ndarray]
    notes: list[str]


def findings_of(fitted: Any, data: Features) -> Findings:
    """Return the findings of a model that was fitted to these rows."""
    if data.matrix is None:
        errors = np.atleast_1d(fitted.validation_error_), np.atleast_1d(fitted.baseline_error_)
        outliers = getattr(fitted, "outliers_", np.empty(0, int))
        return Findings(*errors, outliers, fitted.conflicts_, getattr(fitted, "notes_", []))
    error, baseline = map(np.atleast_1d, fitted[-1].validation_errors())
    at, described = np.flatnonzero(data.places >= 0), data.described
    if not len(at):
        return Findings(error, baseline, fitted[-1].outliers_, [], [])
    problem = Problem(
        *(described.batch, described.graphs, described.table, data.rows.values[at], data.rows.weights[at], at),
        used=np.ones(0, bool),
        per_site=False,
        extensive=False,
        unrelaxed=False,
        classes=False,
    )
    notes = [f"{GROWS_WITH_CELL} Only the environment model has that option."] * grows_with_cell(problem)
    return Findings(
        error, baseline, fitted[-1].outliers_, [at[rows] for rows in conflicting_rows(problem, error)], notes
    )


def _named(rows: Labelled, row: int) -> str:
    name = row_name(rows.data.frame, row)
    if rows.roles.kind == SITES:
        return name
    cells = (rows.column(target).iloc[row] for target in rows.roles.targets)
    return f"{name} = {', '.join(f'{cell:.6g}' if isinstance(cell, float) else str(cell) for cell in cells)}"


def _listed(heading: str, lines: Iterable[str], count: int) -> list[str]:
    more = [f"and {count - _LISTED:,} more"] * (count > _LISTED)
    return ["\n  ".join([heading, *lines, *more])] * bool(count)


def label_remarks(rows: Labelled, outliers: np.ndarray, conflicts: Sequence[np.ndarray], fate: str) -> list[str]:
    """Name the rows with wild labels, whose ``fate`` is told, and the sets of rows that contradict one another."""
    # A wild label is the whole reason that its row differs from its copies.
    conflicts = [twins for twins in conflicts if not np.isin(twins, outliers).any()]
    sets = (
        "; ".join(_named(rows, row) for row in twins[:6]) + "; ..." * (len(twins) > 6) for twins in conflicts[:_LISTED]
    )
    wild = f"Wild labels, far from all others and from what similar structures have, {fate}. Check these rows:"
    differing = "These rows have equal inputs and very different labels. If a condition differs, pass it with --with:"
    return [
        *_listed(wild, (_named(rows, row) for row in outliers[:_LISTED]), len(outliers)),
        *_listed(differing, sets, len(conflicts)),
    ]
