"""Error bars from three signs of trouble, weighed on the training rows' leave-one-out residuals.

The signs are disagreement among the metrics, large residuals of similar training structures, and distance from them.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ..geometry.compiled import Floats, Ints
from . import linalg

NEIGHBORS = 12
SIGNS = 4  # With a constant.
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


def _signs(predictions: Floats, distances: Floats, residuals: Floats) -> Floats:
    """The terms of a variance. ``distances`` and ``residuals`` are those of each row's neighbours."""
    # The last neighbour has no weight, so the result does not jump when another takes its place.
    weights = distances[:, -1:] - distances + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    local = (weights * np.abs(residuals)).sum(axis=1)
    remoteness = distances[:, :3].mean(axis=1)
    return np.column_stack([np.ones(len(local)), predictions.var(axis=0), local**2, np.tanh(remoteness) ** 2])


class ErrorModel(NamedTuple):
    """The variance of a prediction is its signs times ``weights``. ``residuals`` are those of the training ``rows``."""

    rows: Ints
    residuals: Floats
    weights: Floats

    def std(self, predictions: Floats, queries: Floats, places: Floats) -> Floats:
        """``predictions`` has a row for each metric, and ``places`` one for each of ``rows``."""
        distances, neighbors = nearest_places(queries, places, min(NEIGHBORS, len(places)))
        return np.sqrt(_signs(predictions, distances, self.residuals[neighbors]) @ self.weights)


def fit_error_model(rows: Ints, residuals: Floats, places: Floats, unseen: int) -> ErrorModel:
    """Weigh the signs by Laplace likelihood, and scale them so that 90% intervals hold 90% of the residuals.

    ``residuals`` has a row for each metric. The scale is set on the first ``unseen`` rows, which the metrics were not
    learned from: the others' residuals are too small.
    """
    errors = residuals.mean(axis=0)
    distances, neighbors = nearest_places(places, places, min(NEIGHBORS + 1, len(places)))
    others = np.argsort(neighbors == np.arange(len(places))[:, None], axis=1, kind="stable")[:, :-1]
    signs = _signs(
        residuals, np.take_along_axis(distances, others, 1), errors[np.take_along_axis(neighbors, others, 1)]
    )
    sizes = np.abs(errors) + 1e-9
    typical = sizes.mean() ** 2 / (signs.mean(axis=0) + 1e-18) / SIGNS

    def loss(logs: Floats) -> tuple[float, Floats]:
        terms = signs * typical * np.exp(logs)
        variances = terms.sum(axis=1)
        ratios = sizes / np.sqrt(variances)
        # A unit normal prior keeps every sign in play when rows are few.
        return (ratios + np.log(variances) / 2).sum() + logs @ logs / 2, (1 - ratios) / variances / 2 @ terms + logs

    weights = typical * np.exp(minimize(loss, np.zeros(SIGNS), jac=True, bounds=[(-20, 20)] * SIGNS).x)
    return ErrorModel(rows, errors, weights * linalg.interval_scale(sizes[:unseen], signs[:unseen] @ weights) ** 2)
