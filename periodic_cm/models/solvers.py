"""The coefficients of the site function for one metric: exactly, or over a sample of the sites."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import get_blas_funcs

from ..geometry.compiled import Floats, Ints
from ..geometry.threads import thread_map
from . import linalg
from .metric import Metric
from .site_kernel import Centers, SiteKernel
from .sites import Sites

# An exact solve at these limits takes 0.8 GB, and about a minute of one core for each metric.
EXACT_ROWS = 10_000
EXACT_SITES = 150_000
INDUCING_SITES = 4096
_BLOCK_ROWS = 256


class Solution(NamedTuple):
    """A site's value is ``intercept`` plus coefficient times kernel value, summed over the sites ``centers``.

    ``residuals`` are those of the checked rows, each in the model solved without it.
    """

    centers: Ints
    coefficients: Floats
    intercept: float
    residuals: Floats


def fits_exactly(sites: Sites) -> bool:
    """Whether the exact solve is within its limits."""
    return len(sites) <= EXACT_ROWS and len(sites.weights) <= EXACT_SITES


def solve_exactly(sites: Sites, y: Floats, metric: Metric, checked: Ints, n_jobs: int | None) -> Solution:
    """Kernel ridge regression with the site kernel."""
    matrix = SiteKernel(sites, metric.points(sites.features)).matrix(n_jobs)
    matrix += 1  # For an unknown mean.
    factor = linalg.cholesky(matrix, metric.noise)
    dual = linalg.solve(factor, y)
    residuals = linalg.leave_one_out(linalg.invert_factor(factor), y)[0]
    return Solution(np.arange(len(sites.weights)), dual[sites.owners] * sites.weights, dual.sum(), residuals[checked])


def solve_with_inducing_sites(
    sites: Sites, y: Floats, metric: Metric, checked: Ints, n_jobs: int | None, rng: np.random.Generator
) -> Solution:
    """The same, with the site function limited to kernels around a sample of the sites. Rows are read in blocks."""
    count = min(INDUCING_SITES, len(sites.weights))
    chosen = np.sort(rng.choice(len(sites.weights), count, replace=False, p=sites.weights / sites.weights.sum()))
    points = metric.points(sites.features[chosen])
    centers = Centers(points)

    def design(rows: Ints) -> Floats:
        def block(start: int) -> Floats:
            part = sites.take(rows[start : start + _BLOCK_ROWS])
            return centers.similarities(part, metric.points(part.features)) + 1

        return np.vstack(thread_map(block, range(0, len(rows), _BLOCK_ROWS), n_jobs))

    prior = SiteKernel(Sites(points, np.ones(count), np.arange(count + 1)), points).matrix(n_jobs) + 1
    gram, moments, syrk = np.zeros((count, count), order="F"), np.zeros(count), get_blas_funcs("syrk", (prior,))
    for rows in np.array_split(np.arange(len(sites)), len(sites) // (8 * _BLOCK_ROWS) + 1):
        table = design(rows)
        gram = syrk(1.0, table.T, beta=1.0, c=gram, overwrite_c=True)
        moments += y[rows] @ table
    prior *= metric.noise
    prior += gram.T
    # Just above the rounding error of the sums, which is all that repeated centres leave on the diagonal.
    factor = linalg.cholesky(prior, 1e-12 * prior.diagonal().max())
    coefficients = linalg.solve(factor, moments)
    table = design(checked)
    leverages = linalg.explained_variance(linalg.invert_factor(factor), table)
    residuals = (y[checked] - table @ coefficients) / np.maximum(1 - leverages, 1e-6)
    return Solution(chosen, coefficients, coefficients.sum(), residuals)
