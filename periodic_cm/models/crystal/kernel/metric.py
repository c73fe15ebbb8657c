"""The metric of the site kernel: a point and an amplitude for each site, learned by leave-one-out error.

Each step takes a batch of similar structures, so that a structure's nearest neighbours in the batch are about those
that it has in the whole training set. The gradient has a closed form.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ....core.compiled import Floats, Ints
from ....descriptors.sites.elements import ELEMENTS
from ... import linalg
from ...groups import number_groups
from ..sites import GROUP_OF, STEP, Sites, elements_of, offsets_of
from .site_kernel import SiteKernel

DIMENSIONS = 56
# A batch holds this share of the rows, within limits. Batches of all the rows would fit their noise.
BATCH_SHARE, BATCH_ROWS = 0.4, (80, 500)
BATCH_SITES = 3200
# A larger structure stands in by a sample of its sites.
SITES_PER_ROW = 64
# A row's chance of joining a batch falls with this power of its rank in distance from the batch's centre.
LOCALITY = 2.0
LEAST_NOISE = 1e-6
# With fewer groups, as for one trajectory, a batch of one row from each would be too small to learn from.
_FEWEST_GROUPS = 20

_FIRST_SCALE = 0.6
# Fine detail starts small: at full size it harms formation energies, and a target that needs it can raise it.
_MUTED = {"radial": 0.2, "nearby elements": 0.3}
RATES = {
    "mixing": 0.004,
    "scales": 0.07,
    "overall": 0.03,
    "shifts": 0.0003,
    "log_amplitudes": 0.01,
    "noise": 0.1,
    "element_variance": 0.1,
}
# Amplitudes stay within this many e-folds of one, however far a site is from the training data.
_LARGEST_LOG = 4.0
# The width of the Cauchy loss, in mean absolute residuals.
LOSS_WIDTH = 0.6

Arrays = dict[str, NDArray[Any]]


class Metric(NamedTuple):
    """Where the site kernel puts a site, and how much the site counts. Features are in units of STEP.

    Attributes:
        center, projection, shifts: A site's point is ``(features - center) @ projection + shifts[element]``.
        log_amplitudes: The logarithm of its amplitude is about ``(features - center) @ log_amplitudes``.
        noise: Added to the kernel's diagonal.
        element_variance: The prior variance of a constant for each element.
    """

    center: Floats
    projection: Floats
    shifts: Floats
    log_amplitudes: Floats
    noise: float = 0.0
    element_variance: float = 0.0

    def place(self, features: NDArray[Any]) -> tuple[Floats, Floats]:
        """The points and amplitudes of sites."""
        centered = features - self.center
        points = centered @ self.projection + self.shifts[elements_of(features)]
        return points, np.exp(_LARGEST_LOG * np.tanh(centered @ self.log_amplitudes / _LARGEST_LOG))

    def linear_terms(self, sites: Sites) -> Floats:
        """Rows whose dot products are the rest of the kernel: a constant for each element, one for all, and a slope
        for each further column."""
        columns = (sites.features[sites.offsets[:-1], len(GROUP_OF) :] - self.center[len(GROUP_OF) :]) * STEP
        constants = np.sqrt(self.element_variance) * sites.fractions()
        return np.column_stack([constants, np.ones(len(sites)), columns * slope_deviation(columns.shape[1])])


def slope_deviation(columns: int) -> float:
    """The prior standard deviation of the slope along each of this many further columns."""
    return 1 / max(columns, 1)


def leave_one_out_derivative(matrix: Floats, noise: Floats, y: Floats, emphasis: Floats) -> Floats:
    """The derivative, by the kernel matrix, of the Cauchy loss of leave-one-out residuals. ``matrix`` is used up."""
    inverse = linalg.inverse(linalg.cholesky(matrix, noise))
    coefficients, precisions = inverse @ y, inverse.diagonal()[:, None]
    residuals = coefficients / precisions
    width = LOSS_WIDTH * np.abs(residuals).mean(axis=0) + 1e-9
    by_coefficient = emphasis * residuals / (residuals**2 + width**2) / precisions / len(y)
    single, left, right = inverse.astype(np.float32), inverse @ by_coefficient, coefficients / 2
    middle = (by_coefficient * residuals).sum(axis=1).astype(np.float32)
    return (single * middle) @ single - np.hstack([left, right]) @ np.hstack([right, left]).T


def gradients(
    metric: Metric, batch: Sites, y: Floats, weights: Floats, emphasis: Floats, precision: type = np.float32
) -> Metric:
    """The loss's derivative by each field of a metric; for the two variances, by their logarithms."""
    points, amplitudes = metric.place(batch.features)
    kernel = SiteKernel(batch, (points - points.mean(axis=0)).astype(precision), amplitudes)
    terms, noise = metric.linear_terms(batch), metric.noise / weights
    by_matrix = leave_one_out_derivative(kernel.matrix(keep=True) + terms @ terms.T, noise, y, emphasis)
    by_point, by_amplitude = kernel.gradient(by_matrix)
    centered, count = batch.features - metric.center, len(points)
    elements = sparse.csc_array((np.ones(count), elements_of(batch.features), np.arange(count + 1)), (ELEMENTS, count))
    return Metric(
        np.zeros_like(metric.center),
        centered.T @ by_point,
        elements @ by_point,
        by_amplitude * (1 - (np.log(amplitudes) / _LARGEST_LOG) ** 2) @ centered,
        float(by_matrix.diagonal() @ noise),
        float(np.vdot(by_matrix @ terms[:, :ELEMENTS], terms[:, :ELEMENTS])),
    )


