"""The choice of σ and λ on the paper's logarithmic grid, by leave-one-out error on training rows.

A small sample is searched over the whole grid, with one eigendecomposition for each σ. From its best point the search
walks downhill on all rows, where each point costs a Cholesky factor and its inverse.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.linalg import eigh

from ...core.compiled import Floats
from ..linalg import cholesky, invert_factor, leave_one_out

SIGMA_FACTORS = 2.0 ** np.arange(-7, 12)
ALPHAS = 10.0 ** np.arange(-10, 3)
COARSE_ROWS = 400
# A wider kernel trades against a smaller λ, so the error's valley runs along the grid's diagonal.
MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1), (1, -1), (-1, 1))
# Relative gains below this are far inside the error's own sampling noise.
WORTHWHILE = 1e-3


def kernel_values(distances: Floats, sigma: float, squared: bool) -> Floats:
    """Eq. 9 of squared Euclidean distances, or Eq. 10 of Manhattan distances."""
    exponents = distances * (-0.5 / sigma**2 if squared else -1 / sigma)
    # Smaller values would multiply to subnormal numbers, which make LAPACK many times slower.
    np.maximum(exponents, -100, out=exponents)
    return np.exp(exponents, out=exponents)


def _whole_grid(
    distances: Floats, targets: Floats, sigmas: Sequence[float], alphas: Sequence[float], squared: bool
) -> tuple[int, int]:
    errors = np.empty((len(sigmas), len(alphas)))
    for i, sigma in enumerate(sigmas):
        values, vectors = eigh(kernel_values(distances, sigma, squared), driver="evd", check_finite=False)
        projected, squares = vectors.T @ targets, vectors**2
        for j, alpha in enumerate(alphas):
            inverse = 1 / np.maximum(values + alpha, 1e-14)
            errors[i, j] = np.abs(vectors @ (inverse[:, None] * projected) / (squares @ inverse)[:, None]).mean()
    # Of equally good points, the most regularised is the safest.
    j, i = np.argwhere(errors.min() * (1 + WORTHWHILE) >= errors.T)[-1]
    return int(i), int(j)


def choose_settings(
    distances: Floats, targets: Floats, sigma: float | None, alpha: float | None, squared: bool
) -> tuple[float, float]:
    """Fill in whichever of σ and λ is ``None``, given the lower triangle of distances and a column for each target."""
    targets = targets / np.where(targets.std(axis=0) > 0, targets.std(axis=0), 1)
    sample = np.sort(np.random.default_rng(0).permutation(len(targets))[:COARSE_ROWS])
    coarse = np.tril(distances[np.ix_(sample, sample)])
    typical = np.median(coarse[coarse > 0]) ** (0.5 if squared else 1) if coarse.any() else 1.0
    sigmas = list(typical * SIGMA_FACTORS) if sigma is None else [sigma]
    alphas = list(ALPHAS) if alpha is None else [alpha]

    @cache
    def error(i: int, j: int) -> float:
        if not (0 <= i < len(sigmas) and 0 <= j < len(alphas)):
            return np.inf
        try:
            factor = cholesky(kernel_values(distances, sigmas[i], squared), alphas[j])
        except np.linalg.LinAlgError:
            return np.inf
        return float(np.abs(leave_one_out(invert_factor(factor), targets)[0]).mean())

    i, j = _whole_grid(coarse, targets[sample], sigmas, alphas, squared)
    moved = len(sample) < len(targets)
    while moved:
        moved = False
        for di, dj in MOVES:
            while error(i + di, j + dj) < error(i, j) * (1 - WORTHWHILE):
                i, j, moved = i + di, j + dj, True
    return float(sigmas[i]), float(alphas[j])
