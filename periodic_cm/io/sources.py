"""From what users name (files, folders, globs and tables) to a stream of entries."""

import glob
import logging
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from .structures.entries import Entry, format_of_name, format_of_text, inline_entries, split
from .structures.pymatgen_json import is_structure
from .tables.columns import ID_NAMES, STRUCTURE_NAMES, find_column, fold
from .tables.json_tables import json_records, load_document
from .tables.rows import HEADER_ROWS, TABLE_SUFFIXES, Row, record_rows, table_rows
from .text import NOT_UTF8, InputError, excerpt, lines_of, listing, open_text, reason, suffix

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
Inputs = PathLike | Iterable[PathLike]


@dataclass(frozen=True)
class Layout:
    """Where things are in a table. Whatever is ``None`` is found from the table itself.

    Attributes:
        structure_column: Holds CIF, POSCAR or xyz text, pymatgen JSON, or paths relative to the table.
        id_column: Holds ids, which are kept as text.
        sheet: The sheet of an Excel workbook.
        decimal: The targets' decimal mark, ``"."`` or ``","``.
    """

    structure_column: str | None = None
    id_column: str | None = None
    sheet: str | None = None
    decimal: str | None = None

    def named_columns(self) -> list[str]:
        """Return the columns that the table must have."""
        return [name for name in (self.structure_column, self.id_column) if name is not None]


def as_paths(inputs: Inputs) -> list[Path]:
    """Return one or several inputs as a list."""
    return [Path(name).expanduser() for name in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]


def is_table(path: Path) -> bool:
    """Tell whether a name is a table's. JSON may be either a table or a structure, and does not count."""
    return suffix(path) in TABLE_SUFFIXES


def _folder_files(folder: Path) -> Iterator[Path]:
    """Yield the structure files in and below a folder, by name."""
    skipped, found, visited = 0, False, set()
    examples: list[str] = []
    unreadable: list[OSError] = []
    for root, folders, names in os.walk(folder, onerror=unreadable.append, followlinks=True):
        visited.add(os.path.realpath(root))
        folders[:] = sorted(n for n in folders if n[0] != "." and os.path.realpath(Path(root, n)) not in visited)
        for name in sorted(name for name in names if name[0] != "."):
            if format_of_name(path := Path(root, name)) and not is_table(path):
                found = True
                yield path
            else:
                skipped += 1
                examples = [*examples, name][:3]
    yield from (Path(error.filename) for error in unreadable)
    if skipped:
        logger.info(
            "%s: passed over %d files not named like structures, such as %s", folder, skipped, listing(examples)
        )
    if not found and not unreadable:
        yield folder


def expand(inputs: Inputs) -> Iterator[Path]:
    """Yield the files that inputs stand for. One that stands for none is yielded itself, to become an error row."""
    for given in as_paths(inputs):
        matches = [] if os.path.lexists(given) else sorted(glob.glob(str(given), recursive=True))
        for path in map(Path, matches) if matches else [given]:
            if not os.path.isdir(path) or is_table(path):
                yield path
            elif not (matches and "**" in str(given)):  # ** has listed the folder's files already
                yield from _folder_files(path)


def check_file(path: Path) -> None:
    """Refuse what is not a regular file with something in it, or a folder of Parquet parts."""
    if not os.path.exists(path):
        raise InputError("no such file; check the name")
    if path.is_dir():
        if not is_table(path):
            os.listdir(path)  # says so if the folder may not be read
            raise InputError("the folder holds no CIF, POSCAR, xyz or JSON files")
    elif not path.is_file():
        raise InputError("not a regular file; save the data to a file first")
    elif path.stat().st_size == 0:
        raise InputError("the file is empty")


def _guarded(source: str, path: Path, entries: Iterator[Entry]) -> Iterator[Entry]:
    """End a failing stream with an entry that says why."""
    try:
        check_file(path)
        yield from entries
    except Exception as error:
        yield Entry(source, error=reason(error), path=path)


def _structure_file(path: Path, layout: Layout | None) -> Iterator[Entry]:
    """Yield a file's entries. ``layout`` is ``None`` in a file that a table points to: it may not point further."""
    with open_text(path) as stream:
        kind = format_of_name(path)
        if kind is None:
            kind = format_of_text(stream.read(2**16))
            stream.seek(0)
        if kind is None:
            raise InputError("not a CIF, POSCAR, xyz or JSON structure; a table's name must end in .csv or the like")
        if kind != "json":
            yield from split(str(path), kind, lines_of(stream), path)
            return
        data = load_document(stream)
        if isinstance(data, dict) and is_structure(data.get("structure")):  # such as a ComputedStructureEntry
            data = data["structure"]
        if is_structure(data):
            yield Entry(str(path), "json", data, path=path)
        elif layout is None:
            raise InputError("the JSON is not one pymatgen Structure or Molecule")
        else:
            yield from _table_entries(path, record_rows(json_records(data)), layout)


def cell_text(cell: Any) -> str | None:
    """Return an id or a path as text. A spreadsheet's 12.0 is 12."""
    if cell is None:
        return None
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
    return re.sub(r"^'(?=[=+@-])", "", text)  # how our CSV output keeps such text from being a formula


