"""Opening users' files as text, within limits."""

import gzip
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

MAX_STRUCTURE_CHARACTERS = 64 * 2**20
MAX_STRUCTURE_LINES = 2_000_000  # a CIF may embed a million reflections
MAX_PIECE_CHARACTERS = 2**29  # of JSON that cannot be read row by row
NOT_UTF8 = "is not UTF-8 text; save the table as 'CSV UTF-8' or as .xlsx"


class InputError(ValueError):
    """A user's file or option cannot be used. The message names the cause and the way out."""


def suffix(path: Path) -> str:
    """Return the lower-case extension, looking through ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_text(path: Path, newline: str | None = None) -> TextIO:
    """Open a plain or gzipped file. Bytes that are not UTF-8, common in authors' names and units, become U+FFFD."""
    if path.name.lower().endswith(".gz"):
        return gzip.open(path, "rt", encoding="utf-8-sig", errors="replace", newline=newline)
    return path.open(encoding="utf-8-sig", errors="replace", newline=newline)


def check_length(characters: int, limit: int = MAX_STRUCTURE_CHARACTERS) -> None:
    """Refuse a line, structure or JSON document past its limit."""
    if characters > limit:
        raise InputError(f"more than {limit / 2**20:.0f} MB of text in one piece; split the file, or use JSON Lines")


def check_piece(characters: int, lines: int) -> None:
    """Refuse one structure's text past its limits. Millions of short lines take far longer than their size suggests."""
    check_length(characters)
    if lines > MAX_STRUCTURE_LINES:
        raise InputError(f"more than {MAX_STRUCTURE_LINES:,} lines for one structure; remove what is not part of it")


def lines_of(stream: TextIO) -> Iterator[str]:
    """Yield lines, without ever holding an endless one."""
    while line := stream.readline(MAX_STRUCTURE_CHARACTERS + 1):
        check_length(len(line))
        yield line


def excerpt(value: object) -> str:
    """Quote a user's value in a message: short, on one line and without control characters."""
    text = str(value).strip()
    return repr(text if len(text) <= 60 else f"{text[:24]}...{text[-33:]}")


def listing(names: Sequence[object], limit: int = 12) -> str:
    """List the first few names for a message."""
    return ", ".join(map(excerpt, names[:limit])) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def reason(error: Exception) -> str:
    """Explain why reading failed. Parsers that we build on raise almost any type on damaged input."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"cannot be read: {error.strerror}"
    return f"damaged, cut short or in another format ({type(error).__name__}: {excerpt(error)}); export it again"
