"""Messages along bonds, and their derivatives.

For each channel, the message from site j to site i is swish(own_i + other_j + shift(length)) × filter(stretch). A site
sums its messages, and for the first ``ANGULAR`` channels also takes the norms of their spherical moments of degree 1
to 3, which hold the angles between its bonds.

``shifts`` and ``filters`` are tables with a row for each knot: the channels' values, then their steps to the next knot.
Indices are unsigned, and the loops are kept apart, because only then does LLVM vectorise them.
"""

import numpy as np
from numpy import float32, uint64
from numpy.typing import NDArray

from ....core.compiled import Ints, kernel
from ....descriptors.sites.bonds import HARMONICS, LOG_LENGTH, LOG_STRETCH, WEIGHT, Singles
from .layers import aligned, swish

# Where each site's bonds start; each bond's far end and its knot in both tables; its places between the knots; and its
# weight and harmonics.
Bonds = tuple[Ints, NDArray[np.uint32], Singles, Singles]

ANGULAR, DEGREES, KNOTS = 32, 3, 48
# The tables span these logarithms of the length in Å and of the stretch, and are constant outside them.
_SHORTEST, _LENGTH_SPAN, _TIGHTEST, _STRETCH_SPAN = -0.3, 2.2, -0.5, 1.8
# Added under a norm's root, so that it is smooth at the zero of a symmetric site.
_SOFT = 0.5
# A site's bond weights are scaled to add up to nearly this.
_TOTAL_WEIGHT = 8.0


@kernel
def gather_bonds(sites: Ints, starts: Ints, steps: NDArray[np.int32], bonds: Singles) -> Bonds:
    """Copy the bonds of ``sites``, which are whole rows."""
    firsts = np.zeros(len(sites) + 1, np.int64)
    for i in range(len(sites)):
        firsts[i + 1] = firsts[i] + starts[sites[i] + 1] - starts[sites[i]]
    indices, fractions = np.empty((firsts[-1], 3), np.uint32), np.empty((firsts[-1], 2), float32)
    harmonics = aligned(firsts[-1], 1 + HARMONICS)
    for i in range(len(sites)):
        total = float32(1)
        for b in range(starts[sites[i]], starts[sites[i] + 1]):
            total += bonds[b, WEIGHT]
        for k in range(firsts[i], firsts[i + 1]):
            b = starts[sites[i]] + k - firsts[i]
            indices[k, 0] = i + steps[b]
            for h in range(1 + HARMONICS):
                harmonics[k, h] = bonds[b, h] * (float32(_TOTAL_WEIGHT) / total)
            length = (bonds[b, LOG_LENGTH] - _SHORTEST) / _LENGTH_SPAN
            for table, share in enumerate((length, (bonds[b, LOG_STRETCH] - _TIGHTEST) / _STRETCH_SPAN)):
                place = min(max(share, 0.0), 1.0) * (KNOTS - 1)
                indices[k, 1 + table], fractions[k, table] = int(place), place - int(place)
    return firsts, indices, fractions, harmonics


