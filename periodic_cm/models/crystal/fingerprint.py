"""Gaussian kernel ridge regression on the fingerprint. It has little to learn, so it helps where rows are few."""

from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import euclidean_distances

from ...core.compiled import Floats
from ...descriptors.sites.moments import moments
from .. import linalg
from .graphs import Graphs
from .kernel.metric import label_patterns
from .sites import STEP, Mask
from .training_set import TrainingSet

MAX_ROWS = 1200
# The squared widths and the noises that are tried. Points have a mean square distance of about 2.
_WIDTHS, _NOISES = (2.0, 8.0, 32.0), (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
_POINT_STEP = 2.0**-14


def _fingerprints(graphs: Graphs, used: Mask) -> Floats:
    return np.hstack([moments(graphs.offsets, graphs.weights, graphs.features * (STEP * used)), graphs.columns])


@dataclass
class FingerprintKernel:
    """A row's point is ``(fingerprint - center) * unit``, with its further columns last.

    Attributes:
        used: Which site features enter the fingerprint.
        points: The training rows' points, in steps of 2⁻¹⁴.
        widths: Each output's squared width.
        coefficients: (training rows, outputs).
    """

    name: ClassVar[str] = "fingerprint"
    used: Mask
    center: Floats
    unit: Floats
    points: NDArray[np.int16]
    widths: Floats
    coefficients: Floats

    def site_values(self, graphs: Graphs, n_jobs: int | None) -> tuple[Floats, None]:
        """(1, sites, outputs): each site has its row's outputs."""
        queries = (_fingerprints(graphs, self.used) - self.center) * self.unit
        squares, values = euclidean_distances(queries, self.points * _POINT_STEP, squared=True), []
        for width, coefficients in zip(self.widths, self.coefficients.T, strict=True):
            values.append((np.exp(-squares / (2 * width)) + 1) @ coefficients)
        return np.column_stack(values)[None, graphs.owners], None


def train_fingerprint(data: TrainingSet) -> tuple[FingerprintKernel, Floats]:
    """Return the model, and (1, rows, outputs): the prediction of each row by the model without its group."""
    table, labelled = _fingerprints(data.graphs, data.used), np.flatnonzero(data.labelled)
    center, count = table.mean(axis=0), data.graphs.columns.shape[1]
    # Together, the further columns count a third as much as the structure.
    shares = np.r_[np.full(table.shape[1] - count, 1 / (table.shape[1] - count)), np.full(count, 0.3 / max(count, 1))]
    unit = np.sqrt(shares) / (table.std(axis=0) + 0.02)
    points = np.rint(np.clip((table[labelled] - center) * unit / _POINT_STEP, -32767, 32767)).astype(np.int16)
    squares, labels = euclidean_distances(points * _POINT_STEP, squared=True), data.labels[labelled]
    widths, coefficients, predictions = np.ones(labels.shape[1]), np.zeros(labels.shape), np.zeros(data.labels.shape)
    for rows, columns in label_patterns(labels):
        y, samples, least = labels[np.ix_(rows, columns)], labelled[rows], np.inf
        for width, noise in product(_WIDTHS, _NOISES):
            matrix = np.exp(-squares[np.ix_(rows, rows)] / (2 * width)) + 1
            factor = linalg.cholesky(matrix, noise / data.weights[samples])
            solution = linalg.solve(factor, y)
            residuals = linalg.leave_groups_out(linalg.invert_factor(factor), y, data.groups[samples])[0]
            counted = data.weights[samples] * ~data.held_out[samples]
            error = float(counted @ np.abs(residuals) @ data.emphasis[columns])
            if error < least:
                least, widths[columns], coefficients[np.ix_(rows, columns)] = error, width, solution
                predictions[np.ix_(samples, columns)] = y - residuals
    return FingerprintKernel(data.used, center, unit, points, widths, coefficients), predictions[None]
