"""Each learner's share in the blend: the posterior mean, given the errors of held-out samples."""

from collections.abc import Callable
from itertools import product

import numpy as np

from ...core.compiled import Floats, Ints
from .training_set import TrainingSet

_STEPS = 20
# The powers of the shares in the prior, with 100 rows or fewer and with 1000 or more. They are what the learners are
# usually worth there; and the networks are better than their held-out errors say, since those come before the end.
_PRIORS = {"kernel": (1, 5), "network": (0, 3), "fingerprint": (6, 1)}
# Marks of classes say too little to move the shares far.
_CLASS_PRIORS = {"kernel": 2, "network": 3, "fingerprint": 8, "forest": 5}
# Where samples are few, errors past this many times the median count only by their logarithm.
_LARGE_ERROR = 2.0


def _loss_and_prior(
    names: list[str], data: TrainingSet, even_errors: Floats
) -> tuple[Callable[[Floats], Floats], float, list[float]]:
    """The loss of some errors; what a sample adds to the likelihood's power; and the powers of the prior."""
    if data.classes:
        powers: list[float] = [_CLASS_PRIORS[name] for name in names]
        return lambda errors: (errors[:, : data.classes] ** 2).sum(axis=1, keepdims=True), 0.5, powers
    if not data.few:
        return np.asarray, 1.0, [0.0] * len(names)
    typical = np.array([np.median(even[even > 0]) if even.any() else 1.0 for even in even_errors.T])
    powers = [float(np.interp(np.log10(data.origins.max() + 1), [2, 3], _PRIORS[name])) for name in names]
    return lambda errors: np.log1p(errors / typical / _LARGE_ERROR), 1.0, powers


def blend_shares(names: list[str], members: list[Floats], data: TrainingSet, samples: Ints, shares: Floats) -> Floats:
    """(learners, outputs).

    Args:
        names, members: Each learner's name, and its members' predictions of the held-out samples.
        data: The training set.
        samples, shares: The held-out samples' positions, and how much each counts.
    """
    if len(members) == 1:
        return np.ones((1, data.labels.shape[1]))
    grid = np.array([w for w in product(range(_STEPS + 1), repeat=len(members)) if sum(w) == _STEPS]) / _STEPS
    means, labels = np.array([each.mean(axis=0) for each in members]), data.labels[samples]
    counted = shares[:, None] * np.isfinite(labels)

    def errors(w: Floats) -> Floats:
        return np.nan_to_num(np.abs(np.clip(np.tensordot(w, means, 1), *data.bounds) - labels))

    loss, evidence, powers = _loss_and_prior(names, data, errors(grid.mean(axis=0)))
    totals = np.array([(counted * loss(errors(w))).sum(axis=0) for w in grid])
    logs = (np.log(grid + 0.02) @ powers)[:, None] - evidence * counted.sum(axis=0) * np.log(totals + 1e-12)
    odds = np.exp(logs - logs.max(axis=0))
    return grid.T @ odds / odds.sum(axis=0)
