"""The hull that candidates are measured against: a user's table, or a model's own predictions."""

import re
import zipfile
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ..core.compiled import Floats
from ..io import InputError, read_dataset
from ..io.sources import Layout, PathLike, check_file, column_names, is_table
from ..io.structures.entries import format_of_name
from ..io.tables.cells import cell_text, number_cells
from ..io.tables.columns import find_column, fold, is_usual
from ..io.tables.rows import HEADER_ROWS, table_rows
from ..io.text import excerpt, listing, reason
from ..screening.compositions import SYMBOLS, Compositions, atomic_fractions, formula_amounts
from ..screening.hull import MAX_ENERGY, MAX_ENTRIES, Hull
from ..screening.stability import BUNDLED_GAPS, Reference

# Usual column names, best first, as `fold` writes them.
_FORMULA_NAMES = "formula", "formula pretty", "pretty formula", "full formula", "reduced formula", "composition"
_ENERGY_NAMES = (
    *("formation energy per atom", "formation energy peratom", "e form per atom"),
    *("e form", "eform", "formation energy", "delta e"),
)
# In eV/atom. A pure element that is lower than this shows that a column holds total energies.
_LOWEST_ELEMENT = -0.5


def own_hull(path: Path) -> Reference:
    """Read the hull of a bundled model's predictions for the known crystals."""
    try:
        with np.load(path, allow_pickle=False) as stored:
            return Reference(
                Hull.from_arrays(stored["numbers"], stored["values"]), float(stored["error"]), BUNDLED_GAPS
            )
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged or is not a hull ({reason(error)}); give a table with --hull") from error


def _usual(columns: list[str], names: tuple[str, ...]) -> str | None:
    plain = {re.sub(r"\s*[(\[]?ev ?/ ?atom[)\]]?$", "", fold(column)): column for column in reversed(columns)}
    return next((plain[name] for name in names if name in plain), None)


def _energy_column(columns: list[str], formulas: str | None) -> str:
    spare = [name for name in columns if name != formulas and not is_usual(name)]
    if (found := _usual(columns, _ENERGY_NAMES)) is None and len(spare) != 1:
        raise InputError(f"name the formation energies with --hull-column; the columns are {listing(columns)}")
    return found or spare[0]


def _structures(path: Path, column: str, decimal: str | None) -> tuple[Compositions, Floats]:
    batch, frame = read_dataset(path, numbers=[column], repeats=True, layout=Layout(decimal=decimal))
    if batch.errors:
        row = min(batch.errors)
        raise InputError(f"{frame['source'][row]}: {batch.errors[row]}")
    return batch, frame.iloc[:, -1].to_numpy(float)


def _entries(path: Path, column: str | None, decimal: str | None) -> tuple[Compositions, Floats]:
    if not is_table(path) and (path.is_dir() or format_of_name(path) not in (None, "json")):
        if column is None:
            raise InputError("name the structures' formation energies with --hull-column")
        return _structures(path, column, decimal)
    check_file(path)
    rest = table_rows(path, [column] if column else [])
    columns = column_names(top := list(islice(rest, HEADER_ROWS)))
    formulas = _usual(columns, _FORMULA_NAMES)
    column = find_column(columns, column) if column else _energy_column(columns, formulas)
    if formulas is None:
        return _structures(path, column, decimal)
    places, texts, cells = list[int](), [], []
    for row in chain(top, rest):
        if row.error:
            raise InputError(f"row {row.number}: {row.error}")
        if len(places) == MAX_ENTRIES:
            raise InputError(f"the table has more than the limit of {MAX_ENTRIES:,} rows")
        places.append(row.number)
        texts.append(cell_text(row.cells.get(formulas)) or "")
        cells.append(row.cells.get(column))
    energies, faults = number_cells(cells, decimal, top[0].separator == ";")
    faults |= dict.fromkeys(np.flatnonzero(np.abs(energies) > MAX_ENERGY).tolist(), "is too large for eV/atom")
    if faults:
        raise InputError(f"{excerpt(column)} in row {places[min(faults)]} {faults[min(faults)]}")
    return formula_amounts(texts, places), energies


def read_hull(table: PathLike, column: str | None = None, decimal: str | None = None) -> Hull:
    """Read a table of formulas or structures, with their formation energies in eV/atom.

    ``column`` holds the energies; by default it is the one with a usual name, or the only other one. ``decimal`` is
    the decimal mark, if the table leaves it open. A bad row is an error, since the hull would be wrong without it.
    """
    path = Path(table).expanduser()
    try:
        compositions, energies = _entries(path, column, decimal)
        fractions = atomic_fractions(compositions)
        if len(low := np.flatnonzero((np.diff(fractions.indptr) == 1) & (energies < _LOWEST_ELEMENT))):
            raise InputError(
                f"pure {SYMBOLS[fractions.indices[fractions.indptr[low[0]]]]} is at {energies[low[0]]:g}, so these "
                "are not formation energies; subtract the elements' energies, and divide by the number of atoms"
            )
        return Hull(fractions, energies)
    except (ValueError, OSError) as error:
        cause = error.__cause__ if isinstance(error.__cause__, Exception) else error  # without the table's name
        raise InputError(f"the hull {path}: {cause if type(cause) is ValueError else reason(cause)}") from error
