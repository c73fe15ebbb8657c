"""Carrying a table's other columns into the output. Their types are settled once every row has been seen."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..io.frames import TEXT_COLUMNS, Dataset, dataset_of, own_name
from ..io.sources import id_key, properties_of
from ..io.structures.entries import Entry
from ..io.tables.writers import printable

# As a program writes them. 007 and a number too long for a float stay text.
_WHOLE = re.compile(r"-?(?:0|[1-9][0-9]{0,14})")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?|e[-+][0-9]{2})")
_NARROW: list[tuple[set[type], Any, Any]] = [
    ({int}, int, pa.int64()),
    ({int, float}, float, pa.float64()),
    ({bool}, bool, pa.bool_()),
]


def _kept_cells(entry: Entry) -> str:
    """Return a parsed entry's other cells as JSON, without its id and its values for each site."""
    cells, ids = properties_of(entry), id_key(entry)
    if entry.id is not None and entry.cells:  # the table's own, without the keys of the file that it names
        cells = dict(entry.cells)
    return json.dumps({str(k): v for k, v in cells.items() if k != ids and not isinstance(v, np.ndarray)}, default=str)


def with_kept(entries: Sequence[Entry], keep_columns: bool) -> Dataset:
    """Validate parsed entries. The frame's column ``kept`` holds their other cells, if they are to be kept."""
    batch, frame = dataset_of(entries)
    return Dataset(batch, frame.assign(kept=list(map(_kept_cells, entries)) if keep_columns else "{}"))


def text_columns(frame: pd.DataFrame) -> dict[str, pa.Array]:
    """Return such a frame for a file of results."""
    columns = {name: pa.array(list(map(printable, frame[name].tolist())), pa.string()) for name in TEXT_COLUMNS}
    return columns | {"kept": pa.array(frame["kept"].tolist(), pa.large_string())}


def _text(cell: Any) -> str:
    return cell if isinstance(cell, str) else json.dumps(cell)


@dataclass
class TextColumns:
    """Which columns come before an output's results: whether there are ids, and the types of each kept column."""

    with_ids: bool = False
    types: dict[str, set[type]] = field(default_factory=dict)

    def add(self, rows: pa.Table) -> None:
        """Take account of more rows."""
        self.with_ids |= rows["id"].null_count < len(rows)
        for cells in map(json.loads, rows["kept"].unique().to_pylist()):
            for name, cell in cells.items():
                seen, text = self.types.setdefault(name, set()), _text(cell)
                if isinstance(cell, bool | float):
                    seen.add(type(cell))
                elif cell is not None:
                    seen.add(int if _WHOLE.fullmatch(text) else float if _DECIMAL.fullmatch(text) else str)

    def leading(self, rows: pa.Table, taken: Collection[str]) -> dict[str, pa.Array]:
        """Return ``source``, perhaps ``id``, ``formula``, and each kept column in the narrowest type that holds it."""
        columns = {name: rows[name] for name in TEXT_COLUMNS[:3] if self.with_ids or name != "id"}
        records = list(map(json.loads, rows["kept"].to_pylist())) if self.types else []
        for name, seen in self.types.items():
            convert, kind = next(
                ((c, k) for held, c, k in _NARROW if seen <= held), (lambda c: printable(_text(c)), pa.string())
            )
            cells = [None if (cell := record.get(name)) is None else convert(cell) for record in records]
            columns[own_name(printable(name) or "", {*TEXT_COLUMNS, *taken, *columns})] = pa.array(cells, kind)
        return columns
