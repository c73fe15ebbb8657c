"""Writing tables block by block: CSV, Excel, Parquet and partitioned Parquet. All of it or nothing appears."""

import codecs
import gzip
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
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
from .records import KEY, companion
from .rows import MAX_SHEET_ROWS

Blocks = Iterable[pa.Table]  # at least one, all with one schema

# Beyond these, Excel and pyarrow cannot read the file again.
MAX_COLUMNS = {".xlsx": 16_384, ".parquet": 500_000}
_FORMULA = r"^(\s*[=+@-])"  # a spreadsheet runs such a cell, unless an apostrophe comes first
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_PART = re.compile(r"part\.[0-9]+\.parquet")
_MARKER = "_periodic_cm"  # Parquet readers pass over names that start with _


def printable(text: str | None) -> str | None:
    """Escape control characters, and the bytes of a file name that are not UTF-8."""
    return text if text is None or text.isprintable() else _UNPRINTABLE.sub(lambda m: ascii(m[0])[1:-1], text)


def check_not_input(output: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is, or holds, one of the inputs, under whatever name."""
    if output is None or not output.exists():
        return
    folder = output.resolve() if output.is_dir() else None
    for path in inputs:
        if path and os.path.exists(path) and (output.samefile(path) or (folder and folder in path.resolve().parents)):
            raise InputError(f"the output {output} would replace the input {path}; choose another name")


def check_width(output: Path | None, columns: int) -> None:
    """Refuse more columns than the output's format holds."""
    if output is not None and columns > (limit := MAX_COLUMNS.get(suffix(output) or ".parquet", columns)):
        raise InputError(
            f"the table is too large: {output} would have {columns:,} columns, and its format holds {limit:,}; "
            "write .csv, or use --vector eigenvalues or a smaller --max-sites"
        )


def _record(block: pa.Table) -> str:
    return str((block.schema.metadata or {}).get(KEY, b"").decode())


class _Printer(io.RawIOBase):
    """Bytes for a standard output that takes only text, as a notebook's does."""

    def __init__(self) -> None:
        self.decoder = codecs.getincrementaldecoder("utf-8")()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        sys.stdout.write(self.decoder.decode(bytes(data)))
        return len(data)


def _write_csv(stream: Any, blocks: Blocks) -> None:
    for number, block in enumerate(blocks):
        columns = [
            pc.replace_substring_regex(column, _FORMULA, r"'\1") if column.type == pa.string() else column
            for column in block.columns
        ]
        options = pyarrow.csv.WriteOptions(include_header=number == 0)
        pyarrow.csv.write_csv(
            pa.table(columns, [re.sub(_FORMULA, r"'\1", name) for name in block.column_names]), stream, options
        )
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

    rows, packed = 0, io.BytesIO()
    try:
        for number, block in enumerate(blocks):
            if (rows := rows + len(block)) >= MAX_SHEET_ROWS:
                raise InputError("the table is too large for a spreadsheet; write .parquet or .csv")
            book.properties.identifier = _record(block) or None
            header = [block.column_names] if number == 0 else []
            for row in chain(header, zip(*(column.to_pylist() for column in block.columns), strict=True)):
                sheet.append([cell(value) for value in row])
        book.save(packed)
    except BaseException as error:
        with suppress(Exception):  # left open, the sheet would fail again when it is collected
            sheet.close()
        if type(error).__name__ == "SerialisationError":  # from lxml, which openpyxl uses if it is installed
            raise OSError(f"cannot write the workbook ({error}); is the disk of temporary files full?") from None
        raise
    stream.write(packed.getbuffer())


_WRITERS = {".csv": _write_csv, ".csv.gz": _write_gzipped_csv, ".parquet": _write_parquet, ".xlsx": _write_excel}


@contextmanager
def table_writer(output: Path | None) -> Iterator[Callable[[Blocks], None]]:
    """Check now that ``output`` can be written, and yield the function that writes it. ``None`` prints CSV."""
    if output is None:
        yield partial(_write_csv, getattr(sys.stdout, "buffer", None) or _Printer())
        return
    write = next((write for ending, write in _WRITERS.items() if output.name.lower().endswith(ending)), None)
    if write is None:
        raise InputError(f"cannot tell the format of {output}; end its name in {', '.join(_WRITERS)}")
    records = []

    def write_all(blocks: Blocks) -> None:
        first = next(blocks := iter(blocks))
        records.append(_record(first))
        write(stream, chain([first], blocks))

    with atomic_path(output) as temporary:
        with temporary.open("wb") as stream:
            yield write_all
        if any(records) and suffix(output) == ".csv" and temporary.is_file():
            companion(output).write_text(records[0], "utf-8")
    if not any(records):
        companion(output).unlink(missing_ok=True)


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
