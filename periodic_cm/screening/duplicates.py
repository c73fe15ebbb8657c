"""A key that is the same for a crystal in any cell, site order, orientation and overall scale.

Each crystal is scaled to one volume per site and reduced to its primitive cell. Its key is a hash of its species, the
lengths of its reduced lattice, and some sums over its sites. Each sum is of a nonlinear function of a site's species,
of its neighbours' distances and directions, and of its distance to every other site of the cell.

Lengths and sums are continuous in the positions, and are compared within what coordinates of four decimals can change.
Mirror images share a key, as they share an energy.
"""

import math
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.compiled import Floats, Ints, kernel
from ..descriptors.sites.bonds import Singles
from ..geometry.batch import Batch
from ..geometry.lattice import dot, nearest_image, reduce_lattice, short_vectors
from ..geometry.neighbors import SITE, SQUARE, site_grid, sites_near
from ..geometry.primitive import primitive_cells

NO_KEY = 0
# The work grows with the square of the sites. A larger primitive cell, or a molecule, matches only an exact copy.
MAX_COMPARED_SITES = 2000
_VOLUME, _RADIUS = 16.0, 5.2  # Å³ per site, and Å at that volume: about 37 neighbours.
_SUMS, _WAVES = 12, 4
# The root-mean-square tolerance of the sums, for each Å of the longest edge and each square root of a site.
_SUM_TOLERANCE = 1.2e-3
_LENGTH_TOLERANCE = 5e-4  # Relative.
_BIN = 40 * _SUM_TOLERANCE

# Sums are in a unit that grows with the cell as their tolerance does. The last length is that of the overall scale.
KEY = np.dtype([("species", "u8"), ("tolerance", "f4"), ("sums", "f4", _SUMS), ("log_lengths", "f4", 4)])
Keys = NDArray[np.void]


