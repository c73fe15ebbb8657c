"""Eigenvalues and singular values, by falling magnitude.

LAPACK's overhead is most of the cost for a small matrix, so small symmetric ones are done here in compiled code.
"""

import math

import numpy as np

from ...core.compiled import Floats, Ints, kernel
from .storage import Matrices

# Above this many sites, LAPACK's blocked reduction is faster.
MAX_COMPILED_SITES = 200

_BIAS = 1e-7  # Puts +x before -x whatever the rounding errors.


@kernel
def _tridiagonalize(a: Floats, work: Floats) -> None:
    """Householder reduction, which destroys ``a``. ``work`` gets the diagonal, then the squared off-diagonal."""
    n = len(a)
    diagonal, squares, v, w = work[0], work[1], work[2], work[3]
    for m in range(n - 1, 0, -1):
        square = 0.0
        for j in range(m):
            v[j] = a[m, j]
            square += v[j] * v[j]
        diagonal[m], squares[m - 1] = a[m, m], square
        if m == 1 or square < 1e-200:
            continue
        # The reflection is I - v vᵀ / h. It turns row m into a multiple of the unit vector m - 1.
        length = math.copysign(math.sqrt(square), v[m - 1])
        h = square + v[m - 1] * length
        v[m - 1] += length
        overlap = 0.0
        for i in range(m):
            total = 0.0
            for j in range(m):
                total += a[i, j] * v[j]
            w[i] = total / h
            overlap += w[i] * v[i]
        for i in range(m):
            w[i] -= overlap / (2 * h) * v[i]
        for i in range(m):
            vi, wi = v[i], w[i]
            for j in range(m):
                a[i, j] -= vi * w[j] + wi * v[j]
    diagonal[0] = a[0, 0]


@kernel
def _diagonalize(d: Floats, squares: Floats, n: int) -> None:
    """Turn a tridiagonal matrix's diagonal into its eigenvalues, by Pal, Walker and Kahan's root-free QR steps."""
    negligible = 0.0
    for i in range(n):
        negligible = max(negligible, 1e-32 * (d[i] * d[i] + (squares[i - 1] if i else 0.0)))
    last = n - 1
    while last > 0:
        first = last
        while first > 0 and squares[first - 1] > negligible:
            first -= 1
        if first == last:
            last -= 1
            continue
        half = (d[last - 1] - d[last]) / 2
        shift = d[last] - squares[last - 1] / (half + math.copysign(math.sqrt(half * half + squares[last - 1]), half))
        cos2, sin2, gamma = 1.0, 0.0, d[first] - shift
        p = gamma * gamma
        for i in range(first, last):
            r = p + squares[i]
            if i > first:
                squares[i - 1] = sin2 * r
            before, previous = cos2, gamma
            cos2, sin2 = p / r, squares[i] / r
            scaled = p * (d[i + 1] - shift) - squares[i] * previous
            gamma = scaled / r
            d[i] = previous + (d[i + 1] - gamma)
            p = gamma * scaled / p if cos2 > 1e-100 else before * squares[i]
        squares[last - 1], d[last] = sin2 * p, shift + gamma


@kernel
def _magnitude(eigenvalue: float) -> float:
    return abs(eigenvalue) + _BIAS * eigenvalue


@kernel
def _small_spectra(values: Floats, chosen: Ints, offsets: Ints, features: Floats) -> bool:
    """Write the eigenvalues of the small matrices, destroying them. Return whether there are larger ones."""
    work, any_large = np.empty((4, MAX_COMPILED_SITES)), False
    for row in range(len(chosen)):
        n = offsets[row + 1] - offsets[row]
        any_large |= n > MAX_COMPILED_SITES
        if 0 < n <= MAX_COMPILED_SITES:
            _tridiagonalize(values[chosen[row] : chosen[row] + n * n].reshape(n, n), work)
            _diagonalize(work[0], work[1], n)
            for i in range(n):
                place = i
                while place > 0 and _magnitude(features[row, place - 1]) < _magnitude(work[0, i]):
                    features[row, place] = features[row, place - 1]
                    place -= 1
                features[row, place] = work[0, i]
    return any_large


def by_magnitude(eigenvalues: Floats) -> Ints:
    """The order of falling magnitude."""
    return (-abs(eigenvalues) - _BIAS * eigenvalues).argsort()


def write_spectra(matrices: Matrices, chosen: Ints, offsets: Ints, features: Floats) -> None:
    """Write each matrix's eigenvalues or, if it is not square, singular values. This may destroy the matrices."""
    symmetric = matrices.blocks == 1
    if symmetric and not _small_spectra(matrices.values, chosen, offsets, features):
        return
    sizes = np.diff(offsets)
    for n in set(sizes.tolist()) - {0}:
        rows = np.flatnonzero(sizes == n)
        if not symmetric:
            stack = np.array([matrices.at(start, n) for start in chosen[rows].tolist()])
            features[rows, : min(stack.shape[1:])] = np.linalg.svd(stack, compute_uv=False)
        elif n > MAX_COMPILED_SITES:
            for row in rows:
                eigenvalues = np.asarray(np.linalg.eigvalsh(matrices.at(chosen[row], n)), float)
                features[row, :n] = eigenvalues[by_magnitude(eigenvalues)]
