"""The choice of σ and λ on the paper's logarithmic grid, by the error of training rows held out in groups.

A small sample is searched over the whole grid, with one eigendecomposition for each σ. From its best point the search
walks downhill on all rows, where each point costs a Cholesky factor and its inverse.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from ...core.compiled import Floats, Ints
from ..groups import RUNS, number_groups, split_if_few, typical_weight, validation_weights
from ..linalg import cholesky, invert_factor, leave_groups_out

SIGMA_FACTORS = 2.0 ** np.arange(-7, 12)
ALPHAS = 10.0 ** np.arange(-10, 3)
COARSE_ROWS, SEARCH_ROWS = 400, 4000
# A wider kernel trades against a smaller λ, so the error's valley runs along the grid's diagonal.
MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1), (1, -1), (-1, 1))
# Relative gains below this are far inside the error's own sampling noise.
WORTHWHILE = 1e-3


class Training(NamedTuple):
    """Training rows: the lower triangle of their distances, a column for each target, their weights and groups."""

    distances: Floats
    targets: Floats
    weights: Floats
    groups: Ints

    def sample(self, rows: Ints, most: int) -> "Training":
        """At most ``most`` of the rows, in whole groups while those are small."""
        groups, rng = number_groups(self.groups[rows]), np.random.default_rng(0)
        # The best λ grows with the number of copies, so copies stay together. But a large group must not crowd out
        # the others.
        small = np.bincount(groups)[groups] <= most // 100
        draws = np.where(small, rng.random(len(rows))[groups], rng.random(len(rows)))
        rows = np.sort(rows[np.argsort(draws, kind="stable")[:most]])
        distances = self.distances if len(rows) == len(self.groups) else self.distances[np.ix_(rows, rows)]
        groups = split_if_few(number_groups(self.groups[rows]))
        return Training(distances, self.targets[rows], self.weights[rows], groups)


def search_groups(groups: Ints, used: Ints) -> Ints:
    """The groups of the rows ``used``, with any that holds over a fifth of them cut into runs of consecutive rows.

    Such a group is a family, or a trajectory, that the model must learn from within. Held out whole, it is predicted
    by no setting, and the search would settle on a constant.
    """
    runs = groups * RUNS
    for group in np.flatnonzero(np.bincount(groups[used]) > max(2, len(used) / RUNS)):
        rows = np.flatnonzero(groups == group)
        runs[rows] += np.arange(len(rows)) * RUNS // len(rows)
    return runs[used]


def kernel_values(distances: Floats, sigma: float, squared: bool, out: Floats | None = None) -> Floats:
    """Eq. 9 of squared Euclidean distances, or Eq. 10 of Manhattan distances."""
    exponents = np.multiply(distances, -0.5 / sigma**2 if squared else -1 / sigma, out=out)
    # Smaller values would multiply to subnormal numbers, which make LAPACK many times slower.
    np.maximum(exponents, -100, out=exponents)
    return np.exp(exponents, out=exponents)


def _whole_grid(rows: Training, sigmas: Sequence[float], alphas: Sequence[float], squared: bool) -> tuple[int, int]:
    errors = np.empty((len(sigmas), len(alphas)))
    roots, shares = np.sqrt(rows.weights), validation_weights(rows.groups, rows.weights)
    for i, sigma in enumerate(sigmas):
        matrix = kernel_values(rows.distances, sigma, squared) * roots * roots[:, None]
        values, vectors = eigh(matrix, driver="evd", check_finite=False)
        vectors *= roots[:, None]
        for j, alpha in enumerate(alphas):
            inverse_factor = (vectors / np.sqrt(np.maximum(values + alpha, 1e-14 * rows.weights.max()))).T
            errors[i, j] = (shares @ np.abs(leave_groups_out(inverse_factor, rows.targets, rows.groups)[0])).sum()
    # Of equally good points, the most regularised is the safest.
    j, i = np.argwhere(errors.min() * (1 + WORTHWHILE) >= errors.T)[-1]
    return int(i), int(j)


def choose_settings(
    training: Training, used: Ints, sigma: float | None, alpha: float | None, squared: bool
) -> tuple[float, float]:
    """Fill in whichever of σ and λ is ``None``, from the rows ``used``."""
    if sigma is not None and alpha is not None:
        return float(sigma), float(alpha)
    rows = training.sample(used, SEARCH_ROWS)
    spreads = rows.targets.std(axis=0)
    rows = rows._replace(targets=rows.targets / np.where(spreads > 0, spreads, 1))
    coarse, shares = (
        rows.sample(np.arange(len(rows.groups)), COARSE_ROWS),
        validation_weights(rows.groups, rows.weights),
    )
    apart = np.tril(coarse.distances * (coarse.groups != coarse.groups[:, None]))
    typical = np.median(apart[apart > 0]) ** (0.5 if squared else 1) if apart.any() else 1.0
    sigmas = list(typical * SIGMA_FACTORS) if sigma is None else [sigma]
    alphas = list(ALPHAS * typical_weight(rows.weights)) if alpha is None else [alpha]

    @cache
    def error(i: int, j: int) -> float:
        if not (0 <= i < len(sigmas) and 0 <= j < len(alphas)):
            return np.inf
        try:
            factor = cholesky(kernel_values(rows.distances, sigmas[i], squared), alphas[j] / rows.weights)
        except np.linalg.LinAlgError:
            return np.inf
        return float((shares @ np.abs(leave_groups_out(invert_factor(factor), rows.targets, rows.groups)[0])).sum())

    i, j = _whole_grid(coarse, sigmas, alphas, squared)
    moved = len(coarse.groups) < len(rows.groups)
    while moved:
        moved = False
        for di, dj in MOVES:
            while error(i + di, j + dj) < error(i, j) * (1 - WORTHWHILE):
                i, j, moved = i + di, j + dj, True
    return float(sigmas[i]), float(alphas[j])
