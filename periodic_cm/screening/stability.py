"""The probability that a crystal lies on or below the true hull, when its energy and the hull are both estimates."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from ..core.compiled import Floats
from .hull import Hull

# Errors follow Student's t, scaled so that ±1.645 standard deviations hold 90%, as the models are calibrated.
_FREEDOM = 3
_T_PER_STD = stdtrit(_FREEDOM, 0.95) / ndtri(0.95)

Gaps = tuple[tuple[float, float], ...]
COMPLETE: Gaps = ((0.0, 1.0),)
# How far, in eV/atom, the hull of all the Materials Project lies below that of the bundled model's training labels,
# and for which share of compositions. Measured at 2928 compositions of training systems that were left out of both.
BUNDLED_GAPS: Gaps = (
    (0, 0.802),
    (0.003, 0.04),
    (0.01, 0.053),
    (0.03, 0.04),
    (0.1, 0.031),
    (0.3, 0.011),
    (1, 0.023),
)


class Reference(NamedTuple):
    """A hull, and how it departs from the true one.

    Attributes:
        error: The mean absolute error of its energies, in eV/atom.
        gaps: Pairs of how much lower the phases that it lacks would put it, and the probability of that.
    """

    hull: Hull
    error: float = 0.0
    gaps: Gaps = COMPLETE

    def p_stable(self, e_above_hull: Floats, std: Floats) -> Floats:
        """The probability that the true energy is no higher than the true hull."""
        # With these tails, the mean absolute error is 0.77 of the calibrated standard deviation.
        scale = np.maximum(np.hypot(std, self.error / 0.77), 1e-9) / _T_PER_STD
        total = sum(share * stdtr(_FREEDOM, -(e_above_hull + gap) / scale) for gap, share in self.gaps)
        return np.minimum(total, 1)
