"""In-place linear algebra on the lower triangle of C-ordered matrices, and closed-form leave-one-out."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_blas_funcs, get_lapack_funcs

Array = NDArray[np.floating]

# The half-width of a normal distribution's central 90%, in standard deviations.
Z_90 = 1.6448536269514722


def cholesky(matrix: Array, ridge: float | Array) -> Array:
    """Overwrite ``matrix`` with L, where L Lᵀ = matrix + diag(ridge). Only the lower triangle is read."""
    matrix.flat[:: len(matrix) + 1] += ridge
    factor, info = get_lapack_funcs("potrf", (matrix,))(matrix.T, lower=False, overwrite_a=True)
    if info:
        raise np.linalg.LinAlgError("the kernel matrix is not positive definite")
    return factor.T


def add_gram(matrix: Array, rows: Array) -> None:
    """Add rowsᵀ rows to the lower triangle of ``matrix``."""
    get_blas_funcs("syrk", (matrix,))(1.0, rows.T, beta=1.0, c=matrix.T, overwrite_c=True)


def solve(factor: Array, right: Array) -> Array:
    """Solve L Lᵀ x = right."""
    return get_lapack_funcs("potrs", (factor,))(factor.T, right, lower=False)[0]


def invert_factor(factor: Array) -> Array:
    """Overwrite L with its inverse."""
    return get_lapack_funcs("trtri", (factor,))(factor.T, lower=False, overwrite_c=True)[0].T


def inverse(factor: Array) -> Array:
    """The whole of (L Lᵀ)⁻¹. L is overwritten."""
    inverse_factor = invert_factor(factor)
    return inverse_factor.T @ inverse_factor


def whiten(inverse_factor: Array, rows: Array) -> Array:
    """L⁻¹ k for each row k."""
    return get_blas_funcs("trmm", (inverse_factor,))(1.0, inverse_factor.T, rows.T, lower=False, trans_a=True).T


def explained_variance(inverse_factor: Array, rows: Array) -> Array:
    """k K⁻¹ kᵀ for each row k, given the inverse of K's factor."""
    whitened = whiten(inverse_factor, rows)
    return np.einsum("ij,ij->i", whitened, whitened)


def leave_one_out(inverse_factor: Array, targets: Array) -> tuple[Array, Array]:
    """Each row's residual and predictive variance in the model fitted to all other rows."""
    variances = 1 / np.einsum("ij,ij->j", inverse_factor, inverse_factor)
    return ((inverse_factor @ targets).T @ inverse_factor * variances).T, variances


def interval_scale(residuals: Array, variances: Array) -> Array:
    """The factor on √variance with which nominal 90% intervals hold 90% of held-out residuals, for each target."""
    level = min(1.0, 0.9 * (1 + 1 / len(variances)))
    return np.quantile(np.abs(residuals.T) / np.sqrt(variances), level, axis=-1) / Z_90
