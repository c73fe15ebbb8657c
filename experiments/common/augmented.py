"""Kernel ridge regression on randomly sorted Coulomb matrices."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone

from periodic_cm.models.krr.estimator import MAX_ROWS

from .data import Floats


class Augmented(RegressorMixin, BaseEstimator):
    """Trains on several random orderings of each molecule, given side by side, and averages their predictions.

    Where all the draws would pass KRR's limit on rows, it trains on fewer of them.
    """

    def __init__(self, model: Any, draws: int) -> None:
        self.model = model
        self.draws = draws

    def fit(self, X: Floats, y: Floats) -> Self:
        kept = np.hsplit(X, self.draws)[: MAX_ROWS // len(y)]
        molecules = np.tile(np.arange(len(y)), len(kept))
        self.model_ = clone(self.model).fit(np.vstack(kept), y[molecules], groups=molecules)
        self.sigma_, self.alpha_ = self.model_.sigma_, self.model_.alpha_
        return self

    def predict(self, X: Floats) -> Floats:
        return np.mean([self.model_.predict(draw) for draw in np.hsplit(X, self.draws)], axis=0)
