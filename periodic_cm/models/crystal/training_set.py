"""What the learners are given, and how their work is run."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.compiled import Floats, Ints
from ...core.threads import one_blas_thread, thread_count, thread_map
from .graphs import Graphs
from .sites import Mask, Sites

# Up to here the networks are weak, so the fingerprint joins them, and the kernels must bear heavy tails themselves.
FEW_SAMPLES = 1200
# Threads pause this often, in seconds, so that Ctrl-C, the progress bar and checkpoints get their turn.
_SLICE = 0.4


@dataclass
class TrainingSet:
    """Graphs with standardised labels. A *sample* is a row or, with ``per_site``, a distinct site.

    Attributes:
        labels: (samples, outputs), NaN where unknown.
        weights, groups, held_out: Each sample's weight, its group of copies, and whether it serves for calibration.
        origins: For each row, the user's row that it is, or that it is a rough version of. The user's come first.
        bounds: (2, outputs): a floor and a ceiling that labels sit on, or infinity.
        emphasis: Each output's weight in the loss.
        classes: The labels mark membership of classes.
        used: Which site features the learners may see.
    """

    graphs: Graphs
    per_site: bool
    labels: Floats
    weights: Floats
    groups: Ints
    held_out: Mask
    origins: Ints
    bounds: Floats
    emphasis: Floats
    classes: bool
    used: Mask

    @cached_property
    def samples(self) -> Sites:
        """The samples' sites, with the further columns among their features."""
        plain = self.graphs.samples(self.per_site)
        return Sites(self.graphs.with_columns(), plain.weights, plain.offsets)

    @property
    def labelled(self) -> Mask:
        """Which samples have any label."""
        return np.asarray(np.isfinite(self.labels).any(axis=1))

    @property
    def rows(self) -> Ints:
        """Each sample's row."""
        return self.graphs.owners if self.per_site else np.arange(len(self.graphs))


def run_jobs(jobs: Sequence[Iterator[float]], n_jobs: int | None, pause: Callable[[float], object]) -> None:
    """Exhaust the jobs in threads. Each yields the work that it has done; ``pause`` gets the sum, between slices."""
    waiting = list(jobs)

    def advance(job: Iterator[float]) -> tuple[float, bool]:
        deadline, work = time.monotonic() + _SLICE, 0.0
        for done in job:
            work += done
            if time.monotonic() > deadline:
                return work, True
        return work, False

    while waiting:
        running, waiting = waiting[: thread_count(n_jobs)], waiting[thread_count(n_jobs) :]
        with one_blas_thread():
            results = thread_map(advance, running, n_jobs)
        waiting += [job for job, (_, unfinished) in zip(running, results, strict=True) if unfinished]
        pause(sum(work for work, _ in results))
