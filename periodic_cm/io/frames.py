"""Users' files and tables as DataFrames."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from .entries import Entry
from .joining import join
from .numbers import read_numbers
from .sources import (
    CellReader,
    Inputs,
    Layout,
    PathLike,
    cell_text,
    check_file,
    column_names,
    id_column,
    iter_entries,
    structure_column,
)
from .tables import HEADER_ROWS, Row, find_column, listing, table_rows
from .text import InputError, excerpt, reason


def parse_entries(entries: Iterable[Entry]) -> pd.DataFrame:
    """Parse entries into the columns ``source``, ``id``, ``formula``, ``structure`` and ``error``."""
    rows = []
    for entry in entries:
        parsed = entry.parse()
        outcome = (None, None, parsed) if isinstance(parsed, str) else (parsed.formula, parsed.structure, None)
        rows.append((entry.source, entry.id, *outcome))
    names = ("source", "id", "formula", "structure", "error")
    # fromiter keeps numpy from unpacking structures into their sites.
    columns = {name: np.fromiter((row[at] for row in rows), object, len(rows)) for at, name in enumerate(names)}
    return pd.DataFrame(columns, dtype=object)


def read_structures(inputs: Inputs, layout: Layout | None = None) -> pd.DataFrame:
    """Read structure files, folders, globs and tables.

    Returns:
        One row for each structure, with ``source``, ``id`` (from a table), ``formula`` (of the whole cell),
        ``structure`` and ``error``. Where reading failed, ``structure`` is ``None`` and ``error`` says why.
    """
    return parse_entries(iter_entries(inputs, layout))


def _own_entries(table: Path, rows: Sequence[Row], layout: Layout) -> list[Entry]:
    """Return one entry for each row of a table that holds its structures or their paths."""
    column, ids, read = structure_column(rows[:HEADER_ROWS], layout), id_column(rows, layout), CellReader(table)
    if column is None:
        raise InputError(
            f"none of the columns {listing(column_names(rows))} holds structures or paths; "
            "give the folder of structure files with --structures, or the column with --structure-column"
        )
    entries = []
    for row in rows:
        first, *others = read(row, column)
        if others:
            error = (
                f"the row has {len(others) + 1} structures for one target; choose one, as in {excerpt(first.source)}"
            )
            first = first._replace(error=error)
        entries.append(first._replace(id=None if ids is None else cell_text(row.cells.get(ids))))
    return entries


def labelled_entries(
    table: PathLike, target: str, structures: Inputs | None = None, layout: Layout | None = None
) -> tuple[list[Entry], list[float]]:
    """Return an entry and a target for each row of a table. See ``read_table``."""
    path, layout = Path(table).expanduser(), layout or Layout()
    try:
        check_file(path)
        rows = list(table_rows(path, [target, *layout.named_columns()], layout.sheet))
        column = find_column(column_names(rows), target)
        entries = join(path, rows, column, structures, layout) if structures else _own_entries(path, rows, layout)
    except Exception as error:
        raise InputError(f"{path}: {reason(error)}") from error

    numbers = read_numbers([row.cells.get(column) for row in rows], layout.decimal)
    claims = defaultdict(list)
    for row, entry, number in zip(rows, entries, numbers, strict=True):
        if entry.error is None and not isinstance(number, str):
            claims[entry.source].append(row.number)
    for at, (row, entry, number) in enumerate(zip(rows, entries, numbers, strict=True)):
        if entry.error is None and isinstance(number, str):
            entries[at] = entry._replace(error=f"{excerpt(column)} in row {row.number} {number}")
        elif entry.error is None and len(twins := claims[entry.source]) > 1:
            where = ", ".join(map(str, twins[:5]))
            entries[at] = entry._replace(error=f"duplicate id: rows {where} name this structure; keep one or average")
    return entries, [np.nan if isinstance(number, str) else number for number in numbers]


def read_table(
    table: PathLike, target: str, structures: Inputs | None = None, layout: Layout | None = None
) -> pd.DataFrame:
    """Read a table of structures and measured or computed values.

    Args:
        table: A CSV, Excel, Parquet, JSON or JSON Lines file.
        target: The column of values, in any letter case.
        structures: Files, folders or globs to join to the rows by id, if the table does not hold structures or paths.
        layout: The columns, sheet and decimal mark, where the table leaves them open.

    Returns:
        The columns of ``read_structures`` and ``target``, one row for each of the table's. The usable rows are
        ``frame[frame.error.isna()]``.

    Raises:
        InputError: If the table as a whole cannot be used.
    """
    entries, targets = labelled_entries(table, target, structures, layout)
    frame = parse_entries(entries)
    frame.insert(4, "target", targets)
    return frame
