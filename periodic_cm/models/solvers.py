"""The coefficients of the site function for one metric: exactly, or over a sample of the sites."""

from typing import NamedTuple

import numpy as np

from ..descriptors.environment_elements import ELEMENTS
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
    """A site's value: its element's offset, plus its amplitude times the kernels around the sites ``centers``.

    ``residuals`` are those of the checked rows, each in the model solved without it.
    """

    centers: Ints
    coefficients: Floats
    offsets: Floats
    residuals: Floats


def fits_exactly(sites: Sites) -> bool:
    """Whether the exact solve is within its limits."""
    return len(sites) <= EXACT_ROWS and len(sites.weights) <= EXACT_SITES


def _offsets(metric: Metric, weights: Floats) -> Floats:
    return metric.composition_factor(np.eye(ELEMENTS)) @ weights


def solve_exactly(sites: Sites, y: Floats, metric: Metric, checked: Ints, n_jobs: int | None) -> Solution:
    """Kernel ridge regression with the site kernel."""
    points, amplitudes = metric.place(sites.features)
    matrix, composition = (
        SiteKernel(sites, points, amplitudes).matrix(n_jobs),
        metric.composition_factor(sites.fractions()),
    )
    linalg.add_gram(matrix, composition.T)
    factor = linalg.cholesky(matrix, metric.noise)
    dual = linalg.solve(factor, y)
    residuals = linalg.leave_one_out(linalg.invert_factor(factor), y)[0]
    coefficients = dual[sites.owners] * sites.weights * amplitudes
    return Solution(np.arange(len(points)), coefficients, _offsets(metric, dual @ composition), residuals[checked])


def solve_with_inducing_sites(
    sites: Sites, y: Floats, metric: Metric, checked: Ints, n_jobs: int | None, rng: np.random.Generator
) -> Solution:
    """The same, with the site function limited to kernels around a sample of the sites. Rows are read in blocks."""
    count = min(INDUCING_SITES, len(sites.weights))
    chosen = np.sort(rng.choice(len(sites.weights), count, replace=False, p=sites.weights / sites.weights.sum()))
    points = metric.place(sites.features[chosen])[0]
    centers = Centers(points)

    def design(rows: Ints) -> Floats:
        def block(start: int) -> Floats:
            part = sites.take(rows[start : start + _BLOCK_ROWS])
            similarities = centers.similarities(part, *metric.place(part.features))
            return np.hstack([similarities, metric.composition_factor(part.fractions())])

        return np.vstack(thread_map(block, range(0, len(rows), _BLOCK_ROWS), n_jobs))

    ones = np.ones(count)
    matrix, moments = np.eye(count + ELEMENTS + 1), np.zeros(count + ELEMENTS + 1)
    matrix[:count, :count] = SiteKernel(Sites(points, ones, np.arange(count + 1)), points, ones).matrix(n_jobs)
    matrix *= metric.noise
    for rows in np.array_split(np.arange(len(sites)), len(sites) // (8 * _BLOCK_ROWS) + 1):
        table = design(rows)
        linalg.add_gram(matrix, table)
        moments += y[rows] @ table
    # Just above the rounding error of the sums, which is all that repeated centres leave on the diagonal.
    factor = linalg.cholesky(matrix, 1e-12 * matrix.diagonal())
    coefficients = linalg.solve(factor, moments)
    table = design(checked)
    leverages = linalg.explained_variance(linalg.invert_factor(factor), table)
    residuals = (y[checked] - table @ coefficients) / np.maximum(1 - leverages, 1e-6)
    return Solution(chosen, coefficients[:count], _offsets(metric, coefficients[count:]), residuals)
