"""Kernel ridge regression."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ...core.compiled import Floats
from ...core.threads import thread_map
from .. import linalg
from ..checks import read_targets, require_finite
from .distances import Tiles, lower_triangle, tile_distances
from .grid_search import choose_settings, kernel_values

# The kernel matrix of this many rows takes 3.2 GB.
MAX_ROWS = 20_000
SEARCH_ROWS = 4000


class KRR(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Kernel ridge regression, as in Eqs. 8 to 10 of Faber et al., Int. J. Quantum Chem. 115, 1094 (2015).

    The coefficients are (K + λI)⁻¹ y. ``X`` may be dense or sparse, with up to 20,000 training rows, and ``y`` may
    have several columns, which share σ and λ.

    Args:
        kernel: ``"laplacian"``, exp(−‖x − x′‖₁ / σ), or ``"gaussian"``, exp(−‖x − x′‖₂² / 2σ²).
        sigma: the width σ. ``None`` chooses it by leave-one-out error, on a grid with steps of a factor 2.
        alpha: the regularisation λ. ``None`` chooses it likewise, with steps of a factor 10.
        center: whether to fit the targets' departure from their mean. ``None`` does so unless both ``sigma`` and
            ``alpha`` are given, when the model is exactly the paper's and scikit-learn's ``KernelRidge``.
        n_jobs: threads for the kernel; all usable cores by default.

    Attributes:
        sigma_, alpha_: the settings used.
        X_fit_, y_fit_: the training data.
        dual_coef_, intercept_: a prediction is ``k @ dual_coef_ + intercept_``.
    """

    def __init__(
        self,
        kernel: str = "laplacian",
        sigma: float | None = None,
        alpha: float | None = None,
        center: bool | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.sigma = sigma
        self.alpha = alpha
        self.center = center
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the settings that were left open, and solve for the coefficients."""
        self._check_options()
        # A refit that fails must not leave old coefficients beside new settings.
        self.__dict__.pop("dual_coef_", None)
        features = self._read(X, reset=True)
        targets = read_targets(y, features.shape[0])
        centered = (self.sigma is None or self.alpha is None) if self.center is None else self.center
        intercept = targets.mean(axis=0) * bool(centered)
        self.sigma_, self.alpha_ = self._settings(features, targets - intercept)
        self.kernel_ = self.kernel
        rows = Tiles(features)
        coefficients = np.empty(targets.shape)
        coefficients[rows.order] = linalg.solve(self._factor(rows), (targets - intercept)[rows.order])
        self.X_fit_, self.y_fit_, self.dual_coef_, self.intercept_ = features.copy(), targets, coefficients, intercept
        self._uncertainty: tuple[linalg.Array, linalg.Array] | None = None
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict in blocks of bounded memory.

        With ``return_std``, also return the Gaussian process's standard deviation, scaled so that ±1.645 of it holds
        90% of the training rows' leave-one-out errors. The first such call takes about as long as two plain fits.
        """
        check_is_fitted(self)
        queries, rows = Tiles(self._read(X, reset=False)), Tiles(self.X_fit_)
        coefficients = self.dual_coef_[rows.order]
        mean = np.empty((len(queries), *coefficients.shape[1:]))
        std = np.empty_like(mean)
        if return_std:
            inverse, scale = self._uncertainty = self._uncertainty or self._calibrate(rows)

        def block(index: int) -> None:
            where = queries.order[queries.spans[index]]
            similarity = self._kernel(tile_distances(queries.tiles[index], rows, self.kernel_ == "gaussian"))
            mean[where] = similarity @ coefficients + self.intercept_
            if return_std:
                variance = np.maximum(1 - linalg.explained_variance(inverse, similarity), 0) + self.alpha_
                std[where] = np.multiply.outer(np.sqrt(variance), scale)

        thread_map(block, range(len(queries.tiles))[::-1], self.n_jobs)
        return (mean, std) if return_std else mean

    def _check_options(self) -> None:
        if self.kernel not in ("laplacian", "gaussian"):
            raise ValueError(f"kernel must be 'laplacian' or 'gaussian', not {self.kernel!r}")
        if self.sigma is not None and not (isinstance(self.sigma, Real) and 1e-150 < self.sigma < 1e150):
            raise ValueError(f"sigma must be a positive number or None, not {self.sigma!r}")
        if self.alpha is not None and not (isinstance(self.alpha, Real) and 0 <= self.alpha < np.inf):
            raise ValueError(f"alpha must be a number from 0 up or None, not {self.alpha!r}")
        if self.center not in (None, True, False):
            raise ValueError(f"center must be True, False or None, not {self.center!r}")

    def _read(self, X: Any, reset: bool) -> Any:
        n_rows = X.shape[0] if getattr(X, "shape", ()) else len(X) if isinstance(X, list | tuple) else 0
        if reset and n_rows > MAX_ROWS:
            raise ValueError(
                f"KRR solves exactly, for up to {MAX_ROWS:,} rows, and X has {n_rows:,}: "
                "train on a sample, or use CrystalRegressor, which has no such limit"
            )
        features = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
        require_finite(features, "X", X)
        return features

    def _settings(self, features: Any, targets: Floats) -> tuple[float, float]:
        if self.sigma is not None and self.alpha is not None:
            return float(self.sigma), float(self.alpha)
        sample = np.random.default_rng(0).permutation(len(targets))[:SEARCH_ROWS]
        rows, squared = Tiles(features[sample]), self.kernel == "gaussian"
        distances = lower_triangle(rows, squared, np.asarray, self.n_jobs)
        columns = targets[sample[rows.order]].reshape(len(rows), -1)
        return choose_settings(distances, columns, self.sigma, self.alpha, squared)

    def _kernel(self, distances: Floats) -> Floats:
        return kernel_values(distances, self.sigma_, self.kernel_ == "gaussian")

    def _factor(self, rows: Tiles) -> linalg.Array:
        matrix = lower_triangle(rows, self.kernel_ == "gaussian", self._kernel, self.n_jobs)
        try:
            return linalg.cholesky(matrix, self.alpha_)
        except np.linalg.LinAlgError:
            raise ValueError(
                f"the kernel matrix is singular at alpha={self.alpha_:g}, as when rows of X repeat: "
                "raise alpha, or leave it None"
            ) from None

    def _calibrate(self, rows: Tiles) -> tuple[linalg.Array, linalg.Array]:
        inverse = linalg.invert_factor(self._factor(rows))
        held_out = linalg.leave_one_out(inverse, (self.y_fit_ - self.intercept_)[rows.order])
        return inverse, linalg.interval_scale(*held_out)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "dual_coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