@kernel
def sum_messages(bonds: Bonds, ends: Singles, shifts: Singles, filters: Singles, out: Singles) -> Singles:
    """Fill the last columns of ``out`` with the sums and the norms. ``ends`` is own, then other. Return the moments."""
    firsts, indices, fractions, harmonics = bonds
    width, norms_at = uint64(ends.shape[1] // 2), uint64(out.shape[1] - DEGREES * ANGULAR)
    sums_at = norms_at - width
    moments, message = aligned(len(ends), HARMONICS * ANGULAR), aligned(1, max(ends.shape[1], DEGREES * ANGULAR))[0]
    total, moment = aligned(1, ends.shape[1])[0], aligned(1, HARMONICS * ANGULAR)[0]
    for i in range(len(ends)):
        for c in range(width):
            total[c] = 0
        for m in range(HARMONICS * ANGULAR):
            moment[m] = 0
        for b in range(uint64(firsts[i]), uint64(firsts[i + 1])):
            j, k, n = indices[b, 0], indices[b, 1], indices[b, 2]
            s, t, weight = fractions[b, 0], fractions[b, 1], harmonics[b, 0]
            for c in range(width):
                x = ends[i, c] + ends[j, width + c] + shifts[k, c] + s * shifts[k, width + c]
                value = swish(x)[0] * (filters[n, c] + t * filters[n, width + c])
                message[c] = value
                total[c] += weight * value
            for a in range(ANGULAR):
                value = message[a]
                for h in range(HARMONICS):
                    moment[h * ANGULAR + a] += harmonics[b, 1 + h] * value
        for c in range(width):
            out[i, sums_at + c] = total[c]
        for m in range(HARMONICS * ANGULAR):
            moments[i, m] = moment[m]
        for a in range(ANGULAR):
            first = second = third = float32(_SOFT**2)
            for h in range(3):
                first += moment[h * ANGULAR + a] ** 2
            for h in range(3, 8):
                second += moment[h * ANGULAR + a] ** 2
            for h in range(8, 15):
                third += moment[h * ANGULAR + a] ** 2
            message[a], message[ANGULAR + a], message[2 * ANGULAR + a] = first, second, third
        for m in range(DEGREES * ANGULAR):
            out[i, norms_at + uint64(m)] = np.sqrt(message[m]) - float32(_SOFT)
    return moments


@kernel
def sum_messages_backward(
    bonds: Bonds, ends: Singles, shifts: Singles, filters: Singles, out: Singles, moments: Singles, by_out: Singles
) -> tuple[Singles, Singles, Singles]:
    """Turn a loss's derivative by ``out`` into those by ``ends``, ``shifts`` and ``filters``."""
    firsts, indices, fractions, harmonics = bonds
    both = ends.shape[1]
    width, norms_at = uint64(both // 2), uint64(out.shape[1] - DEGREES * ANGULAR)
    sums_at = norms_at - width
    by_ends, by_shifts, by_filters = aligned(len(ends), both), aligned(KNOTS, both), aligned(KNOTS, both)
    by_moment, by_norm = aligned(1, HARMONICS * ANGULAR)[0], aligned(1, DEGREES * ANGULAR)[0]
    by_x, by_filter, by_own = aligned(1, both)[0], aligned(1, both)[0], aligned(1, both)[0]
    by_sum, by_angles = aligned(1, both)[0], aligned(1, both)[0]
    for table in (by_ends, by_shifts, by_filters):
        table.fill(0)
    by_angles.fill(0)
    for i in range(len(ends)):
        for m in range(DEGREES * ANGULAR):
            by_norm[m] = by_out[i, norms_at + uint64(m)] / (out[i, norms_at + uint64(m)] + float32(_SOFT))
        for a in range(ANGULAR):
            for h in range(HARMONICS):
                degree = 0 if h < 3 else 1 if h < 8 else 2
                by_moment[h * ANGULAR + a] = by_norm[degree * ANGULAR + a] * moments[i, h * ANGULAR + a]
        for c in range(width):
            by_own[c], by_sum[c] = 0, by_out[i, sums_at + c]
        for b in range(uint64(firsts[i]), uint64(firsts[i + 1])):
            j, k, n = indices[b, 0], indices[b, 1], indices[b, 2]
            s, t, weight = fractions[b, 0], fractions[b, 1], harmonics[b, 0]
            for a in range(ANGULAR):
                value = float32(0)
                for h in range(HARMONICS):
                    value += harmonics[b, 1 + h] * by_moment[h * ANGULAR + a]
                by_angles[a] = value
            for c in range(width):
                value, derivative = swish(ends[i, c] + ends[j, width + c] + shifts[k, c] + s * shifts[k, width + c])
                by_message = by_angles[c] + weight * by_sum[c]
                by_x[c] = by_message * (filters[n, c] + t * filters[n, width + c]) * derivative
                by_filter[c] = by_message * value
            for c in range(width):
                value = by_x[c]
                by_own[c] += value
                by_ends[j, width + c] += value
            for c in range(width):
                value = by_x[c]
                by_shifts[k, c] += value
                by_shifts[k, width + c] += s * value
            for c in range(width):
                value = by_filter[c]
                by_filters[n, c] += value
                by_filters[n, width + c] += t * value
        for c in range(width):
            by_ends[i, c] = by_own[c]
    return by_ends, by_shifts, by_filters
