"""Eigenvalues and singular values, by falling magnitude."""

import numpy as np

from ...core.compiled import Floats, Ints
from .storage import Matrices

_BIAS = 1e-7  # Puts +x before -x whatever the rounding errors.


def by_magnitude(eigenvalues: Floats) -> Ints:
    """The order of falling magnitude, along the last axis."""
    return (-abs(eigenvalues) - _BIAS * eigenvalues).argsort()


def write_spectra(matrices: Matrices, chosen: Ints, sizes: Ints, features: Floats) -> None:
    """Write each matrix's eigenvalues or, if it is not square, singular values. Those of one size share a call."""
    for n in set(sizes.tolist()) - {0}:
        rows = (sizes == n).nonzero()[0]
        stack = np.array([matrices.at(start, n) for start in chosen[rows].tolist()])
        if matrices.blocks == 1:
            eigenvalues = np.asarray(np.linalg.eigvalsh(stack), float)
            features[rows, :n] = eigenvalues[np.arange(len(rows))[:, None], by_magnitude(eigenvalues)]
        else:
            features[rows, : min(stack.shape[1:])] = np.linalg.svd(stack, compute_uv=False)
