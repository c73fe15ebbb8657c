"""The Ewald sum matrix: Faber et al. 2015, Eqs. 17 to 22, with the corrections given in the docs."""

import math

import numpy as np

from ...core.compiled import Floats, Ints, kernel
from ...geometry.batch import Batch
from ...geometry.lattice import determinant, dot, dual, fraction, reduce_lattice
from .storage import Matrices, blank_matrices, self_term, set_pair_derivative

Triple = tuple[float, float, float]

# The screening parameter a times V^(1/3). The result does not depend on it; this value balances the two sums.
SCREENING = 3.3


def _erfc_series(steps: int) -> Floats:
    """erfc's Taylor coefficients at each multiple of 1 / steps up to 7. They give it to 3e-16, and quickly."""
    x = np.arange(7 * steps + 1) / steps
    hermite = np.polynomial.hermite.hermvander(x, 5)
    derivatives = 2 / math.sqrt(math.pi) * np.exp(-x * x)[:, None] * hermite
    scales = [(-1 / steps) ** power / math.factorial(power) for power in range(1, 7)]
    return np.column_stack([[math.erfc(point) for point in x], derivatives * scales]).copy(order="C")


_ERFC_STEPS = 64
_ERFC = _erfc_series(_ERFC_STEPS)


@kernel
def cutoffs(a: float, accuracy: float) -> tuple[float, float]:
    """The radii in real and reciprocal space past which the terms are below ``accuracy``."""
    depth = math.sqrt(-math.log(accuracy))
    return depth / a, 2 * a * depth


@kernel
def screened_potential(a: float, r: float) -> float:
    """One term of the short-range sum, Eq. 18."""
    place = min(a * r * _ERFC_STEPS, len(_ERFC) - 1.0)
    nearest = np.rint(place)
    k, step = np.uint64(nearest), place - nearest
    erfc = 0.0
    for power in range(6, -1, -1):
        erfc = erfc * step + _ERFC[k, power]
    return erfc / r


@kernel
def _wave_vectors(cell: Floats, duals: Floats, a: float, cutoff: float) -> tuple[Floats, Ints, Ints]:
    """Half of the reciprocal vectors as (Gx, Gy, Gz, root of the weight in Eq. 19); their indices; the largest ones."""
    limits = np.empty(3, np.int64)
    for k in range(3):
        limits[k] = int(cutoff * math.sqrt(dot(cell, k, k)) / (2 * math.pi))
    most = (limits[0] + 1) * (2 * limits[1] + 1) * (2 * limits[2] + 1)
    waves, indices = np.empty((most, 4)), np.empty((most, 3), np.int64)
    prefactor = 8 * math.pi / abs(determinant(cell))  # 4π / V, and twice that for the half that is left out.
    count = 0
    for u in range(limits[0] + 1):
        for v in range(-limits[1] if u else 0, limits[1] + 1):
            for w in range(-limits[2] if u or v else 1, limits[2] + 1):
                square = 0.0
                for x in range(3):
                    waves[count, x] = 2 * math.pi * (u * duals[0, x] + v * duals[1, x] + w * duals[2, x])
                    square += waves[count, x] ** 2
                if square <= cutoff * cutoff:
                    waves[count, 3] = math.sqrt(prefactor * math.exp(-square / (4 * a * a)) / square)
                    indices[count, 0], indices[count, 1], indices[count, 2] = u, v, w
                    count += 1
    return waves[:count], indices, limits


