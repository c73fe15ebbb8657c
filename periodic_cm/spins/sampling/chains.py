"""Markov chains that measure their own autocorrelation time, and so know how far apart samples must be."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.random import Generator
from scipy import fft

from ...core.blocks import blocks_holding
from ...core.compiled import Floats
from ...core.threads import thread_map
from ..configurations import Spins
from .updates import Sites

Update = Callable[[Spins, Sites, float, int, Spins, Generator], int]

_PILOT_LENGTH = 1024
_RESOLVED_TIME = 5.0  # in measurements: a pilot run is trusted when it spans 200 autocorrelation times
_FROZEN_ROUNDS = 2
_TURN_SECONDS = 0.25


def neighbor_table(shape: tuple[int, ...]) -> Sites:
    """The flat indices of each site's nearest neighbours on a periodic lattice."""
    index = np.arange(math.prod(shape), dtype=np.uint32).reshape(shape)
    return np.stack([np.roll(index, step, axis).ravel() for axis in range(len(shape)) for step in (1, -1)], axis=1)


def slow_observables(samples: Spins) -> Floats:
    """Energy, squared magnetisation and the longest wave along each axis, per sample: the slowest modes."""
    axes = tuple(range(1, samples.ndim))
    energy = -sum((samples * np.roll(samples, 1, axis)).sum(axes, dtype=np.int32) for axis in axes)
    profiles = [samples.sum(tuple(set(axes) - {axis}), dtype=np.int32) for axis in axes]
    # Sorted, so that a stripe's direction does not count. The weaker wave is then the roughness of its walls.
    waves = np.sort([np.abs(fft.rfft(profile)[:, 1]) ** 2 for profile in profiles], axis=0).round(3)
    return np.column_stack([energy, profiles[0].sum(axis=1) ** 2, *waves])


def autocorrelation_time(series: Floats) -> float:
    """The integrated autocorrelation time, summed up to the first negative term. It is 1/2 for independent values."""
    spectrum = np.abs(fft.rfft(series - series.mean(), 2 * len(series))) ** 2
    covariance = fft.irfft(spectrum)[: len(series)]
    return float(covariance[: np.argmax(covariance < 0)].sum() / covariance[0] - 0.5)


@dataclass
class Chain:
    """One chain at one temperature. ``spins`` is its present state."""

    update: Update
    spins: Spins
    neighbors: Sites
    beta: float
    rng: Generator

    def sample(self, out: Spins, spacing: float) -> Iterator[None]:
        """Equilibrate, then fill ``out`` with samples ``spacing`` autocorrelation times apart. Yields now and then."""
        first_steps = steps = self._quarter_sweep()
        frozen_rounds = 0
        while True:
            measured = []
            for block in blocks_holding(_PILOT_LENGTH, max(self.spins.size, steps)):
                samples = np.empty((block.stop - block.start, *self.spins.shape), np.int8)
                self._fill(samples, steps)
                measured.append(slow_observables(samples))
                yield
            slowest = max((autocorrelation_time(s) for s in np.concatenate(measured).T if np.ptp(s)), default=None)
            if slowest is not None and slowest <= _RESOLVED_TIME:
                stride = math.ceil(spacing * slowest * steps)
                break
            # When nothing moves, either excitations are rare and slow, or the ground state is all there is.
            frozen_rounds += slowest is None
            if frozen_rounds > _FROZEN_ROUNDS:
                stride = math.ceil(spacing * first_steps)
                break
            steps *= 4 if slowest is None else min(8, math.ceil(slowest / 3))
        for block in blocks_holding(len(out), max(self.spins.size, stride)):
            self._fill(out[block], stride)
            yield

    def _fill(self, out: Spins, steps: int) -> int:
        flat = out.reshape(len(out), -1)
        return self.update(self.spins.reshape(-1), self.neighbors, self.beta, steps, flat, self.rng)

    def _quarter_sweep(self) -> int:
        """The number of updates that visit about a quarter of the sites."""
        steps, scratch = 16, np.empty((1, *self.spins.shape), np.int8)
        while (visited := self._fill(scratch, steps)) < 16 * self.spins.size:
            steps *= 2
        return math.ceil(steps * self.spins.size / (4 * visited))


def run_to_end(jobs: list[Iterator[None]], n_jobs: int | None) -> None:
    """Exhaust the jobs on threads. They take turns, so that all cores stay busy and Ctrl-C gets through."""

    def take_turn(job: Iterator[None]) -> bool:
        deadline = time.monotonic() + _TURN_SECONDS
        return any(time.monotonic() > deadline for _ in job)

    while jobs:
        jobs = list(compress(jobs, thread_map(take_turn, jobs, n_jobs)))
