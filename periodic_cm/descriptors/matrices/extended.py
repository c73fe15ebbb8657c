"""The extended Coulomb matrix: Faber et al. 2015, Sec. III.3. Entries are Zi Zj exp(-r), with Eq. 14's self term."""

import math

import numpy as np

from ...core.compiled import Floats, Ints, kernel
from ...geometry.batch import Batch
from ...geometry.lattice import determinant
from ...geometry.neighbors import SITE, SQUARE, X, Y, Z, site_grid, sites_near
from .storage import Matrices, blank_matrices, self_term, set_derivative

# In length units. Past it exp(-r) is under 3e-16, and the entry is taken as zero.
REACH = 36.0
_MAX_WIDENINGS = 100  # Each is by a fifth or more, so these take a search from 1e-6 Å to the reach.


@kernel
def _insert(keys: Floats, items: Ints, size: int, key: float, item: int) -> int:
    """Offer an item to a list that keeps those of smallest key, in order. Return the new size."""
    place = size
    if size == len(keys):
        if size == 0 or key >= keys[size - 1]:
            return size
        place -= 1
    while place > 0 and keys[place - 1] > key:
        keys[place], items[place] = keys[place - 1], items[place - 1]
        place -= 1
    keys[place], items[place] = key, item
    return min(size + 1, len(keys))


@kernel
def _set_entry(
    values: Floats, derivatives: Floats, entry: int, z: Floats, i: int, found: Floats, f: int, unit: float
) -> None:
    j, r = int(found[f, SITE]), math.sqrt(found[f, SQUARE])
    values[entry] = z[i] * z[j] * math.exp(-unit * r)
    if len(derivatives):
        rate = -unit * values[entry] / r
        set_derivative(derivatives, entry, i, j, rate * found[f, X], rate * found[f, Y], rate * found[f, Z])


@kernel
def _radius_holding(count: float, volume: float, unit: float) -> float:
    """The radius of ``count`` volumes, up to the reach."""
    return min((0.75 / math.pi * count * volume) ** (1 / 3), REACH / unit)


@kernel
def _neighbor_matrix(
    lattice: Floats, positions: Floats, z: Floats, width: int, unit: float, values: Floats, derivatives: Floats
) -> None:
    """Each row is the self term, then the site's largest entries over all sites and images."""
    n = len(z)
    # An entry is Zi Zmax exp(-key), with key = r + handicap: keys order the entries without exponentials.
    handicaps = np.empty(n)
    heaviest, total = 0.0, 0.0
    for j in range(n):
        heaviest = max(heaviest, z[j])
    for j in range(n):
        handicaps[j] = math.log(heaviest / z[j]) / unit
        total += handicaps[j]
    guess = min(_radius_holding(1.2 * width, abs(determinant(lattice)) / n, unit) + total / n, REACH / unit)
    grid = site_grid(lattice, positions, min(guess, 10.0))
    found = np.empty((8 * width, 5))
    keys, items = np.empty(width - 1), np.empty(width - 1, np.int64)
    radius = min(guess, 10.0)
    for i in range(n):
        for _ in range(_MAX_WIDENINGS):
            found, count = sites_near(grid, i, radius, found)
            last_try = radius >= REACH / unit
            size = 0
            for f in range(count):
                key = math.sqrt(found[f, SQUARE]) + handicaps[int(found[f, SITE])]
                # A site outside the radius has a key above it, so keys below it are complete.
                if key <= radius or last_try:
                    size = _insert(keys, items, size, key, f)
            if size == width - 1 or last_try:
                break
            radius = min(1.2 * radius, REACH / unit)
        if size == width - 1:  # The next site is likely to need about the same radius.
            radius = min(1.08 * keys[size - 1], REACH / unit)
        values[i * width] = self_term(z[i])
        for k in range(size):
            _set_entry(values, derivatives, i * width + 1 + k, z, i, found, items[k], unit)


@kernel
def _cell_matrix(
    lattice: Floats, positions: Floats, z: Floats, cells: int, unit: float, values: Floats, derivatives: Floats
) -> None:
    """Block c pairs site i with its c-th nearest image of site j. Site i's nearest image of itself is the self term."""
    n = len(z)
    guess = _radius_holding(2 * cells, abs(determinant(lattice)), unit)
    grid = site_grid(lattice, positions, guess)
    found = np.empty((256, 5))
    keys, items, sizes = np.empty((n, cells)), np.empty((n, cells), np.int64), np.empty(n, np.int64)
    for i in range(n):
        radius = guess
        for _ in range(_MAX_WIDENINGS):
            for j in range(n):
                sizes[j] = 0
            sizes[i], keys[i, 0] = 1, 0.0
            found, count = sites_near(grid, i, radius, found)
            for f in range(count):
                j = int(found[f, SITE])
                sizes[j] = _insert(keys[j], items[j], sizes[j], found[f, SQUARE], f)
            fewest = cells
            for j in range(n):
                fewest = min(fewest, sizes[j])
            if fewest == cells or radius >= REACH / unit:
                break
            radius = min(1.25 * radius, REACH / unit)
        values[i * cells * n + i] = self_term(z[i])
        for j in range(n):
            for c in range(1 if i == j else 0, sizes[j]):
                _set_entry(values, derivatives, (i * cells + c) * n + j, z, i, found, items[j, c], unit)


@kernel
def _fill(
    lattices: Floats,
    offsets: Ints,
    positions: Floats,
    charges: Floats,
    values: Floats,
    starts: Ints,
    derivatives: Floats,
    cells: int,
    width: int,
    unit: float,
) -> None:
    for row in range(len(lattices)):
        r, z = positions[offsets[row] : offsets[row + 1]], charges[offsets[row] : offsets[row + 1]]
        if len(z) and cells:
            _cell_matrix(lattices[row], r, z, cells, unit, values[starts[row] :], derivatives[starts[row] :])
        elif len(z):
            _neighbor_matrix(lattices[row], r, z, width, unit, values[starts[row] :], derivatives[starts[row] :])


def extended_matrices(batch: Batch, unit: float, cells: int, width: int, with_derivatives: bool = False) -> Matrices:
    """Matrices of ``cells`` blocks or, if that is 0, of ``width`` columns. ``unit`` is the length units in 1 Å."""
    matrices = blank_matrices(batch.offsets, with_derivatives, cells, width)
    _fill(*batch.arrays, *matrices[:3], cells, width, unit)
    return matrices
