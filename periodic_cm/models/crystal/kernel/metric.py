"""The metric of the site kernel: a point and an amplitude for each site, learned by leave-one-out error.

Each step takes a batch of similar structures, so that a structure's nearest neighbours in the batch are about those
that it has in the whole training set. The gradient has a closed form.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ....core.compiled import Floats, Ints
from ....descriptors.sites.elements import ELEMENTS
from ....descriptors.sites.features import GROUPS
from ... import linalg
from ..sites import STEP, Sites, elements_of
from .site_kernel import SiteKernel

DIMENSIONS = 56
# A batch holds this share of the rows, within limits. Batches of all the rows would fit their noise.
BATCH_SHARE, BATCH_ROWS = 0.4, (80, 500)
BATCH_SITES = 4000
# A larger structure stands in by a sample of its sites.
SITES_PER_ROW = 64
# A row's chance of joining a batch falls with this power of its rank in distance from the batch's centre.
LOCALITY = 2.0
LEAST_NOISE = 1e-6

_FIRST_SCALE = 0.6
# Fine detail starts small: at full size it harms formation energies, and a target that needs it can raise it.
_MUTED = {"radial": 0.2, "nearby elements": 0.3}
RATES = {
    "mixing": 0.004,
    "scales": 0.07,
    "overall": 0.03,
    "shifts": 0.0003,
    "loudness": 0.01,
    "noise": 0.1,
    "offsets": 0.1,
}
# Amplitudes stay within this many e-folds of one, however far a site is from the training data.
_LOUDEST = 4.0
# The width of the Cauchy loss, in mean absolute residuals.
LOSS_WIDTH = 0.6

Parameters = dict[str, NDArray[Any]]


class Metric(NamedTuple):
    """Where the site kernel puts a site, and how much the site counts. Features are in units of STEP.

    Attributes:
        center, projection, shifts: A site's point is ``(features - center) @ projection + shifts[element]``.
        loudness: The logarithm of its amplitude is about ``(features - center) @ loudness``.
        noise: Added to the kernel's diagonal.
        offsets: The prior variance of a constant for each element.
    """

    center: Floats
    projection: Floats
    shifts: Floats
    loudness: Floats
    noise: float = 0.0
    offsets: float = 0.0

    def place(self, features: NDArray[Any]) -> tuple[Floats, Floats]:
        """The points and amplitudes of sites."""
        centered = features - self.center
        points = centered @ self.projection + self.shifts[elements_of(features)]
        return points, np.exp(_LOUDEST * np.tanh(centered @ self.loudness / _LOUDEST))

    def composition_factor(self, fractions: Floats) -> Floats:
        """Rows whose dot products are the rest of the kernel: a constant for each element, and one for all."""
        return np.column_stack([np.sqrt(self.offsets) * fractions, np.ones(len(fractions))])


def leave_one_out_slope(matrix: Floats, noise: float, y: Floats) -> Floats:
    """The derivative, by the kernel matrix, of the Cauchy loss of leave-one-out residuals. ``matrix`` is used up."""
    inverse = linalg.inverse(linalg.cholesky(matrix, noise))
    coefficients, precisions = inverse @ y, inverse.diagonal()
    residuals = coefficients / precisions
    width = LOSS_WIDTH * np.abs(residuals).mean() + 1e-9
    by_coefficient = residuals / (residuals**2 + width**2) / precisions / len(y)
    single = inverse.astype(np.float32)
    cross = np.column_stack([inverse @ by_coefficient, coefficients / 2])
    return (single * (by_coefficient * residuals).astype(np.float32)) @ single - cross @ cross[:, ::-1].T


def gradients(metric: Metric, batch: Sites, y: Floats, precision: type = np.float32) -> Metric:
    """The loss's derivative by each field of a metric; for ``noise`` and ``offsets``, by their logarithms."""
    points, amplitudes = metric.place(batch.features)
    kernel = SiteKernel(batch, (points - points.mean(axis=0)).astype(precision), amplitudes)
    factor = metric.composition_factor(batch.fractions())
    slope = leave_one_out_slope(kernel.matrix(keep=True) + factor @ factor.T, metric.noise, y)
    by_point, by_amplitude = kernel.gradient(slope)
    centered, count = batch.features - metric.center, len(points)
    elements = sparse.csc_array((np.ones(count), elements_of(batch.features), np.arange(count + 1)), (ELEMENTS, count))
    return Metric(
        np.zeros_like(metric.center),
        centered.T @ by_point,
        elements @ by_point,
        by_amplitude * (1 - (np.log(amplitudes) / _LOUDEST) ** 2) @ centered,
        slope.trace() * metric.noise,
        float(np.vdot(slope @ factor[:, :-1], factor[:, :-1])),
    )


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
            self.parameters[name] -= min(1, self.steps / 5) * RATES[name] * direction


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
    count = int(np.clip(BATCH_SHARE * len(places), *BATCH_ROWS))
    ranks = np.empty(len(places))
    ranks[np.argsort(((places - rng.choice(places)) ** 2).sum(axis=1))] = np.arange(len(places))
    rows = np.argsort(rng.exponential(size=len(places)) * (ranks + count / 4) ** LOCALITY)[:count]
    return rows[np.minimum(sizes[rows], SITES_PER_ROW).cumsum() <= BATCH_SITES]


