"""Matrices become feature vectors.

A symmetric matrix gives its lower triangle row by row, the entries of its blocks next to each other. Any other gives
its rows one after another. Either way the padding for absent sites comes last.
"""

import math

import numpy as np

from ...core.compiled import Floats, Ints, kernel
from .ordering import order_rows, order_symmetric, shuffle_by_noise
from .storage import Matrices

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


def arrange(
    matrices: Matrices, offsets: Ints, rule: int, noise: float, seed: int, features: Floats
) -> tuple[Ints, Ints]:
    """Order each matrix and, unless ``features`` has no columns, write its vector there, padding aside.

    Returns:
        Where each row's chosen variant starts in ``matrices.values``, and the order of each row's sites.
    """
    values, starts, _, blocks, width = matrices
    chosen, orders = np.empty(len(offsets) - 1, np.int64), np.empty(offsets.item(-1), np.int64)
    _arrange(values, starts, offsets, blocks, width, rule, noise, seed, features, chosen, orders)
    return chosen, orders


@kernel
def _arrange(
    values: Floats,
    starts: Ints,
    offsets: Ints,
    blocks: int,
    width: int,
    rule: int,
    noise: float,
    seed: int,
    features: Floats,
    chosen: Ints,
    orders: Ints,
) -> None:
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
