"""The lowest energy that a mixture of phases has at given compositions, with the pure elements at zero.

Only the phases within a composition's chemical system matter. Where a small system is asked about several times, Qhull
finds its facets. The number of facets explodes with the number of elements, so the other compositions each get a linear
program, of which HiGHS solves hundreds as one.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, QhullError

from ..core.blocks import blocks, blocks_holding
from ..core.compiled import Floats, Ints
from ..descriptors.sites.elements import ELEMENTS

# For each number of elements, how many compositions repay a system's facets.
_FACETS_FROM = {2: 3, 3: 3, 4: 3, 5: 10, 6: 100}
_SYSTEMS_AT_ONCE, _PHASES_PER_PROGRAM = 500, 8000
_HIGHS = {"presolve": False, "primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def distinct_rows(table: NDArray[np.generic]) -> tuple[Ints, Ints]:
    """The first of each set of equal rows, and each row's set. It is many times faster than unique along an axis."""
    rows = np.ascontiguousarray(table).view(f"V{table.shape[1] * table.itemsize}").ravel()
    return np.unique(rows, return_index=True, return_inverse=True)[1:]


def by_element_count(fractions: sparse.csr_array) -> Iterator[tuple[Ints, Ints, Floats]]:
    """For each number of elements from 1 up: the rows that have it, their elements' columns, and their fractions."""
    counts = np.diff(fractions.indptr)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        places = fractions.indptr[rows, None] + np.arange(count)
        yield rows, fractions.indices[places], fractions.data[places]


def _bits(table: sparse.csr_array) -> NDArray[np.uint64]:
    """Each row's set of elements, in two words."""
    present = np.zeros((table.shape[0], 128), bool)
    present[table.nonzero()] = True
    return np.ascontiguousarray(np.packbits(present, axis=1).view(np.uint64).T)


def _facet_energies(points: Floats, energies: Floats, queries: Floats) -> Floats:
    """The envelope of one system, as the highest of its lower facets' planes."""
    count = points.shape[1]
    # A point above the middle keeps the hull from being flat.
    corners = np.vstack([points, np.eye(count), np.full(count, 1 / count)])
    corners[:, 0] = np.concatenate([energies, np.zeros(count), [1.0]])
    planes = ConvexHull(corners).equations
    planes = planes[planes[:, 0] < -1e-8]  # The walls are vertical, to within rounding.
    slopes, heights = (planes[:, 1:-1] / -planes[:, :1]).T, planes[:, -1] / -planes[:, 0]
    parts = blocks_holding(len(queries), len(planes))
    return np.concatenate([(queries[part, 1:] @ slopes + heights).max(axis=1) for part in parts])


class Envelope:
    """The lower convex envelope of compounds, given their atomic fractions and their energies per atom."""

    def __init__(self, fractions: sparse.csr_array, energies: Floats) -> None:
        self._fractions, self._energies, self._bits = fractions, energies, _bits(fractions)
        # Each phase is filed under its rarest element, so that a system need not look at every oxide.
        rarity = np.bincount(fractions.indices, minlength=ELEMENTS)[fractions.indices] * ELEMENTS + fractions.indices
        rarest = np.minimum.reduceat(rarity, fractions.indptr[:-1]) % ELEMENTS
        phases = np.arange(len(energies))
        self._filed = sparse.csr_array((np.ones(len(phases), bool), (rarest, phases)), (ELEMENTS, len(phases)))

    def _phases_within(self, systems: Ints) -> sparse.csr_array:
        """A row for each system, which marks its phases."""
        starts = np.arange(len(systems) + 1) * systems.shape[1]
        members = sparse.csr_array((np.ones(systems.size, bool), systems.ravel(), starts), (len(systems), ELEMENTS))
        found = members @ self._filed
        absent = np.repeat(~_bits(members), np.diff(found.indptr), axis=1)
        found.data = ((self._bits[0][found.indices] & absent[0]) | (self._bits[1][found.indices] & absent[1])) == 0
        found.eliminate_zeros()
        return found

    def _points(self, systems: Ints, within: sparse.csr_array) -> Floats:
        """The fractions of each marked phase, in the order of its system's elements."""
        owners = np.repeat(np.arange(len(systems)), np.diff(within.indptr))
        places = np.zeros((len(systems), ELEMENTS), np.int8)
        np.put_along_axis(places, systems, np.arange(systems.shape[1]), axis=1)
        terms, points = self._fractions[within.indices].tocoo(), np.zeros((len(owners), systems.shape[1]))
        points[terms.row, places[owners[terms.row], terms.col]] = terms.data
        return points

    def _programs(self, systems: Ints, within: sparse.csr_array, queries: Floats) -> Floats:
        """Minimise each query's energy over amounts of its phases. What they leave over stays as pure elements."""
        owners, count = np.repeat(np.arange(len(queries)), np.diff(within.indptr)), queries.shape[1]
        points, energies = self._points(systems, within), self._energies[within.indices]
        phases, elements = np.nonzero(points)
        uses = (points[phases, elements], (owners[phases] * count + elements, phases))
        matrix = sparse.coo_array(uses, (queries.size, len(owners)))
        result = linprog(energies, matrix, queries.ravel(), method="highs-ds", options=_HIGHS)
        if not result.success:
            raise ValueError(f"the hull could not be solved ({result.message}): check the table's energies")
        return np.bincount(owners, energies * result.x, len(queries)).astype(float)

    def _in_systems(self, systems: Ints, owners: Ints, queries: Floats) -> Floats:
        """The energies of queries that are sorted by their system, which ``owners`` gives."""
        within, starts = self._phases_within(systems), np.searchsorted(owners, np.arange(len(systems) + 1))
        sizes, energies = np.diff(within.indptr), np.zeros(len(queries))
        unsolved = sizes > 0
        often = np.flatnonzero(unsolved & (np.diff(starts) >= _FACETS_FROM.get(systems.shape[1], np.inf)))
        marked = within[often]
        points = self._points(systems[often], marked)
        for system, first, last in zip(often.tolist(), marked.indptr[:-1], marked.indptr[1:], strict=True):
            rows, phases = slice(starts[system], starts[system + 1]), marked.indices[first:last]
            try:
                energies[rows] = _facet_energies(points[first:last], self._energies[phases], queries[rows])
            except QhullError:  # Nearly coplanar phases can defeat it, but not the linear program.
                continue
            unsolved[system] = False
        left = np.flatnonzero(unsolved[owners])
        cuts = np.flatnonzero(np.diff(np.cumsum(sizes[owners[left]]) // _PHASES_PER_PROGRAM)) + 1
        for some in np.split(left, cuts) if len(left) else []:
            energies[some] = self._programs(systems[owners[some]], within[owners[some]], queries[some])
        return energies

    def energies(self, elements: Ints, fractions: Floats) -> Floats:
        """The envelope at compositions that have equally many elements, given as ``by_element_count`` gives them."""
        distinct, inverse = distinct_rows(np.hstack([elements, fractions]))
        firsts, owners = distinct_rows(elements[distinct])
        systems, order = elements[distinct[firsts]], np.argsort(owners, kind="stable")
        energies, starts = np.empty(len(distinct)), np.searchsorted(owners[order], np.arange(len(systems) + 1))
        for part in blocks(len(systems), _SYSTEMS_AT_ONCE):
            rows = order[starts[part.start] : starts[part.stop]]
            energies[rows] = self._in_systems(systems[part], owners[rows] - part.start, fractions[distinct[rows]])
        return energies[inverse]
