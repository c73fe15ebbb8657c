"""Keeping one row's failure from the others, and laying out rows of results."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import clone

from ..geometry.batch import Batch
from ..geometry.objects import disorder_errors
from ..io.frames import TEXT_COLUMNS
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


def text_columns(frame: pd.DataFrame, names: Sequence[str] = TEXT_COLUMNS) -> dict[str, pa.Array]:
    """Return columns of text for writing."""
    return {name: pa.array(list(map(printable, frame[name].tolist())), pa.string()) for name in names}


def result_table(
    text: Mapping[str, Any],
    labels: Sequence[str],
    values: np.ndarray,
    with_ids: bool,
    kept: Mapping[str, Any] | None = None,
) -> pa.Table:
    """Lay out ``source``, perhaps ``id``, ``formula``, kept columns, the values and ``error``. NaN is an empty cell."""
    leading = {name: text[name] for name in TEXT_COLUMNS[:3] if with_ids or name != "id"} | dict(kept or {})
    numbers = [pa.array(column, from_pandas=True) for column in np.ascontiguousarray(values.T)]
    return pa.table([*leading.values(), *numbers, text["error"]], [*leading, *labels, "error"])
