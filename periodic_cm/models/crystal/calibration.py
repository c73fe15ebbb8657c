"""From the learners' scores of classes to probabilities."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import softmax

from ...core.compiled import Floats

# A kernel's score can be negative, so scores are bent toward zero over this range.
_BEND = 0.05
# The priors, as a median and the deviation of its logarithm: of the scores' power, and of the factor on logits.
_POWER, _SHARPNESS = (1.25, 0.25), (0.5, 0.6)
_OFFSET_DEVIATION = 0.15
# Networks are sometimes sure and wrong. Allowing for this share of random labels keeps one such row from blunting them.
_RANDOM_LABELS = 0.05


def _log_scores(scores: Floats) -> Floats:
    return np.log(_BEND * np.logaddexp(0, scores / _BEND) + 1e-12)


class Calibration(NamedTuple):
    """A class's probability is proportional to its score to the power ``slope``, times the exponential of its offset.

    With ``linear``, as in some stored models, the score's exponential takes the score's place.
    """

    slope: float
    offsets: Floats
    linear: bool = False

    def logits(self, scores: Floats) -> Floats:
        """(rows, classes): the logarithms of the probabilities, but for a constant in each row."""
        return self.slope * (scores if self.linear else _log_scores(scores)) + self.offsets

    def probabilities(self, scores: Floats) -> Floats:
        """(rows, classes)."""
        return np.asarray(softmax(self.logits(scores), axis=1))


def _surprise(logits: Floats, memberships: Floats, shares: Floats, random: float = 0.0) -> float:
    chances = (memberships * softmax(logits, axis=-1)).sum(axis=-1)
    return -float(np.mean(np.log((1 - random) * chances + random / logits.shape[-1] + 1e-300) @ shares))


def calibrate_scores(scores: Floats, memberships: Floats, shares: Floats, frequencies: Floats) -> Calibration:
    """The most probable calibration, given the scores of rows that the learners did not see, and how much each counts.

    Before any row is seen, scores that equal the classes' ``frequencies`` give those frequencies.
    """

    def unpack(x: Floats) -> Calibration:
        power = float(_POWER[0] * np.exp(_POWER[1] * x[0]))
        return Calibration(power, np.log(frequencies) - power * _log_scores(frequencies) + _OFFSET_DEVIATION * x[1:])

    def loss(x: Floats) -> float:
        return float(x @ x / 2) + _surprise(unpack(x).logits(scores), memberships, shares)

    return unpack(minimize(loss, np.zeros(len(frequencies) + 1), method="L-BFGS-B").x)


def sharpness(logits: Floats, memberships: Floats, shares: Floats) -> float:
    """The factor that makes networks as sure as their (members, rows, classes) ``logits`` of unseen rows justify."""

    def factor(x: float) -> float:
        return float(_SHARPNESS[0] * np.exp(_SHARPNESS[1] * x))

    def loss(x: float) -> float:
        return x * x / 2 + _surprise(factor(x) * logits, memberships, shares, _RANDOM_LABELS)

    return factor(minimize_scalar(loss, bounds=(-6, 6)).x)
