"""Keeping one row's failure from the others."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..io.tables.writers import printable
from .representations import first_step

TEXT_COLUMNS = ("source", "id", "formula", "error")
# The featurizers' advice, and what it is called on the command line.
_OPTIONS = {
    "disorder='average'": "--disorder average",
    "Raise max_sites": "--max-sites",
    "Use CoulombMatrix": "coulomb",
    "or EnvironmentFingerprint": "environment",
}


def reject(frame: pd.DataFrame, errors: Mapping[int, str]) -> None:
    """Record errors by position. A row keeps its first."""
    column = frame["error"].to_numpy(copy=True)
    for position, error in errors.items():
        for phrase, option in _OPTIONS.items():
            error = error.replace(phrase, f"{phrase} ({option})")
        column[position] = column[position] or error
    frame["error"] = pd.Series(column, frame.index, dtype=object)


def reject_unusable(frame: pd.DataFrame, model: Any) -> None:
    """Record why a model, fitted or not, cannot take some of the structures."""
    reader, structures = first_step(model), frame["structure"].tolist()
    if reader is model:
        reject(frame, model.bad_rows(structures))
    else:
        batch = reader._read(structures) if reader.__sklearn_is_fitted__() else reader._cells(structures)[0]
        reject(frame, batch.errors)


def is_crystal(structure: Any) -> bool:
    """Tell whether a pymatgen or ASE object is periodic."""
    return any(getattr(structure, "pbc", ()))


def text_columns(frame: pd.DataFrame, names: Sequence[str] = TEXT_COLUMNS) -> dict[str, pa.Array]:
    """Return columns of text for writing."""
    return {name: pa.array(list(map(printable, frame[name])), pa.string()) for name in names}


def result_table(text: Mapping[str, Any], labels: Sequence[str], values: np.ndarray, with_ids: bool) -> pa.Table:
    """Lay out ``source``, perhaps ``id``, ``formula``, the values and ``error``. NaN becomes an empty cell."""
    leading = ["source", "id", "formula"] if with_ids else ["source", "formula"]
    numbers = [pa.array(column, from_pandas=True) for column in np.ascontiguousarray(values.T)]
    return pa.table([*(text[name] for name in leading), *numbers, text["error"]], [*leading, *labels, "error"])
