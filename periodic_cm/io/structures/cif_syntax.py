"""CIF's blocks, tags and values, on gemmi's tokenizer."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import gemmi

from ..text import InputError, check_piece, excerpt

Items = dict[str, list[str]]

UNKNOWN = frozenset({"?", ".", ""})

_START = re.compile(r"\s*data_(\S*)", re.IGNORECASE)
_STRUCTURAL = re.compile(r"(?i)_(?:atom_site[_.](?:fract|cartn)|cell[_.]length)")
# The Pauling File adds blocks with a cell, and a row of question marks for their atoms.
_PLACEHOLDER = re.compile(r"(?i)_atom_site[_.](?!aniso)\S{1,40}+\s++(?:\?(?:\s++|\Z)){3,}+(?:[_#]|loop_|\Z)")
_UNCERTAINTY = re.compile(r"\([0-9]*\)?$")  # as in 0.1234(5)
_LOOKALIKES = str.maketrans("−–\xa0‘’“”\x1a", "-- ''\"\" ")
# A text field, which is passed over; a value in CIF 2's triple quotes; a tag and all the rest of its line.
_LOOSE = re.compile(
    r"""(?m)^;(?s:.*?)(?:^;|\Z)|("{3}|'{3})((?s:.*?))(?:\1|\Z)|^([ \t]*+_\S++)[ \t]++(?!"{3}|'{3}|#)(\S.*)"""
)


def _has_structure(block: str) -> bool:
    """Tell whether a block has a cell or atoms. Others hold authors or diffraction data."""
    is_structural = "_cell_length" in block or _STRUCTURAL.search(block)
    return bool(is_structural) and not ("?" in block and _PLACEHOLDER.search(block))


def only_block(text: str) -> str | None:
    """Return the block of a text that plainly has just one, without the cost of cutting it into lines."""
    before, _, rest = text.partition("data_")
    block = rest.partition("\n")[2]
    is_alone = before[-1:] in ("", "\n") and "_" not in before and "data_" not in block.lower()
    return block if is_alone and _has_structure(block) else None


def split_cif(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each data block that has a structure."""

    def blocks() -> Iterator[tuple[str, str]]:
        block: list[str] = []
        name, characters, in_text = "", 0, False
        for line in lines:
            in_text ^= line.startswith(";")
            if not in_text and (start := _START.match(line)):
                yield name, "".join(block)
                name, block, characters = start[1], [], 0
            else:
                characters += len(line)
                check_piece(characters, len(block))
                block.append(line)
        yield name, "".join(block)

    return ((name, text) for name, text in blocks() if _has_structure(text))


def _as_text_field(match: re.Match[str]) -> str:
    if match[1]:
        return f"\n;{' '.join(match[2].split())}\n;\n"
    if not match[3] or " _" in match[4]:
        return match[0]
    value = match[4].partition(" #")[0].strip()
    bare = value[1:].removesuffix(value[0]) if value[0] in "'\"" else value
    return f"{match[3]}\n;{bare}\n;"


def _block(text: str) -> gemmi.cif.Block:
    """Tokenise a block. gemmi takes only strict CIF 1, so values such as an unquoted name are quoted for it."""
    if not text.isascii() or "\x1a" in text:
        text = text.translate(_LOOKALIKES).encode("ascii", "replace").decode()
    if '"""' not in text and "'''" not in text:
        with suppress(ValueError):
            return gemmi.cif.read_string("data_block\n" + text, 0)[-1]
    try:
        return gemmi.cif.read_string("data_block\n" + _LOOSE.sub(_as_text_field, text), 0)[-1]
    except ValueError as error:
        if "values in loop" in str(error):
            raise InputError("a loop_ of the CIF has missing or extra values; is the file cut short?") from None
        cause = excerpt(str(error).partition(" ")[2])
        raise InputError(f"the CIF's syntax is broken ({cause}); check its quotes, or export it again") from None


@lru_cache(maxsize=4096)
def _folded(tag: str) -> str:
    return re.sub(r"\[(.)\]", r"\1", tag.lower().replace(".", "_").replace("[", "_[", 1)).rstrip("_")


def _unquoted(value: str) -> str:
    return gemmi.cif.as_string(value).strip() if value.startswith(("'", '"', ";")) else value


def read_items(text: str) -> Items:
    """Return every value as a list, under a tag in lower case and with ``_`` for the newer ``.``."""
    items = {}
    item: Any
    for item in _block(text):
        if pair := item.pair:
            items[_folded(pair[0])] = [pair[1] if pair[1][:1] not in "'\";" else _unquoted(pair[1])]
        elif (loop := item.loop) is not None and not (tags := loop.tags)[0].startswith(("_refln", "_pd_", "_geom")):
            cells, width = loop.values, len(tags)
            if "'" in (joined := "".join(cells)) or '"' in joined or ";" in joined:
                cells = list(map(_unquoted, cells))
            for at, tag in enumerate(map(_folded, tags)):
                items[tag] = cells[at::width]
    return items


def values(items: Items, *tags: str) -> list[str]:
    """Return the values of the first tag that has any."""
    for tag in tags:
        if tag in items and not UNKNOWN.issuperset(items[tag]):
            return items[tag]
    return []


def first(items: Items, *tags: str) -> str:
    """Return the value of the first tag that has one, or nothing."""
    for tag in tags:
        if (found := items.get(tag)) and found[0] not in UNKNOWN:
            return found[0]
    return ""


def number(text: str, what: str, site: str) -> float:
    """Read a number. Old programs write a lone point for 0."""
    try:
        return 0.0 if text == "." else float(_UNCERTAINTY.sub("", text))
    except ValueError:
        raise InputError(f"{what} {excerpt(site)} is {excerpt(text)}, not a number") from None


def numbers(texts: Sequence[str], what: str, sites: Iterable[str]) -> list[float]:
    """Read many numbers."""
    try:
        return list(map(float, texts))
    except ValueError:
        return [number(text, what, site) for text, site in zip(texts, sites, strict=True)]
