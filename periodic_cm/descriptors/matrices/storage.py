"""What every representation hands on: the matrices of a batch in one flat array."""

from typing import NamedTuple

import numpy as np

from ...core.compiled import Floats, Ints, kernel

BOHRS_PER_ANGSTROM = 1 / 0.529177210544  # CODATA 2022

_ONE = np.ones(1, np.int64)
_NO_DERIVATIVES = np.empty((0, 5))


class Matrices(NamedTuple):
    """The matrices of a batch. One of n sites has n rows and ``n * blocks + width`` columns.

    Attributes:
        values: All entries, matrix by matrix and row by row.
        starts: Row ``r`` of the batch owns ``values[starts[r]:starts[r + 1]]``. That holds several matrices, its
            variants, if the crystal has several equally good bases.
        derivatives: Empty unless asked for. An entry depends on one vector between two sites. Its row here holds
            the derivative by that vector (per Å), then the sites that the vector starts and ends at.
        blocks: The number of symmetric n × n blocks, side by side.
        width: The number of columns of a matrix whose columns are not sites. Then ``blocks`` is 0.
    """

    values: Floats
    starts: Ints
    derivatives: Floats
    blocks: int = 1
    width: int = 0

    def at(self, start: int, n: int) -> Floats:
        """A view of the matrix of ``n`` sites that begins at ``values[start]``."""
        columns = n * self.blocks + self.width
        return self.values[start : start + n * columns].reshape(n, columns)


def blank_matrices(
    offsets: Ints, with_derivatives: bool, blocks: int = 1, width: int = 0, variants: Ints = _ONE
) -> Matrices:
    """Zeros for a kernel to fill. ``variants`` counts each row's matrices; by default there is one."""
    starts = np.empty(len(offsets), np.int64)
    size = _count_entries(offsets, blocks, width, variants, starts)
    return Matrices(np.zeros(size), starts, np.zeros((size, 5)) if with_derivatives else _NO_DERIVATIVES, blocks, width)


@kernel
def _count_entries(offsets: Ints, blocks: int, width: int, variants: Ints, starts: Ints) -> int:
    starts[0] = 0
    for row in range(len(offsets) - 1):
        n = offsets[row + 1] - offsets[row]
        starts[row + 1] = starts[row] + n * (n * blocks + width) * variants[row % len(variants)]
    return starts[-1]


@kernel
def set_derivative(derivatives: Floats, entry: int, i: int, j: int, x: float, y: float, z: float) -> None:
    """Record an entry's derivative by the vector from site i to site j."""
    derivatives[entry, 0], derivatives[entry, 1], derivatives[entry, 2] = x, y, z
    derivatives[entry, 3], derivatives[entry, 4] = i, j


@kernel
def set_pair_derivative(derivatives: Floats, start: int, n: int, i: int, j: int, x: float, y: float, z: float) -> None:
    """``set_derivative`` for both of a pair's entries in the symmetric matrix at ``start``."""
    set_derivative(derivatives, start + i * n + j, i, j, x, y, z)
    set_derivative(derivatives, start + j * n + i, i, j, x, y, z)


_SELF_TERMS = 0.5 * np.arange(119) ** 2.4


@kernel
def self_term(charge: float) -> float:
    """The diagonal of Faber et al.'s Eqs. 14 and 23, 0.5 Z^2.4: a fit to the energy of the free atom."""
    return _SELF_TERMS[int(charge)] if charge == int(charge) else 0.5 * charge**2.4