class Parameters:
    """What the optimiser moves: a metric in units in which steps of one size suit all features."""

    def __init__(self, sites: Sites, used: NDArray[np.bool_], rng: np.random.Generator) -> None:
        sample = sites.features[rng.permutation(len(sites.features))[:20_000]].astype(float)
        self.center, columns = sample.mean(axis=0), sample.shape[1] - len(used)
        used = np.r_[used, np.ones(columns, bool)]
        # The floor keeps a feature that barely varies in training from dominating the distance to a query.
        self.unit = used / (sample.std(axis=0) + 0.05 / STEP)
        column_gain = min(3, 6 / np.sqrt(max(columns, 1)))
        self.gains = np.array([_MUTED.get(group, 1.0) for group in GROUP_OF.tolist()] + [column_gain] * columns)
        self.values: Arrays = {
            "mixing": np.linalg.qr(rng.normal(size=(len(used), DIMENSIONS)))[0] * np.sqrt(len(used) / DIMENSIONS),
            "scales": np.log(_FIRST_SCALE * self.gains / np.linalg.norm(used * self.gains)),
            "overall": np.zeros(1),
            "shifts": np.zeros((ELEMENTS, DIMENSIONS)),
            "log_amplitudes": np.zeros(len(used)),
            "noise": np.full(1, -7.0),
            "element_variance": np.full(1, -6.0),
        }

    def _scales(self) -> Floats:
        return (self.unit * np.exp(self.values["scales"] + self.values["overall"]))[:, None]

    def metric(self) -> Metric:
        """The metric that the values stand for."""
        of = self.values
        noise, variance = np.exp(np.minimum([of["noise"][0], of["element_variance"][0]], 8))
        shifts, amplitudes = of["shifts"] * np.exp(of["overall"]), of["log_amplitudes"] * self.unit * self.gains
        return Metric(self.center, self._scales() * of["mixing"], shifts, amplitudes, noise + LEAST_NOISE, variance)

    def chain(self, metric: Metric, by: Metric) -> Arrays:
        """Turn the derivatives by the fields of ``metric``, the present one, into those by the values."""
        by_scale = (by.projection * metric.projection).sum(axis=1)
        return {
            "mixing": by.projection * self._scales(),
            "scales": by_scale,
            "overall": np.array([by_scale.sum() + np.vdot(by.shifts, metric.shifts)]),
            "shifts": by.shifts * np.exp(self.values["overall"]),
            "log_amplitudes": by.log_amplitudes * self.unit * self.gains,
            "noise": np.array([by.noise * (1 - LEAST_NOISE / metric.noise)]),
            "element_variance": np.array([by.element_variance]),
        }