def _check_decoded(name: str | None) -> None:
    if name and "\ufffd" in name:
        raise InputError(f"{excerpt(name)} {NOT_UTF8}")


def _looks_like_structure(cell: Any) -> bool:
    if isinstance(cell, str) and format_of_name(Path(cell.strip().split("#")[0][-200:])):
        return True
    return inline_entries("", cell) is not None


def column_names(top: Sequence[Row]) -> list[str]:
    """Return the columns of a table's first rows."""
    if names := list(dict.fromkeys(name for row in top for name in row.cells)):
        return names
    raise InputError(
        f"row {top[0].number}: {top[0].error}" if top and top[0].error else "the table has no rows of data"
    )


def _usual(columns: Sequence[str], names: Sequence[str]) -> str | None:
    return next((column for name in names for column in columns if fold(column) == name), None)


def structure_column(top: Sequence[Row], layout: Layout) -> str | None:
    """Return the column of structures, judging by a table's first rows."""
    columns = column_names(top)
    if layout.structure_column is not None:
        return find_column(columns, layout.structure_column)
    holding = [name for name in columns if any(_looks_like_structure(row.cells.get(name)) for row in top)]
    usual = _usual(holding or columns, STRUCTURE_NAMES[: None if holding else 4])
    if usual is None and len(holding) > 1:
        raise InputError(f"the columns {listing(holding)} all hold structures; choose one with --structure-column")
    return usual or next(iter(holding), None)


def id_column(top: Sequence[Row], layout: Layout) -> str | None:
    """Return the column of ids, judging by a table's first rows."""
    columns = column_names(top)
    if layout.id_column is not None:
        return find_column(columns, layout.id_column)
    return _usual(columns, ID_NAMES) or next((name for name in columns if fold(name).endswith(" id")), None)


class CellReader:
    """Turns the rows of one table into entries."""

    def __init__(self, table: Path, column: str, ids: str | None) -> None:
        self.table, self.column, self.ids = table, column, ids
        self.parts = lru_cache(maxsize=1)(self._parts)  # rows that point into one trajectory read it once

    @staticmethod
    def _parts(path: Path) -> dict[str | None, list[Entry]]:
        parts: dict[str | None, list[Entry]] = {}
        for entry in _guarded(str(path), path, _structure_file(path, None)):
            parts.setdefault(entry.part, []).append(entry)
        return parts

    def _find(self, name: str) -> Path | None:
        # macOS stores accents as separate characters; most other systems do not.
        spellings = [name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)]
        return next(filter(os.path.exists, (self.table.parent / spelling for spelling in spellings)), None)

    def _entries(self, source: str, cell: Any) -> list[Entry]:
        if cell is None:
            raise InputError("the structure cell is empty; fill it in, or remove the row")
        if (inline := inline_entries(source, cell)) is not None:
            return list(inline)
        name = (cell_text(cell) or "").replace("\\", "/")
        if path := self._find(name):
            return list(_guarded(str(path), path, _structure_file(path, None)))
        file, _, part = name.rpartition("#")
        if file and (path := self._find(file)):
            if part not in (parts := self.parts(path)):
                raise InputError(f"{excerpt(file)} has no block or frame {excerpt(part)}")
            return parts[part]
        _check_decoded(name)
        raise InputError(f"{excerpt(name)} is neither a structure nor a file, relative to the table's folder")

    def __call__(self, row: Row) -> list[Entry]:
        """Return a row's entries: at least one."""
        source, name = f"{self.table}:{row.number}", cell_text(row.cells.get(self.ids)) if self.ids else None
        try:
            _check_decoded(name)
            entries = (
                [Entry(source, error=row.error)] if row.error else self._entries(source, row.cells.get(self.column))
            )
        except Exception as error:
            entries = [Entry(source, error=reason(error))]
        return [entry._replace(id=name, path=entry.path or self.table) for entry in entries]


def row_entries(path: Path, rows: Iterator[Row], layout: Layout, advice: str = "") -> Iterator[tuple[Row, list[Entry]]]:
    """Return each row of a table that holds its structures or their paths, with its entries."""
    top = list(islice(rows, HEADER_ROWS))
    column = structure_column(top, layout)
    if column is None:
        raise InputError(
            f"none of the columns {listing(column_names(top))} holds structures or their paths; "
            f"{advice}name the column with --structure-column"
        )
    read = CellReader(path, column, id_column(top, layout))
    return ((row, read(row)) for row in chain(top, rows))


def _table_entries(path: Path, rows: Iterator[Row], layout: Layout) -> Iterator[Entry]:
    for _, entries in row_entries(path, rows, layout):
        yield from entries


def file_entries(path: Path, layout: Layout) -> Iterator[Entry]:
    """Yield the entries of one file or table: at least one."""
    if is_table(path):
        entries = _table_entries(path, table_rows(path, layout.named_columns(), layout.sheet), layout)
    else:
        entries = _structure_file(path, layout)
    return _guarded(str(path), path, entries)


def iter_entries(inputs: Inputs, layout: Layout | None = None) -> Iterator[Entry]:
    """Yield an entry for every structure in the inputs, and for everything that should have been one."""
    for path in expand(inputs):
        yield from file_entries(path, layout or Layout())
