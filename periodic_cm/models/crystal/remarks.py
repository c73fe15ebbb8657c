"""What a user should know about a training table."""

import numpy as np

from ...core.compiled import Floats, Ints
from ..groups import copy_groups
from ..robust import suspect_rows
from .copies import SAME, signatures
from .preparation import Problem
from .sites import GROUP_OF, STEP

GROWS_WITH_CELL = (
    "The target grows with the number of atoms in the cell, as a total energy does. "
    "Train with the extensive option, or divide the target by the number of atoms."
)


def _linear_error(design: Floats, y: Floats, factors: Floats) -> float:
    """The median leave-one-out error of a ridge regression of y / factors, in the unit of y."""
    scaled = y / factors
    left, singular, _ = np.linalg.svd(design - design.mean(axis=0), full_matrices=False)
    shrunk = singular**2 / (singular**2 + 1)
    residuals = scaled - scaled.mean() - left @ (shrunk * (left.T @ (scaled - scaled.mean())))
    return float(np.median(np.abs(residuals / (1 - left**2 @ shrunk - 1 / len(y)) * factors)))


def grows_with_cell(problem: Problem) -> bool:
    """Whether a simple model explains some target much better per atom than as it is."""
    graphs = problem.graphs.take(np.arange(0, len(problem.graphs), 1 + len(problem.graphs) // 2000))
    design = graphs.means(graphs.features[:, np.isin(GROUP_OF, ["element", "bonding", "Ewald"])]) * STEP
    for column in problem.values[:: 1 + len(problem.graphs) // 2000].T:
        rows = np.flatnonzero(np.isfinite(column))
        rows = rows[~suspect_rows(column[rows])] if len(rows) else rows
        if len(rows) >= 10:
            per_atom, plain = (
                _linear_error(design[rows], column[rows], f) for f in (graphs.atoms[rows], np.ones(len(rows)))
            )
            if per_atom < 0.8 * plain:
                return True
    return False


def conflicting_rows(problem: Problem, typical_errors: Floats) -> list[Ints]:
    """The sets of rows with equal inputs whose labels differ by much more than the model's error."""
    graphs = problem.graphs
    groups = copy_groups(np.hstack([signatures(graphs), graphs.log_scales[:, None], graphs.columns]), SAME)
    values = problem.values / (graphs.atoms[:, None] if problem.extensive else 1)
    low, high = (np.full((groups.max() + 1, values.shape[1]), start) for start in (np.inf, -np.inf))
    np.fmin.at(low, groups, values)
    np.fmax.at(high, groups, values)
    # Where nearly every row has such a twin, the model's error is itself as large as the differences.
    deviations = np.nanmean(np.abs(values - np.nanmedian(values, axis=0)), axis=0)
    limits = np.fmin(np.fmax(5 * typical_errors, 0.25 * deviations), deviations)
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(groups))[:-1])
    return [members[group] for group in np.flatnonzero((high - low > limits).any(axis=1))]
