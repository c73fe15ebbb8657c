"""Kernel ridge regressions with the site kernel, one for each metric."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....core.blocks import blocks
from ....core.compiled import Floats, Ints
from ....core.threads import one_blas_thread, thread_map
from ....descriptors.sites.elements import ELEMENTS
from ... import linalg
from ...robust import robust_solve, softened
from ..graphs import Graphs
from ..sites import GROUP_OF, STEP, Mask, Sites, elements_of, to_int16
from ..training_set import FEW_SAMPLES, TrainingSet, run_jobs
from .metric import Examples, Metric, Parameters, label_patterns, learn_metric, slope_deviation
from .site_kernel import Centers, SiteKernel

# A solve at these limits takes 0.8 GB, and about 15 seconds of one core for each metric.
MAX_SAMPLES, MAX_SITES = 10_000, 80_000
_STEP_SECONDS = 0.03
# With fewer samples, targets gain from sharing their metrics. With more, each does better with its own.
OWN_METRIC_SAMPLES = 4000


@dataclass
class Kernels:
    """A site's output is its element's offset, plus a linear function of the further columns, plus its amplitude
    times the kernels around the training sites.

    Attributes:
        metrics: Each member's metric.
        sites: The features of the training sites.
        coefficients, offsets, slopes: (members, sites or ELEMENTS or further columns, outputs).
        speakers: (members, outputs): the member whose value stands in for each member's, if not always its own.
    """

    name: ClassVar[str] = "kernel"
    metrics: list[Metric]
    sites: NDArray[np.int16]
    coefficients: Floats
    offsets: Floats
    slopes: Floats
    speakers: Ints | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _centers(self) -> list[Centers]:
        chosen = [np.flatnonzero(coefficients.any(axis=1)) for coefficients in self.coefficients]
        members = zip(self.metrics, self.coefficients, chosen, strict=True)
        return [Centers(metric.place(self.sites[rows])[0], values[rows]) for metric, values, rows in members]

    def projection(self) -> Floats:
        """A map of the features whose squared distance is the mean of the metrics'."""
        stacked = np.hstack([metric.projection for metric in self.metrics])
        return np.transpose(np.linalg.qr(stacked.T, mode="r")) / np.sqrt(len(self.metrics))

    def summaries(self, graphs: Graphs, n_jobs: int | None) -> NDArray[Any]:
        """What sums up each site: its features."""
        return graphs.with_columns()

    def site_values(self, graphs: Graphs, n_jobs: int | None) -> tuple[Floats, NDArray[Any]]:
        """(members, sites, outputs): each member's outputs. Also return each site's summary."""
        features, centers = graphs.with_columns(), self._centers
        values = np.empty((len(centers), len(features), self.offsets.shape[2]))

        def fill(task: tuple[int, slice]) -> None:
            m, part = task
            points, amplitudes = self.metrics[m].place(features[part])
            columns = (features[part, len(GROUP_OF) :] - self.metrics[m].center[len(GROUP_OF) :]) * STEP
            linear = self.offsets[m, elements_of(features[part])] + columns @ self.slopes[m]
            values[m, part] = linear + amplitudes[:, None] * centers[m].expand(points)

        tasks = [(m, part) for part in blocks(len(features), 1280) for m in range(len(centers))]
        thread_map(fill, tasks, n_jobs if len(centers) * len(features) * len(self.sites) > 1e6 else 1)
        return _spoken(values, self.speakers), features


def _spoken(values: Floats, speakers: Ints | None) -> Floats:
    return values if speakers is None else np.take_along_axis(values, speakers[:, None], axis=0)


def _speakers(data: TrainingSet, members: int) -> Ints | None:
    """Deal the members out among the targets, if there are samples enough and each target can have two."""
    targets = np.flatnonzero(data.emphasis == 1)
    if data.classes or data.labelled.sum() < OWN_METRIC_SAMPLES or not 2 <= len(targets) <= members // 2:
        return None
    speakers = np.arange(members)[:, None].repeat(len(data.emphasis), axis=1)
    for place, target in enumerate(targets):
        speakers[:, target] = np.resize(np.arange(place, members, len(targets)), members)
    return speakers


class Solution(NamedTuple):
    """One member's arrays; each sample's prediction by the model without its group; and the labels found wild."""

    coefficients: Floats
    offsets: Floats
    slopes: Floats
    predictions: Floats
    wild: Mask


