"""Writing tables block by block: CSV, Excel, Parquet and partitioned Parquet. All of it or nothing appears."""

import gzip
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from ...atomic import atomic_path, scratch_folder
from ..text import InputError, suffix
from .rows import MAX_SHEET_ROWS

Blocks = Iterable[pa.Table]  # at least one, all with one schema

MAX_SHEET_COLUMNS = 16_384
_PART = re.compile(r"part\.[0-9]+\.parquet")
_MARKER = "_periodic_cm"  # Parquet readers pass over names that start with _


def printable(text: str | None) -> str | None:
    """Escape control characters, and the bytes of a file name that are not UTF-8."""
    return text and re.sub("[\0-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]", lambda m: ascii(m[0])[1:-1], text)


def check_not_input(output: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is, or holds, one of the inputs, under whatever name."""
    if output is None or not output.exists():
        return
    folder = output.resolve() if output.is_dir() else None
    for path in inputs:
        if path and os.path.exists(path) and (output.samefile(path) or (folder and folder in path.resolve().parents)):
            raise InputError(f"the output {output} would replace the input {path}; choose another name")


def _write_csv(stream: Any, blocks: Blocks) -> None:
    for number, block in enumerate(blocks):
        # A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
        columns = [
            pc.replace_substring_regex(column, r"^(\s*[=+@-])", r"'\1") if column.type == pa.string() else column
            for column in block.columns
        ]
        options = pyarrow.csv.WriteOptions(include_header=number == 0)
        pyarrow.csv.write_csv(pa.table(columns, block.column_names), stream, options)
    stream.flush()


def _write_gzipped_csv(stream: Any, blocks: Blocks) -> None:
    with gzip.GzipFile("", "wb", compresslevel=3, fileobj=stream) as packed:
        _write_csv(packed, blocks)


def _write_parquet(stream: Any, blocks: Blocks) -> None:
    blocks = iter(blocks)
    first = next(blocks)
    with pq.ParquetWriter(stream, first.schema, use_dictionary=False, write_statistics=False) as writer:
        for block in chain([first], blocks):
            writer.write_table(block)


def _write_excel(stream: Any, blocks: Blocks) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, value)
        text.data_type, text.quotePrefix = "s", True  # text, also after someone edits it
        return text

    rows = 0
    for number, block in enumerate(blocks):
        rows += len(block)
        if rows >= MAX_SHEET_ROWS or block.num_columns > MAX_SHEET_COLUMNS:
            raise InputError("the table is too large for a spreadsheet; write .parquet or .csv")
        header = [block.column_names] if number == 0 else []
        for row in chain(header, zip(*(column.to_pylist() for column in block.columns), strict=True)):
            sheet.append([cell(value) for value in row])
    book.save(stream)


_WRITERS = {".csv": _write_csv, ".csv.gz": _write_gzipped_csv, ".parquet": _write_parquet, ".xlsx": _write_excel}


@contextmanager
def table_writer(output: Path | None) -> Iterator[Callable[[Blocks], None]]:
    """Check now that ``output`` can be written, and yield the function that writes it. ``None`` prints CSV."""
    if output is None:
        yield partial(_write_csv, sys.stdout.buffer)
        return
    write = next((write for ending, write in _WRITERS.items() if output.name.lower().endswith(ending)), None)
    if write is None:
        raise InputError(f"cannot tell the format of {output}; end its name in {', '.join(_WRITERS)}")
    with atomic_path(output) as temporary, temporary.open("wb") as stream:
        yield partial(write, stream)


def _check_replaceable(folder: Path) -> None:
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    is_ours = _MARKER in names and all(name == _MARKER or _PART.fullmatch(name) for name in names)
    if folder.is_file() or (names and not is_ours):
        raise InputError(f"{folder} exists and is not an earlier partitioned result; choose another name")


@contextmanager
def folder_writer(output: Path) -> Iterator[Callable[[Blocks], None]]:
    """Like ``table_writer``, for a folder of Parquet parts. It replaces only a folder that it wrote."""
    if suffix(output) not in (".parquet", ""):
        raise InputError(f"a cluster writes a folder of Parquet parts; name it like {output.stem}.parquet")
    folder = output.resolve()
    _check_replaceable(folder)
    if not folder.parent.is_dir():
        raise InputError(f"cannot write {output}: the folder {folder.parent} does not exist")

    def write(blocks: Blocks) -> None:
        new.mkdir()
        (new / _MARKER).touch()
        for number, block in enumerate(blocks):
            with (new / f"part.{number:06}.parquet").open("wb") as stream:
                _write_parquet(stream, [block])
                stream.flush()
                os.fsync(stream.fileno())

    with scratch_folder(folder.parent) as scratch:
        new, old = scratch / "new", scratch / "old"
        try:
            yield write
            _check_replaceable(folder)
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)
