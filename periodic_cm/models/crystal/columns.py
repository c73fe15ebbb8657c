"""Further columns beside the structures, such as a temperature or a DFT functional."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...core.compiled import Floats
from ...geometry.objects import is_structure

MAX_CATEGORIES, MAX_WIDTH = 64, 2048
# Standard scores are cut off here, which is what 16-bit features hold.
_FARTHEST = 15.0


class Column(NamedTuple):
    """How a column becomes numbers: one for each of its ``categories`` or, if there are none, its standard score."""

    name: str
    categories: list[str]
    mean: float
    spread: float
    low: float
    high: float

    @property
    def width(self) -> int:
        """How many numbers it becomes."""
        return len(self.categories) or 1


def _holds_sites(cell: object) -> bool:
    return is_structure(cell) or (isinstance(cell, dict) and "sites" in cell)


def split_frame(X: Any) -> tuple[Any, pd.DataFrame | None]:
    """Part a DataFrame of several columns into its structures and the rest. Anything else has no further columns."""
    if not isinstance(X, pd.DataFrame) or X.shape[1] < 2:
        return X, None
    if not X.columns.astype(str).is_unique:
        raise ValueError(f"X has two columns named {X.columns[X.columns.astype(str).duplicated()][0]!r}: rename one")
    objects = X.select_dtypes(object)
    found = [name for name in objects if any(map(_holds_sites, objects[name].values))]
    if len(found) != 1 and len(X):
        raise ValueError(f"X must have one column of structures, but has {len(found)}: {found or list(X.columns)[:9]}")
    name = found[0] if found else X.columns[0]
    return X[name], X.drop(columns=[name]).rename(columns=str)


def _numbers(values: pd.Series) -> Floats:
    return np.asarray(pd.to_numeric(values.astype(object), errors="coerce"), float)


def _names(values: pd.Series) -> list[str]:
    """Categories as text, the same for 2, 2.0 and "2", which one column can become in different files."""
    return [str(int(v) if isinstance(v, float) and v.is_integer() else v).strip() for v in values.tolist()]


def _is_categorical(values: pd.Series) -> bool:
    # Mostly numbers with a stray word is a numeric column with bad cells.
    return isinstance(values.dtype, pd.CategoricalDtype) or np.isfinite(_numbers(values.dropna())).mean() < 0.5


def column_errors(frame: pd.DataFrame | None, columns: list[Column] | None) -> dict[int, str]:
    """The reason for each row, by position, whose further columns cannot be used. ``columns`` is None before a fit."""
    given = [] if frame is None else list(frame.columns)
    if missing := [column.name for column in columns or [] if column.name not in given]:
        raise ValueError(f"the model needs the further column {missing[0]!r}: pass it beside the structures")
    errors: dict[int, str] = {}
    known = dict.fromkeys(given) if columns is None else {column.name: column.categories for column in columns}
    for name, categories in known.items():
        values = frame[name]  # type: ignore[index]
        absent = values.isna().to_numpy()
        if categories:
            wrong, needed = ~np.isin(_names(values), categories), f"one of {', '.join(categories)}, as in training"
        elif categories is None and (absent.all() or _is_categorical(values)):
            wrong, needed = absent, ""
        else:
            wrong, needed = ~(np.abs(_numbers(values)) < 1e100), "a finite number"
        for row in np.flatnonzero(wrong | absent).tolist():
            cause = "has no value" if absent[row] else f"holds {str(values.iloc[row])[:40]!r}, not {needed}"
            errors.setdefault(row, f"the column {name!r} {cause}. Correct or remove the row.")
    return errors


def fit_columns(frame: pd.DataFrame | None) -> list[Column]:
    """Learn how to encode each column of a frame that has no bad rows."""
    columns = []
    for name, values in [] if frame is None else frame.items():
        if _is_categorical(values):
            categories = sorted(set(_names(values)))
            if len(categories) > MAX_CATEGORIES or len(categories) == len(values):
                raise ValueError(
                    f"the further column {name!r} holds {len(categories)} different texts in {len(values)} rows, like "
                    f"an id. Leave it out: a column may hold up to {MAX_CATEGORIES} categories, which rows share"
                )
            columns.append(Column(name, categories, 0.0, 1.0, 0.0, 1.0))
        else:
            x = _numbers(values)
            columns.append(Column(name, [], *map(float, (x.mean(), x.std() * (np.ptp(x) > 0), x.min(), x.max()))))
    if (width := sum(column.width for column in columns)) > MAX_WIDTH:
        raise ValueError(f"the further columns make {width} numbers, over the limit of {MAX_WIDTH}: pass fewer")
    return columns


def encode_columns(frame: Any, columns: list[Column], rows: int) -> Floats:
    """(rows, total width)."""
    parts = [np.empty((rows, 0))]
    for column in columns:
        values = frame[column.name]
        if column.categories:
            parts.append(np.equal.outer(np.array(_names(values), str), column.categories).astype(float))
        else:
            scores = (_numbers(values) - column.mean) / (column.spread or np.inf)
            parts.append(np.clip(scores, -_FARTHEST, _FARTHEST)[:, None])
    return np.hstack(parts)


def range_notes(frame: Any, columns: list[Column]) -> dict[int, str]:
    """A remark for each row with a number well outside the range of training."""
    notes = {}
    for column in reversed([column for column in columns if not column.categories]):
        values, margin = _numbers(frame[column.name]), 0.25 * (column.high - column.low)
        for row in np.flatnonzero((values < column.low - margin) | (values > column.high + margin)).tolist():
            notes[row] = f"{column.name} is outside the range of training, {column.low:.4g} to {column.high:.4g}"
    return notes
