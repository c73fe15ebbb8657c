"""The parity plot."""

from typing import Any

import numpy as np

PLOT_FORMATS = (".png", ".pdf", ".svg")
_MAX_ERROR_BARS = 500  # more would hide the points


def draw_parity(actual: np.ndarray, predicted: np.ndarray, std: np.ndarray, name: str, title: str) -> Any:
    """Return a figure of predictions against the table's values."""
    from matplotlib.figure import Figure  # not pyplot, which needs a display and keeps global state

    figure = Figure(figsize=(5, 5), layout="constrained")
    axes = figure.subplots()
    axes.scatter(actual, predicted, s=14 if len(actual) <= _MAX_ERROR_BARS else 4, alpha=0.7, linewidths=0, zorder=3)
    limits = min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1])
    if len(actual) <= _MAX_ERROR_BARS:
        axes.errorbar(actual, predicted, std, fmt="none", ecolor="0.75", elinewidth=0.6, label="± 1 std")
        axes.legend(loc="upper left", frameon=False)
    axes.plot(limits, limits, color="0.3", linewidth=0.8)
    axes.set(xlim=limits, ylim=limits, aspect="equal")
    axes.set_title(title, fontsize=10)
    axes.set_xlabel(f"{name}, in the table", parse_math=False)
    axes.set_ylabel(f"{name}, predicted when held out", parse_math=False)
    return figure
