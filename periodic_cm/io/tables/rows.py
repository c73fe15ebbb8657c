"""Tables as streams of rows: CSV, Excel, Parquet, JSON and JSON Lines."""

import csv
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from ..structures.entries import is_data
from ..structures.json_structures import is_structure, load_json
from ..text import MAX_STRUCTURE_CHARACTERS, InputError, check_length, excerpt, lines_of, listing, open_text, suffix
from .columns import STRUCTURE_NAMES, find_column, fold, is_usual
from .json_tables import json_records, load_document

TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".pq", ".jsonl"}
HEADER_ROWS = 50  # how far down a header is looked for
MAX_COLUMNS = 200_000
MAX_SHEET_ROWS = 2**20
MAX_WORKBOOK_BYTES = 2**30  # unpacked

_NUMBER = re.compile(r"[-+−]?[.,]?[0-9][0-9.,]*+(?:[eE][-+]?[0-9]++)?|(?i:nan|-?inf|#?n/a)")


class Row(NamedTuple):
    """A row's number as its user sees it, its cells by column name (``None`` if blank), and any fault."""

    number: int
    cells: dict[str, Any]
    error: str | None = None
    separator: str | None = None  # of a CSV file


def _cell(value: Any) -> Any:
    """Turn every kind of blank into ``None``."""
    is_blank = (isinstance(value, str) and not value.strip()) or (isinstance(value, float) and value != value)
    return None if is_blank else value


def _width(row: Sequence[Any]) -> int:
    return max((at for at, cell in enumerate(row, 1) if _cell(cell) is not None), default=0)


def _is_record(row: Sequence[Any], wanted: Sequence[str]) -> bool:
    """Tell whether a row is a name and its values, like each of an id_prop.csv. A column may be called 300, though."""
    name, *rest = [str(cell).strip() for cell in row[:MAX_COLUMNS] if _cell(cell) is not None] or [""]
    if not rest or is_usual(name[:200]) or re.search("[;|\t]", name) or name in wanted:
        return False
    return all(_NUMBER.fullmatch(cell) and not (cell in wanted and cell.isdecimal() and len(cell) > 2) for cell in rest)


def _is_bare_name(row: Sequence[Any]) -> bool:
    """Tell whether a row is one word. Just above a table's first record, that may be a record without its value."""
    return _width(row) == 1 and len(name := str(row[0])[:200].split()) == 1 and not is_usual(name[0])


def _header(top: Sequence[Sequence[Any]], wanted: Sequence[str]) -> tuple[tuple[int, ...], int]:
    """Return the score and position of the row most like a header, or else of the first record.

    Titles and export details may stand above it.
    """
    best, start, above_data = (0, 0, 0, 0), 0, True
    for at, row in enumerate(top):
        texts = [cell for cell in row[:MAX_COLUMNS] if isinstance(cell, str) and cell.strip()]
        names = [fold(text[:200]) for text in texts]
        hits = sum(fold(name) in names for name in wanted)
        if _is_record(row, wanted):
            if above_data and not any(best[:2]) and (not any(best) or _width(row) > _width(top[start])):
                best, start = (0, 0, 1, _width(row)), at
        elif not hits and any(map(is_data, texts)):
            above_data = above_data and _is_bare_name(row)
        elif names and (score := (hits, any(map(is_usual, names)), above_data, len(names))) > best:
            best, start = score, at
    return best, start


def _grid_rows(grid: Iterator[Sequence[Any]], wanted: Sequence[str], separator: str | None = None) -> Iterator[Row]:
    """Name the cells of a grid after its header."""
    top = list(islice(grid, HEADER_ROWS))
    score, start = _header(top, wanted)
    if not any(score):
        if any(_cell(cell) is not None for row in top for cell in row):
            raise InputError("the table has no header; add a first row that names the columns, such as 'structure'")
        return
    if len(top[start]) > MAX_COLUMNS:
        raise InputError(f"the table has more than {MAX_COLUMNS:,} columns")
    names = [f"column {at}" if _cell(cell) is None else str(cell).strip() for at, cell in enumerate(top[start], 1)]
    if _is_record(top[start], wanted):
        names, start = ["id", "target", *(f"target {at}" for at in range(2, len(names)))], start - 1
        while start >= 0 and _is_bare_name(top[start]):
            start -= 1
    if "\0" in "".join(names):
        raise InputError("the header is not UTF-8 text; save the table as 'CSV UTF-8' or as .xlsx")
    for name in {name for name in names if fold(name) in (*STRUCTURE_NAMES, *map(fold, wanted))}:
        find_column(names, name)  # refuses twins
    firsts = {name: at for at, name in reversed(list(enumerate(names, 1)))}
    names = [name if firsts[name] == at else f"{name} (column {at})" for at, name in enumerate(names, 1)]
    blanks: dict[str, Any] = dict.fromkeys(names)  # the first row lists every column; later ones may stop short
    for number, row in enumerate(chain(top[start + 1 :], grid), start + 2):
        cells = [_cell(cell) for cell in row]
        if any(cell is not None for cell in cells):
            error = None
            if len(cells) > len(names) and separator:
                error = f"the row has {len(cells)} cells but the header {len(names)}; quote cells that hold a separator"
            yield Row(number, blanks | dict(zip(names, cells, strict=False)), error, separator)
            blanks = {}


