"""The forms in which users pass a column of entries, and errors that name a row of it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pymatgen.core import Molecule, PeriodicSite, Site, Structure

from ..core.errors import StructureError
from ..geometry.batch import Batch
from ..geometry.objects import is_structure

# How str() begins for pymatgen's structures and slabs, ASE's atoms, and as_dict() dictionaries.
_PRINTOUTS = "Full Formula", "Slab Summary", "Atoms(", "MSONAtoms(", "{'"


def is_dask(data: object) -> bool:
    """Whether this is a Dask DataFrame or Series."""
    return type(data).__module__.startswith("dask") and hasattr(data, "map_partitions")


def intact(part: Any) -> Any:
    """Return a Series or DataFrame that Dask has computed, unless it holds objects' printouts in their place."""
    printouts = _PRINTOUTS + ("[",) * (part.ndim == 1)  # Arrays of spins; in a further column it may be a Miller index.
    for _, column in part.items() if part.ndim == 2 else [(None, part)]:
        if any(isinstance(entry, str) and entry.startswith(printouts) for entry in column):
            raise StructureError(
                "Dask has turned the objects in the column into text. "
                'Call dask.config.set({"dataframe.convert-string": False}) before making the DataFrame.'
            )
    return part


def one_column(table: Any) -> Any:
    """Return a Series, or the only column of a DataFrame, from pandas or Dask."""
    if table.ndim == 2 and len(table.columns) != 1:
        raise ValueError(f"Expected one column, but got {len(table.columns)}: {list(table.columns)[:5]}. Select one.")
    return table if table.ndim == 1 else table[table.columns[0]]


def as_entries(column: Any) -> Any:
    """Return the entries of a list, Series, object array, one-column DataFrame or list of 1-tuples; or a ``Batch``."""
    if isinstance(column, Batch):
        return column
    if type(column) is list and not (column and isinstance(column[0], (tuple, list))):
        return column
    if is_dask(column):
        column = intact(column.compute())
    if isinstance(column, pd.DataFrame | pd.Series):
        return list(one_column(column).to_numpy())
    if is_structure(column) or isinstance(column, str | Mapping) or not isinstance(column, Iterable):
        raise TypeError(
            f"Expected a list, Series or array of entries, not one {type(column).__name__}. Put it in a list."
        )
    if isinstance(column, np.ndarray) and column.ndim == 2 and column.dtype == object and column.size:
        # numpy turns equal-sized structures into a table of their sites.
        if isinstance(column[0, 0], Site):
            kind = Structure if isinstance(column[0, 0], PeriodicSite) else Molecule
            return [kind.from_sites(list(sites)) for sites in column]
        if column.shape[1] == 1:
            return list(column[:, 0])
    entries = list(column)
    if entries and isinstance(entries[0], tuple | list) and all(_is_one_argument(entry) for entry in entries):
        return [entry[0] for entry in entries]
    return entries


def _is_one_argument(entry: Any) -> bool:
    return isinstance(entry, tuple | list) and len(entry) == 1


def describe_errors(errors: Mapping[int, str], column: Any) -> str:
    """Name the first bad row, by its index label if ``column`` has one, and count the others."""
    first = min(errors)
    name = f"Row {first}"
    if isinstance(column, pd.Series | pd.DataFrame):
        label = column.index[first : first + 1].tolist()[0]
        if not (isinstance(label, int) and label == first):
            name = f"Row {label!r} (position {first})"
    others = f" {len(errors) - 1} more row(s) also failed." if len(errors) > 1 else ""
    return f"{name}: {errors[first]}{others}"


def describe_formula(entry: Any) -> str:
    """Return " on Na1 Cl1", for an error about one entry, or nothing if it has no formula."""
    if not is_structure(entry) or not len(entry):
        return ""
    return f" on {entry.formula if hasattr(entry, 'formula') else entry.get_chemical_formula()}"
