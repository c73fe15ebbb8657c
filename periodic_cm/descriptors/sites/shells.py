"""Sums over each site's neighbours. Every term falls smoothly to zero at its range, so all are continuous.

A pair's *stretch* is its distance over the sum of the two covalent radii.
"""

import math

import numpy as np

from ...core.compiled import Floats, Ints, kernel
from ...geometry.neighbors import SITE, SQUARE, X, Y, Z, site_grid, sites_near
from .potential import SAME_SITE

CUTOFF = 7.0  # Å
# Quadratic B-splines in log(stretch).
RADIAL, FIRST_KNOT, KNOT_STEP = 10, -0.3, 0.12
ORDERS = 6
# The first shell reaches this far past the shortest distance, as a factor.
_SHELL = 1.45
# Weights are divided by their sum plus this, so that a last neighbour fades out.
_FAINT = 1e-4

# Columns of a site's input.
OCCUPANCY, RADIUS, ELECTRONEGATIVITY = range(3)
# Columns of a site's sums.
NEAREST, TIGHTEST, DENSITY, PACKING, COORDINATION, SHELL_STRETCH, SHELL_SPREAD, OVERLAP = range(8)
COUNTS = 8
POLARITIES = COUNTS + RADIAL
ANGLES = POLARITIES + RADIAL
COLUMNS = ANGLES + ORDERS
# Columns of a bond.
BOND_SITE, BOND_WEIGHT, BOND_STRENGTH = range(3)


@kernel
def _radial_sums(found: Floats, count: int, i: int, sites: Floats, values: Floats, sums: Floats, means: Floats) -> None:
    """Fill one site's sums over all neighbours, and two means of their ``values``: a steep one and a wide one."""
    nearest = tightest = density = packing = overlap = steep_total = wide_total = 0.0
    width = values.shape[1]
    for f in range(count):
        j, r = int(found[f, SITE]), math.sqrt(found[f, SQUARE])
        fade = sites[j, OCCUPANCY] * (1 - found[f, SQUARE] / CUTOFF**2) ** 2
        closeness = (sites[i, RADIUS] + sites[j, RADIUS]) / r
        nearest += fade * (1 / found[f, SQUARE]) ** 6
        tightest += fade * closeness**12
        overlap += fade * closeness**5
        density += fade
        packing += fade * sites[j, RADIUS] ** 3
        place = max((-math.log(closeness) - FIRST_KNOT) / KNOT_STEP, 0.0)
        knot = int(place + 0.5)
        t, polarity = place - knot, sites[j, ELECTRONEGATIVITY] - sites[i, ELECTRONEGATIVITY]
        for k, share in ((max(knot - 1, 0), (0.5 - t) ** 2 / 2), (knot, 0.75 - t * t), (knot + 1, (0.5 + t) ** 2 / 2)):
            if k < RADIAL:
                sums[COUNTS + k] += fade * share
                sums[POLARITIES + k] += fade * share * polarity
        steep, wide = fade**2 / sites[j, OCCUPANCY] * closeness**7, fade * math.exp(-r)
        steep_total, wide_total = steep_total + steep, wide_total + wide
        for p in range(width):
            means[0, p] += steep * values[j, p]
            means[1, p] += wide * values[j, p]
    for p in range(width):
        means[0, p] /= steep_total + _FAINT
        means[1, p] /= wide_total + _FAINT
    # Soft minima, which stay finite for an isolated atom.
    sums[NEAREST], sums[TIGHTEST] = (nearest + CUTOFF**-12) ** (-1 / 12), (tightest + 3.0**-12) ** (-1 / 12)
    sums[DENSITY], sums[PACKING], sums[OVERLAP] = density, packing, overlap


