"""Sites and their periodic images near a site, in time that does not grow with the size of the cell.

Sites are binned along the axes of the reduced cell. Bins are hashed, so vacuum costs nothing. In a kernel::

    grid = site_grid(lattice, positions, radius)
    found = np.empty((256, 5))
    for i in range(len(positions)):
        found, count = sites_near(grid, i, radius, found)
"""

import math

import numpy as np

from ..core.compiled import Floats, Ints, kernel
from .lattice import determinant, dot, dual, fraction, reduce_lattice

# Columns of a found site: the vector to it, its squared distance, and its index.
X, Y, Z, SQUARE, SITE = range(5)

# The cell, then its bins per axis and its bins per Å; each site's wrapped position and its place in bins; hash chains.
Grid = tuple[Floats, Floats, Ints]

_MIN_BIN = 4.0  # Å: smaller bins would be mostly empty.
_MOLECULE_BOX = 2.0**25  # Å: wider than any molecule that validation lets through.


@kernel
def _slot(a: int, b: int, c: int, mask: int) -> int:
    return (a * 73856093 + b * 19349663 + c * 83492791) & mask


@kernel
def site_grid(lattice: Floats, positions: Floats, radius: float) -> Grid:
    """Bin one row's sites for searches of about ``radius``. A lattice of zeros means a molecule."""
    n = len(positions)
    periodic = determinant(lattice) != 0
    if periodic:
        cell = reduce_lattice(lattice)
    else:
        cell = np.empty((3, 3))
        for k in range(3):
            for x in range(3):
                cell[k, x] = _MOLECULE_BOX if k == x else 0.0
    duals = dual(cell)
    frame = np.empty((5, 3))
    for k in range(3):
        per_length = math.sqrt(dot(duals, k, k))
        frame[3, k] = max(1.0, np.floor(1 / (per_length * max(0.6 * radius, _MIN_BIN))))
        frame[4, k] = frame[3, k] * per_length
        for x in range(3):
            # A molecule has no images: its bins wrap round, but its positions do not.
            frame[k, x] = cell[k, x] if periodic else 0.0
    slots = 1
    while slots < n:
        slots *= 2
    sites = np.empty((n, 6))
    chains = np.empty((slots, 5), np.int64)  # A slot's first site; a site's successor and its bin.
    for slot in range(slots):
        chains[slot, 0] = -1
    for i in range(n):
        for x in range(3):
            sites[i, x] = positions[i, x]
        for k in range(3):
            place = fraction(duals, k, positions, i)
            shift = np.floor(place)
            sites[i, 3 + k] = (place - shift) * frame[3, k]
            chains[i, 2 + k] = int(min(sites[i, 3 + k], frame[3, k] - 1))
            for x in range(3):
                sites[i, x] -= shift * frame[k, x]
        slot = _slot(chains[i, 2], chains[i, 3], chains[i, 4], slots - 1)
        chains[i, 1] = chains[slot, 0]
        chains[slot, 0] = i
    return frame, sites, chains


@kernel
def _bin_range(frame: Floats, sites: Floats, i: int, axis: int, radius: float) -> tuple[int, int, int, float]:
    """How many bins to visit along an axis, the number of bins, and the first bin with the cell that it lies in."""
    reach = radius * frame[4, axis] + 1e-6
    low, high = np.floor(sites[i, 3 + axis] - reach), np.floor(sites[i, 3 + axis] + reach)
    shift = np.floor((low + 0.5) / frame[3, axis])
    return int(high - low) + 1, int(frame[3, axis]), int(low - shift * frame[3, axis]), shift


@kernel
def _search(grid: Grid, i: int, radius: float, found: Floats) -> int:
    frame, sites, chains = grid
    mask, last, count = len(chains) - 1, len(found) - 1, 0
    span_a, bins_a, a, cell_a = _bin_range(frame, sites, i, 0, radius)
    span_b, bins_b, first_b, first_cell_b = _bin_range(frame, sites, i, 1, radius)
    span_c, bins_c, first_c, first_cell_c = _bin_range(frame, sites, i, 2, radius)
    for _ in range(span_a):
        b, cell_b = first_b, first_cell_b
        for _ in range(span_b):
            c, cell_c = first_c, first_cell_c
            for _ in range(span_c):
                x = cell_a * frame[0, 0] + cell_b * frame[1, 0] + cell_c * frame[2, 0] - sites[i, 0]
                y = cell_a * frame[0, 1] + cell_b * frame[1, 1] + cell_c * frame[2, 1] - sites[i, 1]
                z = cell_a * frame[0, 2] + cell_b * frame[1, 2] + cell_c * frame[2, 2] - sites[i, 2]
                itself = i if cell_a == 0 and cell_b == 0 and cell_c == 0 else -1
                j = chains[_slot(a, b, c, mask), 0]
                while j >= 0:
                    dx, dy, dz = sites[j, 0] + x, sites[j, 1] + y, sites[j, 2] + z
                    square = dx * dx + dy * dy + dz * dz
                    # Write first and count after: a branch on the distance would often be mispredicted.
                    row = min(count, last)
                    found[row, X], found[row, Y], found[row, Z] = dx, dy, dz
                    found[row, SQUARE], found[row, SITE] = square, j
                    in_bin = (chains[j, 2] == a) & (chains[j, 3] == b) & (chains[j, 4] == c)
                    count += in_bin & (square <= radius * radius) & (j != itself)
                    j = chains[j, 1]
                c, cell_c = (c + 1, cell_c) if c + 1 < bins_c else (0, cell_c + 1)
            b, cell_b = (b + 1, cell_b) if b + 1 < bins_b else (0, cell_b + 1)
        a, cell_a = (a + 1, cell_a) if a + 1 < bins_a else (0, cell_a + 1)
    return count


@kernel
def sites_near(grid: Grid, i: int, radius: float, found: Floats) -> tuple[Floats, int]:
    """Find all sites and images within ``radius`` of site ``i``, itself aside, in no particular order.

    Returns:
        ``found``, or a larger array if it was too short, with the columns X, Y, Z, SQUARE and SITE; and the count.
    """
    for _ in range(2):  # The second search has room for all.
        count = _search(grid, i, radius, found)
        if count < len(found):
            break
        found = np.empty((2 * count + 1, 5))
    return found, count
