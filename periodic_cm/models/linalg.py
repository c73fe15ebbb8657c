"""In-place linear algebra on the lower triangle of C-ordered matrices, and closed-form validation."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from ..core.blocks import blocks_holding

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


def leave_groups_out(inverse_factor: Array, targets: Array, groups: NDArray[np.integer]) -> tuple[Array, Array]:
    """Each row's residual and predictive variance in the model fitted to the rows of all other groups.

    With P = K⁻¹, a group g has the residuals (P_gg)⁻¹ (P y)_g and the covariance (P_gg)⁻¹. A group that holds all rows
    gets its targets and the prior's variances. ``inverse_factor`` is any M with MᵀM = P, and ``groups`` are whole
    numbers from 0 up.
    """
    residuals, variances = leave_one_out(inverse_factor, targets)
    columns, sizes = residuals.reshape(len(groups), -1), np.bincount(groups)[groups]
    for size in np.unique(sizes[sizes > 1]).tolist():
        rows = np.flatnonzero(sizes == size)
        members = rows[np.argsort(groups[rows], kind="stable")].reshape(-1, size)
        for part in blocks_holding(len(members), size * len(inverse_factor)):
            block = members[part]
            # Forming P_gg would square the condition number, which copies make large.
            roots = np.linalg.inv(np.linalg.qr(inverse_factor.T[block].mT, mode="r"))
            columns[block] = roots @ (roots.mT @ (columns[block] / variances[block][..., None]))
            variances[block] = np.einsum("gij,gij->gi", roots, roots)
    return columns.reshape(residuals.shape), variances


def remove_rows(inverse_factor: Array, rows: NDArray[np.integer]) -> Array:
    """Overwrite M, where MᵀM = K⁻¹, with that of the model without ``rows``. Return their variances in that model.

    M is then no longer triangular, and its columns ``rows`` are zero.
    """
    basis, triangle = np.linalg.qr(inverse_factor[:, rows])
    overlaps = basis.T @ inverse_factor
    for part in blocks_holding(*inverse_factor.shape):
        inverse_factor[part] -= basis[part] @ overlaps
    inverse_factor[:, rows] = 0
    return np.square(np.linalg.inv(triangle)).sum(axis=1)


def interval_scale(residuals: Array, variances: Array, weights: Array | None = None) -> Array:
    """The factor on √variance with which nominal 90% intervals hold 90% of held-out residuals, for each target.

    ``weights`` are the rows' shares, of at most 1 each.
    """
    scores = np.abs(residuals.T) / np.sqrt(variances)
    if weights is None or (weights == 1).all():
        return np.quantile(scores, min(1.0, 0.9 * (1 + 1 / len(variances))), axis=-1) / Z_90
    level = min(1.0, 0.9 * (1 + 1 / weights.sum()))
    return np.quantile(scores, level, axis=-1, weights=weights, method="inverted_cdf") / Z_90