def solve(data: Examples, metric: Metric, n_jobs: int | None, soften: bool = False) -> Solution:
    """Kernel ridge regression of each output on the samples that have it. ``soften`` lessens a heavy tail's pull."""
    sites = data.sites
    points, amplitudes = metric.place(sites.features)
    matrix, terms = SiteKernel(sites, points, amplitudes).matrix(n_jobs), metric.linear_terms(sites)
    linalg.add_gram(matrix, terms.T)
    duals, wild = np.zeros(data.labels.shape), np.zeros(data.labels.shape, bool)
    predictions, patterns = np.zeros(data.labels.shape), label_patterns(data.labels)
    for rows, columns in patterns:
        if len(rows):
            cells, alone = np.ix_(rows, columns), len(patterns) == 1 and len(rows) == len(matrix)
            part = matrix if alone else matrix[np.ix_(rows, rows)]
            given = metric.noise / data.weights[rows], data.labels[cells], data.groups[rows]
            solution = robust_solve(part.copy() if soften else part, *given)
            if soften:
                solution = softened(part, *given, solution)
            duals[cells], predictions[cells] = solution.coefficients, data.labels[cells] - solution.residuals
            wild[np.ix_(rows[solution.outliers], columns)] = True
    linear = terms.T @ duals
    offsets = np.sqrt(metric.element_variance) * linear[:ELEMENTS] + linear[ELEMENTS]
    slopes = linear[ELEMENTS + 1 :] * slope_deviation(len(linear) - ELEMENTS - 1)
    return Solution(duals[sites.owners] * (sites.weights * amplitudes)[:, None], offsets, slopes, predictions, wild)


def examples(data: TrainingSet, samples: NDArray[np.int64]) -> Examples:
    """Some samples, with their features rounded as a model file holds them."""
    taken = Examples(data.samples, data.labels, data.weights, data.groups, data.emphasis).take(samples)
    sites = taken.sites
    return taken._replace(sites=Sites(to_int16(sites.features), sites.weights, sites.offsets))


def kernel_size(data: TrainingSet) -> tuple[int, int]:
    """The numbers of labelled samples and of their sites."""
    sites = np.diff(data.graphs.samples(data.per_site).offsets)[data.labelled]
    return len(sites), int(sites.sum())


def kernel_seconds(data: TrainingSet, steps: int) -> float:
    """The rough seconds of one core that each member takes."""
    samples, sites = kernel_size(data)
    return steps * _STEP_SECONDS + 1e-11 * samples**3 + 1e-9 * sites**2


def train_kernels(
    data: TrainingSet, members: int, steps: int, seed: int, n_jobs: int | None, progress: Callable[[float], object]
) -> tuple[Kernels, Floats, Mask]:
    """Learn the metrics without the held-out samples, and solve with all.

    Returns:
        The kernels; (members, samples, outputs): the predictions of each sample by the models without its group; and
        the labels that most members found wild.
    """
    labelled, streams = np.flatnonzero(data.labelled), np.random.default_rng(seed).spawn(members)
    every = examples(data, labelled)
    others = every.take(np.flatnonzero(~data.held_out[labelled]))
    parameters = [Parameters(others.sites, data.used, stream) for stream in streams]
    # Few rows cannot support a fully learned metric, so some members then stop early.
    lengths = np.linspace(1, np.clip((len(others.labels) - 100) / 400, 0, 1), members) * steps
    jobs, speakers = [], _speakers(data, members)
    for m, stream in enumerate(streams):
        labels = others.labels if speakers is None else np.where((speakers == m).any(axis=0), others.labels, np.nan)
        jobs.append(learn_metric(parameters[m], others._replace(labels=labels), round(lengths[m]), stream))
    run_jobs(jobs, n_jobs, lambda count: progress(count * _STEP_SECONDS))
    metrics, few = [each.metric() for each in parameters], len(labelled) <= FEW_SAMPLES
    # Small solves run side by side. Large ones take turns, for their memory, and share the threads.
    solutions = thread_map(
        lambda metric: solve(every, metric, 1 if few else n_jobs, soften=few and not data.per_site),
        metrics,
        n_jobs if few else 1,
        lambda _: progress(kernel_seconds(data, 0)),
    )
    coefficients, offsets, slopes, found, flags = map(np.array, zip(*solutions, strict=True))
    predictions, wild = np.zeros((members, *data.labels.shape)), np.zeros(data.labels.shape, bool)
    predictions[:, labelled], wild[labelled] = _spoken(found, speakers), 2 * flags.sum(axis=0) > members
    return Kernels(metrics, every.sites.features, coefficients, offsets, slopes, speakers), predictions, wild


def cross_predict(data: Examples, used: Mask, steps: int, seed: int) -> Solution:
    """A quick model with one metric, for choices that come before the training proper."""
    rng = np.random.default_rng(seed)
    parameters = Parameters(data.sites, used, rng)
    with one_blas_thread():
        for _ in learn_metric(parameters, data, steps, rng):
            pass
        return solve(data, parameters.metric(), 1)
