"""The linear SVM on translation-averaged correlations, at a cost that grows about linearly with the samples.

Samples of one class are pooled into groups, and libsvm sees each group as one point at its mean, weighted by its size.
The hinge loss is convex, so the pooled problem's optimum is a lower bound on the true one; and it is linear on either
side of the margin, so the two agree once no group straddles the margin. Groups that do are split, until the bound meets
the true objective. The result is the SVM of all samples, with the hinge loss and an unpenalised intercept.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ...core.blocks import blocks_holding
from ...core.compiled import Floats, Ints, kernel
from ...core.threads import thread_map
from ..configurations import Site, Spins
from ..correlations.bits import Sums
from ..correlations.products import Basis
from ..limits import check_memory
from .machine import solve_dual, thinned

_RELATIVE_GAP = 1e-8
_UNPOOLED = 500  # samples up to which pooling saves nothing
_FIRST_GROUPS = 16  # per class


@kernel
def _project(data: Sums, weights: Floats, out: Floats) -> None:
    for row in range(len(data)):
        total = 0.0
        for column in range(data.shape[1]):
            total += data[row, column] * weights[column]
        out[row] = total


@kernel
def _add_rows(data: Sums, rows: Ints, groups: Ints, totals: Floats) -> None:
    for k in range(len(rows)):
        source, target = data[rows[k]], totals[groups[k]]
        for column in range(len(source)):
            target[column] += source[column]


def project(data: Sums, weights: Floats, n_jobs: int | None) -> Floats:
    """``data @ weights`` without a floating-point copy of the data."""
    out = np.empty(len(data))
    thread_map(
        lambda block: _project(data[block], weights, out[block]), blocks_holding(len(data), len(weights), 2**23), n_jobs
    )
    return out


class _Groups:
    """A partition of the samples that never mixes classes, with each group's summed features."""

    def __init__(self, data: Sums, index: Ints) -> None:
        self.data = data
        self.index = np.unique(index, return_inverse=True)[1]
        self.totals = self._sum(np.arange(len(data)), self.index)

    def _sum(self, rows: Ints, groups: Ints) -> Floats:
        totals = np.zeros((groups.max() + 1, self.data.shape[1]))
        _add_rows(self.data, rows, groups, totals)
        return totals

    def split(self, inside: NDArray[np.bool_]) -> bool:
        """Split the groups that are only partly inside the margin, and say whether there were any."""
        sizes, n_inside = np.bincount(self.index), np.bincount(self.index, inside)
        mixed = (n_inside > 0) & (n_inside < sizes)
        if not mixed.any():
            return False
        # Only the smaller part is summed again. The sums are whole numbers, so subtracting it is exact.
        rows = np.flatnonzero(mixed[self.index] & (inside == (2 * n_inside < sizes)[self.index]))
        new = (np.cumsum(mixed) - 1)[self.index[rows]]
        moved = self._sum(rows, new)
        self.index[rows] = len(sizes) + new
        self.totals[mixed] -= moved
        self.totals = np.concatenate([self.totals, moved])
        return True


@dataclass
class LinearMachine:
    basis: Basis
    max_gb: float
    n_jobs: int | None

    @property
    def units(self) -> Floats:
        """What turns sums over the lattice into the SVM's features."""
        return self.basis.scales / self.basis.lattice.n_cells

    @property
    def width(self) -> int:
        return len(self.basis)

    def check_size(self, n_samples: int) -> None:
        what = f"{len(self.basis):,} correlations of {n_samples:,} samples"
        check_memory(4 * n_samples * len(self.basis), self.max_gb, what, "Lower window or degree, or raise max_gb.")

    def encode(self, spins: Spins) -> Sums:
        return self.basis.sums(spins, self.n_jobs)

    def spread(self, data: Sums) -> float:
        return float(thinned(data).var(axis=0) @ self.units**2)

    def solve(self, data: Sums, signs: Floats, penalties: Sequence[float]) -> Iterator["LinearPolynomial"]:
        classes = _Groups(data, (signs > 0).astype(np.int64))
        means = classes.totals / np.bincount(classes.index)[:, None]
        weights = (means[1] - means[0]) * self.units**2
        for C in penalties:
            groups = _Groups(data, _first_groups(project(data, weights, self.n_jobs), signs))
            weights, intercept = self._refine(groups, signs, C)
            yield LinearPolynomial(self, weights, intercept)

    def _refine(self, groups: _Groups, signs: Floats, C: float) -> tuple[Floats, float]:
        while True:
            normal, intercept = self._solve_pooled(groups, signs, C)
            scores = project(groups.data, normal * self.units, self.n_jobs)
            slack = 1 - signs * (scores + intercept)
            loss = C * np.maximum(slack, 0).sum()
            gap = loss - C * np.maximum(np.bincount(groups.index, slack), 0).sum()
            if gap <= _RELATIVE_GAP * (normal @ normal / 2 + loss) or not groups.split(slack > 0):
                return normal * self.units, _best_intercept(scores, signs)

    def _solve_pooled(self, groups: _Groups, signs: Floats, C: float) -> tuple[Floats, float]:
        sizes = np.bincount(groups.index).astype(float)
        what = f"Separating the {len(sizes):,} groups of samples near the margin"
        check_memory(8 * len(sizes) ** 2 + 2 * groups.totals.nbytes, self.max_gb, what, "Lower C, or raise max_gb.")
        points = groups.totals * self.units
        center = points.sum(axis=0) / sizes.sum()
        points /= sizes[:, None]
        points -= center  # libsvm keeps the kernel in single precision
        svc = solve_dual(points @ points.T, np.bincount(groups.index, signs) / sizes, C, sizes)
        normal = svc.dual_coef_[0] @ points[svc.support_]
        return normal, float(svc.intercept_[0] - normal @ center)


def _best_intercept(scores: Floats, signs: Floats) -> float:
    """The middle of the intercepts that minimise the hinge loss. At small C they form a wide interval.

    The loss has a kink at each sign − score. Its slope starts at minus the number of positives and gains 1 per kink.
    """
    positives = int((signs > 0).sum())
    return float(np.partition(signs - scores, [positives - 1, positives])[positives - 1 : positives + 1].mean())


def _first_groups(scores: Floats, signs: Floats) -> Ints:
    """Runs of similar score within each class."""
    if len(scores) <= _UNPOOLED:
        return np.arange(len(scores))
    ranks = np.empty(len(scores), np.int64)
    ranks[np.argsort(scores)] = np.arange(len(scores))
    return 2 * (ranks * _FIRST_GROUPS // len(scores)) + (signs > 0)


@dataclass
class LinearPolynomial:
    """d(x) = weights · (x's sums over the lattice) + intercept."""

    machine: LinearMachine
    weights: Floats
    intercept: float

    def evaluate(self, data: Sums) -> Floats:
        return project(data, self.weights, self.machine.n_jobs)

    @property
    def coefficients(self) -> Floats:
        return self.weights * self.machine.basis.lattice.n_cells

    def pair_coefficients(self) -> Floats:
        return self.machine.basis.pair_coefficients(self.coefficients)

    def largest_terms(self, n: int | None, degree: int | None) -> list[tuple[tuple[Site, ...], float]]:
        terms, coefficients = self.machine.basis.terms, self.coefficients
        ranked = (k for k in np.argsort(-np.abs(coefficients), kind="stable") if degree in (None, len(terms[k])))
        return [(terms[k], float(coefficients[k])) for k in islice(ranked, n)]
