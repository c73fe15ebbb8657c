"""Plots of learning curves."""

from typing import Any

import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator

from .style import series

LINE_STYLES = ("-", "--", ":")
PLAIN = FuncFormatter(lambda value, _: f"{value:g}")


def log_errors(axes: Any, label: str) -> None:
    """Make the vertical axis logarithmic, with plain numbers."""
    axes.set(yscale="log", ylabel=label)
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5) if high < 300 * low else (1,)))
    axes.yaxis.set_major_formatter(PLAIN)
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(axis="y", alpha=0.3)


def log_ticks(axes: Any, ticks: Any, label: str) -> None:
    """Make the horizontal axis logarithmic, with ticks at the given values."""
    axes.set(xscale="log", xlabel=label)
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())


def draw_curves(axes: Any, table: pd.DataFrame, column: str) -> list[Line2D]:
    """Draw the mean and standard deviation over splits: a colour for each representation, a dash for each learner.

    Returns the legend's entries.
    """
    representations, learners = list(table.representation.unique()), list(table.learner.unique())
    dashed = (table.groupby("representation").learner.nunique() > 1).any()
    for (representation, learner), rows in table.groupby(["representation", "learner"], sort=False):
        curve = rows.groupby("n_train")[column].agg(["mean", "std", "min"])
        # A bar that would reach zero, off the logarithmic axis, ends at the lowest split.
        below = curve["std"].where(curve["std"] < curve["mean"], (curve["mean"] - curve["min"]).abs())
        dash = LINE_STYLES[learners.index(learner)] if dashed else "-"
        style = series(representations.index(representation))
        axes.errorbar(curve.index, curve["mean"], [below, curve["std"]], linestyle=dash, **style)
    log_ticks(axes, table.n_train.unique(), "Training set size")
    entries = [key(name, **series(index)) for index, name in enumerate(representations)]
    if dashed:
        entries += [key(name, color="dimgray", linestyle=LINE_STYLES[index]) for index, name in enumerate(learners)]
    return entries


def key(label: str, **style: Any) -> Line2D:
    """An entry for a legend."""
    return Line2D([], [], label=label, **style)


def legend_below(axes: Any, entries: list[Line2D]) -> None:
    axes.legend(handles=entries, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, columnspacing=1)