def _csv_rows(path: Path, wanted: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_STRUCTURE_CHARACTERS))
    with open_text(path, newline="") as stream:
        lines = lines_of(stream)
        top = list(islice(lines, HEADER_ROWS))

        def merit(separator: str) -> tuple[tuple[int, ...], bool, int]:
            score, start = _header(grid := list(csv.reader(top, delimiter=separator)), wanted)
            # Cut at its decimal commas, a row of data looks as good as the true header, which stands above it.
            return score, any(_is_record(row, wanted) for row in grid[start : start + 1]), -start

        separator = max(",;\t|", key=merit)
        reader = csv.reader(chain(top, lines), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            yield from _grid_rows(reader, wanted, separator)
        except csv.Error as error:
            raise InputError(f"a quotation mark is unmatched on or before line {reader.line_num} ({error})") from None


def _sheet_grid(sheet: Any, width: int | None = None) -> Iterator[list[Any]]:
    def shown(cell: Any) -> Any:
        # The format 000 is how a spreadsheet keeps the id 007 as a number.
        if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
            return str(cell.value).zfill(len(cell.number_format))
        return cell.value

    sheet.reset_dimensions()  # some programs record a wrong size, which would drop rows
    for number, row in enumerate(sheet.iter_rows(max_col=width)):
        if number == MAX_SHEET_ROWS:
            raise InputError(f"the sheet has more than {MAX_SHEET_ROWS:,} rows, which no spreadsheet holds")
        yield [shown(cell) for cell in row]


def _excel_rows(path: Path, wanted: Sequence[str], sheet: str | None) -> Iterator[Row]:
    from openpyxl import load_workbook

    with path.open("rb") as stream:
        check_length(sum(part.file_size for part in zipfile.ZipFile(stream).infolist()), MAX_WORKBOOK_BYTES)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that are not read
            sheets = {page.title: page for page in load_workbook(stream, read_only=True, data_only=True).worksheets}
        if sheet is None:
            tops = {name: list(islice(_sheet_grid(page), HEADER_ROWS)) for name, page in sheets.items()}
            scores = {name: _header(top, wanted)[0] for name, top in tops.items()}
            sheet = max(scores, key=scores.__getitem__)
            rivals = [name for name, score in scores.items() if score[:2] == scores[sheet][:2] and any(score[:2])]
            if len(rivals) > 1:
                raise InputError(f"the sheets {listing(rivals)} all hold a table; choose one with --sheet")
        if sheet not in sheets:
            raise InputError(f"there is no sheet {excerpt(sheet)}; the sheets are {listing(list(sheets))}")
        # One formatted cell far to the right would otherwise cost each row thousands of blanks.
        top = islice(_sheet_grid(sheets[sheet]), HEADER_ROWS)
        width = max(map(_width, top), default=0) or 1
        yield from _grid_rows(_sheet_grid(sheets[sheet], width), wanted)


def parquet_parts(path: Path) -> list[Path]:
    """Return a Parquet file, or the parts of a partitioned folder in order."""
    return sorted(path.glob("[!._]*.parquet"), key=natural_order) if path.is_dir() else [path]


def natural_order(path: Path) -> list[int | str]:
    """Sort ``part.2`` before ``part.10``."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split("([0-9]+)", str(path)))]


def _parquet_records(path: Path) -> Iterator[dict[str, Any]]:
    import pyarrow.parquet as pq

    for part in parquet_parts(path):
        with part.open("rb") as stream:
            # Unbuffered, a whole row group would be in memory at once.
            for batch in pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False).iter_batches(256):
                for record in batch.to_pylist():
                    yield {"index" if name == "__index_level_0__" else name: cell for name, cell in record.items()}


def record_rows(records: Iterable[Any]) -> Iterator[Row]:
    """Number records from 1. A record may still be a line of JSON."""
    for number, record in enumerate(records, 1):
        try:
            if isinstance(record, str):
                if not record.strip():
                    continue
                record = load_json(record)
            if not isinstance(record, dict):
                raise InputError(f"expected a structure or a row with named values, not {excerpt(record)}")
        except (ValueError, RecursionError) as error:
            yield Row(number, {}, str(error))
        else:
            cells = {"structure": record} if is_structure(record) else record
            yield Row(number, {name: _cell(cell) for name, cell in cells.items()})


def table_rows(path: Path, wanted: Sequence[str] = (), sheet: str | None = None) -> Iterator[Row]:
    """Yield a table's rows that are not blank. ``wanted`` names columns that help to find the header."""
    kind = suffix(path)
    if kind in (".xls", ".ods"):
        raise InputError(f"{kind} spreadsheets are not read; save the table as .xlsx or CSV")
    if kind in (".xlsx", ".xlsm"):
        yield from _excel_rows(path, wanted, sheet)
    elif kind in (".parquet", ".pq"):
        yield from record_rows(_parquet_records(path))
    elif kind in (".json", ".jsonl"):
        with open_text(path) as stream:
            by_line = kind == ".jsonl" and not stream.read(100).lstrip().startswith("[")
            stream.seek(0)
            yield from record_rows(lines_of(stream) if by_line else json_records(load_document(stream)))
    else:
        yield from _csv_rows(path, wanted)
