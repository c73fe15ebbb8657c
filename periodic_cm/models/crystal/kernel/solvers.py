"""The coefficients of the site function for one metric: exactly, or over a sample of the sites."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....core.compiled import Floats, Ints
from ....core.threads import thread_map
from ....descriptors.sites.elements import ELEMENTS
from ... import linalg
from ..sites import Sites
from .metric import Metric
from .site_kernel import Centers, SiteKernel

# An exact solve at these limits takes 0.8 GB, and about a minute of one core for each metric.
EXACT_ROWS = 10_000
EXACT_SITES = 150_000
# Past them, rows × inducing sites² is held near this, which is also about a minute, within these numbers of sites.
INDUCING_WORK, INDUCING_SITES = 1.25e12, (3500, 11_000)
_TASK_ROWS, _BLOCK_ROWS = 26, 2000


class Solution(NamedTuple):
    """A site's value: its element's offset, plus its amplitude times the kernels around the sites ``centers``.

    ``residuals`` are those of the checked rows, each in the model solved without it.
    """

    centers: Ints
    coefficients: Floats
    offsets: Floats
    residuals: linalg.Array


def fits_exactly(sites: Sites) -> bool:
    """Whether the exact solve is within its limits."""
    return len(sites) <= EXACT_ROWS and len(sites.weights) <= EXACT_SITES


def _offsets(metric: Metric, weights: linalg.Array) -> Floats:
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
    """The same, with the site function limited to kernels around a sample of the sites. Rows are read in blocks.

    The part of a row's variance that the sample cannot express counts as that row's noise, as in the FITC method.
    """
    count = min(int(np.clip(np.sqrt(INDUCING_WORK / len(sites)), *INDUCING_SITES)), len(sites.weights))
    chosen = np.sort(rng.choice(len(sites.weights), count, replace=False))
    points, ones = metric.place(sites.features[chosen])[0], np.ones(count)
    centers, prior = Centers(points), SiteKernel(Sites(points, ones, np.arange(count + 1)), points, ones)
    whitening = linalg.invert_factor(linalg.cholesky(prior.matrix(n_jobs), 1e-8))  # Centres can repeat.

    def compare(rows: Ints) -> tuple[Floats, Floats, Floats]:
        part = sites.take(rows)
        placed = metric.place(part.features)
        variances = SiteKernel(part, *placed).matrix().diagonal()
        return centers.similarities(part, *placed), metric.composition_factor(part.fractions()), variances

    def equations(rows: Ints) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Blocks of the design matrix and the targets, each row over its noise; and that noise."""
        for block in _split(rows, _BLOCK_ROWS):
            parts = thread_map(compare, _split(block, _TASK_ROWS), n_jobs)
            table, composition, variances = map(np.concatenate, zip(*parts, strict=True))
            table = linalg.whiten(whitening, table)
            noise = np.sqrt(metric.noise + np.maximum(variances - np.einsum("ij,ij->i", table, table), 0))
            table = np.hstack([table, composition])
            table /= noise[:, None]
            yield table, y[block] / noise, noise

    matrix, moments = np.zeros((count + ELEMENTS + 1,) * 2), np.zeros(count + ELEMENTS + 1)
    for table, targets, _ in equations(np.arange(len(sites))):
        linalg.add_gram(matrix, table)
        moments += targets @ table
    factor = linalg.cholesky(matrix, 1.0)
    weights = linalg.solve(factor, moments)
    inverse = linalg.invert_factor(factor)
    residuals = [
        noise * (targets - table @ weights) / np.maximum(1 - linalg.explained_variance(inverse, table), 1e-9)
        for table, targets, noise in equations(checked)
    ]
    return Solution(chosen, weights[:count] @ whitening, _offsets(metric, weights[count:]), np.concatenate(residuals))


def _split(rows: Ints, size: int) -> list[Ints]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
