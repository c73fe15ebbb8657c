"""Eigenvalues and singular values, by falling magnitude."""

import numpy as np

from ...core.compiled import Floats, Ints, kernel
from .storage import Matrices

_BIAS = 1e-7  # Puts +x before -x whatever the rounding errors.


def by_magnitude(eigenvalues: Floats) -> Ints:
    """The order of falling magnitude."""
    return (-abs(eigenvalues) - _BIAS * eigenvalues).argsort()


@kernel
def _write_eigenvalues(values: Floats, chosen: Ints, offsets: Ints, features: Floats) -> None:
    """LAPACK is called from compiled code because numpy's own overhead exceeds the cost of a small molecule."""
    for row in range(len(chosen)):
        n = offsets[row + 1] - offsets[row]
        if n == 0:
            continue
        rising = np.linalg.eigvalsh(values[chosen[row] : chosen[row] + n * n].reshape(n, n))
        low, high = 0, n - 1
        for k in range(n):  # The largest magnitude that is left is at one of the two ends.
            if abs(rising[high]) + _BIAS * rising[high] >= abs(rising[low]) + _BIAS * rising[low]:
                features[row, k], high = rising[high], high - 1
            else:
                features[row, k], low = rising[low], low + 1


def write_spectra(matrices: Matrices, chosen: Ints, offsets: Ints, features: Floats) -> None:
    """Write each matrix's eigenvalues or, if it is not square, singular values."""
    if matrices.blocks == 1:
        _write_eigenvalues(matrices.values, chosen, offsets, features)
        return
    sizes = np.diff(offsets)
    for n in set(sizes.tolist()) - {0}:
        rows = np.flatnonzero(sizes == n)
        stack = np.array([matrices.at(start, n) for start in chosen[rows].tolist()])
        features[rows, : min(stack.shape[1:])] = np.linalg.svd(stack, compute_uv=False)