@kernel
def _site_terms(lattice: Floats, positions: Floats, weights: Floats) -> Floats:
    """For each site and sum: a wave over its neighbours' distances, and their weighted dipole."""
    terms, found = np.zeros((len(positions), _SUMS, 4)), np.empty((128, 5))
    grid = site_grid(lattice, positions, _RADIUS)
    for i in range(len(positions)):
        found, count = sites_near(grid, i, _RADIUS, found)
        for f in range(count):
            j, fade = int(found[f, SITE]), 1 - found[f, SQUARE] / _RADIUS**2
            cosine = math.cos(1.1 * math.sqrt(found[f, SQUARE]))
            before, wave = 1.0, cosine
            for s in range(_SUMS):
                terms[i, s, 3] += weights[j, s] * fade * wave
                for x in range(3):
                    terms[i, s, x] += weights[j, s] * fade * fade * found[f, x]
                if s % (_SUMS // _WAVES) == _SUMS // _WAVES - 1:
                    before, wave = wave, 2 * cosine * wave - before
    return terms


@kernel
def _invariants(lattices: Floats, offsets: Ints, positions: Floats, weights: Floats, out: Floats) -> None:
    for row in range(len(lattices)):
        first, last = offsets[row], offsets[row + 1]
        if first == last:
            continue
        cell, points, own = reduce_lattice(lattices[row]), positions[first:last], weights[first:last]
        steps, terms = short_vectors(cell), _site_terms(cell, points, own)
        for i in range(last - first):
            for j in range(i):
                x, y, z = nearest_image(
                    steps, points[i, 0] - points[j, 0], points[i, 1] - points[j, 1], points[i, 2] - points[j, 2]
                )
                distance = math.sqrt(x * x + y * y + z * z)
                for w in range(_WAVES):
                    wave = math.sin(distance * (0.3 + 0.37 * w))
                    for s in range(w, _SUMS, _WAVES):
                        terms[i, s, 3] += own[j, s] * wave
                        terms[j, s, 3] += own[i, s] * wave
        for s in range(_SUMS):
            for i in range(last - first):
                dipole = math.sqrt(terms[i, s, 0] ** 2 + terms[i, s, 1] ** 2 + terms[i, s, 2] ** 2)
                out[row, s] += math.sin(terms[i, s, 3] + dipole + 3 * own[i, s])
        for k in range(3):
            out[row, _SUMS + k] = 0.5 * math.log(dot(cell, k, k))


def _mix(values: NDArray[Any]) -> NDArray[Any]:
    """The finaliser of SplitMix64, on unsigned 64-bit integers."""
    values = (values ^ (values >> 30)) * 0xBF58476D1CE4E5B9
    values = (values ^ (values >> 27)) * 0x94D049BB133111EB
    return values ^ (values >> 31)


def _digest(content: bytes, size: int) -> int:
    return int.from_bytes(blake2b(content, digest_size=size).digest())


def _species(batch: Batch) -> Floats:
    """A whole number for each site's occupants. Mean atomic numbers would take Fe₀.₅Ni₀.₅ for Co."""
    species = batch.charges.copy()
    for site, mixture in batch.mixtures.items():
        species[site] = 1000 + _digest(repr(sorted((int(z), round(float(x), 4)) for z, x in mixture)).encode(), 5)
    return species


def _crystal_keys(cells: Batch, n_jobs: int | None) -> Keys:
    codes = _mix(cells.charges.astype(np.uint64))
    weights = np.column_stack([_mix(codes + s) / 2.0**63 - 1 for s in range(_SUMS)])
    invariants = np.zeros((len(cells), _SUMS + 3))

    def fill(part: Batch, rows: slice) -> None:
        _invariants(part.lattices, part.offsets, part.positions, weights[cells.offsets[rows.start] :], invariants[rows])

    cells.map_parts(fill, n_jobs, site_cost=2000, pair_cost=60)
    keys, sites = np.zeros(len(cells), KEY), np.maximum(cells.sizes, 1)
    np.add.at(keys["species"], np.repeat(np.arange(len(cells)), cells.sizes), codes)
    keys["sums"], keys["log_lengths"][:, :3] = invariants[:, :_SUMS] / sites[:, None] ** (5 / 6), invariants[:, _SUMS:]
    keys["tolerance"] = _SUM_TOLERANCE * np.minimum(np.exp(invariants[:, _SUMS:].max(axis=1)) / np.cbrt(sites), 20)
    return keys


def duplicate_keys(batch: Batch, n_jobs: int | None = None, any_scale: bool = True) -> Keys:
    """Return a key for each row, for ``SeenKeys``. Without ``any_scale``, copies must also have one volume per site."""
    species, volumes, sizes = _species(batch), np.abs(np.linalg.det(batch.lattices)), batch.sizes
    crystal = (volumes > 0) & (sizes > 0)
    scales = np.cbrt(np.divide(_VOLUME * sizes, volumes, out=np.ones(len(batch)), where=crystal))
    positions = batch.positions * np.repeat(scales, sizes)[:, None]
    scaled = Batch(batch.lattices * scales[:, None, None], batch.offsets.copy(), positions, species.copy())
    cells = primitive_cells(scaled, n_jobs)[0]
    compared = crystal & (cells.sizes <= MAX_COMPARED_SITES)
    keys = _crystal_keys(cells if compared.all() else cells.with_first_sites(cells.sizes * compared), n_jobs)
    keys["log_lengths"][:, 3] = 0 if any_scale else np.log(scales)
    for row in np.flatnonzero(~compared):
        sites = slice(batch.offsets[row], batch.offsets[row + 1])
        content = batch.lattices[row].tobytes() + batch.positions[sites].tobytes() + species[sites].tobytes()
        keys["species"][row] = _digest(content, 8)
    keys["species"][sizes == 0] = NO_KEY
    return keys


@kernel
def _slot(species: int, x: int, y: int, slots: int) -> int:
    return (species % slots + x * 73_856_093 + y * 19_349_663) % slots


@kernel
def _has_match(species: Ints, values: Singles, heads: Ints, links: Ints, row: int) -> bool:
    """Search the bins of the first two sums that a row's tolerance reaches."""
    tolerance = values[row, 0]
    x, y, reach = values[row, 1] / _BIN, values[row, 2] / _BIN, math.sqrt(_SUMS) * tolerance / _BIN
    for i in range(math.floor(x - reach), math.floor(x + reach) + 1):
        for j in range(math.floor(y - reach), math.floor(y + reach) + 1):
            other = heads[_slot(species[row], i, j, len(heads))]
            while other >= 0:
                if species[other] == species[row]:
                    square = stretch = 0.0
                    for k in range(1, 1 + _SUMS):
                        square += (values[row, k] - values[other, k]) ** 2
                    for k in range(1 + _SUMS, values.shape[1]):
                        stretch = max(stretch, abs(values[row, k] - values[other, k]))
                    if square <= _SUMS * tolerance**2 and stretch <= _LENGTH_TOLERANCE:
                        return True
                other = links[other]
    return False


@kernel
def _file(species: Ints, values: Singles, heads: Ints, links: Ints, rows: Ints, compare: bool) -> NDArray[np.bool_]:
    """Put each row at the head of its bin's chain, unless it is to be compared and has a match. Say which had none."""
    new = np.ones(len(rows), np.bool_)
    for at in range(len(rows)):
        row = rows[at]
        if species[row] == NO_KEY:
            continue
        if compare and _has_match(species, values, heads, links, row):
            new[at] = False
            species[row] = NO_KEY
        else:
            x, y = math.floor(values[row, 1] / _BIN), math.floor(values[row, 2] / _BIN)
            slot = _slot(species[row], x, y, len(heads))
            links[row], heads[slot] = heads[slot], row
    return new


class SeenKeys:
    """The keys of a stream so far, in a hash table of about 100 bytes for each."""

    def __init__(self) -> None:
        self._count, self._species, self._values = 0, np.empty(0, np.int64), np.empty((0, _SUMS + 5), np.float32)
        self._heads, self._links = np.empty(0, np.int64), np.empty(0, np.int64)

    def _make_room(self, more: int) -> None:
        held = np.flatnonzero(self._species[: self._count])
        self._count, size = len(held), 3 * (len(held) + more) // 2
        species, values = np.zeros(size, np.int64), np.zeros((size, _SUMS + 5), np.float32)
        species[: len(held)], values[: len(held)] = self._species[held], self._values[held]
        self._species, self._values, self._heads, self._links = species, values, np.full(size, -1), np.full(size, -1)
        _file(species, values, self._heads, self._links, np.arange(len(held)), False)

    def add(self, keys: Keys) -> NDArray[np.bool_]:
        """Remember the keys, and return whether each is the first of its kind. A bad row always is."""
        if self._count + len(keys) > len(self._species):
            self._make_room(len(keys))
        rows, self._count = self._count + np.arange(len(keys)), self._count + len(keys)
        self._species[rows] = keys["species"].astype(np.int64)
        self._values[rows] = np.column_stack([keys["tolerance"], keys["sums"], keys["log_lengths"]])
        return _file(self._species, self._values, self._heads, self._links, rows, True)
