"""The site kernel and its gradient, in tiles that stay in the processor's cache.

K(A, B) = Σ wi wj (1 + r) exp(−r) over the sites i of A and j of B, where r is the distance between their points.
The functions work in the precision of the points.
"""

import numpy as np

from ....core.blocks import blocks
from ....core.compiled import Floats, Ints, kernel
from ....core.threads import thread_map
from ...linalg import Array
from ..sites import Sites

TILE = 320


def _factors(points: Array) -> tuple[Array, Array]:
    """Two tables whose rows' dot products are the squared distances between the points."""
    squares, ones = np.einsum("ij,ij->i", points, points)[:, None], np.ones((len(points), 1), points.dtype)
    return np.hstack([points, ones, squares]), np.hstack([-2 * points, squares, ones])


@kernel
def _negative_roots(squares: Array) -> None:
    real = squares.dtype.type
    for i in range(squares.shape[0]):
        for j in range(squares.shape[1]):
            # The upper limit keeps products of kernel values clear of subnormal numbers, which are slow.
            squares[i, j] = -np.sqrt(min(max(squares[i, j], real(0)), real(900)))


def _decays(left: Array, right: Array) -> tuple[Array, Array]:
    """−r and exp(−r). numpy's exponential is vectorised, and numba's is not."""
    exponents = left @ right.T
    _negative_roots(exponents)
    return exponents, np.exp(exponents)


@kernel
def _add_tile(
    exponents: Array, decays: Array, weights: Array, owners: Ints, other_weights: Array, others: Ints, out: Floats
) -> None:
    """Add a tile's weighted kernel values to ``out[owner, other]``."""
    sums = np.zeros(len(others), decays.dtype)
    for i in range(len(owners)):
        weight = weights[i]
        for j in range(len(others)):
            sums[j] += weight * (decays[i, j] - exponents[i, j] * decays[i, j])
        if i + 1 == len(owners) or owners[i + 1] != owners[i]:
            row = out[owners[i]]
            for j in range(len(others)):
                row[np.uint64(others[j])] += sums[j] * other_weights[j]
                sums[j] = 0


@kernel
def _weigh_tile(
    exponents: Array,
    decays: Array,
    weights: Array,
    owners: Ints,
    other_weights: Array,
    others: Ints,
    slope: Floats,
    totals: Array,
    other_totals: Array,
) -> None:
    """Multiply ``decays`` by the sites' weights and ``slope[owner, other]``; add up the kernel values so weighted."""
    factors, sums = np.empty(len(others), decays.dtype), np.zeros(len(others), decays.dtype)
    for i in range(len(owners)):
        if i == 0 or owners[i - 1] != owners[i]:
            row = slope[owners[i]]
            for j in range(len(others)):
                factors[j] = row[np.uint64(others[j])] * other_weights[j]
        weight, total = weights[i], decays.dtype.type(0)
        for j in range(len(others)):
            decay = decays[i, j] * weight * factors[j]
            value = decay - exponents[i, j] * decay
            decays[i, j] = decay
            sums[j] += value
            total += value
        totals[i] += total
    for j in range(len(others)):
        other_totals[j] += sums[j]


@kernel
def _add_transpose(matrix: Floats) -> None:
    for first in range(0, len(matrix), 16):
        for j in range(min(first + 16, len(matrix))):
            for i in range(max(first, j), min(first + 16, len(matrix))):
                matrix[i, j] = matrix[j, i] = matrix[i, j] + matrix[j, i]


class SiteKernel:
    """The kernel among the rows of ``sites``, whose sites lie at ``points`` and count ``amplitudes`` times."""

    def __init__(self, sites: Sites, points: Array, amplitudes: Array) -> None:
        self.rows, self.points = len(sites), points
        self.weights, self.owners = (sites.weights * amplitudes).astype(points.dtype), sites.owners
        self.left, self.right = _factors(points)
        self.kept: list[tuple[slice, slice, Array, Array]] = []

    def _pair(self, a: slice, b: slice, owners: Ints) -> tuple[Array, Ints, Array, Ints]:
        # A tile on the diagonal holds each pair of sites twice.
        return self.weights[a] / (2 if a == b else 1), owners, self.weights[b], self.owners[b]

    def matrix(self, n_jobs: int | None = 1, keep: bool = False) -> Floats:
        """Return K. ``keep`` saves what ``gradient`` needs, which is two numbers for each pair of sites."""
        tiles, matrix = blocks(len(self.points), TILE), np.zeros((self.rows, self.rows))

        def strip(index: int) -> tuple[int, Floats]:
            a = tiles[index]
            owners = self.owners[a]
            out = np.zeros((owners[-1] - owners[0] + 1, owners[-1] + 1))
            for b in tiles[: index + 1]:
                exponents, decays = _decays(self.left[a], self.right[b])
                _add_tile(exponents, decays, *self._pair(a, b, owners - owners[0]), out)
                if keep:
                    self.kept.append((a, b, exponents, decays))
            return owners[0], out

        # A row can span strips, so they are added here, in a fixed order.
        for group in blocks(len(tiles), 16):
            for first, out in thread_map(strip, range(group.start, group.stop), n_jobs):
                matrix[first : first + len(out), : out.shape[1]] += out
        _add_transpose(matrix)
        return matrix

    def gradient(self, slope: Floats) -> tuple[Array, Array]:
        """Turn a loss's symmetric derivative by K into those by the points and by the amplitudes' logarithms."""
        with_ones = np.ascontiguousarray(self.left[:, :-1])
        pulls, totals = np.zeros_like(with_ones), np.zeros_like(self.weights)
        while self.kept:
            a, b, exponents, decays = self.kept.pop()
            _weigh_tile(exponents, decays, *self._pair(a, b, self.owners[a]), slope, totals[a], totals[b])
            pulls[a] += decays @ with_ones[b]
            pulls[b] += decays.T @ with_ones[a]
        return 2 * (pulls[:, :-1] - pulls[:, -1:] * self.points), 2 * totals


class Centers:
    """Fixed points, each with a coefficient for each output."""

    def __init__(self, points: Floats, coefficients: Floats) -> None:
        self.right, self.coefficients = _factors(points)[1], np.ascontiguousarray(coefficients.T)

    def expand(self, points: Floats) -> Floats:
        """(points, outputs): the sum over the centres of coefficient times kernel value."""
        left, out = _factors(points)[0], np.zeros((len(self.coefficients), len(points)))
        for a in blocks(len(points), TILE):
            for b in blocks(len(self.right), TILE**2 // (a.stop - a.start)):
                exponents, decays = _decays(left[a], self.right[b])
                for coefficients, sums in zip(self.coefficients, out, strict=True):
                    _add_expansion(exponents, decays, coefficients[b], sums[a])
        return out.T


@kernel
def _add_expansion(exponents: Array, decays: Array, coefficients: Floats, out: Floats) -> None:
    for i in range(len(out)):
        total = 0.0
        for j in range(len(coefficients)):
            total += coefficients[j] * (1 - exponents[i, j]) * decays[i, j]
        out[i] += total
