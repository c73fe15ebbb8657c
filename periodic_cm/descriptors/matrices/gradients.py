"""Derivatives of features by positions, from the derivatives of a matrix's entries."""

import numpy as np

from ...core.compiled import Floats, Ints, kernel
from .layout import flatten
from .spectra import by_magnitude


@kernel
def _add_derivative(derivatives: Floats, entry: int, weight: float, gradient: Floats, feature: int) -> None:
    i, j = int(derivatives[entry, 3]), int(derivatives[entry, 4])
    if i != j:
        for x in range(3):
            gradient[i, x, feature] -= weight * derivatives[entry, x]
            gradient[j, x, feature] += weight * derivatives[entry, x]


@kernel
def vector_gradient(derivatives: Floats, order: Ints, blocks: int, width: int, gradient: Floats) -> None:
    """Add the derivative of the flattened matrix to ``gradient`` (sites, 3, features)."""
    n = len(order)
    # Flattening the entries' own numbers tells which entry each feature is.
    numbers = np.empty((n, n * blocks + width))
    for entry in range(numbers.size):
        numbers.flat[entry] = entry
    entries = np.empty(n * (n + 1) // 2 * blocks + n * width)
    flatten(numbers, order, blocks, width, entries)
    for feature in range(len(entries)):
        _add_derivative(derivatives, int(entries[feature]), 1.0, gradient, feature)


@kernel
def matrix_gradient(derivatives: Floats, gradient: Floats) -> None:
    """Add the derivative of each entry to ``gradient`` (sites, 3, entries)."""
    for entry in range(gradient.shape[2]):
        _add_derivative(derivatives, entry, 1.0, gradient, entry)


@kernel
def _project(derivatives: Floats, left: Floats, right: Floats, symmetric: bool, gradient: Floats) -> None:
    columns, count = right.shape
    weights = np.empty(count)
    for row in range(len(left)):
        for column in range(row if symmetric else columns):
            entry = row * columns + column
            i, j = int(derivatives[entry, 3]), int(derivatives[entry, 4])
            for k in range(count):
                weights[k] = (1 + symmetric) * left[row, k] * right[column, k]
            for x in range(3 if i != j else 0):
                derivative, start, end = derivatives[entry, x], gradient[i, x], gradient[j, x]
                for k in range(count):
                    start[k] -= derivative * weights[k]
                for k in range(count):
                    end[k] += derivative * weights[k]


def spectrum_gradient(matrix: Floats, derivatives: Floats, symmetric: bool, gradient: Floats) -> None:
    """Add the derivative of each eigenvalue or singular value: uᵀ (dM) v, with its left and right vectors."""
    if symmetric:
        eigenvalues, vectors = np.linalg.eigh(matrix)
        left = right = np.ascontiguousarray(vectors.take(by_magnitude(eigenvalues), axis=1))
    else:
        left, _, transposed = np.linalg.svd(matrix, full_matrices=False)
        left, right = np.ascontiguousarray(left), np.ascontiguousarray(transposed.T)
    _project(derivatives, left, right, symmetric, gradient)