@kernel
def _first_shell(found: Floats, count: int, i: int, sites: Floats, sums: Floats, bonds: Floats) -> int:
    """Write one site's bonds and their sums. ``found`` is left with each bond's direction and weight."""
    kept, total, first, second = 0, 0.0, 0.0, 0.0
    reach = min(_SHELL * 1.1 * sums[NEAREST], CUTOFF)
    for f in range(count):
        j = int(found[f, SITE])
        size = sites[i, RADIUS] + sites[j, RADIUS]
        # Between the plain distance and the stretch, so that neither small nor large neighbours are missed.
        limit = min(reach * _SHELL * 1.1 * sums[TIGHTEST] * size, CUTOFF**2)
        if found[f, SQUARE] >= limit:
            continue
        r = math.sqrt(found[f, SQUARE])
        weight = sites[j, OCCUPANCY] * (1 - (found[f, SQUARE] / limit) ** 2) ** 2
        bonds[kept, BOND_SITE], bonds[kept, BOND_WEIGHT] = j, weight
        bonds[kept, BOND_STRENGTH] = weight * (size / r) ** 5
        found[kept, X], found[kept, Y], found[kept, Z] = found[f, X] / r, found[f, Y] / r, found[f, Z] / r
        found[kept, SQUARE] = weight
        stretch = math.log(r / size)
        total, first, second = total + weight, first + weight * stretch, second + weight * stretch**2
        kept += 1
    mean = first / (total + 0.01)
    sums[COORDINATION], sums[SHELL_STRETCH], sums[SHELL_SPREAD] = total, mean, second / (total + 0.01) - mean**2
    return kept


@kernel
def _bond_orders(shell: Floats, count: int, sums: Floats) -> None:
    """The squares of Steinhardt's q1 to q6, as Legendre polynomials of the angles between bonds."""
    p1 = p2 = p3 = p4 = p5 = p6 = 0.0
    for f in range(count):
        for g in range(f + 1):
            c = shell[f, X] * shell[g, X] + shell[f, Y] * shell[g, Y] + shell[f, Z] * shell[g, Z]
            w, s = shell[f, SQUARE] * shell[g, SQUARE] * (1 if f == g else 2), c * c
            p1 += w * c
            p2 += w * (3 * s - 1) / 2
            p3 += w * c * (5 * s - 3) / 2
            p4 += w * ((35 * s - 30) * s + 3) / 8
            p5 += w * c * ((63 * s - 70) * s + 15) / 8
            p6 += w * (((231 * s - 315) * s + 105) * s - 5) / 16
    for order, power in enumerate((p1, p2, p3, p4, p5, p6)):
        sums[ANGLES + order] = power / (sums[COORDINATION] + 0.01) ** 2


@kernel
def neighbor_sums(
    lattices: Floats, offsets: Ints, positions: Floats, sites: Floats, values: Floats
) -> tuple[Floats, Floats, Ints, Floats]:
    """Return each site's sums, its neighbours' two means of ``values``, where its bonds start, and all the bonds."""
    sums, means = np.zeros((len(sites), COLUMNS)), np.zeros((len(sites), 2, values.shape[1]))
    starts, bonds = np.zeros(len(sites) + 1, np.int64), np.empty((16 * len(sites), 3))
    found = np.empty((256, 5))
    for row in range(len(lattices)):
        first, last = offsets[row], offsets[row + 1]
        grid = site_grid(lattices[row], positions[first:last], CUTOFF)
        for i in range(first, last):
            found, count = sites_near(grid, i - first, CUTOFF, found)
            for f in range(count - 1, -1, -1):
                found[f, SITE] += first
                if found[f, SQUARE] <= SAME_SITE:
                    count -= 1
                    for column in range(5):
                        found[f, column] = found[count, column]
            if starts[i] + count > len(bonds):
                old, bonds = bonds, np.empty((2 * len(bonds) + count, 3))
                for b in range(starts[i]):
                    bonds[b, 0], bonds[b, 1], bonds[b, 2] = old[b, 0], old[b, 1], old[b, 2]
            _radial_sums(found, count, i, sites, values, sums[i], means[i])
            count = _first_shell(found, count, i, sites, sums[i], bonds[starts[i] :])
            _bond_orders(found, count, sums[i])
            starts[i + 1] = starts[i] + count
    return sums, means, starts, bonds[: starts[-1]]
