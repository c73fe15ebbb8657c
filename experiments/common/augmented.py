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
        draws = np.hsplit(X, self.draws)
        # Leave-one-out over all the draws would leave the other orderings of the same molecule in.
        tuned = clone(self.model).fit(draws[0], y)
        self.sigma_, self.alpha_ = tuned.sigma_, tuned.alpha_
        self.model_ = tuned.set_params(sigma=self.sigma_, alpha=self.alpha_, center=True)
        kept = draws[: MAX_ROWS // len(y)]
        self.model_.fit(np.vstack(kept), np.tile(y, len(kept)))
        return self

    def predict(self, X: Floats) -> Floats:
        return np.mean([self.model_.predict(draw) for draw in np.hsplit(X, self.draws)], axis=0)
