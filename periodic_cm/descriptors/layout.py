"""Matrices become feature vectors.

A symmetric matrix gives its lower triangle row by row, the entries of its blocks next to each other. Any other gives
its rows one after another. Either way the padding for absent sites comes last.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..geometry.compiled import Floats, Ints, kernel
from .matrices import Matrices
from .ordering import order_rows, order_symmetric, shuffle_by_noise

# How sites are ordered.
AS_GIVEN, CANONICAL, NOISY = range(3)


def vector_length(n: int | Ints, blocks: int, width: int) -> int | Ints:
    """The number of features of ``n`` sites."""
    return n * (n + 1) // 2 * blocks + n * width


@kernel
def _merged_blocks(matrices: Floats, blocks: int) -> Floats:
    """One symmetric matrix whose rows have the norms of the rows of all blocks."""
    n = matrices.shape[1]
    merged = np.empty((1, n, n))
    for i in range(n):
        for j in range(n):
            square = 0.0
            for c in range(blocks):
                square += matrices[0, i, c * n + j] ** 2
            merged[0, i, j] = math.sqrt(square)
    return merged


@kernel
def arrange(
    values: Floats,
    starts: Ints,
    offsets: Ints,
    blocks: int,
    width: int,
    rule: int,
    noise: float,
    seed: int,
    features: Floats,
) -> tuple[Ints, Ints]:
    """Order each matrix and, unless ``features`` has no columns, write its vector there, padding aside.

    Returns:
        Where each row's chosen variant starts in ``values``, and the order of each row's sites.
    """
    chosen, orders = np.empty(len(offsets) - 1, np.int64), np.empty(offsets[-1], np.int64)
    for row in range(len(offsets) - 1):
        order = orders[offsets[row] : offsets[row + 1]]
        n, variant = len(order), 0
        chosen[row] = starts[row]
        if n == 0:
            continue
        columns = n * blocks + width
        variants = (starts[row + 1] - starts[row]) // (n * columns)
        matrices = values[starts[row] : starts[row + 1]].reshape(variants, n, columns)
        if rule != AS_GIVEN and width:
            order_rows(matrices, order)
        elif rule != AS_GIVEN or variants > 1:
            variant = order_symmetric(matrices if blocks == 1 else _merged_blocks(matrices, blocks), order)
        if rule == AS_GIVEN:
            for i in range(n):
                order[i] = i
        elif rule == NOISY:
            shuffle_by_noise(matrices[variant], order, noise, seed)
        chosen[row] += variant * n * columns
        if features.shape[1]:
            flatten(matrices[variant], order, blocks, width, features[row])
    return chosen, orders


@kernel
def flatten(matrix: Floats, order: Ints, blocks: int, width: int, vector: Floats) -> None:
    """Write one matrix as a vector, with its sites in the given order."""
    n, k = len(order), 0
    for i in range(n):
        row = matrix[order[i]]
        for j in range(width):
            vector[k + j] = row[j]
        for c in range(blocks):
            for j in range(i + 1):
                vector[k + j * blocks + c] = row[c * n + order[j]]
        k += width + (i + 1) * blocks


def spectra(stack: Floats, symmetric: bool) -> Floats:
    """The eigenvalues of a stack of symmetric matrices, or else the singular values, by falling magnitude."""
    if not symmetric:
        return np.asarray(np.linalg.svd(stack, compute_uv=False))
    eigenvalues = np.asarray(np.linalg.eigvalsh(stack), float)
    return np.take_along_axis(eigenvalues, by_magnitude(eigenvalues), axis=-1)


def by_magnitude(eigenvalues: Floats) -> NDArray[np.intp]:
    """The order of falling magnitude. The bias puts +x before -x whatever the rounding errors."""
    return np.argsort(-np.abs(eigenvalues) - 1e-7 * eigenvalues, axis=-1)


def write_spectra(matrices: Matrices, chosen: Ints, sizes: Ints, features: Floats) -> None:
    """Write each matrix's spectrum, padding aside. Matrices of one size share a call to LAPACK."""
    for n in set(sizes.tolist()) - {0}:
        rows = np.flatnonzero(sizes == n)
        stack = [matrices.at(start, n) for start in chosen[rows].tolist()]
        found = spectra(stack[0][None] if len(stack) == 1 else np.array(stack), matrices.blocks == 1)
        features[rows, : found.shape[1]] = found
