"""A column's cells as numbers, class labels, or a value for each site. A cell that is not one gets a reason."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..text import excerpt
from .numbers import is_numeral, read_numbers

Faults = dict[int, str]

_GAPS = {"", "nan", "na", "n/a", "#n/a", "none", "null", "-", "–", "?"}
_WORD = re.compile(r"[A-Za-z][-a-z ]{2,}|[-A-Z ]{4,}")
_WHOLE = re.compile(r"^(-?[0-9]+)\.0$")  # as pandas writes a column of floats
_TRUTH = {"true": True, "false": False, "t": True, "f": False}


def cell_text(cell: Any) -> str | None:
    """Return an id, a label or a path as text. A spreadsheet's 12.0 is 12."""
    if cell is None:
        return None
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
    return re.sub(r"^'(?=[=+@-])", "", text)  # how our CSV output keeps such text from being a formula


def is_gap(cell: Any) -> bool:
    """Tell whether a cell says that its value is unknown. The element Na does not."""
    if isinstance(cell, str):
        return cell.strip().lower() in _GAPS and cell.strip() != "Na"
    return cell is None or (isinstance(cell, float) and cell != cell)


def number_cells(cells: Sequence[Any], decimal: str | None, semicolons: bool) -> tuple[np.ndarray, Faults]:
    """Return floats, with NaN where a cell is no number."""
    numbers = read_numbers(cells, decimal, semicolons)
    faults = {at: number for at, number in enumerate(numbers) if isinstance(number, str)}
    return np.array([np.nan if at in faults else number for at, number in enumerate(numbers)], float), faults


def label_cells(cells: Sequence[Any]) -> tuple[np.ndarray, Faults]:
    """Return text, or booleans if the whole column is true or false. ``Metal`` and ``metal`` are one label."""
    texts = [_WHOLE.sub(r"\1", cell_text(cell) or "") or None for cell in cells]
    spellings = {text.lower() for text in texts if text}
    # T alone may be a phase, and F an element.
    are_flags = spellings <= _TRUTH.keys() and spellings not in ({"t"}, {"f"})
    labels = [_TRUTH[text.lower()] if text and are_flags else text for text in texts]
    words = {text.lower(): text for text in reversed(texts) if text and _WORD.fullmatch(text)}
    # Only whole words are merged: Co and CO differ.
    labels = [words[label.lower()] if isinstance(label, str) and _WORD.fullmatch(label) else label for label in labels]
    faults = {at: "is empty; fill it in, or remove the row" for at, text in enumerate(texts) if text is None}
    return np.array(labels, object), faults


def typed_cells(
    cells: Sequence[Any], kind: str, sizes: Sequence[int], decimal: str | None, semicolons: bool
) -> tuple[np.ndarray, Faults]:
    """Read ``"numbers"``, ``"labels"`` or ``"per_site"``; or what most cells hold, for ``"any"`` and ``"columns"``."""
    is_open = kind in ("any", "columns")
    if kind == "per_site" or (is_open and any(isinstance(cell, list | np.ndarray) for cell in cells)):
        return site_cells(cells, sizes)
    if kind == "labels":
        return label_cells(cells)
    values, faults = number_cells(cells, decimal, semicolons)
    if not is_open:
        return values, faults
    # A number whose decimal mark is in doubt is no word, and among numbers a stray word is a fault.
    filled = [row for row in faults if not is_gap(cells[row])]
    words = [str(cells[row]).lower() for row in filled if not is_numeral(cells[row])]
    are_words = 2 * len(words) > len(filled) + np.isfinite(values).sum()
    if kind == "columns":
        return (label_cells(cells)[0], {}) if are_words else (values, {row: faults[row] for row in filled})
    # Classes repeat. Text that does not is mistyped numbers, such as "1.2 eV".
    return label_cells(cells) if are_words and len(set(words)) <= max(2, len(words) / 2) else (values, faults)


def site_cells(cells: Sequence[Any], sizes: Sequence[int]) -> tuple[np.ndarray, Faults]:
    """Return an array of floats for each row, as long as its structure, with NaN where a site's value is unknown."""
    arrays, faults = np.full(len(cells), None, object), {}
    for at, (cell, size) in enumerate(zip(cells, sizes, strict=True)):
        listed = cell.strip("[]() \n").replace(",", " ").split() if isinstance(cell, str) else cell
        try:
            array = np.array([np.nan if is_gap(value) else value for value in listed], float)
        except (TypeError, ValueError):
            faults[at] = "is empty" if cell is None else f"is {excerpt(cell)}, not a number for each site"
            continue
        if len(array) != size or np.isinf(array).any():
            faults[at] = f"has {len(array)} values, but needs a finite number or NaN for each of the {size} sites"
        else:
            arrays[at] = array
    return arrays, faults
