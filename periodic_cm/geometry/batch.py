"""Many cells as a few flat arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.compiled import Floats, Ints
from ..core.threads import thread_count, thread_map

Result = TypeVar("Result")
Mixture = tuple[tuple[int, float], ...]

# Costs are rough nanoseconds. Less than the first is not worth a thread; more than the second holds too much memory.
_MIN_PART_COST = 1e6
_MAX_PART_COST = 3e7
_MIN_PARTS = 4  # Starting threads for fewer costs more than it gains.


def _taken(values: dict[int, Result], places: Ints) -> dict[int, Result]:
    """Renumber a sparse column for a choice of its places."""
    hits = np.flatnonzero(np.isin(places, list(values))).tolist() if values else []
    return {at: values[int(places[at])] for at in hits}


@dataclass(slots=True)
class Batch:
    """Crystals and molecules as flat arrays. Row ``r`` owns sites ``offsets[r]:offsets[r + 1]``.

    ``read_batch`` and ``make_batch`` return validated batches, which featurizers and models take as they are.

    Attributes:
        lattices: (rows, 3, 3), lattice vectors as rows, in Å. All zero for a molecule.
        offsets: (rows + 1,).
        positions: (sites, 3), Cartesian, in Å, not wrapped into the cell.
        charges: (sites,), atomic numbers; occupancy-weighted on a disordered site.
        mixtures: For each disordered site, its (atomic number, occupancy) pairs.
        errors: For each row that cannot be used, the cause and the way out. Such a row has no sites.
    """

    lattices: Floats
    offsets: Ints
    positions: Floats
    charges: Floats
    mixtures: dict[int, Mixture] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lattices)

    @property
    def sizes(self) -> Ints:
        """The number of sites in each row."""
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def periodic(self) -> NDArray[np.bool_]:
        """Whether each row has a lattice."""
        return np.asarray(self.lattices.any(axis=(1, 2)))

    @property
    def arrays(self) -> tuple[Floats, Ints, Floats, Floats]:
        """Lattices, offsets, positions and charges: the first four arguments of a kernel over a batch."""
        return self.lattices, self.offsets, self.positions, self.charges

    def part(self, start: int, stop: int) -> "Batch":
        """Rows ``start:stop``, sharing this batch's arrays."""
        first, last = int(self.offsets[start]), int(self.offsets[stop])
        return Batch(
            self.lattices[start:stop],
            self.offsets[start : stop + 1] - first,
            self.positions[first:last],
            self.charges[first:last],
            {s - first: self.mixtures[s] for s in range(first, last) if s in self.mixtures} if self.mixtures else {},
            {r - start: self.errors[r] for r in range(start, stop) if r in self.errors} if self.errors else {},
        )

    def take(self, rows: ArrayLike) -> "Batch":
        """A copy of some rows, given by position or by a mask. A position may repeat."""
        chosen = np.arange(len(self))[np.asarray(rows) if np.size(rows) else slice(0)]
        sizes = self.sizes[chosen]
        offsets = np.concatenate(([0], np.cumsum(sizes)))
        sites = np.repeat(self.offsets[chosen] - offsets[:-1], sizes) + np.arange(offsets[-1])
        mixtures, errors = _taken(self.mixtures, sites), _taken(self.errors, chosen)
        return Batch(self.lattices[chosen], offsets, self.positions[sites], self.charges[sites], mixtures, errors)

    @staticmethod
    def concatenate(batches: Sequence["Batch"]) -> "Batch":
        """The rows of all the batches, in order."""
        lattices, offsets, positions, charges = [np.empty((0, 3, 3))], [np.zeros(1, np.int64)], [np.empty((0, 3))], []
        mixtures, errors, rows, sites = {}, {}, 0, 0
        for batch in batches:
            lattices.append(batch.lattices)
            offsets.append(batch.offsets[1:] + sites)
            positions.append(batch.positions)
            charges.append(batch.charges)
            mixtures.update({sites + site: mixture for site, mixture in batch.mixtures.items()})
            errors.update({rows + row: error for row, error in batch.errors.items()})
            rows, sites = rows + len(batch), sites + len(batch.charges)
        join = np.concatenate
        return Batch(join(lattices), join(offsets), join(positions), join([np.empty(0), *charges]), mixtures, errors)

    def with_first_sites(self, sizes: Ints) -> "Batch":
        """A copy in which each row keeps only its first ``sizes[row]`` sites."""
        kept = np.arange(len(self.charges)) < np.repeat(self.offsets[:-1] + sizes, self.sizes)
        renumbered = np.cumsum(kept) - 1
        mixtures = {int(renumbered[site]): mixture for site, mixture in self.mixtures.items() if kept[site]}
        offsets = np.concatenate(([0], np.cumsum(sizes)))
        return Batch(self.lattices, offsets, self.positions[kept], self.charges[kept], mixtures, dict(self.errors))

    def rejecting(self, errors: dict[int, str]) -> "Batch":
        """This batch with more rows marked as bad and emptied. A row keeps its first error."""
        if not errors:
            return self
        sizes = self.sizes
        sizes[list(errors)] = 0
        batch = self.with_first_sites(sizes)
        batch.errors = errors | self.errors
        return batch

    def map_parts(
        self,
        function: Callable[["Batch", slice], Result],
        n_jobs: int | None,
        site_cost: float,
        pair_cost: float = 0,
        progress: Callable[[int], object] | None = None,
    ) -> list[Result]:
        """Call ``function(part, rows)`` in threads, on runs of rows that cost about the same.

        Args:
            function: Takes a part and the slice of this batch's rows that it holds.
            n_jobs: Threads.
            site_cost: Rough nanoseconds per site.
            pair_cost: Rough nanoseconds per pair of sites in a row.
            progress: Called with the number of rows in each finished part.
        """
        rows, sites = len(self.lattices), len(self.charges)
        if rows <= 1 or sites * (site_cost + sites * pair_cost) < _MIN_PARTS * _MIN_PART_COST:
            results = [function(self, slice(0, rows))]
            if progress is not None:
                progress(rows)
            return results
        sizes = self.sizes
        costs = np.cumsum(sizes * (site_cost + sizes * pair_cost))
        target = np.clip(costs[-1] / (4 * thread_count(n_jobs)), _MIN_PART_COST, _MAX_PART_COST)
        if costs[-1] < _MIN_PARTS * _MIN_PART_COST:
            target = np.inf
        cuts = np.flatnonzero(np.diff(costs // target)) + 1
        parts = [slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), rows])]
        done = None if progress is None else lambda part: progress(part.stop - part.start)
        return thread_map(lambda part: function(self.part(part.start, part.stop), part), parts, n_jobs, done)
