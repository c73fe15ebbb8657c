"""One plot style, readable with any colour vision: Okabe and Ito's colours, each with its own marker."""

from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#888888")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
SEQUENTIAL = "viridis"
DIVERGING = "RdBu_r"

_SETTINGS: Any = {
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "errorbar.capsize": 2,
    "image.cmap": SEQUENTIAL,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.markersize": 5,
}


def subplots(rows: int = 1, columns: int = 1, size: tuple[float, float] | None = None, **options: Any) -> Any:
    """Like ``pyplot.subplots``, in the common style and with no display. ``size`` is in inches."""
    mpl.rcParams.update(_SETTINGS)
    figure = Figure(figsize=size or (4.8 * columns, 3.8 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def series(index: int) -> dict[str, Any]:
    """The colour and marker of a plot's ``index``-th line: ``axes.plot(x, y, **series(2))``."""
    return {"color": COLORS[index % len(COLORS)], "marker": MARKERS[(index + index // len(COLORS)) % len(MARKERS)]}
