"""Users' files and tables as DataFrames."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .sources import Inputs, Layout, PathLike, check_file, column_names, iter_entries, row_entries
from .structures.entries import Entry
from .structures.sites import Parsed
from .tables.columns import find_column
from .tables.joining import join
from .tables.numbers import read_numbers
from .tables.rows import HEADER_ROWS, Row, table_rows
from .text import InputError, excerpt, reason


def parse_entries(entries: Iterable[Entry], make: Callable[[Parsed], Any] = Parsed.pymatgen) -> pd.DataFrame:
    """Parse entries into the columns ``source``, ``id``, ``formula``, ``structure`` and ``error``."""
    rows = []
    for entry in entries:
        parsed = entry.parse()
        outcome = (None, None, parsed) if isinstance(parsed, str) else (parsed.formula, make(parsed), None)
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


def _own_entries(table: Path, rows: Iterator[Row], layout: Layout) -> Iterator[tuple[Row, Entry]]:
    advice = "give the folder of structure files with --structures, or "
    for row, (first, *others) in row_entries(table, rows, layout, advice):
        if others:
            count, example = len(others) + 1, excerpt(first.source)
            first = first._replace(error=f"the row has {count} structures for one target; choose one, as in {example}")
        yield row, first.parsed()


def labelled_entries(
    table: PathLike, target: str, structures: Inputs | None = None, layout: Layout | None = None
) -> tuple[list[Entry], list[float]]:
    """Return an entry and a target for each row of a table. See ``read_table``."""
    path, layout = Path(table).expanduser(), layout or Layout()
    try:
        check_file(path)
        rest = table_rows(path, [target, *layout.named_columns()], layout.sheet)
        rows = list(islice(rest, None if structures else HEADER_ROWS))
        column = find_column(column_names(rows), target)
        pairs = (
            zip(rows, join(path, rows, column, structures, layout), strict=True)
            if structures
            else _own_entries(path, chain(rows, rest), layout)
        )
        places, cells, found = zip(*((row.number, row.cells.get(column), entry) for row, entry in pairs), strict=True)
    except Exception as error:
        raise InputError(f"{path}: {reason(error)}") from error

    numbers = read_numbers(cells, layout.decimal, semicolons=rows[0].separator == ";")
    entries, claims = list(found), defaultdict(list)
    for place, entry, number in zip(places, entries, numbers, strict=True):
        if entry.error is None and not isinstance(number, str):
            claims[entry.source].append(place)
    for at, (place, entry, number) in enumerate(zip(places, entries, numbers, strict=True)):
        if entry.error is None and isinstance(number, str):
            entries[at] = entry._replace(error=f"{excerpt(column)} in row {place} {number}")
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
