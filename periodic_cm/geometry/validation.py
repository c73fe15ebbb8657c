"""Checks on the numbers in a batch, and the words for what they find."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..core.compiled import Floats, Ints, kernel
from ..core.limits import MAX_CELL_EDGE, MAX_COORDINATE, MAX_SITES, MIN_DISTANCE, TOO_MANY_SITES
from .batch import Batch, Mixture
from .lattice import determinant, dot, reduce_lattice
from .neighbors import SITE, SQUARE, site_grid, sites_near

VACUUM = 10.0  # Å: the least gap between the images of a slab or wire

# How a row's coordinates were read.
MOLECULE, CARTESIAN, FRACTIONAL = range(3)

_EMPTY, _LARGE, _BAD_LATTICE, _FLAT, _LONG, _BAD_POSITION, _DUMMY, _OVERLAP = range(1, 9)
_MESSAGES = {
    _EMPTY: "the structure has no sites. Remove the row.",
    _LARGE: TOO_MANY_SITES,
    _BAD_LATTICE: f"the lattice has a NaN, infinite or huge entry (limit {MAX_COORDINATE:g} Å). Correct the cell.",
    _FLAT: "the lattice is flat or missing: its vectors span no volume. Give three independent lattice vectors.",
    _LONG: f"the cell has an edge of {{value:.3g}} Å, over the limit of {MAX_CELL_EDGE:g} Å. Check the length unit.",
    _BAD_POSITION: f"site {{i}} has a NaN, infinite or huge coordinate (limit {MAX_COORDINATE:g} Å). Correct the site.",
    _DUMMY: "site {i} holds a dummy species, which has no atomic number. Remove the site or give it an element.",
    _OVERLAP: (
        f"sites {{i}} and {{j}} overlap: they are {{value:.3g}} Å apart, counting periodic images (limit {MIN_DISTANCE}"
        " Å). Remove or merge one of them, for example with Structure.merge_sites."
    ),
}


@kernel
def _lattice_fault(lattice: Floats) -> tuple[int, float]:
    for k in range(3):
        for x in range(3):
            if not abs(lattice[k, x]) <= MAX_COORDINATE:
                return _BAD_LATTICE, 0.0
    # A volume within the rounding error of the determinant is none.
    if abs(determinant(lattice)) <= 1e-15 * math.sqrt(dot(lattice, 0, 0) * dot(lattice, 1, 1) * dot(lattice, 2, 2)):
        return _FLAT, 0.0
    cell = reduce_lattice(lattice)
    if not dot(cell, 0, 0) >= MIN_DISTANCE**2:
        return _FLAT, 0.0
    longest = math.sqrt(dot(cell, 2, 2))
    return (_LONG if longest > MAX_CELL_EDGE else 0), longest


@kernel
def _any_close_pair(positions: Floats) -> bool:
    """Whether two atoms of a molecule may overlap. In a small one, trying all pairs is quicker than binning."""
    axes = np.empty((3, len(positions)))
    close = 0
    for i in range(len(positions)):
        x, y, z = positions[i, 0], positions[i, 1], positions[i, 2]
        axes[0, i], axes[1, i], axes[2, i] = x, y, z
        for j in range(i):
            close += (axes[0, j] - x) ** 2 + (axes[1, j] - y) ** 2 + (axes[2, j] - z) ** 2 <= MIN_DISTANCE**2
    return close > 0


@kernel
def _row_fault(lattice: Floats, positions: Floats, charges: Floats, kind: int) -> tuple[int, int, int, float]:
    if len(charges) == 0:
        return _EMPTY, 0, 0, 0.0
    if len(charges) > MAX_SITES:
        return _LARGE, 0, 0, 0.0
    if kind != MOLECULE:
        fault, value = _lattice_fault(lattice)
        if fault:
            return fault, 0, 0, value
    for i in range(len(charges)):
        a, b, c = positions[i, 0], positions[i, 1], positions[i, 2]
        for x in range(3):
            if kind == FRACTIONAL:
                positions[i, x] = a * lattice[0, x] + b * lattice[1, x] + c * lattice[2, x]
            if not abs(positions[i, x]) <= MAX_COORDINATE:
                return _BAD_POSITION, i, 0, 0.0
        if not 0 < charges[i] <= 118:
            return _DUMMY, i, 0, 0.0
    if kind == MOLECULE and len(charges) <= 500 and not _any_close_pair(positions):
        return 0, 0, 0, 0.0
    grid = site_grid(lattice, positions, MIN_DISTANCE)
    found = np.empty((4, 5))
    for i in range(len(charges)):
        found, count = sites_near(grid, i, MIN_DISTANCE, found)
        if count:
            return _OVERLAP, i, int(found[0, SITE]), math.sqrt(found[0, SQUARE])
    return 0, 0, 0, 0.0


@kernel
def _find_faults(
    lattices: Floats,
    offsets: Ints,
    positions: Floats,
    charges: Floats,
    kinds: NDArray[np.uint8],
    faults: Floats,
) -> int:
    total = 0
    for row in range(len(lattices)):
        first, last = offsets[row], offsets[row + 1]
        fault, i, j, value = _row_fault(lattices[row], positions[first:last], charges[first:last], kinds[row])
        faults[row, 0], faults[row, 1], faults[row, 2], faults[row, 3] = fault, i, j, value
        total += fault != 0
    return total


def validate(batch: Batch, kinds: NDArray[np.uint8], n_jobs: int | None) -> Batch:
    """Bring a freshly read batch to Cartesian coordinates in place, and reject the rows that make no sense."""
    faults = np.empty((len(kinds), 4))
    if len(kinds) == 1:  # Handing out one row costs as much as checking a small one.
        count = _find_faults(*batch.arrays, kinds, faults)
    else:
        count = sum(batch.map_parts(lambda p, rows: _find_faults(*p.arrays, kinds[rows], faults[rows]), n_jobs, 100))
    if not (count or batch.errors):
        return batch
    errors = dict(batch.errors)
    for row in np.flatnonzero(faults[:, 0]).tolist():
        fault, i, j, value = faults[row]
        errors.setdefault(row, _MESSAGES[int(fault)].format(i=int(i), j=int(j), value=value))
    return batch.rejecting(errors)


def with_vacuum(lattice: Floats, positions: Floats, pbc: ArrayLike) -> Floats:
    """Return a cell in which a slab or wire is at least ``VACUUM`` from its images along the axes that are open.

    A cell that already leaves that gap is kept. ``positions`` are Cartesian.
    """
    cell, closed = np.array(lattice, float), np.asarray(pbc, bool)
    if not (len(positions) and np.abs(cell).max() <= MAX_COORDINATE and np.abs(positions).max() <= MAX_COORDINATE):
        return cell  # for validation to refuse
    if np.linalg.matrix_rank(cell, 1e-6) < 3:  # ASE leaves the vectors of open axes zero.
        cell[~closed] = np.linalg.svd(cell[closed])[2][closed.sum() :]
        if np.linalg.matrix_rank(cell, 1e-6) < 3:
            return np.zeros((3, 3))
    inverse = np.linalg.inv(cell)
    needed = np.ptp(positions @ inverse, axis=0) + VACUUM * np.linalg.norm(inverse, axis=0)
    return cell * np.where(closed, 1, np.maximum(needed, 1))[:, None]


def make_batch(
    lattices: ArrayLike,
    offsets: ArrayLike,
    coordinates: ArrayLike,
    numbers: ArrayLike,
    *,
    fractional: ArrayLike = False,
    pbc: ArrayLike | None = None,
    mixtures: Mapping[int, Mixture] | None = None,
    errors: Mapping[int, str] | None = None,
    n_jobs: int | None = None,
) -> Batch:
    """Copy flat arrays into a validated batch. A bad row is emptied and listed in ``errors``.

    Args:
        lattices, offsets, mixtures, errors: As in ``Batch``.
        coordinates: (sites, 3).
        numbers: (sites,), ``Batch.charges``.
        fractional: Whether coordinates are fractional, for all rows or for each.
        pbc: (rows, 3), the periodic axes; by default all three where the lattice is not zero. See ``with_vacuum``.
        n_jobs: Threads.
    """
    cells, starts = np.array(lattices, float, order="C").reshape(-1, 3, 3), np.array(offsets, np.int64)
    points, charges = np.array(coordinates, float, order="C").reshape(-1, 3), np.array(numbers, float).ravel()
    is_whole = starts.shape == (len(cells) + 1,) and starts[-1] == len(points) == len(charges)
    if not is_whole or starts[0] or (np.diff(starts) < 0).any():
        raise ValueError("offsets must rise from 0 to the number of sites, with one more entry than there are lattices")
    axes = np.broadcast_to(
        np.asarray(cells.any(axis=(1, 2)).reshape(-1, 1) if pbc is None else pbc, bool), (len(cells), 3)
    )
    relative = np.broadcast_to(np.asarray(fractional, bool), len(cells))
    kinds = np.where(axes.any(axis=1), np.where(relative, FRACTIONAL, CARTESIAN), MOLECULE).astype(np.uint8)
    for row in np.flatnonzero(~axes.all(axis=1) & (relative | axes.any(axis=1))):
        sites = points[starts[row] : starts[row + 1]]
        if relative[row]:
            sites[:] = sites @ cells[row]
        if axes[row].any():
            cells[row], kinds[row] = with_vacuum(cells[row], sites, axes[row]), CARTESIAN
    cells[np.flatnonzero(kinds == MOLECULE)] = 0
    return validate(Batch(cells, starts, points, charges, dict(mixtures or {}), dict(errors or {})), kinds, n_jobs)
