"""Opening users' files as text, within limits."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from charset_normalizer import from_bytes

MAX_STRUCTURE_CHARACTERS = 64 * 2**20
MAX_STRUCTURE_LINES = 2_000_000  # a CIF may embed a million reflections
MAX_PIECE_CHARACTERS = 2**29  # of JSON that cannot be read row by row

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class InputError(ValueError):
    """A user's file or option cannot be used. The message names the cause and the way out."""


def plain_name(path: Path) -> str:
    """Return a file's name without the ending of its compression."""
    return path.stem if path.suffix.lower() in _OPENERS else path.name


def suffix(path: Path) -> str:
    """Return the lower-case extension, looking through compression."""
    stem, _, ending = plain_name(path).rpartition(".")
    return f".{ending.lower()}" if stem else ""


def open_bytes(path: Path) -> BinaryIO:
    """Open a plain or compressed file."""
    return _OPENERS.get(path.suffix.lower(), open)(path, "rb")


def encoding_of(stream: BinaryIO) -> str:
    """Return a stream's encoding, judging by its start."""
    start = stream.read(2**23).rstrip(bytes(range(128, 256)))  # not half a character
    stream.seek(0)
    # Tables do not look like prose, so the encodings are judged by whether they decode, not by the text they give.
    match = from_bytes(start, steps=1, chunk_size=1, threshold=10, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    return "utf_8_sig" if match is None or match.encoding == "utf_8" else match.encoding


def open_text(source: Path | bytes, newline: str | None = None) -> TextIO:
    """Open a file, or a table's cell of bytes, as text. What cannot be decoded becomes U+FFFD."""
    stream = io.BytesIO(source) if isinstance(source, bytes) else open_bytes(source)
    try:
        return io.TextIOWrapper(stream, encoding_of(stream), "replace", newline)
    except BaseException:
        stream.close()
        raise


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
    """Return the lines, without ever holding an endless one."""

    def pieces() -> Iterator[io.StringIO]:
        while piece := stream.read(2**14):
            rest = stream.readline(MAX_STRUCTURE_CHARACTERS + 1)
            check_length(len(rest))
            yield io.StringIO(piece + rest, newline="")

    return chain.from_iterable(pieces())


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
