"""Error bars, calibrated on held-out samples.

A variance is a weighted sum of terms: a constant, the disagreement among the learners' members, the distance from the
training samples, the error that training met in such places, and the prediction's distance above and below the median.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import betainc, ndtri

from ...core.compiled import Floats
from ..linalg import Z_90

NEIGHBORS, TERMS = 3, 6
# Half-widths of intervals are tabulated at these levels.
LEVELS = np.r_[np.arange(0, 100) / 100, 0.995, 0.999]
NORMAL_WIDTHS = ndtri((1 + LEVELS) / 2)

# Each term's share of the variance before the held-out errors are seen, and the least typical size that it is given:
# a term that never showed in training must not get a boundless weight.
_PRIOR_SHARES = np.array([0.05, 0.4, 0.15, 0.25, 0.1, 0.05])


@dataclass
class ErrorModel:
    """The error bars of standardised predictions. Each array has an entry for each output first.

    Attributes:
        difficulty: The coefficients, for ``_descriptors``, of the logarithm of the error that training met.
        weights: (outputs, TERMS).
        widths: (outputs, 2, LEVELS): how many standard deviations an interval reaches down, and up.
    """

    difficulty: Floats
    weights: Floats
    widths: Floats

    def variances(self, predictions: Floats, disagreement: Floats, places: Floats, distances: Floats) -> Floats:
        """(samples, outputs). ``distances`` are those to each sample's nearest reference samples."""
        outputs = zip(predictions.T, disagreement.T, self.difficulty, self.weights, strict=True)
        return np.column_stack([_terms(z, d, places, distances, hard) @ weights for z, d, hard, weights in outputs])

    def reach(self, level: float) -> Floats:
        """(2, outputs): the intervals' reach down and up, in standard deviations."""
        reach = np.array([[np.interp(level, LEVELS, widths) for widths in output] for output in self.widths]).T
        return reach * max(1, np.log1p(-level) / np.log1p(-LEVELS[-1]))


def _descriptors(predictions: Floats, places: Floats) -> Floats:
    level = np.arcsinh(predictions)
    return np.column_stack([np.ones(len(places)), level, np.hypot(level, 0.3), places])


def _terms(predictions: Floats, disagreement: Floats, places: Floats, distances: Floats, difficulty: Floats) -> Floats:
    met = np.exp(2 * 2.5 * np.tanh(_descriptors(predictions, places) @ difficulty / 2.5))
    above, below, remoteness = np.maximum(predictions, 0), np.minimum(predictions, 0), np.tanh(distances.mean(axis=1))
    return np.column_stack([np.ones(len(places)), disagreement, remoteness**2, met, above**2, below**2])


def fit_difficulty(predictions: Floats, places: Floats, errors: Floats) -> Floats:
    """A ridge regression of the log errors of training samples, less their mean."""
    design = _descriptors(predictions, places)
    if len(errors) < 2:
        return np.zeros(design.shape[1])
    logs = np.log(np.abs(errors) + 0.2 * np.abs(errors).mean() + 1e-9)
    mean = design[:, 1:].mean(axis=0)
    centered = design[:, 1:] - mean
    ridge = np.r_[2.0, 2.0, np.full(places.shape[1], 3 * centered[:, 2:].var(axis=0).sum() + 1e-9)]
    slopes = np.linalg.solve(centered.T @ centered + np.diag(ridge), centered.T @ (logs - logs.mean()))
    return np.r_[-mean @ slopes, slopes]


def _weigh_terms(terms: Floats, sizes: Floats, shares: Floats) -> Floats:
    """The weights of greatest Laplace likelihood."""
    square = np.average(sizes, weights=shares) ** 2
    least = np.array([0, 0.01 * square, 0.1 * square, 0, 0.1, 0.1])
    typical = square * _PRIOR_SHARES / (terms.mean(axis=0) + least)

    def loss(logs: Floats) -> tuple[float, Floats]:
        weighted = terms * typical * np.exp(logs)
        variances = weighted.sum(axis=1)
        ratios = sizes / np.sqrt(variances)
        # A unit normal prior keeps every term in play when samples are few.
        value = shares @ (ratios + np.log(variances) / 2) + logs @ logs / 2
        return value, shares * (1 - ratios) / variances / 2 @ weighted + logs

    return typical * np.exp(minimize(loss, np.zeros(TERMS), jac=True, bounds=[(-20, 20)] * TERMS).x)


def _widths(scores: Floats, shares: Floats) -> Floats:
    """The quantiles of scores at ``LEVELS``. Past what so few scores can tell, the tail is exponential."""
    count, order = shares.sum(), np.argsort(scores)
    known = np.minimum(LEVELS, max(0.9, 1 - 2 / count))
    # Harrell and Davis's mean over the ranks varies less than any one rank. The cap keeps one huge score out of it.
    ranks, level = np.minimum(np.r_[0, shares[order].cumsum() / count], 1), np.maximum(known, 1e-9)[:, None]
    weights = np.diff(betainc(level * (count + 1), (1 - level) * (count + 1), ranks))
    caps = 3 * np.quantile(scores, known, weights=shares, method="inverted_cdf").reshape(-1, 1)
    widths = (weights * np.minimum(scores[order], caps)).sum(axis=1)
    return widths * np.where(known < LEVELS, np.log1p(-LEVELS) / np.log1p(-np.maximum(known, 0.5)), 1)


def calibrate(
    evidence: tuple[Floats, Floats, Floats, Floats],
    difficulty: Floats,
    labels: Floats,
    shares: Floats,
    added: Floats,
    bounds: Floats,
) -> tuple[Floats, Floats]:
    """One output's ``weights`` and ``widths``, so that ±1.645 standard deviations hold 90% of the held-out labels.

    Args:
        evidence: The held-out samples' predictions, disagreement, places and distances.
        difficulty: From ``fit_difficulty``.
        labels, shares: Their labels, and how much each counts, up to 1.
        added: The part of their variances that comes from elsewhere.
        bounds: The output's floor and ceiling.
    """
    errors = labels - np.clip(evidence[0], *bounds)
    terms, missed = _terms(*evidence, difficulty), errors != 0
    sizes = np.abs(errors) + (0.01 * np.abs(errors).mean() + 1e-9)
    weights = _weigh_terms(terms, sizes, shares)
    variances = terms @ weights
    own = np.sqrt(np.maximum(sizes**2 - Z_90**2 * added, 0.01 * sizes**2) / variances)
    scale = float(np.interp(0.9, LEVELS, _widths(own, shares))) / Z_90
    if np.isfinite(bounds).any() and missed.any():
        # Where nearly all labels sit on a bound and are hit exactly, the error bars must still mean something.
        scale = max(scale, float(np.median(sizes[missed] / np.sqrt(variances[missed]))) / Z_90)
    scores = errors / np.sqrt(variances * scale**2 + added)
    widths = np.array([_widths(np.abs(scores), shares)] * 2)
    for side, sign, bound in ((1, 1, bounds[0]), (0, -1, bounds[1])):
        # An interval must hold the labels that are off the bound too, however rare they are.
        if np.isfinite(bound) and (off := labels != bound).any():
            widths[side] = np.maximum(widths[side], _widths(np.maximum(sign * scores[off], 0), shares[off]))
    return weights * scale**2, widths
