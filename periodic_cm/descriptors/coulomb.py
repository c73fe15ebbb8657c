"""The Coulomb matrix: Faber et al. 2015, Eqs. 14 and 15."""

import math

import numpy as np

from ..geometry.compiled import Floats, Ints, kernel
from ..geometry.lattice import determinant, nearest_image, reduce_lattice, short_vectors
from .matrices import matrix_starts, self_term, set_pair_slope


@kernel
def coulomb_matrices(
    lattices: Floats, offsets: Ints, positions: Floats, charges: Floats, unit: float, with_slopes: bool
) -> tuple[Floats, Ints, Floats]:
    """Zi Zj / r, with r to the nearest image in a crystal. ``unit`` is the number of length units in 1 Å."""
    starts = matrix_starts(offsets, 1, 0)
    values, slopes = np.empty(starts[-1]), np.zeros((starts[-1] * with_slopes, 5))
    steps = np.empty((0, 3))
    for row in range(len(lattices)):
        r, z = positions[offsets[row] : offsets[row + 1]], charges[offsets[row] : offsets[row + 1]]
        n, start = len(z), starts[row]
        periodic = n > 0 and determinant(lattices[row]) != 0
        if periodic:
            steps = short_vectors(reduce_lattice(lattices[row]))
        for i in range(n):
            values[start + i * n + i] = self_term(z[i])
            for j in range(i):
                dx, dy, dz = r[j, 0] - r[i, 0], r[j, 1] - r[i, 1], r[j, 2] - r[i, 2]
                if periodic:
                    dx, dy, dz = nearest_image(steps, dx, dy, dz)
                square = dx * dx + dy * dy + dz * dz
                value = z[i] * z[j] / (unit * math.sqrt(square))
                values[start + i * n + j] = values[start + j * n + i] = value
                if with_slopes:
                    rate = -value / square
                    set_pair_slope(slopes, start, n, i, j, rate * dx, rate * dy, rate * dz)
    return values, starts, slopes
