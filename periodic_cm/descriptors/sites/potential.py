"""The electrostatic potential at each site: a row sum of the Ewald matrix, without the matrix."""

import math

import numpy as np

from ...core.compiled import Floats, Ints, kernel
from ...geometry.lattice import determinant
from ...geometry.neighbors import SITE, SQUARE, site_grid, sites_near
from ..matrices.ewald import cutoffs, screened_potential, wave_table

_ACCURACY = 1e-7
# The screening parameter over (sites / V²)^(1/6), at which both sums cost sites^1.5.
# The second value is for cells whose table of waves is built twice, in parts.
_SCREENING, _LARGE_SCREENING = 3.3, 2.0
_SITES_PER_TABLE = 256
# Å². Only the species of one mixed site are this close, and they do not see each other.
SAME_SITE = 1e-6


@kernel
def _add_long_range(lattice: Floats, positions: Floats, q: Floats, a: float, cutoff: float, out: Floats) -> None:
    table = wave_table(lattice, positions[:_SITES_PER_TABLE], a, cutoff)[0]
    factors = np.zeros(table.shape[1])
    for i in range(len(q)):
        if i and i % _SITES_PER_TABLE == 0:
            table = wave_table(lattice, positions[i : i + _SITES_PER_TABLE], a, cutoff)[0]
        waves, charge = table[i % _SITES_PER_TABLE], q[i]
        for g in range(len(factors)):
            factors[g] += charge * waves[g]
    for i in range(len(q)):
        if len(q) > _SITES_PER_TABLE and i % _SITES_PER_TABLE == 0:
            table = wave_table(lattice, positions[i : i + _SITES_PER_TABLE], a, cutoff)[0]
        waves, total = table[i % _SITES_PER_TABLE], 0.0
        for g in range(len(factors)):
            total += factors[g] * waves[g]
        out[i] += total


@kernel
def _crystal(lattice: Floats, positions: Floats, q: Floats, out: Floats) -> None:
    a = _SCREENING if len(q) <= _SITES_PER_TABLE else _LARGE_SCREENING
    a *= (len(q) / determinant(lattice) ** 2) ** (1 / 6)
    radius, wave_cutoff = cutoffs(a, _ACCURACY)
    grid = site_grid(lattice, positions, radius)
    found = np.empty((256, 5))
    for i in range(len(q)):
        found, count = sites_near(grid, i, radius, found)
        own = -2 * a / math.sqrt(math.pi)
        total = own * q[i]
        for f in range(count):
            square = found[f, SQUARE]
            total += q[int(found[f, SITE])] * (screened_potential(a, math.sqrt(square)) if square > SAME_SITE else own)
        out[i] = total
    _add_long_range(lattice, positions, q, a, wave_cutoff, out)


@kernel
def _molecule(positions: Floats, q: Floats, out: Floats) -> None:
    for i in range(len(q)):
        out[i] = 0.0
        for j in range(i):
            square = 0.0
            for x in range(3):
                square += (positions[i, x] - positions[j, x]) ** 2
            inverse = 1 / math.sqrt(square) if square > SAME_SITE else 0.0
            out[i] += q[j] * inverse
            out[j] += q[i] * inverse


@kernel
def site_potentials(lattices: Floats, offsets: Ints, positions: Floats, q: Floats) -> Floats:
    """The potential at each site from all other charges ``q``, in charge per Å. Each crystal must be neutral."""
    out = np.empty(len(q))
    for row in range(len(lattices)):
        first, last = offsets[row], offsets[row + 1]
        if determinant(lattices[row]) == 0:
            _molecule(positions[first:last], q[first:last], out[first:last])
        elif last > first:
            _crystal(lattices[row], positions[first:last], q[first:last], out[first:last])
    return out
