"""The figure of an evaluation: a parity plot for each target, or a confusion matrix and ROC curves."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, roc_curve

from ..io.text import InputError
from .answers import probability_column, suffixes
from .representations import CLASSES, SITES
from .scores import Evaluation

PLOT_FORMATS = (".png", ".pdf", ".svg")
PANEL_INCHES = 3.4  # one column of a journal
_MAX_ERROR_BARS = 300  # more would hide the points
_MAX_CURVES, _MAX_WRITTEN_CELLS = 8, 12
_UNITS = {unit.lower(): unit for unit in ("eV", "meV", "Ry", "hartree", "kJ", "kcal", "GPa", "MPa", "ppm", "THz", "nm")}
_BRACKETED = re.compile(r"(.+?)(?:(?:[ _]+|(?<!log)(?<!ln)(?<![0-9]))\((.+)\)|[ _]*\[(.+)\])")
_ENDING = re.compile(rf"(.+?)(?:[ _]in)?[ _/]+({'|'.join(_UNITS)}|(?-i:K))(?:(?:[ _]per[ _]|[/_])(atom|mol))?", re.I)


def new_figure(panels: int = 1, width: float = 1.0) -> tuple[Any, list[Any]]:
    """Return a figure and its panels, three to a row."""
    from matplotlib.figure import Figure  # not pyplot, which needs a display and keeps global state

    across, down = min(panels, 3), -(-panels // 3)
    figure = Figure(figsize=(PANEL_INCHES * across * width, PANEL_INCHES * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, number + 1) for number in range(panels)]


def units_for(unit: str | Sequence[str] | None, targets: int) -> list[str | None]:
    """Return each target's unit, given none, one for all, or one for each."""
    units: list[str | None] = [unit] if isinstance(unit, str) else [*(unit or ())] or [None]
    if len(units) not in (1, targets):
        raise InputError(f"there are {len(units)} units for {targets} target(s); give one for all, or one for each")
    return units * (targets // len(units))


def name_and_unit(column: str, unit: str | None = None) -> tuple[str, str]:
    """Split a column's name, such as ``gap (eV)`` or ``energy_eV_per_atom``. A given ``unit`` replaces its own."""
    name, found = column, ""
    if match := _ENDING.fullmatch(column):
        name, found = match[1], _UNITS.get(match[2].lower(), "K") + (f"/{match[3].lower()}" if match[3] else "")
    elif match := _BRACKETED.fullmatch(column):
        name, found = match[1], match[2] or match[3]
    return name.replace("_", " ").strip(), found if unit is None else unit


def with_unit(text: str, unit: str) -> str:
    """Return an axis label."""
    return f"{text} ({unit})" if unit else text


def _draw_parity(axes: Any, rows: pd.DataFrame, suffix: str, name: str, unit: str, caption: list[str]) -> None:
    actual, predicted, low, high = (rows[each + suffix].to_numpy() for each in ("target", "prediction", "low", "high"))
    few = np.isfinite(actual).sum() <= _MAX_ERROR_BARS
    style = {"s": 12, "alpha": 0.85} if few else {"s": 4, "alpha": 0.4, "rasterized": True}
    axes.scatter(actual, predicted, linewidths=0, zorder=3, **style)
    limits = min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1])
    if few:
        axes.vlines(actual, low, high, color="0.78", linewidth=0.6, label="90% interval")
        axes.legend(loc="lower right", edgecolor="none", fontsize=8).set_zorder(2.5)
    axes.plot(limits, limits, color="0.3", linewidth=0.8)
    axes.set(xlim=limits, ylim=limits, aspect="equal")
    axes.locator_params(nbins=5)
    text = axes.text(0.04, 0.96, "\n".join(caption), transform=axes.transAxes, va="top", fontsize=8, parse_math=False)
    text.set(bbox={"facecolor": "w", "linewidth": 0, "alpha": 0.8, "pad": 1}, zorder=2.5)  # over bars, under points
    axes.set_xlabel(with_unit(f"Reference {name}", unit), parse_math=False)
    axes.set_ylabel(with_unit(f"Predicted {name}", unit), parse_math=False)


def _draw_classes(evaluation: Evaluation) -> Any:
    (figure, (matrix, curves)), rows, counts = new_figure(2, 1.05), evaluation.scored(), evaluation.confusion
    shares, name = (
        counts.div(counts.sum(axis=1).clip(lower=1), axis=0).to_numpy(),
        name_and_unit(*evaluation.targets)[0],
    )
    matrix.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (i, j), count in np.ndenumerate(counts.to_numpy()) if len(counts) <= _MAX_WRITTEN_CELLS else ():
        matrix.text(j, i, f"{count:,}", ha="center", va="center", color="w" if shares[i, j] > 0.6 else "k", fontsize=9)
    slant = {"rotation": 45, "ha": "right"} if sum(map(len, counts.index)) > 24 else {}
    matrix.set_xticks(range(len(counts)), counts.columns, parse_math=False, **slant)
    matrix.set_yticks(range(len(counts)), counts.index, parse_math=False)
    matrix.set_xlabel(f"Predicted {name}", parse_math=False)
    matrix.set_ylabel(f"Reference {name}", parse_math=False)
    present = rows["target"].value_counts().index
    # Of two classes, the rarer one's curve says all.
    for label in present[1:] if len(present) <= 2 else present[:_MAX_CURVES]:
        marks = rows["target"] == label, rows[probability_column(label)]
        curves.plot(*roc_curve(*marks)[:2], label=f"AUC {roc_auc_score(*marks):.3f}: {label}".replace("$", r"\$"))
    curves.plot([0, 1], [0, 1], color="0.6", linewidth=0.8, linestyle="--", label="Chance")
    curves.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
    curves.legend(loc="lower right", frameon=False, fontsize=8, title=evaluation.method.capitalize(), title_fontsize=8)
    return figure


def draw_evaluation(evaluation: Evaluation, units: Sequence[str | None]) -> Any:
    """Return the figure of the rows that count in the scores."""
    if evaluation.kind == CLASSES:
        return _draw_classes(evaluation)
    targets, rows, scores = evaluation.targets, evaluation.scored(), evaluation.scores
    (figure, panels), wild = new_figure(len(targets)), evaluation.rows.index.unique().isin(evaluation.wild).sum()
    for axes, target, suffix, given in zip(panels, targets, suffixes(targets), units, strict=True):
        (name, unit), score = name_and_unit(target, given), scores.loc[f"prediction{suffix}"]
        caption = [
            evaluation.method.capitalize(),
            f"{score['count']:,.0f} {'sites' if evaluation.kind == SITES else 'rows'}"
            + f" ({wild} outlier{'s' * int(wild > 1)} left out)" * bool(wild),
            f"MAE = {score['mae']:.3g} {unit}",
            f"R² = {score['r2']:.3f}",
        ]
        _draw_parity(axes, rows, suffix, name, unit, caption)
    return figure
