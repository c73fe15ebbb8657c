"""The electrostatic potential at each site: a row sum of the Ewald matrix, without the matrix."""

import math

import numpy as np

from ..geometry.compiled import Floats, Ints, kernel
from ..geometry.lattice import determinant
from ..geometry.neighbors import SITE, SQUARE, site_grid, sites_near
from .ewald import cutoffs, screened_potential, wave_table

_ACCURACY = 1e-7
# The screening parameter over (sites / V²)^(1/6), at which both sums cost sites^1.5.
_SCREENING = 3.3
_SITES_PER_TABLE = 256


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
    a = _SCREENING * (len(q) / determinant(lattice) ** 2) ** (1 / 6)
    radius, wave_cutoff = cutoffs(a, _ACCURACY)
    grid = site_grid(lattice, positions, radius)
    found = np.empty((256, 5))
    for i in range(len(q)):
        found, count = sites_near(grid, i, radius, found)
        total = -2 * a / math.sqrt(math.pi) * q[i]
        for f in range(count):
            total += q[int(found[f, SITE])] * screened_potential(a, math.sqrt(found[f, SQUARE]))
        out[i] = total
    _add_long_range(lattice, positions, q, a, wave_cutoff, out)


@kernel
def _molecule(positions: Floats, q: Floats, out: Floats) -> None:
    for i in range(len(q)):
        out[i] = 0.0
        for j in range(i):
            x, y, z = (
                positions[i, 0] - positions[j, 0],
                positions[i, 1] - positions[j, 1],
                positions[i, 2] - positions[j, 2],
            )
            inverse = 1 / math.sqrt(x * x + y * y + z * z)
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
