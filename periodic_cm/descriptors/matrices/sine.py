"""The sine matrix: Faber et al. 2015, Eqs. 23 and 24."""

import math

import numpy as np

from ...core.compiled import Floats, Ints, kernel
from ...geometry.batch import Batch
from ...geometry.lattice import dual, fraction, reduced_bases
from .storage import Matrices, blank_matrices, self_term, set_pair_derivative


@kernel
def _sine_matrix(b: Floats, positions: Floats, z: Floats, unit: float, values: Floats, derivatives: Floats) -> None:
    """Eq. 24 in the basis ``b``: Zi Zj / |Σk bk sin²(π Δfk)|, with Δf the difference in fractional coordinates."""
    n = len(z)
    duals = dual(b)
    # Sines per site and the angle-difference identity replace sines per pair.
    s, c = np.empty((n, 3)), np.empty((n, 3))
    for i in range(n):
        for k in range(3):
            place = fraction(duals, k, positions, i)
            angle = math.pi * (place - np.rint(place))
            s[i, k], c[i, k] = math.sin(angle), math.cos(angle)
    for i in range(n):
        values[i * n + i] = self_term(z[i])
        for j in range(i):
            s0 = s[j, 0] * c[i, 0] - c[j, 0] * s[i, 0]
            s1 = s[j, 1] * c[i, 1] - c[j, 1] * s[i, 1]
            s2 = s[j, 2] * c[i, 2] - c[j, 2] * s[i, 2]
            vx = s0 * s0 * b[0, 0] + s1 * s1 * b[1, 0] + s2 * s2 * b[2, 0]
            vy = s0 * s0 * b[0, 1] + s1 * s1 * b[1, 1] + s2 * s2 * b[2, 1]
            vz = s0 * s0 * b[0, 2] + s1 * s1 * b[1, 2] + s2 * s2 * b[2, 2]
            square = vx * vx + vy * vy + vz * vz
            value = z[i] * z[j] / (unit * math.sqrt(square))
            values[i * n + j] = values[j * n + i] = value
            if len(derivatives):
                gx = gy = gz = 0.0
                for k, sine in enumerate((s0, s1, s2)):
                    cosine = c[j, k] * c[i, k] + s[j, k] * s[i, k]
                    rate = -2 * math.pi * value / square * sine * cosine * (vx * b[k, 0] + vy * b[k, 1] + vz * b[k, 2])
                    gx, gy, gz = gx + rate * duals[k, 0], gy + rate * duals[k, 1], gz + rate * duals[k, 2]
                set_pair_derivative(derivatives, 0, n, i, j, gx, gy, gz)


@kernel
def _choose_bases(lattices: Floats, offsets: Ints, reduce: bool) -> tuple[Floats, Ints]:
    """The bases of all rows, and where each row's bases start."""
    firsts = np.zeros(len(offsets), np.int64)
    bases = np.empty((0, 3, 3))
    for row in range(len(lattices)):
        first = firsts[row]
        if first + 96 > len(bases):
            grown = np.empty((2 * first + len(lattices) + 96, 3, 3))
            for i in range(9 * first):
                grown.flat[i] = bases.flat[i]
            bases = grown
        if offsets[row + 1] == offsets[row]:
            firsts[row + 1] = first
        elif reduce:
            firsts[row + 1] = first + reduced_bases(lattices[row], bases[first:])
        else:
            firsts[row + 1] = first + 1
            for k in range(3):
                for x in range(3):
                    bases[first, k, x] = lattices[row, k, x]
    return bases, firsts


@kernel
def _fill(
    bases: Floats,
    firsts: Ints,
    offsets: Ints,
    positions: Floats,
    charges: Floats,
    values: Floats,
    starts: Ints,
    derivatives: Floats,
    unit: float,
) -> None:
    for row in range(len(offsets) - 1):
        r, z = positions[offsets[row] : offsets[row + 1]], charges[offsets[row] : offsets[row + 1]]
        for variant in range(firsts[row + 1] - firsts[row]):
            start = starts[row] + variant * len(z) ** 2
            _sine_matrix(bases[firsts[row] + variant], r, z, unit, values[start:], derivatives[start:])


def sine_matrices(batch: Batch, unit: float, reduce: bool, with_derivatives: bool = False) -> Matrices:
    """The matrix in the given basis or, with ``reduce``, one variant for each best reduced basis."""
    bases, firsts = _choose_bases(batch.lattices, batch.offsets, reduce)
    matrices = blank_matrices(batch.offsets, with_derivatives, variants=firsts[1:] - firsts[:-1])
    _fill(bases, firsts, *batch.arrays[1:], *matrices[:3], unit)
    return matrices
