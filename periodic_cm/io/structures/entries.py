"""Cutting files into entries: one structure each, not yet parsed, so that parsing can run anywhere."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from ..text import InputError, check_piece, open_text, reason, suffix
from .cif import parse_cif
from .cif_syntax import only_block, split_cif
from .json_structures import is_structure, parse_json
from .other_formats import other_format_of_name, parse_atoms
from .poscar import parse_poscar
from .sites import Parsed
from .xyz import parse_xyz, split_xyz

PARSERS: dict[str, Callable[..., Parsed]] = {
    "cif": parse_cif,
    "json": parse_json,
    "poscar": parse_poscar,
    "xyz": parse_xyz,
}
SUFFIXES = {
    ".cif": "cif",
    ".mcif": "cif",
    ".contcar": "poscar",
    ".poscar": "poscar",
    ".vasp": "poscar",
    ".extxyz": "xyz",
    ".xyz": "xyz",
    ".json": "json",
}
_STARTS = {
    "json": re.compile(r"""\s*+\{\s*+["']""").match,
    "printout": re.compile(
        r"\s*+(?:Full Formula \(|(?:Structure|Molecule) Summary|Atoms\(|\[\[[-+.e0-9 ]++\] [A-Z])"
    ).match,
    "cif": re.compile(r"(?i)_cell[_.]length_a\s").search,
    "poscar": re.compile(r"\s*.*\n\s*+[-+.0-9]\S*+.*\n(?:\s*+[-+.0-9]\S*+(?:[ \t]++[-+.0-9]\S*+){2}.*\n){3}").match,
    "xyz": re.compile(r"\s*+[0-9]++[ \t]*+\n").match,
}
_PRINTOUT = (
    "the cell holds a printout of a structure, with rounded numbers; before to_csv, turn each structure into text "
    "with structure.to_json() or structure.to(fmt='poscar')"
)


class Entry(NamedTuple):
    """One structure's text, or the reason that there is none."""

    source: str
    format: str = ""
    content: Any = None
    error: str | None = None
    id: str | None = None  # from a table's id column
    part: str | None = None  # the block or frame, in a file that has several
    path: Path | None = None  # the file that the content came from
    cells: Mapping[str, Any] | None = None  # the other columns of its row
    table: Path | None = None  # that has this row
    separator: str | None = None  # of that table, if it is CSV

    def parse(self, sites_as_listed: bool = False) -> Parsed | str:
        """Return the structure, or why it cannot be read."""
        if self.error is not None or isinstance(self.content, Parsed):
            return self.error or self.content
        try:
            if self.format == "cif":
                return parse_cif(self.content, sites_as_listed)
            return PARSERS.get(self.format, parse_atoms)(self.content)
        except Exception as error:
            return reason(error)

    def parsed(self, sites_as_listed: bool = False) -> "Entry":
        """Return this entry with arrays in place of its text or decoded JSON, which take far more memory."""
        parsed = self.parse(sites_as_listed)
        content, error = (None, parsed) if isinstance(parsed, str) else (parsed, None)
        return Entry(self.source, self.format, content, error, *self[4:])


def format_of_name(path: Path) -> str | None:
    """Return the structure format that a file's name announces."""
    if (ending := suffix(path)) in SUFFIXES or ending in (".png", ".py", ".sh"):
        return SUFFIXES.get(ending)
    return other_format_of_name(path) or ("poscar" if re.search("(?i)poscar|contcar", path.name) else None)


def format_of_text(text: str) -> str | None:
    """Return the structure format that text starts like."""
    if "\n_cell_length_a " in text:  # a tenth of the time of the patterns
        return "cif"
    for kind, starts in _STARTS.items():
        if starts(text[:1000] if kind == "poscar" else text):
            return kind
    return "cif" if re.search(r"(?im)^[ \t]*+data_\S*+[ \t]*+\n", text) else None


def is_data(cell: str) -> bool:
    """Tell whether a table's cell holds a structure or a structure file's name, and so is no column's name."""
    name = cell.strip()[-200:].partition("#")[0]
    is_file = suffix(Path(name)) in SUFFIXES or re.search(r"[/\\](POS|CONT|OUT)CAR|CAR[._-]?[0-9]", name)
    return bool(is_file or format_of_text(cell[:1000]))


def _whole(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    text = io.StringIO()
    for count, line in enumerate(lines):
        text.write(line)
        check_piece(text.tell(), count)
    yield "", text.getvalue()


def named_parts(source: str, kind: str, parts: Iterator[tuple[str, Any]], path: Path | None) -> Iterator[Entry]:
    """Yield an entry for each block or frame. If there are several, their sources end in ``#block`` or ``#frame``."""
    if (first := next(parts, None)) is None:
        raise InputError(f"holds no structure in {kind.upper()} format")
    try:
        second = next(parts)
    except StopIteration:
        yield Entry(source, kind, first[1], path=path)
        return
    except Exception:  # a fault after the first part does not cost it
        yield Entry(f"{source}#{first[0]}", kind, first[1], part=first[0], path=path)
        raise
    for name, content in chain([first, second], parts):
        yield Entry(f"{source}#{name}", kind, content, part=name, path=path)


def split(source: str, kind: str, lines: Iterable[str], path: Path | None = None) -> Iterator[Entry]:
    """Yield the entries of a text."""
    return named_parts(source, kind, {"cif": split_cif, "xyz": split_xyz}.get(kind, _whole)(lines), path)


def inline_entries(source: str, cell: Any) -> Iterable[Entry] | None:
    """Return the entries of a table cell that holds a structure itself, and ``None`` for any other cell."""
    if is_structure(cell):
        return [Entry(source, "json", cell)]
    if isinstance(cell, bytes):
        cell = open_text(cell).read()
    if not isinstance(cell, str):
        return None
    text = io.StringIO(cell, newline=None).read() if "\r" in cell else cell
    if (kind := format_of_text(text)) is None:
        return None
    if kind == "printout":
        return [Entry(source, error=_PRINTOUT)]
    check_piece(len(text), text.count("\n"))
    if kind == "cif" and (block := only_block(text)):
        return [Entry(source, kind, block)]
    if kind in ("cif", "xyz"):
        return split(source, kind, io.StringIO(text))
    return [Entry(source, kind, text)]
