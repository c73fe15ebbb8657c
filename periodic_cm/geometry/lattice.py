"""Lattice arithmetic: reduction, reduced bases and nearest images. Lattice vectors are rows."""

import math

import numpy as np

from ..core.compiled import Floats, kernel

# Squared lengths and dot products this close, as a share of the shortest squared length, count as tied.
BASIS_TOLERANCE = 1e-2
# Each pass of a reduction shortens vectors by a factor, so even the most skewed cell needs far fewer.
_MAX_PASSES = 1000

# One of each ± pair of the 26 neighbouring cells. For a reduced basis they hold every face of the Voronoi cell.
_STEPS = np.array([(i, j, k) for i in (0, 1) for j in (0, 1, -1) for k in (0, 1, -1) if (i, j, k) > (0, 0, 0)], float)


@kernel
def dot(vectors: Floats, i: int, j: int) -> float:
    """The dot product of two rows."""
    return vectors[i, 0] * vectors[j, 0] + vectors[i, 1] * vectors[j, 1] + vectors[i, 2] * vectors[j, 2]


@kernel
def determinant(m: Floats) -> float:
    """The signed volume of a cell. It is zero for a molecule's lattice."""
    return (
        m[0, 0] * (m[1, 1] * m[2, 2] - m[1, 2] * m[2, 1])
        + m[0, 1] * (m[1, 2] * m[2, 0] - m[1, 0] * m[2, 2])
        + m[0, 2] * (m[1, 0] * m[2, 1] - m[1, 1] * m[2, 0])
    )


@kernel
def dual(cell: Floats) -> Floats:
    """The reciprocal basis without 2π: the dot product of row k with a position is its k-th fractional coordinate."""
    result = np.empty((3, 3))
    volume = determinant(cell)
    for k in range(3):
        u, v = (k + 1) % 3, (k + 2) % 3
        for x in range(3):
            y, z = (x + 1) % 3, (x + 2) % 3
            result[k, x] = (cell[u, y] * cell[v, z] - cell[u, z] * cell[v, y]) / volume
    return result


@kernel
def fraction(duals: Floats, axis: int, positions: Floats, site: int) -> float:
    """One fractional coordinate of a site."""
    return (
        duals[axis, 0] * positions[site, 0] + duals[axis, 1] * positions[site, 1] + duals[axis, 2] * positions[site, 2]
    )


@kernel
def reduce_lattice(lattice: Floats) -> Floats:
    """A Minkowski-reduced basis, shortest vector first. Each step shortens one vector by a multiple of others."""
    cell = np.empty((3, 3))
    for k in range(3):
        for x in range(3):
            cell[k, x] = lattice[k, x]
    for _ in range(_MAX_PASSES):
        shortened = False
        for k in range(3):
            u, v = (k + 1) % 3, (k + 2) % 3
            uu, uv, vv = dot(cell, u, u), dot(cell, u, v), dot(cell, v, v)
            for p, q in ((1.0, 0.0), (0.0, 1.0), (1.0, 1.0), (1.0, -1.0)):
                steps = (p * dot(cell, k, u) + q * dot(cell, k, v)) / (p * uu + 2 * p * q * uv + q * q * vv)
                # The margin over a half keeps rounding errors from swapping tied vectors for ever.
                if 0.500001 < abs(steps) < 1e15:
                    shortened = True
                    for x in range(3):
                        cell[k, x] -= np.rint(steps) * (p * cell[u, x] + q * cell[v, x])
        if not shortened:
            break
    if shortened:  # Only rounding errors keep a cell from settling. Validation rejects this one as flat.
        return np.zeros((3, 3))
    for k in (0, 1, 0):
        if dot(cell, k, k) > dot(cell, k + 1, k + 1):
            for x in range(3):
                cell[k, x], cell[k + 1, x] = cell[k + 1, x], cell[k, x]
    return cell


@kernel
def short_vectors(cell: Floats) -> Floats:
    """The vectors to the 13 neighbouring cells, one of each ± pair."""
    vectors = np.empty((13, 3))
    for s in range(13):
        for x in range(3):
            vectors[s, x] = _STEPS[s, 0] * cell[0, x] + _STEPS[s, 1] * cell[1, x] + _STEPS[s, 2] * cell[2, x]
    return vectors


@kernel
def nearest_image(steps: Floats, x: float, y: float, z: float) -> tuple[float, float, float]:
    """The shortest vector that differs from (x, y, z) by a lattice vector. ``steps`` is from ``short_vectors``."""
    for _ in range(_MAX_PASSES):
        moved = False
        for s in range(13):
            along, square = x * steps[s, 0] + y * steps[s, 1] + z * steps[s, 2], dot(steps, s, s)
            if abs(along) > 0.500000001 * square:
                moved = True
                count = np.rint(along / square)
                x, y, z = x - count * steps[s, 0], y - count * steps[s, 1], z - count * steps[s, 2]
        if not moved:
            break
    return x, y, z


@kernel
def reduced_bases(lattice: Floats, bases: Floats) -> int:
    """Write every best basis of a lattice into ``bases`` (96, 3, 3), and return how many there are.

    The best bases have the least sum of squared lengths; then, as in Niggli's cell, angles that are all acute or all
    not acute; then the largest sum of dot products. A symmetric lattice has several. Order and overall sign are free.
    """
    cell = reduce_lattice(lattice)
    vectors = short_vectors(cell)
    slack = BASIS_TOLERANCE * dot(cell, 0, 0)
    longest = dot(cell, 0, 0) + dot(cell, 1, 1) + dot(cell, 2, 2) + slack
    volume = abs(determinant(cell))
    count = 0
    for a in range(13):
        for b in range(a):
            left = longest - dot(vectors, a, a) - dot(vectors, b, b)
            for c in range(b if left > 0 else 0):
                if dot(vectors, c, c) > left:
                    continue
                ab, ac, bc = dot(vectors, a, b), dot(vectors, a, c), dot(vectors, b, c)
                # Turning round a vector that is at right angles to the others changes nothing.
                right = 1e-9 * math.sqrt(slack * longest)
                turn_b = max(abs(ab), abs(bc)) > right
                turn_c = max(abs(ac), abs(bc)) > right and (max(abs(ab), abs(ac)) > right)
                for p in (1.0, -1.0):
                    for q in (1.0, -1.0):
                        acute = int(p * ab > slack) + int(q * ac > slack) + int(p * q * bc > slack)
                        if acute == 1 or acute == 2 or (p < 0 and not turn_b) or (q < 0 and not turn_c):
                            continue
                        for x in range(3):
                            bases[count, 0, x] = vectors[a, x]
                            bases[count, 1, x] = p * vectors[b, x]
                            bases[count, 2, x] = q * vectors[c, x]
                        if 0.5 * volume < abs(determinant(bases[count])) < 1.5 * volume:
                            count += 1
    best = -math.inf
    for i in range(count):
        best = max(best, _sum_of_products(bases[i]))
    kept = 0
    for i in range(count):
        if _sum_of_products(bases[i]) >= best - 3 * slack:
            for k in range(3):
                for x in range(3):
                    bases[kept, k, x] = bases[i, k, x]
            kept += 1
    return kept


@kernel
def _sum_of_products(cell: Floats) -> float:
    return dot(cell, 0, 1) + dot(cell, 0, 2) + dot(cell, 1, 2)
