"""Users' configurations: what their axes mean, and how they become one checked array of ±1."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..core.blocks import blocks_holding
from ..core.compiled import Floats

Spins = NDArray[np.int8]
Site = tuple[int, ...]  # an index into one configuration


@dataclass(frozen=True)
class Lattice:
    """The shape of one configuration. Its last ``ndim`` axes are periodic; an axis before them lists sublattices."""

    shape: tuple[int, ...]
    ndim: int

    @classmethod
    def of(cls, shape: tuple[int, ...], sublattices: bool | str) -> "Lattice":
        if sublattices not in ("auto", True, False):
            raise ValueError(f"sublattices must be 'auto', True or False, not {sublattices!r}")
        if sublattices == "auto":
            sublattices = len(shape) == 4 or (len(shape) == 3 and shape[0] == 2)
        ndim = len(shape) - bool(sublattices)
        if not 1 <= ndim <= 3:
            raise ValueError(
                f"With sublattices={sublattices}, the shape {shape} has {ndim} lattice axes; it must have one to three"
            )
        return cls(shape, ndim)

    @cached_property
    def sides(self) -> tuple[int, ...]:
        return self.shape[-self.ndim :]

    @cached_property
    def n_cells(self) -> int:
        return math.prod(self.sides)

    @cached_property
    def n_spins(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def n_sublattices(self) -> int:
        return self.n_spins // self.n_cells

    def site(self, sublattice: int, cell: Sequence[int]) -> Site:
        return (sublattice, *cell) if len(self.shape) > self.ndim else tuple(cell)


def term_label(sites: Sequence[Site]) -> str:
    """A product of spins as text: ``s(0,0) s(0,1)``."""
    return " ".join(f"s({','.join(map(str, site))})" for site in sites)


def as_rows(X: Any) -> Any:
    """A sequence with one configuration per item, from a column, a list or an array."""
    if isinstance(X, pd.DataFrame):
        if X.shape[1] > 1 and (X.dtypes == "object").any():
            raise ValueError(f"Pass only the column of configurations, not a table with the columns {list(X.columns)}")
        X = X.to_numpy()
    if isinstance(X, pd.Series):
        return X.to_numpy()
    if isinstance(X, np.ndarray) and X.ndim:
        return X[:, 0] if X.dtype == object and X.shape[1:] == (1,) else X
    if isinstance(X, str) or not np.iterable(X):
        raise ValueError(f"Expected a column, list or array of configurations, not {type(X).__name__}")
    return list(X)


def row_name(column: Any, position: int) -> str:
    """A row by its index label, if the column has an index."""
    labelled = isinstance(column, pd.Series | pd.DataFrame)
    label = column.index[position : position + 1].tolist()[0] if labelled else position
    return f"Row {position}" if label == position else f"Row {label!r} (position {position})"


def shape_of(entry: Any) -> tuple[int, ...]:
    return _as_array(entry).shape


def read_rows(rows: Any, shape: tuple[int, ...], stop_early: bool = False) -> tuple[Spins, dict[int, str]]:
    """Stack the rows as ±1, with 0 and False read as −1. The second result says what is wrong with each bad row.

    With ``stop_early``, reading ends at the first bad row.
    """
    spins, lowest = np.empty((len(rows), *shape), np.int8), np.empty(len(rows))
    errors = {}
    for block in blocks_holding(len(rows), math.prod(shape)):
        suspects: Iterable[int] = range(block.start, block.stop)
        values = _stack(rows[block], shape)
        if values is not None:
            spins[block], lowest[block], valid = _to_spins(values)
            suspects = (block.start + np.flatnonzero(~valid)).tolist()
        for row in suspects:
            try:
                spins[row], lowest[row] = _read_one(rows[row], shape)
            except ValueError as error:
                spins[row], lowest[row], errors[row] = 1, 1, str(error)
                if stop_early:
                    return spins, errors
    return spins, errors | _odd_encodings(lowest)


def _odd_encodings(lowest: Floats) -> dict[int, str]:
    """The rows whose lower value is not the usual one. Among ±1 data, a 0 is a vacancy or a row never filled in."""
    if lowest.all():
        return {}
    usual, odd = (0, -1) if np.count_nonzero(lowest == 0) > np.count_nonzero(lowest == -1) else (-1, 0)
    reason = f"it holds the value {odd}, but other rows hold {usual} and 1. Use ±1 throughout, or 0 and 1 throughout"
    return dict.fromkeys(np.flatnonzero(lowest == odd).tolist(), reason)


def read_configurations(X: Any, shape: tuple[int, ...] | None = None) -> Spins:
    """All of ``X`` as one array of ±1, or an error that names the first bad row. ``shape`` defaults to the first's."""
    rows = as_rows(X)
    if not len(rows):
        raise ValueError("There are no configurations: the input is empty")

    def refusal(row: int, reason: object) -> ValueError:
        return ValueError(f"{row_name(X, row)}: {reason}.")

    try:
        first = shape_of(rows[0])
    except ValueError as error:
        raise refusal(0, error) from None
    if shape is not None and first != shape:
        raise refusal(0, _wrong_shape(first, shape))
    spins, errors = read_rows(rows, first, stop_early=True)
    if errors:
        raise refusal(min(errors), errors[min(errors)])
    return spins


