"""Pictures of a decision function's coefficients."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ...core.compiled import Floats


def _new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def plot_map(values: Floats, ax: Axes | None) -> Axes:
    """Draw C(Δ) with Δ = 0 in the middle: a line for one axis, and otherwise an image."""
    ax = ax or _new_axes()
    values = np.fft.fftshift(values[..., 0] if values.ndim == 3 else values)
    shifts = [np.arange(side) - side // 2 for side in values.shape]
    if values.ndim == 1:
        ax.plot(shifts[0], values, marker="o")
        ax.set(xlabel="Δx", ylabel="C(Δx)")
        return ax
    limit = np.abs(values).max() or 1.0
    image = ax.pcolormesh(*shifts, values.T, cmap="RdBu_r", vmin=-limit, vmax=limit)
    ax.figure.colorbar(image, ax=ax, label="C(Δx, Δy)")
    ax.set(xlabel="Δx", ylabel="Δy", aspect="equal")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True))
    return ax


def plot_terms(terms: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw ranked terms as bars, the largest on top."""
    ax = ax or _new_axes()
    ax.barh(terms["term"], terms["coefficient"], color=np.where(terms["coefficient"] > 0, "#B2182B", "#2166AC"))
    ax.set(xlabel="Coefficient", ylim=(len(terms) - 0.4, -0.6))
    ax.tick_params(axis="y", labelsize="small")
    return ax
