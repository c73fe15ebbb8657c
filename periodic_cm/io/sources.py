"""From what users name (files, folders, globs and tables) to a stream of entries."""

import glob
import logging
import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from .structures.entries import (
    PARSERS,
    SUFFIXES,
    Entry,
    format_of_name,
    format_of_text,
    inline_entries,
    named_parts,
    split,
)
from .structures.json_structures import is_structure
from .structures.other_formats import other_format_of_text, read_frames
from .tables.cells import cell_text
from .tables.columns import ID_NAMES, STRUCTURE_NAMES, find_column, fold, usual_column
from .tables.json_tables import json_records, load_document
from .tables.rows import HEADER_ROWS, TABLE_SUFFIXES, Row, record_rows, table_rows
from .text import InputError, excerpt, lines_of, listing, open_text, plain_name, reason, suffix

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
        sites_as_listed: Take a CIF's sites even if its hydrogens, or other atoms of its formula, have no positions.
    """

    structure_column: str | None = None
    id_column: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    sites_as_listed: bool = False

    def named_columns(self) -> list[str]:
        """Return the columns that the table must have."""
        return [name for name in (self.structure_column, self.id_column) if name is not None]


def as_paths(inputs: Inputs) -> list[Path]:
    """Return one or several inputs as a list."""
    return [Path(name).expanduser() for name in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]


def optional_path(name: PathLike | None) -> Path | None:
    """Return the path of a file that need not be given."""
    return None if name is None else Path(name).expanduser()


def is_table(path: Path) -> bool:
    """Tell whether a name is a table's. JSON may be either a table or a structure, and does not count."""
    return suffix(path) in TABLE_SUFFIXES


def _structure_files(files: list[Path]) -> list[Path]:
    """Return a folder's structure files. A code's output gives way to a POSCAR or CIF of the same run."""
    kinds = {path: kind for path in files if (kind := format_of_name(path)) not in (None, "db") and not is_table(path)}
    stems = {plain_name(path).rpartition(".")[0] for path, kind in kinds.items() if kind in PARSERS}
    has_poscar = any(path.name.upper().startswith(("POSCAR", "CONTCAR")) for path in kinds)
    return [
        path
        for path, kind in kinds.items()
        if kind in PARSERS or not (has_poscar if "vasp" in str(kind) else plain_name(path).rpartition(".")[0] in stems)
    ]


def _folder_files(folder: Path) -> Iterator[Path]:
    """Yield the structure files in and below a folder, by name."""
    skipped, found, visited = 0, False, set()
    examples: list[str] = []
    unreadable: list[OSError] = []
    for root, folders, names in os.walk(folder, onerror=unreadable.append, followlinks=True):
        visited.add(os.path.realpath(root))
        folders[:] = sorted(n for n in folders if n[0] != "." and os.path.realpath(Path(root, n)) not in visited)
        visible = sorted(name for name in names if name[0] != ".")
        yield from (files := _structure_files([Path(root, name) for name in visible]))
        found, skipped = found or bool(files), skipped + len(visible) - len(files)
        examples = [*examples, *sorted(set(visible) - {path.name for path in files})][:3]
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
            raise InputError("the folder holds no CIF, POSCAR, xyz, JSON or other structure files")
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


def file_format(path: Path) -> str | None:
    """Return a structure file's format, by its name or else its content."""
    kind = format_of_name(path)
    if kind in (None, "xyz"):  # some programs write any geometry to a .xyz
        with open_text(path) as stream:
            own = format_of_text(start := stream.read(2**16))
        kind = (own in (None, "poscar") and other_format_of_text(start)) or kind or own
    return kind


def _structure_file(path: Path, layout: Layout | None) -> Iterator[Entry]:
    """Yield a file's entries. ``layout`` is ``None`` in a file that a table points to: it may not point further."""
    if (kind := file_format(path)) is None or kind == "printout":
        raise InputError(
            "not a CIF, POSCAR, xyz or JSON structure, nor a known code's file; a table's name must end in .csv or so"
        )
    if kind not in PARSERS:
        frames = ((str(number), atoms) for number, atoms in enumerate(read_frames(path, kind), 1))
        yield from (entry.parsed() for entry in named_parts(str(path), kind, frames, path))
        return
    with open_text(path) as stream:
        if kind != "json":
            yield from split(str(path), kind, lines_of(stream), path)
            return
        data = load_document(stream)
        # A structure may come wrapped, as in a ComputedStructureEntry.
        inner = [data.get(key) for key in ("structure", "atoms", "data")] if isinstance(data, dict) else []
        if found := next(filter(is_structure, [data, *inner]), None):
            cells = None if found is data else {name: cell for name, cell in data.items() if cell is not found}
            yield Entry(str(path), "json", found, path=path, cells=cells)
        elif layout is None:
            raise InputError("the JSON is not one structure")
        else:
            yield from _table_entries(path, record_rows(json_records(data)), layout)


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


