"""Several site-kernel models, each with its own metric: all that a fitted ``CrystalRegressor`` knows."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import Floats, Ints
from ....core.threads import thread_map
from ..sites import Sites, elements_of, to_int16
from ..uncertainty import NEIGHBORS, nearest_places, signs, weigh_signs
from . import solvers
from .metric import Metric, learn_metric
from .site_kernel import Centers

# Rows that are kept out of learning the metrics, but not out of the solve, to calibrate the error bars.
UNSEEN_SHARE, MOST_UNSEEN, LEAST_UNSEEN = 0.15, 1000, 20
METRIC_ROWS = 20_000
CHECKED_ROWS = 4000


@dataclass
class Ensemble:
    """The prediction is ``mean + spread`` times the mean of the members' site functions over a structure's sites.

    Attributes:
        center, projections, shifts, loudness: Each member's ``Metric``.
        sites: Features of training sites.
        centers, coefficients, offsets: Each member's ``Solution``. ``centers`` are positions in ``sites``.
        means: Each training structure's mean features.
        sign_weights: A prediction's variance, over ``spread`` squared, is its ``signs`` times these.
    """

    mean: float
    spread: float
    center: Floats
    projections: Floats
    shifts: Floats
    loudness: Floats
    sites: NDArray[np.int16]
    centers: Ints
    coefficients: Floats
    offsets: Floats
    means: NDArray[np.int16]
    sign_weights: Floats

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _members(self) -> list[tuple[Metric, Centers]]:
        metrics = map(Metric, self.center, self.projections, self.shifts, self.loudness)
        return [(m, Centers(m.place(self.sites[rows])[0])) for m, rows in zip(metrics, self.centers, strict=True)]

    @cached_property
    def _mean_projection(self) -> Floats:
        """Its squared distance is the mean of the members'."""
        return np.transpose(np.linalg.qr(np.hstack(list(self.projections)).T, mode="r")) / np.sqrt(
            len(self.projections)
        )

    def _places(self, means: NDArray[Any]) -> Floats:
        return (means - self.center[0]) @ self._mean_projection

    @cached_property
    def places(self) -> Floats:
        """Where the training structures lie, for distances between structures."""
        return self._places(self.means)

    def site_values(self, features: Floats, n_jobs: int | None) -> Floats:
        """(members, sites): each member's value at each site, in the target's unit."""
        members, values = self._members, np.empty((len(self.projections), len(features)))

        def fill(task: tuple[int, slice]) -> None:
            m, part = task
            metric, centers = members[m]
            points, amplitudes = metric.place(features[part])
            offsets = self.offsets[m, elements_of(features[part])]
            values[m, part] = offsets + amplitudes * centers.expand(self.coefficients[m], points)

        tasks = [(m, slice(i, i + 1280)) for i in range(0, len(features), 1280) for m in range(len(members))]
        thread_map(fill, tasks, n_jobs if values.size * self.centers.shape[1] > 1e6 else 1)
        return self.mean + self.spread * values

    def std(self, sites: Sites, predictions: Floats) -> Floats:
        """The error bars of structures, given each member's predictions."""
        queries = self._places(sites.means(sites.features))
        distances = nearest_places(queries, self.places, min(NEIGHBORS, len(self.means)))[0]
        return self.spread * np.sqrt(signs(predictions / (self.spread or 1), distances) @ self.sign_weights)

    def nearest(self, sites: Sites, k: int) -> tuple[Floats, Ints]:
        """The distances to each structure's nearest training structures, and their positions."""
        queries = self._places(to_int16(sites.means(sites.features)))
        return nearest_places(queries, self.places, k)


def fit_ensemble(
    sites: Sites,
    y: Floats,
    used: NDArray[np.bool_],
    members: int,
    steps: int,
    seed: int,
    n_jobs: int | None,
    progress: Callable[[int], object],
) -> tuple[Ensemble, float]:
    """Return the model and its mean absolute error on unseen rows. ``progress`` counts to 2 × members × (steps + 1)."""
    mean, spread = float(y.mean()), float(y.std())
    y = (y - mean) / (spread or 1)
    rng, *streams = np.random.default_rng(seed).spawn(members + 1)
    order = rng.permutation(len(y))
    unseen = min(max(int(UNSEEN_SHARE * len(y)), LEAST_UNSEEN), MOST_UNSEEN, len(y) // 2)
    seen, checked = order[unseen:][:METRIC_ROWS], order[:CHECKED_ROWS]
    lessons, lock = sites.take(seen), threading.Lock()

    def tick() -> None:
        with lock:
            progress(1)

    metrics = thread_map(lambda stream: learn_metric(lessons, y[seen], used, steps, stream, tick), streams, n_jobs)
    solutions = []
    for metric, stream in zip(metrics, streams, strict=True):
        if solvers.fits_exactly(sites):
            solutions.append(solvers.solve_exactly(sites, y, metric, checked, n_jobs))
        else:
            solutions.append(solvers.solve_with_inducing_sites(sites, y, metric, checked, n_jobs, stream))
        progress(steps + 2)
    centers, coefficients, offsets, residuals = map(np.array, zip(*solutions, strict=True))
    kept, renumbered = np.unique(centers, return_inverse=True)
    ensemble = Ensemble(
        mean,
        spread,
        np.array([metric.center for metric in metrics]),
        np.array([metric.projection for metric in metrics]),
        np.array([metric.shifts for metric in metrics]),
        np.array([metric.loudness for metric in metrics]),
        sites.features[kept],
        renumbered.reshape(centers.shape),
        coefficients,
        offsets,
        to_int16(sites.means(sites.features)),
        np.empty(0),
    )
    distances = nearest_places(ensemble.places[checked], ensemble.places, min(NEIGHBORS + 1, len(y)))[0]
    errors = residuals.mean(axis=0)
    ensemble.sign_weights = weigh_signs(signs(residuals, distances[:, 1:]), errors, unseen)
    return ensemble, spread * float(np.abs(errors[:unseen]).mean())
