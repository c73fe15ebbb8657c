"""Joining a table's rows to structure files by id."""

import logging
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from .sources import Inputs, Layout, column_names, expand, file_entries, id_column, id_of
from .structures.entries import Entry
from .tables.cells import cell_text
from .tables.columns import fold
from .tables.rows import Row
from .text import InputError, excerpt, listing, plain_name, suffix

logger = logging.getLogger(__name__)


def _names(entry: Entry) -> set[str]:
    """Return the ids that may mean this entry."""
    if entry.id is not None:
        return {entry.id}
    path = entry.path or Path(entry.source)
    name = plain_name(path)
    stem = name[: len(name) - len(suffix(path))]
    folders = path.absolute().parts[:-1]
    prefixes = ["".join(f"{folder}/" for folder in folders[start:]) for start in range(1, len(folders) + 1)]
    names = {prefix + last for prefix in prefixes for last in (path.name, name, stem)}
    if name.upper() in ("POSCAR", "CONTCAR", "OUTCAR", "VASPRUN.XML", "GEOMETRY.IN"):  # one calculation a folder
        names.update(prefix.rstrip("/") for prefix in prefixes if prefix)
    elif name.upper().startswith(("POSCAR", "CONTCAR")):  # POSCAR_007
        names.add(name[6 if name.upper().startswith("P") else 7 :].lstrip("._-"))
    if entry.part is not None:
        names |= {f"{whole}#{entry.part}" for whole in names}
        if entry.format == "cif":  # blocks have names; frames have only an order
            names.add(entry.part)
    return names | ({own} if (own := id_of(entry)) else set())


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def _loose(name: str) -> str:
    return " ".join(name.casefold().split())


class _Index:
    """Finds entries by id: as typed if there is such a file, else in any letter case and with any kind of spaces."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        is_one_run = len({entry.path for entry in entries}) == 1 and all(e.part and e.format != "cif" for e in entries)
        self.frames = len(entries) if is_one_run else 0
        self.exact: dict[str, list[int]] = {}
        self.folded: dict[str, list[int]] = {}
        for position, entry in enumerate(entries):
            names = set(map(_key, _names(entry)))
            for name in names:
                self.exact.setdefault(name, []).append(position)
            for name in set(map(_loose, names)):
                self.folded.setdefault(name, []).append(position)

    def __call__(self, row: Row, column: str) -> list[int]:
        name = _key(cell_text(row.cells.get(column)) or "")
        return (self.exact.get(name) or self.folded.get(_loose(name), [])) if name else []


def _frame_column(rows: Sequence[Row], columns: Sequence[str], index: _Index, usual: str | None) -> str | None:
    """Return a column that numbers the frames of the one file, and teach the index those numbers."""
    column = next((name for name in columns if "frame" in fold(name)), usual)
    texts = {cell_text(row.cells.get(column or "")) or "" for row in rows}
    if (
        column is None
        or not index.frames
        or not (numbers := {t: int(t) for t in texts if t.isdecimal() and len(t) < 10})
    ):
        return None
    start = int(0 not in numbers.values())
    if max(numbers.values()) > index.frames - 1 + start or (start and index.frames not in numbers.values()):
        raise InputError(
            f"the numbers in {excerpt(column)} do not show whether the {index.frames} frames count from 0 or from 1; "
            "write them like 'name.xyz#1', counting from 1"
        )
    index.exact = {text: [number - start] for text, number in numbers.items()}
    return column


def _joining_column(rows: Sequence[Row], columns: Sequence[str], index: _Index, usual: str | None) -> str:
    """Return the column whose values name the files."""
    matches = {column: [index(row, column) for row in rows] for column in columns}
    counts = {column: sum(map(bool, found)) for column, found in matches.items()}
    best = max(counts, key=lambda column: (counts[column], column == usual), default=None)
    if best is None or counts[best] == 0:
        if frames := _frame_column(rows, columns, index, usual):
            return frames
        raise InputError(f"no value in the columns {listing(columns)} is the name of one of the structure files")
    # Row numbers, say, can match files named 1.cif, 2.cif and so on by accident.
    for other in columns:
        pairs = zip(matches[best], matches[other], strict=True)
        if (other == usual or 2 * counts[other] > counts[best]) and any(a and b and a != b for a, b in pairs):
            raise InputError(f"the columns {listing([best, other])} name different files; choose with --id-column")
    return best


def join(table: Path, rows: Sequence[Row], wanted: Sequence[str], structures: Inputs, layout: Layout) -> list[Entry]:
    """Return one entry for each row, found by id among ``structures``. Files without a row are logged."""
    entries: list[Entry] = []
    for path in {path.resolve(): path for path in expand(structures)}.values():
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if not path.samefile(table):
            # A frame may carry its own id.
            entries += (e.parsed() if e.format in ("xyz", "json") else e for e in file_entries(path, Layout()))
    index = _Index(entries)
    usual = id_column(rows, layout)
    columns = (
        [usual]
        if usual and layout.id_column
        else [name for name in column_names(rows) if fold(name) not in map(fold, wanted) or name == usual]
    )
    column = _joining_column(rows, columns, index, usual)

    def entry_of(row: Row) -> Entry:
        name, found = cell_text(row.cells.get(column)), index(row, column)
        if row.error is None and len(found) == 1:
            return entries[found[0]]._replace(id=name)
        if name is None:
            error = f"the id in {excerpt(column)} is empty; fill it in, or remove the row"
        elif found:
            error = (
                f"the id {excerpt(name)} matches {listing([entries[at].source for at in found], 3)}; give one in full"
            )
        else:
            error = f"no structure file matches the id {excerpt(name)}; correct the id, or add the file"
        return Entry(f"{table}:{row.number}", error=row.error or error, id=name)

    used = {position for row in rows for position in index(row, column)}
    if unused := [entry.source for position, entry in enumerate(entries) if position not in used]:
        logger.warning("%d structures have no row in %s: %s", len(unused), table, listing(unused))
    return [entry_of(row) for row in rows]