def learn_metric(
    sites: Sites, y: Floats, used: NDArray[np.bool_], steps: int, rng: np.random.Generator, tick: Callable[[], object]
) -> Metric:
    """Learn a metric from standardised targets and the ``used`` features. ``tick`` is called after each step."""
    sample = sites.features[rng.permutation(len(sites.features))[:20_000]]
    center = sample.mean(axis=0)
    # The floor keeps a feature that barely varies in training from dominating the distance to a query.
    unit = used / (sample.std(axis=0) + 0.05 / STEP)
    first = np.array([_MUTED.get(group, 1.0) for group, labels in GROUPS.items() for _ in labels])
    now = {
        "mixing": np.linalg.qr(rng.normal(size=(len(center), DIMENSIONS)))[0] * np.sqrt(len(center) / DIMENSIONS),
        "scales": np.log(_FIRST_SCALE * first / np.linalg.norm(used * first)),
        "overall": np.zeros(1),
        "shifts": np.zeros((ELEMENTS, DIMENSIONS)),
        "loudness": np.zeros(len(center)),
        "noise": np.full(1, -7.0),
        "offsets": np.full(1, -6.0),
    }
    optimiser = _Adam(now)
    average = {name: value.copy() for name, value in now.items()}

    def scales(of: Parameters) -> Floats:
        return (unit * np.exp(of["scales"] + of["overall"]))[:, None]

    def metric(of: Parameters) -> Metric:
        noise, offsets = np.exp(np.minimum([of["noise"][0], of["offsets"][0]], 8))
        shifts, loudness = of["shifts"] * np.exp(of["overall"]), of["loudness"] * unit * first
        return Metric(center, scales(of) * of["mixing"], shifts, loudness, noise + LEAST_NOISE, offsets)

    means, sizes = sites.means(sites.features), np.diff(sites.offsets)
    for step in range(steps):
        current = metric(now)
        if step % 20 == 0:
            places = means @ current.projection
        rows = _batch(places, sizes, rng)
        try:
            by = gradients(current, _thinned(sites.take(rows), rng), y[rows])
        except np.linalg.LinAlgError:  # Single precision, with repeated structures and little noise.
            now["noise"][0] = np.log(4 * current.noise)
        else:
            by_scale = (by.projection * current.projection).sum(axis=1)
            optimiser.step(
                {
                    "mixing": by.projection * scales(now),
                    "scales": by_scale,
                    "overall": np.array([by_scale.sum() + np.vdot(by.shifts, current.shifts)]),
                    "shifts": by.shifts,
                    "loudness": by.loudness * unit,
                    "noise": np.array([by.noise]),
                    "offsets": np.array([by.offsets]),
                }
            )
        # The mean over the second half of the run has less of the batches' noise than the last step.
        for name, value in now.items():
            average[name] += (value - average[name]) / max(1, step + 1 - steps // 2)
        tick()
    return metric(average)
