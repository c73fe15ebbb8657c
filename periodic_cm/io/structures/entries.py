"""Cutting files into entries: one structure each, not yet parsed, so that parsing can run anywhere."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from ..text import InputError, check_piece, reason, suffix
from .cif import parse_cif, split_cif
from .poscar import parse_poscar
from .pymatgen_json import is_structure, parse_json
from .sites import Parsed
from .xyz import parse_xyz, split_xyz

_PARSERS: dict[str, Callable[[Any], Parsed]] = {
    "cif": parse_cif,
    "json": parse_json,
    "poscar": parse_poscar,
    "xyz": parse_xyz,
}
_FORMATS = {
    ".cif": "cif",
    ".mcif": "cif",
    ".contcar": "poscar",
    ".poscar": "poscar",
    ".vasp": "poscar",
    ".extxyz": "xyz",
    ".xyz": "xyz",
    ".json": "json",
}


class Entry(NamedTuple):
    """One structure's text, or the reason that there is none."""

    source: str
    format: str = ""
    content: Any = None
    error: str | None = None
    id: str | None = None  # from a table's id column
    part: str | None = None  # the block or frame, in a file that has several
    path: Path | None = None  # the file that the content came from

    def parse(self) -> Parsed | str:
        """Return the structure, or why it cannot be read."""
        if self.error is not None:
            return self.error
        try:
            return self.content if isinstance(self.content, Parsed) else _PARSERS[self.format](self.content)
        except Exception as error:
            return reason(error)

    def parsed(self) -> "Entry":
        """Return this entry with arrays in place of its text or decoded JSON, which take far more memory."""
        parsed = self.parse()
        return self._replace(content=None, error=parsed) if isinstance(parsed, str) else self._replace(content=parsed)


def format_of_name(path: Path) -> str | None:
    """Return the structure format that a file's name announces."""
    is_vasp = re.search("poscar|contcar", path.name, re.IGNORECASE) and suffix(path) not in (".png", ".py", ".sh")
    return _FORMATS.get(suffix(path), "poscar" if is_vasp else None)


def format_of_text(text: str) -> str | None:
    """Return the structure format that text starts like."""
    if re.match(r'\s*\{\s*"', text):
        return "json"
    if re.search(r"(?im)^[ \t]*_cell[_.]length_a\s", text):
        return "cif"
    if re.match(r"\s*.*\n\s*[-+.0-9]\S*(?:[ \t].*)?\n(?:\s*[-+.0-9]\S*(?:[ \t]+[-+.0-9]\S*){2}.*\n){3}", text[:1000]):
        return "poscar"
    if re.match(r"\s*[0-9]+[ \t]*\n", text):
        return "xyz"
    return "cif" if re.search(r"(?im)^[ \t]*data_\S*[ \t]*\n", text) else None


def is_data(cell: str) -> bool:
    """Tell whether a table's cell holds a structure or a structure file's name, and so is no column's name."""
    name = cell.strip()[-200:].partition("#")[0]
    is_file = suffix(Path(name)) in _FORMATS or re.search(r"[/\\](POS|CONT)CAR|CAR[._-]?[0-9]", name)
    return bool(is_file or format_of_text(cell[:1000]))


def _whole(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    text = io.StringIO()
    for count, line in enumerate(lines):
        text.write(line)
        check_piece(text.tell(), count)
    yield "", text.getvalue()


def split(source: str, kind: str, lines: Iterable[str], path: Path | None = None) -> Iterator[Entry]:
    """Yield the entries of a text. If there are several, their sources end in ``#block`` or ``#frame``."""
    parts = {"cif": split_cif, "xyz": split_xyz}.get(kind, _whole)(lines)
    head = list(islice(parts, 2))
    if not head:
        raise InputError(f"holds no structure in {kind.upper()} format")
    for name, text in chain(head, parts):
        part = name if len(head) > 1 else None
        yield Entry(source if part is None else f"{source}#{part}", kind, text, part=part, path=path)


def inline_entries(source: str, cell: Any) -> Iterator[Entry] | None:
    """Return the entries of a table cell that holds a structure itself, and ``None`` for any other cell."""
    if is_structure(cell):
        return iter([Entry(source, "json", cell)])
    if isinstance(cell, bytes):
        cell = cell.decode("utf-8-sig", errors="replace")
    if not isinstance(cell, str):
        return None
    text = io.StringIO(cell, newline=None).read()
    kind = format_of_text(text)
    return None if kind is None else split(source, kind, io.StringIO(text))