@kernel
def wave_table(lattice: Floats, positions: Floats, a: float, cutoff: float) -> tuple[Floats, Floats]:
    """Factor the long-range sum, Eq. 19: for unit charges at sites i and j it is ``table[i] @ table[j]``.

    Returns:
        ``table``, (sites, 2 m): weighted cos(G·r) for the m vectors G, then sin(G·r); and G in the first 3 columns.
    """
    cell = reduce_lattice(lattice)
    duals = dual(cell)
    waves, indices, limits = _wave_vectors(cell, duals, a, cutoff)
    m, middle = len(waves), max(limits[0], limits[1], limits[2])
    table = np.empty((len(positions), 2 * m))
    powers = np.empty((3, 2 * middle + 1), np.complex128)  # exp(2πi h f) along each axis, h = 0 in the middle.
    for i in range(len(positions)):
        for k in range(3):
            angle = 2 * math.pi * fraction(duals, k, positions, i)
            step, power = complex(math.cos(angle), math.sin(angle)), complex(1.0, 0.0)
            for h in range(limits[k] + 1):
                powers[k, middle + h], powers[k, middle - h] = power, power.conjugate()
                power *= step
        for g in range(m):
            u, v, w = (
                np.uint64(middle + indices[g, 0]),
                np.uint64(middle + indices[g, 1]),
                np.uint64(middle + indices[g, 2]),
            )
            phase = powers[0, u] * powers[1, v] * powers[2, w]
            table[i, g], table[i, np.uint64(m + g)] = waves[g, 3] * phase.real, waves[g, 3] * phase.imag
    return table, waves


@kernel
def _images_within(cell: Floats, apart: Triple, reach: Triple, radius: float, images: Floats) -> int:
    """List the images (x, y, z, squared length) of a fractional vector, zero aside. ``reach`` is the radius in cells.

    The radius is as large as the cell, so a neighbour grid would gain nothing here.
    """
    count = 0
    first_v, first_w = apart[1] + np.ceil(-reach[1] - apart[1]), apart[2] + np.ceil(-reach[2] - apart[2])
    u = apart[0] + np.ceil(-reach[0] - apart[0])
    while u <= reach[0]:
        v = first_v
        while v <= reach[1]:
            w = first_w
            while w <= reach[2]:
                x = u * cell[0, 0] + v * cell[1, 0] + w * cell[2, 0]
                y = u * cell[0, 1] + v * cell[1, 1] + w * cell[2, 1]
                z = u * cell[0, 2] + v * cell[1, 2] + w * cell[2, 2]
                square = x * x + y * y + z * z
                # Write first and count after: a branch on the distance would often be mispredicted.
                row = np.uint64(count)
                images[row, 0], images[row, 1], images[row, 2], images[row, 3] = x, y, z, square
                count += (square <= radius * radius) & (square > 0)
                w += 1
            v += 1
        u += 1
    return count


@kernel
def _short_range(images: Floats, count: int, a: float) -> float:
    total = 0.0
    for f in range(count):
        total += screened_potential(a, math.sqrt(images[f, 3]))
    return total


@kernel
def _short_range_derivative(images: Floats, count: int, a: float) -> Triple:
    x = y = z = 0.0
    for f in range(count):
        square = images[f, 3]
        gaussian = 2 * a / math.sqrt(math.pi) * math.exp(-a * a * square)
        rate = -(screened_potential(a, math.sqrt(square)) + gaussian) / square
        x, y, z = x + rate * images[f, 0], y + rate * images[f, 1], z + rate * images[f, 2]
    return x, y, z


@kernel
def _long_range(table: Floats, i: int, j: int) -> float:
    total = 0.0
    for g in range(table.shape[1]):
        total += table[i, g] * table[j, g]
    return total


@kernel
def _long_range_derivative(table: Floats, waves: Floats, i: int, j: int) -> Triple:
    m = len(waves)
    x = y = z = 0.0
    for g in range(m):
        rate = table[j, g] * table[i, m + g] - table[j, m + g] * table[i, g]
        x, y, z = x + rate * waves[g, 0], y + rate * waves[g, 1], z + rate * waves[g, 2]
    return x, y, z


