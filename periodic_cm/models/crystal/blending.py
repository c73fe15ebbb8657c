"""Each learner's share in the blend: the posterior mean, given the errors of held-out samples."""

from itertools import product

import numpy as np

from ...core.compiled import Floats, Ints
from .training_set import TrainingSet

_STEPS = 20
# The powers of the shares in the prior, with 100 rows or fewer and with 1000 or more. They are what the learners are
# usually worth there; and the networks are better than their held-out errors say, since those come before the end.
_PRIORS = {"kernel": (1, 5), "network": (0, 3), "fingerprint": (6, 1)}
# Marks of classes say too little to move the shares far, and there the fingerprint is the best learner.
_CLASS_PRIORS = {"kernel": 2, "network": 2, "fingerprint": 12}
# Where samples are few, errors past this many times the median count only by their logarithm.
_LARGE_ERROR = 2.0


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
    counted, few = shares[:, None] * np.isfinite(labels), "fingerprint" in names

    def errors(w: Floats) -> Floats:
        return np.nan_to_num(np.abs(np.clip(np.tensordot(w, means, 1), *data.bounds) - labels))

    typical = [np.median(even[even > 0]) if even.any() else 1.0 for even in errors(grid.mean(axis=0)).T]

    def losses(w: Floats) -> Floats:
        if data.classes:
            return (errors(w) ** 2).sum(axis=1, keepdims=True)
        return np.log1p(errors(w) / typical / _LARGE_ERROR) if few else errors(w)

    totals = np.array([(counted * losses(w)).sum(axis=0) for w in grid])
    logs = -counted.sum(axis=0) / (2 if data.classes else 1) * np.log(totals + 1e-12)
    if few:
        size = np.log10(data.origins.max() + 1)
        powers = [_CLASS_PRIORS[name] if data.classes else np.interp(size, [2, 3], _PRIORS[name]) for name in names]
        logs += (np.log(grid + 0.02) @ powers)[:, None]
    odds = np.exp(logs - logs.max(axis=0))
    return grid.T @ odds / odds.sum(axis=0)
