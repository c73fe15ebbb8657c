"""Carrying a table's other columns into the output. Their types are settled once every row has been seen."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..io.frames import own_name
from ..io.sources import id_key, properties_of
from ..io.structures.entries import Entry
from ..io.tables.writers import printable

# As a program writes them. 007 and a number too long for a float stay text.
_WHOLE = re.compile(r"-?(?:0|[1-9][0-9]{0,14})")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?|e[-+][0-9]{2})")


def kept_cells(entry: Entry) -> str:
    """Return a parsed entry's other cells as JSON, without its id and its values for each site."""
    cells, ids = properties_of(entry), id_key(entry)
    if entry.id is not None and entry.cells:  # the table's own, without the keys of the file that it names
        cells = dict(entry.cells)
    return json.dumps({str(k): v for k, v in cells.items() if k != ids and not isinstance(v, np.ndarray)}, default=str)


def _text(cell: Any) -> str:
    return cell if isinstance(cell, str) else json.dumps(cell)


def widen(types: dict[str, set[type]], rows: Iterable[str]) -> None:
    """Record the types that more rows hold in each column."""
    for cells in map(json.loads, rows):
        for name, cell in cells.items():
            seen, text = types.setdefault(name, set()), _text(cell)
            if isinstance(cell, bool | float):
                seen.add(type(cell))
            elif cell is not None:
                seen.add(int if _WHOLE.fullmatch(text) else float if _DECIMAL.fullmatch(text) else str)


def kept_columns(types: Mapping[str, set[type]], rows: Iterable[str], taken: Collection[str]) -> dict[str, pa.Array]:
    """Return the columns of some rows, each in the narrowest type that holds all of its cells."""
    records, columns = list(map(json.loads, rows)), dict[str, pa.Array]()
    options: list[tuple[set[type], Any, Any]] = [
        ({int}, int, pa.int64()),
        ({int, float}, float, pa.float64()),
        ({bool}, bool, pa.bool_()),
    ]
    for name, seen in types.items():
        convert, kind = next(
            ((c, k) for held, c, k in options if seen <= held), (lambda c: printable(_text(c)), pa.string())
        )
        cells = [None if (cell := record.get(name)) is None else convert(cell) for record in records]
        columns[own_name(printable(name) or "", {*taken, *columns})] = pa.array(cells, kind)
    return columns
