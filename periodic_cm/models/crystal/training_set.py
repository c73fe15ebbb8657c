"""What the learners are given, and how their work is run."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.compiled import Floats, Ints
from ...core.threads import one_blas_thread, thread_count, thread_map
from ..groups import validation_weights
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
        classes: How many outputs, the first, mark membership of classes: at the ceiling for members, else the floor.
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
    classes: int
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
    def few(self) -> bool:
        """Whether the labels are those of a small table of structures."""
        return len(self.graphs) <= FEW_SAMPLES and not self.per_site

    @property
    def marks(self) -> Floats:
        """(classes, outputs): the labels of a member of each class, with 0 for any other output."""
        marks = np.where(np.eye(self.classes, len(self.emphasis), dtype=bool), self.bounds[1], self.bounds[0])
        return np.where(np.isfinite(marks), marks, 0)

    def shares(self, samples: Ints) -> Floats:
        """How much some samples count in a held-out score. A structure's sites count singly; its copies once."""
        if self.per_site or not len(samples):
            return np.minimum(self.weights[samples], 1)
        groups = self.groups[samples]
        return validation_weights(groups if len(np.unique(groups)) >= 10 else samples, self.weights[samples])

    def memberships(self, labels: Floats) -> Floats:
        """Labels or predictions of the classes, on a scale from 0 for other rows to 1 for members."""
        floor, ceiling = self.bounds[:, : self.classes]
        return (labels[..., : self.classes] - floor) / (ceiling - floor)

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