def properties_of(entry: Entry) -> dict[str, Any]:
    """Return what a parsed entry's file and row say besides its structure."""
    return {**getattr(entry.content, "properties", {}), **(entry.cells or {})}


def id_key(entry: Entry) -> str | None:
    """Return the key of a parsed entry's frame that is its id, unless a table gave it one."""
    keys = getattr(entry.content, "properties", None) if entry.id is None else None
    return (
        usual_column([key for key, value in keys.items() if isinstance(value, str | int)], ID_NAMES) if keys else None
    )


def id_of(entry: Entry) -> str | None:
    """Return a parsed entry's id."""
    return entry.id if (key := id_key(entry)) is None else cell_text(entry.content.properties[key])


def structure_column(top: Sequence[Row], layout: Layout) -> str | None:
    """Return the column of structures, judging by a table's first rows."""
    columns = column_names(top)
    if layout.structure_column is not None:
        return find_column(columns, layout.structure_column)
    holding = [name for name in columns if any(_looks_like_structure(row.cells.get(name)) for row in top)]
    usual = usual_column(holding or columns, STRUCTURE_NAMES[: None if holding else 4])
    if usual is None and len(holding) > 1:
        raise InputError(f"the columns {listing(holding)} all hold structures; choose one with --structure-column")
    return usual or next(iter(holding), None)


def id_column(top: Sequence[Row], layout: Layout) -> str | None:
    """Return the column of ids, judging by a table's first rows."""
    columns = column_names(top)
    if layout.id_column is not None:
        return find_column(columns, layout.id_column)
    return usual_column(columns, ID_NAMES) or next((name for name in columns if fold(name).endswith(" id")), None)


def _beside(table: Path, name: str) -> Path | None:
    """Return the file that a cell names, relative to its table. As in an id_prop.csv, it may lack its extension."""
    # macOS stores accents as separate characters; most other systems do not.
    spellings = dict.fromkeys([name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)])
    for endings in ([""], SUFFIXES):
        paths = [table.parent / (spelling + ending) for spelling in spellings for ending in endings]
        if found := {path.suffix: path for path in reversed(paths) if os.path.isfile(path)}:
            if len(found) > 1:
                raise InputError(
                    f"{excerpt(name)} may be {listing([path.name for path in found.values()])}; give one in full"
                )
            return found.popitem()[1]
    return None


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

    def _entries(self, source: str, cell: Any) -> list[Entry]:
        if cell is None:
            raise InputError("the structure cell is empty; fill it in, or remove the row")
        if (inline := inline_entries(source, cell)) is not None:
            return list(inline)
        name = (cell_text(cell) or "").replace("\\", "/")
        if path := _beside(self.table, name):
            return list(_guarded(str(path), path, _structure_file(path, None)))
        file, _, part = name.rpartition("#")
        if file and (path := _beside(self.table, file)):
            if part not in (parts := self.parts(path)):
                raise InputError(f"{excerpt(file)} has no block or frame {excerpt(part)}")
            return parts[part]
        raise InputError(f"{excerpt(name)} is neither a structure nor a file, relative to the table's folder")

    def __call__(self, row: Row) -> list[Entry]:
        """Return a row's entries: at least one."""
        source, name = f"{self.table}:{row.number}", cell_text(row.cells.get(self.ids)) if self.ids else None
        try:
            entries = (
                [Entry(source, error=row.error)] if row.error else self._entries(source, row.cells.get(self.column))
            )
        except Exception as error:
            entries = [Entry(source, error=reason(error))]
        cells = {column: cell for column, cell in row.cells.items() if column not in (self.column, self.ids)}
        return [
            Entry(*entry[:4], name, entry.part, entry.path or self.table, cells, self.table, row.separator)
            for entry in entries
        ]


def cell_reader(path: Path, top: Sequence[Row], layout: Layout, advice: str = "") -> CellReader:
    """Return the reader for a table that holds its structures or names their files, judging by its first rows."""
    column, ids = structure_column(top, layout), id_column(top, layout)
    if column is None and ids and any(_beside(path, cell_text(row.cells.get(ids)) or "") for row in top):
        column = ids
    if column is None:
        raise InputError(
            f"none of the columns {listing(column_names(top))} holds structures or their paths; "
            f"{advice}name the column with --structure-column"
        )
    return CellReader(path, column, ids)


def _table_entries(path: Path, rows: Iterator[Row], layout: Layout) -> Iterator[Entry]:
    top = list(islice(rows, HEADER_ROWS))
    yield from chain.from_iterable(map(cell_reader(path, top, layout), chain(top, rows)))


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
