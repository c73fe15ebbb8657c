"""Keeping one row's failure from the others, and naming it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
from sklearn.base import clone

from ..geometry.batch import Batch
from ..geometry.objects import disorder_errors
from ..io.tables.writers import printable


def explained(errors: Mapping[int, str], batch: Batch, reader: Any, if_too_large: str) -> dict[int, str]:
    """Return the errors of a featurizer or model, with the way out that a command has for disorder and large cells."""
    reasons = dict(errors)
    if reasons and (limit := getattr(reader, "max_sites", None) or getattr(reader, "max_sites_", None)):
        rows = list(reasons)
        regardless = clone(reader).set_params(max_sites=None).bad_rows(batch.take(rows))
        message = f"its cell has more sites than max_sites={limit}. {if_too_large}"
        reasons |= {row: message for at, row in enumerate(rows) if at not in regardless}
    if reasons and reader.disorder == "error":
        reasons |= disorder_errors(batch, "Pass --disorder average (in Python, disorder='average')")
    return reasons


def typed_column(cells: pd.Series) -> pa.Array:
    """Return a column of numbers or of text for writing. Its type does not depend on its cells."""
    if pd.api.types.is_numeric_dtype(cells):
        return pa.array(cells, from_pandas=True)
    return pa.array([printable(cell) or None if isinstance(cell, str) else None for cell in cells], pa.string())


def row_name(frame: pd.DataFrame, row: int) -> str:
    """Name a row, given by position, for a message."""
    source, name = frame["source"].iloc[row], frame["id"].iloc[row]
    return f"{source} ({name})" if isinstance(name, str) and name not in source else str(source)
