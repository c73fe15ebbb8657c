"""Targets as people type them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ..text import excerpt


def _read(text: str, mark: str) -> float | None:
    """Return the number that ``text`` is with this decimal mark, if it is one."""
    group = "[, ']" if mark == "." else "[. ']"
    digits = rf"(?:[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[0-9]*)(?:[{mark}][0-9]*)?"
    match = re.fullmatch(rf"([-+]?{digits})(?:\([0-9]+\))?([eE][-+]?[0-9]+)?", text)  # 1.23(4) has an uncertainty
    if match is None or not re.search("[0-9]", match[1]):
        return None
    return float(re.sub(group, "", match[1]).replace(mark, ".") + (match[2] or ""))


def _plain(text: str) -> str:
    # NFKC turns full-width digits and no-break spaces into plain ones, but also 10² into 102.
    plain = "".join(c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in text[:100])
    return re.sub("[−–]", "-", plain).strip()


def is_numeral(cell: Any) -> bool:
    """Tell whether text is a number with either decimal mark."""
    return isinstance(cell, str) and any(_read(_plain(cell), mark) is not None for mark in ".,")


def read_numbers(cells: Sequence[Any], decimal: str | None = None, semicolons: bool = False) -> list[float | str]:
    """Return each cell's finite number, or why it has none.

    The column as a whole shows whether ``1,234`` has a decimal comma; if it does not, ``decimal`` must say.
    ``1.234`` needs no such proof, unless the table has the ``semicolons`` that go with decimal commas.
    """
    texts = {cell: _plain(cell) for cell in cells if isinstance(cell, str)}
    readings = {
        cell: {mark: value for mark in decimal or ".," if (value := _read(text, mark)) is not None}
        for cell, text in texts.items()
    }
    shown = {mark for found in readings.values() if len(found) == 1 for mark in found}
    if not shown and not semicolons and not any("," in texts[cell] for cell, found in readings.items() if found):
        shown = {"."}
    # One mistyped 2,5 must not turn every 1.234 into 1234; that takes a cell such as 1.234,5.
    has_groups = any(len(found) == 1 and set(texts[cell]) & ({".", ","} - shown) for cell, found in readings.items())

    def number(cell: Any) -> float | str:
        if cell is None:
            return "is empty; fill it in, or remove the row"
        if isinstance(cell, str):
            found = readings[cell]
            options = set(found.values())
            if len(options) > 1 and not (len(shown) == 1 and (has_groups or shown <= set(texts[cell]))):
                return f"is {excerpt(cell)}, which may be {found['.']:g} or {found[',']:g}; say which with --decimal"
            value = found[next(iter(shown))] if len(options) > 1 else next(iter(options), math.nan)
        elif isinstance(cell, list | np.ndarray):
            return "has several values, as for each site, where one number is needed"
        else:
            value = float(str(cell)) if isinstance(cell, Real | Decimal) and not isinstance(cell, bool) else math.nan
        return value if math.isfinite(value) else f"is {excerpt(cell)}, not a finite number; correct or remove the row"

    return [number(cell) for cell in cells]
