"""The further columns that a fitted model needs, such as a temperature, read from the inputs of a prediction."""

from collections.abc import Sequence
from itertools import groupby, islice
from typing import Any

import pandas as pd

from ..io.sources import Inputs, Layout, iter_entries, properties_of
from ..io.structures.entries import Entry
from ..io.tables.cells import Faults, label_cells, number_cells
from ..io.tables.columns import fold
from ..io.text import InputError, excerpt

_FIRST_ROWS = 100


def _needs(name: str) -> str:
    return f"the model needs the column {excerpt(name)}; give a table that has it beside the structures"


def _cells(entry: Entry) -> dict[str, Any]:
    cells = properties_of(entry)
    return {fold(name): cell for name, cell in cells.items()} | cells


def require_columns(inputs: Inputs, layout: Layout | None, names: Sequence[str]) -> None:
    """Refuse inputs whose first structures all lack one of the columns."""
    entries = [entry.parsed() for entry in islice(iter_entries(inputs, layout), _FIRST_ROWS)]
    rows = [_cells(entry) for entry in entries if entry.error is None]
    for name in names:
        if rows and not any(fold(name) in row for row in rows):
            raise InputError(_needs(name))


def _categories(cells: list[Any], known: list[str]) -> tuple[list[Any], Faults]:
    """Read labels, spelled as in training."""
    labels, faults = label_cells([*cells, *known])
    spellings = {category.lower(): category for category in known} | {category: category for category in known}
    return [spellings.get(str(v), spellings.get(str(v).lower(), v)) for v in labels[: len(cells)]], faults


def _numbers(cells: list[Any], entries: Sequence[Entry], decimal: str | None) -> tuple[list[Any], Faults]:
    """Read numbers. Each table has its own decimal mark."""
    numbers, faults = list[float](), dict[int, str]()
    for (_, separator), run in groupby(zip(entries, cells, strict=True), lambda p: (p[0].table, p[0].separator)):
        values, found = number_cells([cell for _, cell in run], decimal, separator == ";")
        faults |= {len(numbers) + at: fault for at, fault in found.items()}
        numbers += values.tolist()
    return numbers, faults


def read_columns(entries: Sequence[Entry], model: Any, decimal: str | None) -> tuple[pd.DataFrame, dict[int, str]]:
    """Return the model's further columns for some parsed entries, and the reason for each row that lacks one."""
    rows, columns, errors = list(map(_cells, entries)), dict[str, Any](), dict[int, str]()
    for name, known, *_ in model.predictor_.columns:
        cells = [row.get(name, row.get(fold(name))) for row in rows]
        columns[name], faults = _categories(cells, known) if known else _numbers(cells, entries, decimal)
        for at, fault in faults.items():
            errors.setdefault(at, f"{excerpt(name)} {fault}" if fold(name) in rows[at] else _needs(name))
    return pd.DataFrame(columns), errors
