"""A line of text that an output keeps about how it was made. CSV has no place for one, so it gets a file beside it."""

from pathlib import Path

import pyarrow.parquet as pq

from ..text import InputError, reason, suffix
from .rows import parquet_parts, table_rows

KEY = b"periodic_cm"  # in a Parquet file's metadata


def companion(table: Path) -> Path:
    """Return the file that holds a CSV table's record."""
    return table.with_name(f"{table.name}.options")


def columns_and_record(path: Path) -> tuple[list[str], str]:
    """Return an output's column names and its record, which may be empty."""
    try:
        if suffix(path) == ".parquet" or path.is_dir():
            with parquet_parts(path)[0].open("rb") as stream:
                schema = pq.read_schema(stream)
            return list(schema.names), (schema.metadata or {}).get(KEY, b"").decode()
        columns = list(next(table_rows(path, ["source"])).cells)
        if suffix(path) != ".xlsx":
            return columns, companion(path).read_text("utf-8") if companion(path).exists() else ""
        from openpyxl import load_workbook

        with path.open("rb") as stream:
            return columns, load_workbook(stream, read_only=True).properties.identifier or ""
    except Exception as error:
        raise InputError(f"{path}: {reason(error)}") from error
