"""Kernel regression in which a wild label, such as −999 for a missing value, costs only its own row.

The loss is squared up to a gap, and flat beyond it. A label is wild if it lies far out, if a gap parts it from the
rest, and if the other rows do not predict it. An honest heavy tail has no such gap, or is predicted. Its rows stay,
and ``softened`` can lessen their pull.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.compiled import Ints
from . import linalg
from .linalg import Array

Mask = NDArray[np.bool_]

# Far out is this many times the upper quartile of the sizes, 11.5 σ of a normal distribution. A gap is a ratio.
FAR, GAP = 10.0, 4.0
MIN_ROWS, MIN_VALUES = 10, 4
# Labels that only their residuals give away are found one at a time, each with a pass over the matrix.
# Honest heavy tails use up every pass, so a large matrix gets only a few.
_PASSES, _PASS_VALUES = (3, 64), 5e7
# A row that is missed by more than this many times the mean miss gains noise, as this power of the excess.
_SOFT_FROM, _SOFT_POWER, _SOFT_PASSES = 3.0, 1.5, 2


class RobustSolution(NamedTuple):
    """The solution without the rows ``outliers``, whose coefficients are zero.

    ``residuals`` and ``variances`` are each row's in the model fitted without the outliers and without the row's
    group. An outlier's own are in the model that was solved.
    """

    coefficients: Array
    outliers: Ints
    residuals: Array
    variances: Array


def _beyond_gap(sizes: Array, bulk: float) -> Mask:
    """The sizes above the lowest gap that ends far out of the ``bulk``."""
    ordered = np.sort(sizes)
    above = ordered[1:][(ordered[1:] > FAR * bulk) & (ordered[1:] > GAP * ordered[:-1])]
    return sizes >= above.min(initial=np.inf)


def _center_and_bulk(labels: Array) -> tuple[float, float]:
    """The median, and the upper quartile of the distances from it. Repeats, as of zero band gaps, count once."""
    values = np.unique(labels)
    center = float(np.median(values))
    enough = len(values) >= MIN_VALUES and len(labels) >= MIN_ROWS
    return center, float(np.quantile(np.abs(values - center), 0.75, method="lower")) if enough else np.inf


def suspect_rows(targets: Array) -> Mask:
    """The rows that look wild by their labels alone. Leave them out of a mean, a spread or a search for settings."""
    suspects = np.zeros(len(targets), bool)
    for labels in targets.reshape(len(targets), -1).T:
        center, bulk = _center_and_bulk(labels)
        suspects |= _beyond_gap(np.abs(labels - center), bulk)
    return suspects if 2 * suspects.sum() < len(suspects) else np.zeros_like(suspects)


def _imputed(inverse_factor: Array, targets: Array, rows: Mask) -> Array:
    """The targets, with those of ``rows`` replaced by what the other rows predict."""
    filled = targets.copy()
    if rows.any():
        filled[rows] = 0
        filled[rows] = -np.linalg.lstsq(inverse_factor[:, rows], inverse_factor @ filled)[0]
    return filled


def _unsupported(inverse_factor: Array, labels: Array, groups: Ints) -> Mask:
    """The suspects that the ordinary rows do not point to, and no family of other suspects predicts to within half."""
    suspects = suspect_rows(labels)
    if not suspects.any():
        return suspects
    center, spread = _center_and_bulk(labels[~suspects])
    half = np.abs(labels - center) / 2
    # A kernel falls far short of the tip of a heavy tail, but it does point there.
    reach = (_imputed(inverse_factor, labels, suspects) - center) * np.sign(labels - center)
    wild = suspects & (reach < np.maximum(2 * spread, half / FAR))
    rejected = np.zeros_like(wild)
    # The largest labels are judged first, so that one of 10⁹ cannot hide a family around 10³.
    while (left := wild & ~rejected).any():
        level = left & (half >= half[left].max() / GAP)
        residuals = linalg.leave_groups_out(inverse_factor, _imputed(inverse_factor, labels, rejected), groups)[0]
        predicted = level & (np.abs(residuals) < half)
        # Two wild labels can be neighbours by chance, but most of them cannot.
        if len(np.unique(groups[predicted])) >= 3 and 2 * predicted.sum() > level.sum():
            break
        rejected |= level
    return rejected


def _wild_rows(inverse_factor: Array, labels: Array, groups: Ints) -> Mask:
    wild = _unsupported(inverse_factor, labels, groups)
    # However exact the model is elsewhere, a miss within the labels' own spread is not wild.
    center, spread = _center_and_bulk(labels[~wild])
    least, removed = 2 * spread, wild.copy()
    for _ in range(min(int(np.clip(_PASS_VALUES / len(labels) ** 2, *_PASSES)), len(labels) // 5) + 1):
        filled = _imputed(inverse_factor, labels, removed)
        residuals, variances = linalg.leave_groups_out(inverse_factor, filled, groups)
        misses = np.abs(np.where(removed, labels - filled, residuals))
        scores = misses / np.sqrt(variances)
        bulk = float(np.quantile(scores[~removed], 0.75))
        # A label in a tail is honest if the others also put it there, though they fall short of it.
        in_tail = (labels - residuals - center) * np.sign(residuals) > least
        # A wild label also inflates the others' residuals, so half as far out is enough to try without it.
        candidates = ~removed & ~in_tail & (misses > least) & (scores > FAR / 2 * bulk)
        if not candidates.any():
            break
        removed[np.argmax(scores * candidates)] = True
    return wild | (removed & (misses > least) & _beyond_gap(scores * ~wild, bulk))


def robust_solve(matrix: Array, noise: float | Array, targets: Array, groups: Ints) -> RobustSolution:
    """Solve (K + diag(noise)) c = targets without the rows that have a wild label in any column.

    Args:
        matrix: The kernel matrix K. Only its lower triangle is read, and it is overwritten.
        noise: The variance of the noise, for all rows or for each.
        targets: (rows,) or (rows, columns), less a mean that was taken without ``suspect_rows``.
        groups: The groups of copies. A copy does not vouch for its twin's label.
    """
    factor = linalg.cholesky(matrix, noise)
    coefficients = linalg.solve(factor, targets)
    inverse_factor = linalg.invert_factor(factor)
    wild = np.any([_wild_rows(inverse_factor, y, groups) for y in targets.reshape(len(targets), -1).T], axis=0)
    if not wild.any() or 2 * wild.sum() >= len(wild):
        return RobustSolution(coefficients, np.empty(0, int), *linalg.leave_groups_out(inverse_factor, targets, groups))
    filled = _imputed(inverse_factor, targets, wild)
    own_variances = linalg.remove_rows(inverse_factor, np.flatnonzero(wild))
    coefficients = inverse_factor.T @ (inverse_factor @ filled)
    alone = np.where(wild, groups.max() + np.cumsum(wild), groups)
    with np.errstate(divide="ignore", invalid="ignore"):
        residuals, variances = linalg.leave_groups_out(inverse_factor, filled, alone)
    residuals[wild], variances[wild] = (targets - filled)[wild], own_variances
    return RobustSolution(coefficients, np.flatnonzero(wild), residuals, variances)


def softened(matrix: Array, noise: Array, targets: Array, groups: Ints, solution: RobustSolution) -> RobustSolution:
    """Solve again, with more noise on the rows that the others predict badly, so that a heavy tail pulls less.

    The arguments are those of ``robust_solve`` and its result. ``targets`` is (rows, columns), and ``matrix`` is kept.
    Columns of a few values, such as marks of classes, have no tail and take no part in the choice of the rows.
    """
    kept = np.setdiff1d(np.arange(len(targets)), solution.outliers)
    y, matrix = targets[kept], matrix[np.ix_(kept, kept)]
    columns = [k for k, labels in enumerate(y.T) if _center_and_bulk(labels)[1] < np.inf]
    if not columns:
        return solution
    # Repeats count once in the mean, or a set of mostly metals would soften every band gap.
    repeats = (np.unique(y[:, k], return_inverse=True, return_counts=True) for k in columns)
    shares = np.column_stack([1 / counts[inverse] for _, inverse, counts in repeats])
    coefficients, residuals, variances = (np.array(each) for each in (solution.coefficients, *solution[2:]))
    for _ in range(_SOFT_PASSES):
        scores = np.abs(residuals[kept][:, columns]) / np.sqrt(variances[kept, None])
        ratios = scores / (_SOFT_FROM * np.average(scores, axis=0, weights=shares) + 1e-300)
        added = variances[kept] * np.maximum(np.sqrt(np.mean(ratios**2, axis=1)) ** _SOFT_POWER - 1, 0)
        factor = linalg.cholesky(matrix.copy(), noise[kept] + added)
        coefficients[kept] = linalg.solve(factor, y)
        residuals[kept], widened = linalg.leave_groups_out(linalg.invert_factor(factor), y, groups[kept])
        variances[kept] = np.maximum(widened - added, noise[kept])
    return RobustSolution(coefficients, solution.outliers, residuals, variances)