def _stack(rows: Any, shape: tuple[int, ...]) -> NDArray[Any] | None:
    try:
        values = rows if isinstance(rows, np.ndarray) and rows.dtype != object else np.array(list(rows))
    except (TypeError, ValueError):
        return None
    return values if values.shape[1:] == shape and values.dtype.kind in "biuf" else None


def _to_spins(values: NDArray[Any]) -> tuple[Spins, NDArray[Any], NDArray[np.bool_]]:
    """The rows as ±1, the lowest value of each, and whether each has only the two values allowed."""
    flat = values.reshape(len(values), -1)
    up = flat == 1
    valid = (up | (flat == -1)).all(axis=1)
    if not valid.all():
        valid |= (up | (flat == 0)).all(axis=1)
    return np.ascontiguousarray(2 * up.view(np.int8) - 1).reshape(values.shape), flat.min(axis=1), valid


def _as_array(entry: Any) -> NDArray[Any]:
    if hasattr(entry, "lattice") or hasattr(entry, "pbc"):
        raise ValueError("this is a crystal, not an array of spins. Convert it with AlloySpins or spins_from_alloy")
    try:
        values = np.asarray(entry)
        if values.dtype == object:  # nested arrays, as Parquet returns them
            values = np.array(values.tolist())
    except (TypeError, ValueError):
        raise ValueError("the configuration is ragged. Give a rectangular array of ±1 or of 0 and 1") from None
    if values.dtype.kind not in "biuf" or not values.ndim or not values.size:
        raise ValueError(f"expected an array of ±1 or of 0 and 1, got {entry!r:.60}. Give one array per row")
    if values.ndim > 4:
        raise ValueError(f"the shape {values.shape} has too many axes: up to three, after an axis of sublattices")
    return values


def _wrong_shape(found: tuple[int, ...], expected: tuple[int, ...]) -> str:
    return f"the configuration has the shape {found}, not {expected}. Give one array per row, all of one lattice size"


def _read_one(entry: Any, shape: tuple[int, ...]) -> tuple[Spins, float]:
    values = _as_array(entry)
    if values.shape != shape:
        raise ValueError(_wrong_shape(values.shape, shape))
    spins, lowest, valid = _to_spins(values[None])
    if not valid[0]:
        found = np.unique(values).tolist()
        listed = ", ".join(f"{value:g}" for value in found[:5]) + ", ..." * (len(found) > 5)
        raise ValueError(f"spins must be ±1, or 0 and 1, but the values are {listed}. Map your two states to these")
    return spins[0], lowest[0]
