"""Kernel ridge regression on the fingerprint. It has little to learn, so it helps where rows are few."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from ...core.compiled import Floats, Ints
from ...descriptors.sites.moments import moments
from .. import linalg
from ..robust import RobustSolution, softened
from .graphs import Graphs
from .kernel.metric import label_patterns
from .sites import STEP, Mask
from .training_set import TrainingSet

# The squared width, and the noises that are tried. Points have a mean square distance of about 2.
_WIDTH, _NOISES = 16.0, (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)
_LEAST_RELEVANCE = 0.2
_POINT_STEP = 2.0**-14


def fingerprints(graphs: Graphs, used: Mask) -> Floats:
    """Each row's moments of the ``used`` site features, then its further columns."""
    return np.hstack([moments(graphs.offsets, graphs.weights, graphs.features * (STEP * used)), graphs.columns])


def _kernel(queries: Floats, stored: NDArray[np.int16], width: float, gaussian: bool) -> Floats:
    points = stored * _POINT_STEP
    squares = (
        np.maximum((queries**2).sum(axis=1)[:, None] + (points**2).sum(axis=1) - 2 * queries @ points.T, 0) / width
    )
    return 1 + (np.exp(-squares / 2) if gaussian else (1 + np.sqrt(squares)) * np.exp(-np.sqrt(squares)))


@dataclass
class FingerprintKernel:
    """A row's point is ``(fingerprint - center) * unit``, with its further columns last.

    Attributes:
        used: Which site features enter the fingerprint.
        points: The training rows' points, in steps of 2⁻¹⁴.
        widths: Each output's squared width.
        coefficients: (training rows, outputs).
        gaussian: The kernel is a Gaussian, as in some stored models, and not Matérn's (1 + r) exp(−r).
    """

    name: ClassVar[str] = "fingerprint"
    used: Mask
    center: Floats
    unit: Floats
    points: NDArray[np.int16]
    widths: Floats
    coefficients: Floats
    gaussian: bool

    def site_values(self, graphs: Graphs, n_jobs: int | None) -> tuple[Floats, None]:
        """(1, sites, outputs): each site has its row's outputs."""
        queries = (fingerprints(graphs, self.used) - self.center) * self.unit
        values = np.empty((len(queries), len(self.widths)))
        for width in np.unique(self.widths).tolist():
            outputs = self.widths == width
            values[:, outputs] = _kernel(queries, self.points, width, self.gaussian) @ self.coefficients[:, outputs]
        return values[None, graphs.owners], None


def _relevance(table: Floats, labels: Floats) -> Floats:
    """How much each column of the table counts: more, the better it correlates with some output."""
    correlations = np.zeros(table.shape[1])
    for y in labels.T:
        if (known := np.isfinite(y)).any():
            x, y = table[known] - table[known].mean(axis=0), y[known] - y[known].mean()
            lengths = np.linalg.norm(x, axis=0) * np.linalg.norm(y)
            correlations = np.maximum(correlations, np.abs(y @ x) / (lengths + 1e-9))
    return _LEAST_RELEVANCE + correlations


def _solve(matrix: Floats, noise: Floats, y: Floats, groups: Ints) -> RobustSolution:
    factor = linalg.cholesky(matrix.copy(), noise)
    coefficients = linalg.solve(factor, y)
    return RobustSolution(
        coefficients, np.empty(0, np.int64), *linalg.leave_groups_out(linalg.invert_factor(factor), y, groups)
    )


def train_fingerprint(data: TrainingSet) -> tuple[FingerprintKernel, Floats]:
    """Return the model, and (1, rows, outputs): the prediction of each row by the model without its group."""
    table, labelled = fingerprints(data.graphs, data.used), np.flatnonzero(data.labelled)
    center, count = table.mean(axis=0), data.graphs.columns.shape[1]
    shares = _relevance(table[~data.held_out], data.labels[~data.held_out])
    own, further = np.split(shares, [len(shares) - count])
    # Together, the further columns count a third as much as the structure.
    unit = np.sqrt(np.r_[own / own.sum(), 0.3 * further / further.sum()]) / (table.std(axis=0) + 0.02)
    points = np.rint(np.clip((table[labelled] - center) * unit / _POINT_STEP, -32767, 32767)).astype(np.int16)
    whole, labels = _kernel(points * _POINT_STEP, points, _WIDTH, False), data.labels[labelled]
    coefficients, predictions = np.zeros(labels.shape), np.zeros(data.labels.shape)
    for rows, columns in label_patterns(labels):
        if len(rows):
            matrix, y, samples = whole[np.ix_(rows, rows)], labels[np.ix_(rows, columns)], labelled[rows]
            weights, groups = data.weights[samples], data.groups[samples]
            tried = [_solve(matrix, noise / weights, y, groups) for noise in _NOISES]
            counted = weights * ~data.held_out[samples]
            losses = (np.abs(each.residuals) ** (2 if data.classes else 1) for each in tried)
            best = np.argmin([counted @ loss @ data.emphasis[columns] for loss in losses])
            solution = softened(matrix, _NOISES[best] / weights, y, groups, tried[best])
            coefficients[np.ix_(rows, columns)] = solution.coefficients
            predictions[np.ix_(samples, columns)] = y - solution.residuals
    widths = np.full(labels.shape[1], _WIDTH)
    return FingerprintKernel(data.used, center, unit, points, widths, coefficients, False), predictions[None]
