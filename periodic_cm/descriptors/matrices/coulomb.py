"""The Coulomb matrix: Faber et al. 2015, Eqs. 14 and 15."""

import math

import numpy as np

from ...core.compiled import Floats, Ints, kernel
from ...geometry.batch import Batch
from ...geometry.lattice import determinant, nearest_image, reduce_lattice, short_vectors
from .storage import Matrices, blank_matrices, self_term, set_pair_derivative


@kernel
def _repulsion(charge_product: float, dx: float, dy: float, dz: float, unit: float) -> float:
    """Eq. 14 off the diagonal."""
    return charge_product / (unit * math.sqrt(dx * dx + dy * dy + dz * dz))


@kernel
def _whole_rows(r: Floats, z: Floats, unit: float, values: Floats) -> None:
    """A molecule's matrix. Whole rows vectorise, which gains more than the symmetry would."""
    n = len(z)
    axes = np.empty((3, n))
    for i in range(n):
        axes[0, i], axes[1, i], axes[2, i] = r[i, 0], r[i, 1], r[i, 2]
    for i in range(n):
        row, xi, yi, zi, charge = values[i * n :], r[i, 0], r[i, 1], r[i, 2], z[i]
        for j in range(n):
            row[j] = _repulsion(charge * z[j], axes[0, j] - xi, axes[1, j] - yi, axes[2, j] - zi, unit)
        row[i] = self_term(charge)


@kernel
def _fill(
    lattices: Floats,
    offsets: Ints,
    positions: Floats,
    charges: Floats,
    values: Floats,
    starts: Ints,
    derivatives: Floats,
    unit: float,
) -> None:
    for row in range(len(lattices)):
        r, z = positions[offsets[row] : offsets[row + 1]], charges[offsets[row] : offsets[row + 1]]
        n, start = len(z), starts[row]
        periodic = n > 0 and determinant(lattices[row]) != 0
        if not (periodic or len(derivatives)):
            _whole_rows(r, z, unit, values[start:])
            continue
        steps = short_vectors(reduce_lattice(lattices[row])) if periodic else r
        for i in range(n):
            values[start + i * n + i] = self_term(z[i])
            for j in range(i):
                dx, dy, dz = r[j, 0] - r[i, 0], r[j, 1] - r[i, 1], r[j, 2] - r[i, 2]
                if periodic:
                    dx, dy, dz = nearest_image(steps, dx, dy, dz)
                value = _repulsion(z[i] * z[j], dx, dy, dz, unit)
                values[start + i * n + j] = values[start + j * n + i] = value
                if len(derivatives):
                    rate = -value / (dx * dx + dy * dy + dz * dz)
                    set_pair_derivative(derivatives, start, n, i, j, rate * dx, rate * dy, rate * dz)


def coulomb_matrices(batch: Batch, unit: float, with_derivatives: bool = False) -> Matrices:
    """Zi Zj / r, with r to the nearest image in a crystal. ``unit`` is the number of length units in 1 Å."""
    matrices = blank_matrices(batch.offsets, with_derivatives)
    _fill(*batch.arrays, *matrices[:3], unit)
    return matrices
