"""Adam, which for the large matrices runs in the eigenbasis of their gradients' covariance.

That is SOAP, of Vyas et al., arXiv:2409.11321. The site features are strongly correlated, which plain Adam cannot undo.
"""

import numpy as np
from numpy import float32
from scipy.linalg import eigh

from ....core.compiled import kernel
from ....descriptors.sites.bonds import Singles

Arrays = dict[str, Singles]

_MOMENTUM, _SQUARE_MEMORY, _COVARIANCE_MEMORY = 0.9, 0.99, 0.97**0.5
# The bases are refreshed after these steps, and from then on once for this many samples of the covariance.
_FIRST_REFRESHES, _SAMPLES_TO_REFRESH = (1, 3, 8, 16, 30), 15


@kernel
def _adam(gradient: Singles, mean: Singles, square: Singles, rate: float32) -> None:
    """Update the moments, and overwrite ``gradient`` with the step. The tiny term keeps out slow subnormal numbers."""
    for i in range(gradient.shape[0]):
        for j in range(gradient.shape[1]):
            g = gradient[i, j] + float32(1e-15)
            mean[i, j] += float32(1 - _MOMENTUM) * (g - mean[i, j])
            square[i, j] += float32(1 - _SQUARE_MEMORY) * (g * g - square[i, j])
            gradient[i, j] = rate * mean[i, j] / (np.sqrt(square[i, j]) + float32(1e-8))


@kernel
def _move(weights: Singles, step: Singles, kept: float32) -> None:
    for i in range(weights.shape[0]):
        for j in range(weights.shape[1]):
            weights[i, j] = kept * weights[i, j] - step[i, j]


def _refresh(state: Arrays, name: str, side: int) -> None:
    """Move one side's basis a power iteration closer to the eigenvectors, and carry the moments along."""
    covariance, old = state[f"{name} covariance {side}"], state.get(f"{name} basis {side}")
    covariance = covariance / (covariance.trace() + float32(1e-30)) + float32(1e-8) * np.eye(len(covariance), dtype="f")
    if old is None:
        state[f"{name} basis {side}"] = eigh(covariance, driver="evd", check_finite=False)[1][:, ::-1].copy()
        return
    images = covariance @ old
    order = np.argsort(-np.einsum("ij,ij->j", old, images))
    # numpy's QR releases the GIL, and scipy's does not.
    state[f"{name} basis {side}"] = new = np.ascontiguousarray(np.linalg.qr(images[:, order])[0])
    mean, turn = state[f"{name} mean"], new.T @ old
    state[f"{name} mean"] = mean @ turn.T if side else turn @ mean
    state[f"{name} square"] = state[f"{name} square"].take(order, side)


def update(
    weights: Singles, gradient: Singles, state: Arrays, name: str, count: int, rate: float, decay: float, stride: int
) -> None:
    """Take step number ``count``, from 1, in place. ``state`` keeps the moments under ``name``.

    The covariance is sampled every ``stride`` steps, from 2 up. With 0, this is plain Adam.
    """
    if count == 1:
        state[f"{name} mean"], state[f"{name} square"] = np.zeros_like(weights), np.zeros_like(weights)
    if stride:
        if count % stride == 1 or count < _FIRST_REFRESHES[-1]:
            for side, rows in enumerate((gradient, gradient.T)):
                covariance = rows @ rows.T
                covariance += float32(_COVARIANCE_MEMORY**stride) * state.get(f"{name} covariance {side}", float32(0))
                state[f"{name} covariance {side}"] = covariance
        if count in _FIRST_REFRESHES or count % (stride * _SAMPLES_TO_REFRESH) == 0:
            for side in range(2):
                _refresh(state, name, side)
        left, right = state[f"{name} basis 0"], state[f"{name} basis 1"]
        gradient = left.T @ gradient @ right
    unbiased = np.sqrt(1 - _SQUARE_MEMORY**count) / (1 - _MOMENTUM**count)
    _adam(gradient, state[f"{name} mean"], state[f"{name} square"], float32(rate * unbiased))
    _move(weights, left @ gradient @ right.T if stride else gradient, float32(1 - rate * decay))