@kernel
def _interaction_matrix(
    lattice: Floats,
    positions: Floats,
    z: Floats,
    a: float,
    accuracy: float,
    unit: float,
    values: Floats,
    derivatives: Floats,
) -> None:
    """Eq. 17 with the constant that makes it independent of ``a``. The upper triangle sums to the Ewald energy."""
    n = len(z)
    radius, wave_cutoff = cutoffs(a, accuracy)
    table, waves = wave_table(lattice, positions, a, wave_cutoff)
    background = math.pi / (abs(determinant(lattice)) * a * a)
    cell = reduce_lattice(lattice)
    duals = dual(cell)
    reach = (
        radius * math.sqrt(dot(duals, 0, 0)),
        radius * math.sqrt(dot(duals, 1, 1)),
        radius * math.sqrt(dot(duals, 2, 2)),
    )
    images = np.empty((int(2 * reach[0] + 2) * int(2 * reach[1] + 2) * int(2 * reach[2] + 2), 4))
    places = np.empty((n, 3))
    for i in range(n):
        for k in range(3):
            places[i, k] = fraction(duals, k, positions, i)
    own_images = 0.0
    for i in range(n):
        # Every site sees the same images of itself, so the first site's serve for all.
        for j in range(max(i, 1)):
            apart = places[j, 0] - places[i, 0], places[j, 1] - places[i, 1], places[j, 2] - places[i, 2]
            count = _images_within(cell, apart, reach, radius, images)
            total = _short_range(images, count, a) + _long_range(table, i, j) - background
            if i == j:
                own_images = total / 2 - a / math.sqrt(math.pi)  # Eq. 21
                continue
            factor = z[i] * z[j] / unit
            values[i * n + j] = values[j * n + i] = factor * total
            if len(derivatives):
                sx, sy, sz = _short_range_derivative(images, count, a)
                gx, gy, gz = _long_range_derivative(table, waves, i, j)
                set_pair_derivative(derivatives, 0, n, i, j, factor * (sx + gx), factor * (sy + gy), factor * (sz + gz))
        values[i * n + i] = z[i] * z[i] * own_images / unit


@kernel
def _shift_to_paper_form(z: Floats, volume: float, values: Floats) -> None:
    """Swap the off-diagonal constant for Eq. 20, at the ``a`` of Eq. 22 as printed. The Zi Zj terms cancel."""
    n = len(z)
    a = math.sqrt(math.pi) * (0.01 * n / volume) ** (1 / 6)
    shift = a / math.sqrt(math.pi) + math.pi / (2 * volume * a * a)
    for i in range(n):
        for j in range(n):
            if i != j:
                values[i * n + j] -= (z[i] ** 2 + z[j] ** 2) * shift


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
    accuracy: float,
    screening: float,
    paper_form: bool,
    atomic_diagonal: bool,
) -> None:
    for row in range(len(lattices)):
        r, z = positions[offsets[row] : offsets[row + 1]], charges[offsets[row] : offsets[row + 1]]
        if len(z) == 0:
            continue
        matrix, volume = values[starts[row] :], abs(determinant(lattices[row]))
        a = screening / volume ** (1 / 3)
        _interaction_matrix(lattices[row], r, z, a, accuracy, unit, matrix, derivatives[starts[row] :])
        if paper_form:
            _shift_to_paper_form(z, volume * unit**3, matrix)
        if atomic_diagonal:
            for i in range(len(z)):
                matrix[i * len(z) + i] = self_term(z[i])


def ewald_matrices(
    batch: Batch,
    unit: float,
    accuracy: float,
    paper_form: bool = False,
    atomic_diagonal: bool = False,
    with_derivatives: bool = False,
    screening: float = SCREENING,
) -> Matrices:
    """The Ewald sum matrices of a batch. ``unit`` is the number of length units in 1 Å."""
    matrices = blank_matrices(batch.offsets, with_derivatives)
    _fill(*batch.arrays, *matrices[:3], unit, accuracy, screening, paper_form, atomic_diagonal)
    return matrices
