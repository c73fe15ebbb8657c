"""Each site's bonds, out to about its second shell, with their lengths and directions.

A bond's weight falls smoothly to zero at the site's cutoff, so sums over bonds are continuous in the positions.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ...core.compiled import Floats, Ints, kernel
from ...geometry.neighbors import SITE, SQUARE, X, Y, Z, site_grid, sites_near
from .potential import SAME_SITE

Singles = NDArray[np.float32]

# Columns of a merged bond: its summed weight, that weight times the real spherical harmonics of degree 1 to 3, and the
# logarithms of its length in Å and of its stretch.
WEIGHT, HARMONICS, LOG_LENGTH, LOG_STRETCH, COLUMNS = 0, 15, 16, 17, 18
# Bonds to one distinct site whose lengths agree within this share are merged, which changes a sum at second order.
_SAME_LENGTH = 1e-3
# Columns of a bond before merging, after its direction in X, Y and Z.
_LENGTH, _STRETCH, _WEIGHT = 3, 4, 5


def cutoffs(nearest: Floats) -> Floats:
    """How far each site's bonds reach, in Å, given its feature "nearest distance", which is 3 ln(r / 2.3 Å)."""
    return np.clip(1.55 * 2.3 * np.exp(nearest / 3) + 0.8, 3.8, 6.5)


@kernel
def find_bonds(
    lattices: Floats, offsets: Ints, positions: Floats, occupancy: Floats, radii: Floats, reach: Floats
) -> tuple[Ints, Ints, Floats]:
    """Return where each site's bonds start, their far ends, and their direction, length, stretch and weight."""
    starts = np.zeros(len(radii) + 1, np.int64)
    ends, bonds, found = np.empty(32 * len(radii), np.int64), np.empty((32 * len(radii), 6)), np.empty((256, 5))
    b = 0
    for row in range(len(lattices)):
        first, last = offsets[row], offsets[row + 1]
        grid = site_grid(lattices[row], positions[first:last], 5.0)
        for i in range(first, last):
            found, count = sites_near(grid, i - first, reach[i], found)
            if b + count > len(ends):
                ends = np.concatenate((ends, np.empty(len(ends) + count, np.int64)))
                bonds = np.concatenate((bonds, np.empty((len(bonds) + count, 6))))
            for f in range(count):
                if found[f, SQUARE] > SAME_SITE:
                    j, length = first + int(found[f, SITE]), math.sqrt(found[f, SQUARE])
                    stretch = length / (radii[i] + radii[j])
                    closeness = min(1 / stretch, 1.0)
                    fade = (1 - (found[f, SQUARE] / reach[i] ** 2) ** 2) ** 2
                    ends[b], bonds[b, _LENGTH], bonds[b, _STRETCH] = j, length, stretch
                    bonds[b, _WEIGHT] = occupancy[j] * fade * closeness * math.sqrt(closeness)
                    for x in range(3):
                        bonds[b, x] = found[f, x] / length
                    b += 1
            starts[i + 1] = b
    return starts, ends[:b], bonds[:b]


@kernel
def propagate(starts: Ints, ends: Ints, bonds: Floats, values: Floats, hops: int) -> Floats:
    """(sites, hops): a number for each site, passed along the bonds once, twice and so on.

    Sites that look alike themselves, but whose surroundings differ further out, get different results.
    """
    results = np.empty((len(values), hops))
    for hop in range(hops):
        for i in range(len(values)):
            total, weight = 0.0, 1.0
            for b in range(starts[i], starts[i + 1]):
                total += bonds[b, _WEIGHT] * (results[ends[b], hop - 1] if hop else values[ends[b]])
                weight += bonds[b, _WEIGHT]
            results[i, hop] = 2 * total / weight
    return results


@kernel
def _add_harmonics(x: float, y: float, z: float, weight: float, out: Floats) -> None:
    """Add 1 and the harmonics, scaled so that the squares of each degree sum to one."""
    out[0] += weight
    out[1] += weight * x
    out[2] += weight * y
    out[3] += weight * z
    out[4] += weight * math.sqrt(3) * x * y
    out[5] += weight * math.sqrt(3) * y * z
    out[6] += weight * math.sqrt(3) * x * z
    out[7] += weight * math.sqrt(3 / 4) * (x * x - y * y)
    out[8] += weight * (1.5 * z * z - 0.5)
    out[9] += weight * math.sqrt(5 / 8) * y * (3 * x * x - y * y)
    out[10] += weight * math.sqrt(5 / 8) * x * (x * x - 3 * y * y)
    out[11] += weight * math.sqrt(15) * x * y * z
    out[12] += weight * math.sqrt(15 / 4) * z * (x * x - y * y)
    out[13] += weight * math.sqrt(3 / 8) * y * (5 * z * z - 1)
    out[14] += weight * math.sqrt(3 / 8) * x * (5 * z * z - 1)
    out[15] += weight * z * (2.5 * z * z - 1.5)


@kernel
def merge_bonds(
    starts: Ints, ends: Ints, bonds: Floats, leaders: Ints, groups: Ints
) -> tuple[Ints, NDArray[np.int32], Singles]:
    """The bonds of each distinct site's leader, with equal bonds to one distinct site added up.

    Returns:
        Where each distinct site's bonds start; how many distinct sites ahead each one ends; and their ``COLUMNS``.
    """
    total = most = 0
    for i in leaders:
        total, most = total + starts[i + 1] - starts[i], max(most, starts[i + 1] - starts[i])
    new_starts, steps = np.zeros(len(leaders) + 1, np.int64), np.empty(total, np.int32)
    merged, sums, lengths = np.empty((total, COLUMNS), np.float32), np.empty((most, COLUMNS)), np.empty(most)
    for site in range(len(leaders)):
        first, count = new_starts[site], 0
        for b in range(starts[leaders[site]], starts[leaders[site] + 1]):
            step, length, weight, slot = groups[ends[b]] - site, bonds[b, _LENGTH], bonds[b, _WEIGHT], count
            for other in range(count):
                if steps[first + other] == step and abs(lengths[other] - length) < _SAME_LENGTH * length:
                    slot = other
                    break
            if slot == count:
                steps[first + slot], lengths[slot] = step, length
                for column in range(COLUMNS):
                    sums[slot, column] = 0
                count += 1
            _add_harmonics(bonds[b, X], bonds[b, Y], bonds[b, Z], weight, sums[slot])
            sums[slot, LOG_LENGTH] += weight * length
            sums[slot, LOG_STRETCH] += weight * bonds[b, _STRETCH]
        for slot in range(count):
            for column in range(LOG_LENGTH):
                merged[first + slot, column] = sums[slot, column]
            for column in (LOG_LENGTH, LOG_STRETCH):
                merged[first + slot, column] = math.log((sums[slot, column] + 1e-30) / (sums[slot, WEIGHT] + 1e-30))
        new_starts[site + 1] = first + count
    return new_starts, steps[: new_starts[-1]].copy(), merged[: new_starts[-1]].copy()
