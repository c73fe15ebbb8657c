"""Kernel ridge regression."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ...core.compiled import Floats, Ints
from ...core.threads import thread_map
from .. import linalg
from ..checks import read_groups, read_targets, read_weights, require_finite
from ..groups import first_rows, merge_groups, number_groups, split_if_few, typical_weight, validation_weights
from ..robust import robust_solve, suspect_rows
from .copies import equal_rows, near_copies
from .distances import Tiles, lower_triangle, tile_distances
from .grid_search import Training, choose_settings, kernel_values, search_groups

# The kernel matrix of this many rows takes 3.2 GB.
MAX_ROWS = 20_000


class KRR(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Kernel ridge regression, as in Eqs. 8 to 10 of Faber et al., Int. J. Quantum Chem. 115, 1094 (2015).

    The coefficients are (K + λI)⁻¹ y. ``X`` may be dense or sparse, with up to 20,000 training rows, and ``y`` may
    have several columns, which share σ and λ. Copies and near-copies of a row are held out together when σ and λ are
    chosen and the error bars calibrated. Rows with a wild label are left out, except from the paper's model.

    Args:
        kernel: ``"laplacian"``, exp(−‖x − x′‖₁ / σ), or ``"gaussian"``, exp(−‖x − x′‖₂² / 2σ²).
        sigma: the width σ. ``None`` chooses it by held-out error, on a grid with steps of a factor 2.
        alpha: the regularisation λ. ``None`` chooses it likewise, with steps of a factor 10.
        center: whether to fit the targets' departure from their mean. ``None`` does so unless both ``sigma`` and
            ``alpha`` are given, when the model is exactly the paper's and scikit-learn's ``KernelRidge``.
        n_jobs: threads for the kernel; all usable cores by default.

    Attributes:
        sigma_, alpha_: the settings used.
        X_fit_, y_fit_: the training data.
        weights_: each row's weight in the fit; zero for an outlier.
        outliers_: the positions of the rows that were left out for a wild label.
        dual_coef_, intercept_: a prediction is ``k @ dual_coef_ + intercept_``.
    """

    _uncertainty: tuple[linalg.Array, linalg.Array] | None = None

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the settings that were left open, and solve for the coefficients.

        Args:
            X, y: The features and the targets.
            sample_weight: A weight from 0 up for each row. A weight of 2 is the same as giving the row twice.
            groups: A label for each row. Rows with one label are held out together, as the copies that are found are.
        """
        self._check_options()
        # A refit that fails must not leave old coefficients beside new settings.
        for name in ("dual_coef_", "metadata_", "_uncertainty"):
            self.__dict__.pop(name, None)
        features = self._read(X, reset=True)
        n_rows = features.shape[0]
        targets, weights = read_targets(y, n_rows), read_weights(sample_weight, n_rows)
        self.kernel_, self.X_fit_, self.y_fit_, self.weights_ = self.kernel, features.copy(), targets, weights
        self.outliers_: Ints = np.empty(0, np.int64)
        self._groups, self._copies_found = read_groups(groups, n_rows), False
        if self.sigma is not None and self.alpha is not None and not self.center:
            self.sigma_, self.alpha_, self.intercept_ = float(self.sigma), float(self.alpha), 0 * targets.mean(axis=0)
            self.dual_coef_ = self._solve()
        else:
            self.dual_coef_ = self._tune_and_solve()
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict in blocks of bounded memory.

        With ``return_std``, also return the Gaussian process's standard deviation, scaled so that ±1.645 of it holds
        90% of the training rows' held-out errors. The first such call takes about as long as two plain fits.
        """
        check_is_fitted(self)
        queries, (rows, order) = Tiles(self._read(X, reset=False)), self._tiles(np.flatnonzero(self.weights_))
        coefficients = self.dual_coef_[order]
        mean = np.empty((len(queries), *coefficients.shape[1:]))
        std = np.empty_like(mean)
        if return_std:
            inverse, scale = self._uncertainty = self._uncertainty or self._calibrate(rows, order)
            noise = self.alpha_ / typical_weight(self.weights_[order])

        def block(index: int) -> None:
            where = queries.order[queries.spans[index]]
            similarity = self._kernel(tile_distances(queries.tiles[index], rows, self.kernel_ == "gaussian"))
            mean[where] = similarity @ coefficients + self.intercept_
            if return_std:
                variance = np.maximum(1 - linalg.explained_variance(inverse, similarity), 0) + noise
                std[where] = np.multiply.outer(np.sqrt(variance), scale)

        thread_map(block, range(len(queries.tiles))[::-1], self.n_jobs)
        return (mean, std) if return_std else mean

    def validation_errors(self) -> tuple[Any, Any]:
        """Return the mean absolute error of the training rows, held out in groups, and that of guessing their median.

        Each is an array if there are several targets. This takes about as long as two plain fits.
        """
        check_is_fitted(self)
        rows, order = self._tiles(np.flatnonzero(self.weights_))
        (_, residuals, _, shares), y = self._held_out(rows, order), self.y_fit_[order]
        return shares @ np.abs(residuals) / shares.sum(), shares @ np.abs(y - np.median(y, axis=0)) / shares.sum()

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

    def _tiles(self, positions: Ints) -> tuple[Tiles, Ints]:
        """Some training rows as tiles, and their positions in the tiles' order."""
        rows = Tiles(self.X_fit_ if len(positions) == len(self.y_fit_) else self.X_fit_[positions])
        return rows, positions[rows.order]

    def _distances(self, rows: Tiles) -> Floats:
        return lower_triangle(rows, self.kernel_ == "gaussian", np.asarray, self.n_jobs)

    def _kernel(self, distances: Floats) -> Floats:
        """Overwrite distances with the kernel's values."""
        return kernel_values(distances, self.sigma_, self.kernel_ == "gaussian", out=distances)

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except np.linalg.LinAlgError:
            raise ValueError(
                f"the kernel matrix is singular at alpha={self.alpha_:g}, as when rows of X repeat: "
                "raise alpha, or leave it None"
            ) from None

    def _factor(self, matrix: Floats, order: Ints) -> linalg.Array:
        with self._explaining_failure():
            return linalg.cholesky(matrix, self.alpha_ / self.weights_[order])

    def _solve(self) -> Floats:
        rows, order = self._tiles(np.flatnonzero(self.weights_))
        factor = self._factor(lower_triangle(rows, self.kernel_ == "gaussian", self._kernel, self.n_jobs), order)
        coefficients = np.zeros(self.y_fit_.shape)
        coefficients[order] = linalg.solve(factor, self.y_fit_[order] - self.intercept_)
        return coefficients

    def _with_copies(self, distances: Floats, order: Ints) -> Ints:
        """The groups of all training rows, merged with the near-copies among the rows ``order``."""
        copies = np.arange(len(self._groups)) + len(order)
        copies[order] = near_copies(distances, self.y_fit_[order], self.kernel_ == "gaussian")
        return merge_groups(self._groups, copies)

    def _tune(self, training: Training, used: Ints) -> None:
        mean = np.average(training.targets[used], axis=0, weights=training.weights[used]) * (
            self.center in (None, True)
        )
        self.intercept_ = mean.reshape(self.y_fit_.shape[1:])[()]
        centered = training._replace(targets=training.targets - mean)
        self.sigma_, self.alpha_ = choose_settings(centered, used, self.sigma, self.alpha, self.kernel_ == "gaussian")

    def _tune_and_solve(self) -> Floats:
        # A repeated row is solved once, with the sum of its weights.
        equal = equal_rows(self.X_fit_, self.y_fit_)
        totals = np.bincount(equal, self.weights_).astype(float)
        rows, order = self._tiles(first_rows(equal)[totals > 0])
        distances, targets, weights = self._distances(rows), self.y_fit_[order], totals[equal[order]]
        self._groups, self._copies_found = merge_groups(self._with_copies(distances, order), equal), True
        # The tiles' order is not that of a trajectory's frames.
        groups = number_groups(split_if_few(self._groups)[order])
        searched = number_groups(search_groups(self._groups, order))
        training = Training(distances, targets.reshape(len(order), -1), weights, searched)
        suspects = suspect_rows(targets)
        self._tune(training, np.flatnonzero(~suspects))
        with self._explaining_failure():
            solution = robust_solve(self._kernel(distances), self.alpha_ / weights, targets - self.intercept_, groups)
        wild = np.isin(equal, equal[order[solution.outliers]]) & (self.weights_ > 0)
        self.outliers_, self.weights_ = np.flatnonzero(wild), self.weights_ * ~wild
        if not np.array_equal(suspects, wild[order]):
            training = training._replace(distances=np.empty(0))
            del distances  # Two such matrices would double the memory.
            self._tune(training._replace(distances=self._distances(rows)), np.flatnonzero(~wild[order]))
            return self._solve()
        per_weight = np.zeros((len(totals), *targets.shape[1:]))
        per_weight[equal[order]] = (solution.coefficients.T / weights).T
        return (per_weight[equal].T * self.weights_).T

    def _held_out(self, rows: Tiles, order: Ints) -> tuple[linalg.Array, linalg.Array, linalg.Array, Floats]:
        """The inverse factor; and each row's residual and variance without its group, and its share in a score."""
        distances = self._distances(rows)
        found = self._groups if self._copies_found else self._with_copies(distances, order)
        groups = number_groups(split_if_few(found)[order])
        inverse = linalg.invert_factor(self._factor(self._kernel(distances), order))
        residuals, variances = linalg.leave_groups_out(inverse, self.y_fit_[order] - self.intercept_, groups)
        return inverse, residuals, variances, validation_weights(groups, self.weights_[order])

    def _calibrate(self, rows: Tiles, order: Ints) -> tuple[linalg.Array, linalg.Array]:
        inverse, residuals, variances, shares = self._held_out(rows, order)
        return inverse, linalg.interval_scale(residuals, variances, shares)

    def __getstate__(self) -> dict[str, Any]:
        # The inverse factor is n × n, and is computed again on demand.
        return {name: value for name, value in super().__getstate__().items() if name != "_uncertainty"}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "dual_coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
