"""Figures for understanding a model: a map of structures, and a learning curve."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.model_selection import GroupShuffleSplit

from ..models.crystal.copies import validation_groups
from .parity import name_and_unit, new_figure, with_unit

_MAX_CLASSES = 10  # the colours of matplotlib's cycle
_POINTS, _LEAST_ROWS = 5, 10


def plot_map(model: Any, X: Any, values: Any = None, label: str | None = None) -> Any:
    """Return a matplotlib figure of structures on the first two principal axes of a fitted model's ``embed``.

    Args:
        model, X: A ``CrystalRegressor`` or ``CrystalClassifier``, and at least 3 structures.
        values: A number or a class for each structure, to colour it by.
        label: What the values are. By default, the name of their Series.
    """
    places = model.embed(X)
    if len(places) < 3 or (values is not None and np.shape(values) != (len(places),)):
        raise ValueError(f"a map needs at least 3 structures and one value for each; X has {len(places)} structures")
    pca, (figure, (axes,)) = PCA(2, random_state=0), new_figure(width=1 if values is None else 1.25)
    points, style = pca.fit_transform(places), {"s": float(np.clip(3000 / len(places), 2, 16)), "linewidths": 0}
    colours = pd.Series(0 if values is None else values)
    label = with_unit(*name_and_unit(str(colours.name or ""))) if label is None else label
    if values is None:
        axes.scatter(*points.T, **style)
    elif colours.dtype.kind in "iuf":
        figure.colorbar(axes.scatter(*points.T, c=colours, **style)).set_label(label, parse_math=False)
    else:
        names = colours.astype(str)
        names = names.where(names.isin(names.value_counts().index[: _MAX_CLASSES - 1]), "other")
        for name in names.value_counts().index:
            axes.scatter(*points[names == name].T, label=name, **style)
        figure.legend(loc="outside right upper", title=label, frameon=False, fontsize=8)
    first, second = pca.explained_variance_ratio_
    axes.set(
        xlabel=f"Component 1 ({first:.0%} of variance)", ylabel=f"Component 2 ({second:.0%})", xticks=[], yticks=[]
    )
    return figure


def learning_curve(model: Any, X: Any, y: Any, sizes: Sequence[int] | None = None, seed: int = 0) -> pd.DataFrame:
    """Fit copies of a ``CrystalRegressor`` or ``CrystalClassifier`` to more and more rows of one target.

    A fifth of the groups of copies is held out, and the features are computed once.

    Returns:
        ``rows``; the ``error``, which is the mean absolute error or the share of wrong classes; and the ``baseline``,
        the same for a constant guess.
    """
    described, truth, classes = clone(model).describe(X), np.asarray(y), is_classifier(model)
    if truth.shape != (len(described),):
        raise ValueError(f"y has shape {truth.shape}, but needs one value for each of the {len(described)} structures")
    groups = validation_groups(described.copy_groups())
    train, test = next(GroupShuffleSplit(1, test_size=0.2, random_state=seed).split(truth, groups=groups))
    train, held = np.random.default_rng(seed).permutation(train), described.take(test)
    if sizes is None:
        sizes = sorted({max(len(train) >> halvings, min(_LEAST_ROWS, len(train))) for halvings in range(_POINTS)})
    if not all(2 <= size <= len(train) for size in sizes):
        raise ValueError(f"sizes must lie between 2 and the {len(train)} rows that are not held out")
    points = []
    for size in sizes:
        rows = train[:size]
        if classes:  # A class needs two rows.
            rows = rows[pd.Series(truth[rows]).duplicated(keep=False)]
        predicted = clone(model).fit(described.take(rows), truth[rows]).predict(held)
        guesses = predicted, pd.Series(truth[rows]).mode()[0] if classes else np.median(truth[rows])
        points.append([len(rows), *(np.mean(g != truth[test] if classes else abs(g - truth[test])) for g in guesses)])
    curve = pd.DataFrame(points, columns=["rows", "error", "baseline"])
    curve.attrs["measure"] = "Share of wrong classes" if classes else "Mean absolute error"
    return curve


def plot_learning_curve(curve: pd.DataFrame, unit: str = "") -> Any:
    """Return a matplotlib figure of a ``learning_curve``, on logarithmic axes unless an error is zero."""
    from matplotlib.ticker import LogLocator, NullFormatter

    figure, (axes,) = new_figure(width=1.15)
    axes.plot(curve["rows"], curve["error"], "o-", label="Model")
    axes.plot(curve["rows"], curve["baseline"], "--", color="0.5", label="Constant guess")
    axes.set(xscale="log", xlabel="Training rows")
    axes.set_xticks(curve["rows"], [f"{rows:,}" for rows in curve["rows"]])
    axes.set_xticks([], minor=True)
    if curve["error"].min() > 0:
        axes.set_yscale("log")
        axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.yaxis.set_major_formatter("{x:g}")
    axes.set_ylabel(with_unit(curve.attrs.get("measure", "Error"), unit), parse_math=False)
    axes.legend(frameon=False, fontsize=8)
    return figure