class _Adam:
    """Kingma and Ba's optimiser, with short memories for a short run."""

    def __init__(self, parameters: Arrays) -> None:
        self.parameters, self.steps = parameters, 0
        self.moments = {name: np.zeros((2, *value.shape)) for name, value in parameters.items()}

    def step(self, gradients: Arrays) -> None:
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
    return Sites(sites.features[kept], weights, offsets_of(np.minimum(sizes, SITES_PER_ROW)))


def _batch(places: Floats, sizes: Ints, groups: Ints, rng: np.random.Generator) -> Ints:
    """Rows near a random one. It takes one row of each group, since copies would predict one another."""
    order = rng.permutation(len(groups))
    rows = order[np.unique(groups[order], return_index=True)[1]]
    count, ranks = int(np.clip(BATCH_SHARE * len(rows), *BATCH_ROWS)), np.empty(len(rows))
    ranks[np.argsort(((places[rows] - places[rng.choice(rows)]) ** 2).sum(axis=1))] = np.arange(len(rows))
    rows = rows[np.argsort(rng.exponential(size=len(rows)) * (ranks + count / 4) ** LOCALITY)[:count]]
    return rows[np.minimum(sizes[rows], SITES_PER_ROW).cumsum() <= BATCH_SITES]


def label_patterns(labels: Floats) -> list[tuple[Ints, Ints]]:
    """The rows and the columns of each set of columns that are known in the same rows."""
    patterns, numbers = np.unique(np.isfinite(labels).T, axis=0, return_inverse=True)
    return [(np.flatnonzero(known), np.flatnonzero(numbers.ravel() == k)) for k, known in enumerate(patterns)]


class Examples(NamedTuple):
    """Samples with their standardised labels, weights and groups; and each output's weight in the loss."""

    sites: Sites
    labels: Floats
    weights: Floats
    groups: Ints
    emphasis: Floats

    def take(self, rows: Ints) -> "Examples":
        """A copy of some samples."""
        groups = number_groups(self.groups[rows])
        return Examples(self.sites.take(rows), self.labels[rows], self.weights[rows], groups, self.emphasis)


def learn_metric(parameters: Parameters, data: Examples, steps: int, rng: np.random.Generator) -> Iterator[float]:
    """Improve the parameters in place, yielding 1 after each step."""
    optimiser, now = _Adam(parameters.values), parameters.values
    average = {name: value.copy() for name, value in now.items()}
    means, sizes = data.sites.means(data.sites.features), np.diff(data.sites.offsets)
    groups = data.groups if data.groups.max() >= _FEWEST_GROUPS else np.arange(len(sizes))
    patterns = [(rows, columns) for rows, columns in label_patterns(data.labels) if len(rows)]
    for step in range(steps if patterns else 0):
        metric, (known, columns) = parameters.metric(), patterns[step % len(patterns)]
        if step % 20 == 0:
            places = means @ metric.projection
        rows = known[_batch(places[known], sizes[known], groups[known], rng)]
        batch, y = _thinned(data.sites.take(rows), rng), data.labels[np.ix_(rows, columns)]
        try:
            by = gradients(metric, batch, y, data.weights[rows], data.emphasis[columns])
        except np.linalg.LinAlgError:  # Single precision, with repeated structures and little noise.
            now["noise"][0] = np.log(4 * metric.noise)
        else:
            optimiser.step(parameters.chain(metric, by))
        # The mean over the second half of the run has less of the batches' noise than the last step.
        for name, value in now.items():
            average[name] += (value - average[name]) / max(1, step + 1 - steps // 2)
        yield 1.0
    parameters.values = average
