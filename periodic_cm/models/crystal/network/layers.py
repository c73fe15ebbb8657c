"""The network's steps that act on each site alone, and their derivatives. All are in single precision."""

import numpy as np
from numpy import float32, uint64

from ....core.compiled import Ints, kernel
from ....descriptors.sites.bonds import Singles


@kernel
def aligned(rows: int, columns: int) -> Singles:
    """An empty table that starts on a cache line. Vector loads that straddle two lines take twice as long."""
    memory = np.empty(rows * columns + 16, float32)
    skip = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[skip : skip + rows * columns].reshape(rows, columns)


def product(left: Singles, right: Singles) -> Singles:
    """An aligned matrix product."""
    return np.matmul(left, right, out=aligned(len(left), right.shape[1]))


@kernel
def standardize(features: Singles, sites: Ints, center: Singles, unit: Singles) -> Singles:
    """The features of some sites, less ``center``, times ``unit``."""
    out = np.empty((len(sites), len(center)), float32)
    for i in range(len(sites)):
        site = uint64(sites[i])
        for c in range(len(center)):
            out[i, c] = (features[site, c] - center[c]) * unit[c]
    return out


@kernel
def swish(x: float32) -> tuple[float32, float32]:
    """x times a smooth step from −3 to 3, and its derivative. The step is a cubic, which vectorises."""
    t = min(max(x * float32(1 / 3), float32(-1)), float32(1))
    step = float32(0.5) + t * (float32(0.75) - float32(0.25) * t * t)
    return x * step, step + float32(0.25) * x * (float32(1) - t * t)


@kernel
def activate(values: Singles, biases: Singles, owners: Ints) -> Singles:
    """Return swish of ``values`` plus each site's row of ``biases``, and leave the derivatives in ``values``."""
    out = aligned(len(values), values.shape[1])
    for i in range(len(values)):
        owner = uint64(owners[i])
        for c in range(values.shape[1]):
            out[i, c], values[i, c] = swish(values[i, c] + biases[owner, c])
    return out


@kernel
def normalize(states: Singles, out: Singles) -> Singles:
    """Fill the first columns of ``out`` with the states over √(1 + their mean square). Return the factors."""
    factors, width = np.empty(len(states), float32), states.shape[1]
    for i in range(len(states)):
        square = float32(0)
        for c in range(width):
            square += states[i, c] * states[i, c]
        factors[i] = factor = float32(1) / np.sqrt(square / float32(width) + float32(1))
        for c in range(width):
            out[i, c] = states[i, c] * factor
    return factors


@kernel
def normalize_backward(out: Singles, factors: Singles, by_out: Singles, more: Singles, by_states: Singles) -> None:
    """Add to ``by_states`` what follows from ``by_out`` plus ``more``, the derivatives by the normalised states."""
    width = by_states.shape[1]
    for i in range(len(by_states)):
        along, factor = float32(0), factors[i]
        for c in range(width):
            more[i, c] += by_out[i, c]
            along += more[i, c] * out[i, c]
        along /= float32(width)
        for c in range(width):
            by_states[i, c] += factor * (more[i, c] - along * out[i, c])


@kernel
def sum_by(owners: Ints, weights: Singles, values: Singles, count: int, width: int) -> Singles:
    """(count, width): the weighted sums of the first columns of ``values`` over the sites of each owner."""
    sums = np.zeros((count, width), float32)
    for i in range(len(values)):
        owner, weight = uint64(owners[i]), weights[i]
        for c in range(width):
            sums[owner, c] += weight * values[i, c]
    return sums


@kernel
def add_from(owners: Ints, weights: Singles, table: Singles, values: Singles) -> None:
    """Add each site's weight times its owner's row of ``table`` to its ``values``: the transpose of ``sum_by``."""
    for i in range(len(values)):
        owner, weight = uint64(owners[i]), weights[i]
        for c in range(table.shape[1]):
            values[i, c] += weight * table[owner, c]
