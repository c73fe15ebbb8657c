"""Error bars from two signs of trouble: disagreement among the metrics, and distance from the training structures."""

import numpy as np
from scipy.optimize import minimize

from ...core.compiled import Floats, Ints
from .. import linalg

NEIGHBORS = 3
SIGNS = 3  # With a constant.
_BLOCK_VALUES = 2**21


def nearest_places(queries: Floats, places: Floats, k: int) -> tuple[Floats, Ints]:
    """The distances to each query's ``k`` nearest places, and their positions, nearest first."""
    distances, positions = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
    squares, size = np.einsum("ij,ij->i", places, places), max(1, _BLOCK_VALUES // len(places))
    for start in range(0, len(queries), size):
        block = queries[start : start + size]
        table = squares - 2 * block @ places.T
        found = np.argpartition(table, k - 1, axis=1)[:, :k]
        values = np.take_along_axis(table, found, 1) + np.einsum("ij,ij->i", block, block)[:, None]
        order = np.lexsort((found, values))
        distances[start : start + size] = np.sqrt(np.maximum(np.take_along_axis(values, order, 1), 0))
        positions[start : start + size] = np.take_along_axis(found, order, 1)
    return distances, positions


def signs(predictions: Floats, distances: Floats) -> Floats:
    """The terms of each structure's variance, from each metric's predictions and its neighbours' distances."""
    remoteness = np.tanh(distances.mean(axis=1))
    return np.column_stack([np.ones(len(distances)), predictions.var(axis=0), remoteness**2])


def weigh_signs(terms: Floats, residuals: Floats, unseen: int) -> Floats:
    """Weigh the signs by the Laplace likelihood of leave-one-out residuals, which are in the targets' spreads.

    The weights are then scaled so that 90% intervals hold 90% of the first ``unseen`` rows, which the metrics were not
    learned from: the others' residuals are too small.
    """
    sizes = np.abs(residuals) + 1e-9
    square = sizes.mean() ** 2
    # A sign that never showed in training must not get a boundless weight.
    typical = square / (terms.mean(axis=0) + square * np.array([0, 0.01, 0.1])) / SIGNS

    def loss(logs: Floats) -> tuple[float, Floats]:
        weighted = terms * typical * np.exp(logs)
        variances = weighted.sum(axis=1)
        ratios = sizes / np.sqrt(variances)
        # A unit normal prior keeps every sign in play when rows are few.
        return (ratios + np.log(variances) / 2).sum() + logs @ logs / 2, (1 - ratios) / variances / 2 @ weighted + logs

    weights = typical * np.exp(minimize(loss, np.zeros(SIGNS), jac=True, bounds=[(-20, 20)] * SIGNS).x)
    return weights * linalg.interval_scale(sizes[:unseen], terms[:unseen] @ weights) ** 2
