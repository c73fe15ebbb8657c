"""The paper's rule for C: the strongest regularisation whose accuracy is nearly the best."""

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from ...core.compiled import Floats, Ints
from .machine import Encoded, Machine

_FOLDS = 4
_ENOUGH_VALIDATED = 4000  # samples; an accuracy is then known to better than 0.01


def candidate_penalties(n_samples: int, spread: float) -> list[float]:
    """Half-decades of C, from where every sample violates the margin to where it is nearly hard."""
    low, high = 0.3 / n_samples, min(30.0, 1e5 / n_samples)
    first, last = np.log10(np.array([low, high]) / spread) * 2
    return [float(f"{10 ** (step / 2):.1g}") for step in range(int(np.floor(first)), int(last) + 1)]


def validation_curve(machine: Machine, data: Encoded, signs: Floats, seed: object) -> pd.DataFrame:
    """Held-out accuracy against C. Folds are used until enough samples have been held out."""
    rarer = int(min((signs > 0).sum(), (signs < 0).sum()))
    if rarer < 2:
        raise ValueError("C='simplest' needs at least two samples of each class to validate on. Give C as a number")
    spread = machine.spread(data)
    penalties = candidate_penalties(len(data), spread if spread > 1e-12 else 1.0)
    correct, validated = np.zeros(len(penalties)), 0
    for train, held_out in StratifiedKFold(min(_FOLDS, rarer), shuffle=True, random_state=seed).split(signs, signs):
        train = _with_same_majority(train, signs)
        # The loss is a sum over samples, so a smaller training set needs a larger C for the same regularisation.
        scaled = [C * len(data) / len(train) for C in penalties]
        unseen, truth = data[held_out], signs[held_out] > 0
        for index, model in enumerate(machine.solve(data[train], signs[train], scaled)):
            correct[index] += ((model.evaluate(unseen) + model.intercept > 0) == truth).sum()
        validated += len(held_out)
        if validated >= _ENOUGH_VALIDATED:
            break
    return pd.DataFrame({"C": penalties, "accuracy": correct / validated})


def _with_same_majority(train: Ints, signs: Floats) -> Ints:
    """Drop the odd sample, so that the fold has the whole set's larger class, or like it has none.

    At small C an SVM predicts the larger class for everything, even if it is larger by one sample. A balanced fold
    would not show that.
    """
    while excess := np.sign(signs[train].sum()) - np.sign(signs.sum()):
        surplus = np.flatnonzero(signs[train] == np.sign(excess))
        if len(surplus) == 1:
            break
        train = np.delete(train, surplus[-1])
    return train


def simplest_penalty(curve: pd.DataFrame, tolerance: float, signs: Floats) -> float:
    """The smallest C near the best. The tolerance shrinks with the rarer class, which it could otherwise swallow."""
    allowed = tolerance * (1 - abs(signs.mean()))
    return float(curve["C"][curve["accuracy"] >= curve["accuracy"].max() - allowed].min())
