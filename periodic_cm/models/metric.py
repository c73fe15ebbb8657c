"""The metric of the site kernel: a linear map of the site features, learned by leave-one-out error.

Each step takes a batch of similar structures, so that a structure's nearest neighbours in the batch are about those
that it has in the whole training set. The gradient has a closed form.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.compiled import Floats, Ints
from . import linalg
from .site_kernel import SiteKernel
from .sites import STEP, Sites

DIMENSIONS = 48
BATCH_ROWS = 500
BATCH_SITES = 4000
# A larger structure stands in by a sample of its sites.
SITES_PER_ROW = 64
# A row's chance of joining a batch falls with this power of its rank in distance from the batch's centre.
LOCALITY = 1.5
LEAST_NOISE = 1e-6

_FIRST_SCALE = 0.35
_RATES = {"mixing": 0.01, "scales": 0.03, "overall": 0.03, "noise": 0.1}
# Residuals below this share of the targets' spread count quadratically.
_SMOOTHING = 0.02

Parameters = dict[str, NDArray[Any]]


class Metric(NamedTuple):
    """A site's point is ``(features - center) @ projection``. ``noise`` is added to the kernel's diagonal."""

    center: Floats
    projection: Floats
    noise: float

    def points(self, features: NDArray[Any]) -> Floats:
        """Map features that are in units of STEP."""
        return (features - self.center) @ self.projection


def leave_one_out_slope(matrix: Floats, noise: float, y: Floats) -> tuple[float, Floats]:
    """The logarithm of the mean absolute leave-one-out residual, and its derivative by the kernel matrix."""
    inverse = linalg.inverse(linalg.cholesky(matrix + 1, noise))  # The 1 is for an unknown mean.
    coefficients, precisions = inverse @ y, inverse.diagonal()
    residuals = coefficients / precisions
    sizes = np.hypot(residuals, _SMOOTHING)
    by_coefficient = residuals / sizes / sizes.sum() / precisions
    single = inverse.astype(np.float32)
    cross = np.outer(inverse @ by_coefficient, coefficients / 2)
    slope = (single * (by_coefficient * residuals).astype(np.float32)) @ single - cross - cross.T
    return float(np.log(sizes.mean())), slope


class _Adam:
    """Kingma and Ba's optimiser, with short memories for a short run."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters, self.steps = parameters, 0
        self.moments = {name: np.zeros((2, *value.shape)) for name, value in parameters.items()}

    def step(self, gradients: Parameters) -> None:
        self.steps += 1
        for name, gradient in gradients.items():
            mean, square = self.moments[name]
            mean += 0.2 * (gradient - mean)
            square += 0.02 * (gradient**2 - square)
            direction = mean / (1 - 0.8**self.steps) / (np.sqrt(square / (1 - 0.98**self.steps)) + 1e-9)
            self.parameters[name] -= min(1, self.steps / 5) * _RATES[name] * direction


def _thinned(sites: Sites, rng: np.random.Generator) -> Sites:
    sizes = np.diff(sites.offsets)
    if sizes.max() <= SITES_PER_ROW:
        return sites
    owners = sites.owners
    order = np.lexsort((rng.random(len(owners)), owners))
    kept = order[np.arange(len(owners)) - sites.offsets[owners] < SITES_PER_ROW]
    weights = sites.weights[kept] / np.bincount(owners[kept], sites.weights[kept])[owners[kept]]
    return Sites(sites.features[kept], weights, np.concatenate(([0], np.minimum(sizes, SITES_PER_ROW).cumsum())))


def _batch(places: Floats, sizes: Ints, rng: np.random.Generator) -> Ints:
    ranks = np.empty(len(places))
    ranks[np.argsort(((places - rng.choice(places)) ** 2).sum(axis=1))] = np.arange(len(places))
    rows = np.argsort(rng.exponential(size=len(places)) * (ranks + BATCH_ROWS / 4) ** LOCALITY)[:BATCH_ROWS]
    return rows[np.minimum(sizes[rows], SITES_PER_ROW).cumsum() <= BATCH_SITES]


def learn_metric(
    sites: Sites, y: Floats, used: NDArray[np.bool_], steps: int, rng: np.random.Generator, tick: Callable[[], object]
) -> Metric:
    """Learn a metric from standardised targets and the ``used`` features. ``tick`` is called after each step."""
    sample = sites.features[rng.permutation(len(sites.features))[:20_000]]
    center = sample.mean(axis=0)
    # The floor keeps a feature that barely varies in training from dominating the distance to a query.
    unit = used * _FIRST_SCALE / (sample.std(axis=0) + 0.05 / STEP) / np.sqrt(used.sum())
    mixing = np.linalg.qr(rng.normal(size=(len(center), DIMENSIONS)))[0] * np.sqrt(len(center) / DIMENSIONS)
    now = {"mixing": mixing, "scales": np.zeros(len(center)), "overall": np.zeros(1), "noise": np.full(1, -6.0)}
    optimiser, average = _Adam(now), {name: value.copy() for name, value in now.items()}

    def scales(of: Parameters) -> Floats:
        return (unit * np.exp(of["scales"] + of["overall"]))[:, None]

    def metric(of: Parameters) -> Metric:
        return Metric(center, scales(of) * of["mixing"], float(np.exp(of["noise"][0])) + LEAST_NOISE)

    means, sizes = sites.means(sites.features), np.diff(sites.offsets)
    for step in range(steps):
        current = metric(now)
        if step % 20 == 0:
            places = current.points(means)
        rows = _batch(places, sizes, rng)
        batch = _thinned(sites.take(rows), rng)
        features = batch.features - batch.features.mean(axis=0, dtype=np.float32)
        kernel = SiteKernel(batch, features @ current.projection.astype(np.float32))
        try:
            slope = leave_one_out_slope(kernel.matrix(keep=True), current.noise, y[rows])[1]
        except np.linalg.LinAlgError:  # Single precision, with repeated structures and little noise.
            now["noise"][0] = np.log(4 * current.noise)
        else:
            by_projection = features.T @ kernel.gradient(slope)
            by_scale = (by_projection * current.projection).sum(axis=1)
            optimiser.step(
                {
                    "mixing": by_projection * scales(now),
                    "scales": by_scale,
                    "overall": by_scale.sum(keepdims=True),
                    "noise": np.array([slope.trace() * current.noise]),
                }
            )
        # The mean over the second half of the run has less of the batches' noise than the last step.
        for name, value in now.items():
            average[name] += (value - average[name]) / max(1, step + 1 - steps // 2)
        tick()
    return metric(average)
