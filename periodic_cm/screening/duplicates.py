"""A 64-bit key that is the same for a crystal in any cell, site order, orientation and overall scale.

Each crystal is scaled to one volume per site and reduced to its primitive cell. Its key is a hash of its species, the
lengths of its reduced lattice, and a few rounded sums over its sites. Each sum is of a nonlinear function of a site's
species, of its neighbours' distances and directions, and of its distance to every other site of the cell.

The rounding is fine, so as never to merge polymorphs. Copies whose coordinates were cut to a few decimals can therefore
stay apart. Mirror images share a key, as they share an energy.
"""

import math
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.compiled import Floats, Ints, kernel
from ..geometry.batch import Batch
from ..geometry.lattice import dot, nearest_image, reduce_lattice, short_vectors
from ..geometry.neighbors import SITE, SQUARE, site_grid, sites_near
from ..geometry.primitive import primitive_cells

Keys = NDArray[np.uint64]

NO_KEY = 0
# The work grows with the square of the sites. A larger primitive cell, or a molecule, matches only an exact copy.
MAX_COMPARED_SITES = 2000
_VOLUME, _RADIUS = 16.0, 5.2  # Å³ per site, and Å at that volume: about 37 neighbours.
_SUMS, _STEP = 4, 1e-3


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
                for s in range(_SUMS):
                    wave = math.sin(distance * (0.3 + 0.37 * s))
                    terms[i, s, 3] += own[j, s] * wave
                    terms[j, s, 3] += own[i, s] * wave
        for s in range(_SUMS):
            for i in range(last - first):
                dipole = math.sqrt(terms[i, s, 0] ** 2 + terms[i, s, 1] ** 2 + terms[i, s, 2] ** 2)
                out[row, s] += math.sin(terms[i, s, 3] + dipole + 3 * own[i, s])
        for k in range(3):
            out[row, _SUMS + k] = 0.25 * math.log(dot(cell, k, k))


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
    keys = np.zeros(len(cells), np.uint64)
    np.add.at(keys, np.repeat(np.arange(len(cells)), cells.sizes), codes)
    for column in np.rint(invariants / _STEP).astype(np.int64).view(np.uint64).T:
        keys = _mix(keys ^ _mix(column))
    return keys


def duplicate_keys(batch: Batch, n_jobs: int | None = None) -> Keys:
    """Return a key for each row, the same in every process. A bad row has ``NO_KEY``."""
    species, volumes, sizes = _species(batch), np.abs(np.linalg.det(batch.lattices)), batch.sizes
    crystal = (volumes > 0) & (sizes > 0)
    scales = np.cbrt(np.divide(_VOLUME * sizes, volumes, out=np.ones(len(batch)), where=crystal))
    positions = batch.positions * np.repeat(scales, sizes)[:, None]
    scaled = Batch(batch.lattices * scales[:, None, None], batch.offsets.copy(), positions, species.copy())
    cells = primitive_cells(scaled, n_jobs)[0]
    compared = crystal & (cells.sizes <= MAX_COMPARED_SITES)
    keys = _crystal_keys(cells if compared.all() else cells.with_first_sites(cells.sizes * compared), n_jobs)
    for row in np.flatnonzero(~compared):
        sites = slice(batch.offsets[row], batch.offsets[row + 1])
        keys[row] = _digest(
            batch.lattices[row].tobytes() + batch.positions[sites].tobytes() + species[sites].tobytes(), 8
        )
    keys[sizes == 0] = NO_KEY
    return keys


class SeenKeys:
    """The keys of a stream so far, at 8 bytes each, in a few sorted arrays."""

    def __init__(self) -> None:
        self._runs: list[Keys] = []

    def add(self, keys: Keys) -> NDArray[np.bool_]:
        """Remember the keys, and return whether each is the first of its kind. A bad row always is."""
        new, rows = np.unique(keys, return_index=True)
        for run in self._runs:
            unseen = run[np.minimum(np.searchsorted(run, new), len(run) - 1)] != new
            new, rows = new[unseen], rows[unseen]
        # Merging runs of like length keeps both their number and the work for each key logarithmic.
        while self._runs and len(self._runs[-1]) <= 2 * len(new):
            new = np.sort(np.concatenate([self._runs.pop(), new]), kind="stable")
        if len(new):
            self._runs.append(new)
        first = keys == NO_KEY
        first[rows] = True
        return first
