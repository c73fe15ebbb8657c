"""Speed rows as lines of text, as CSV files, and as Markdown tables."""

import csv
from dataclasses import asdict, fields
from pathlib import Path

from ..common.run import RESULTS
from .timing import Row

SECTIONS = (
    "matrices",
    "single",
    "interfaces",
    "scaling",
    "gradients",
    "fingerprint",
    "sites",
    "startup",
    "models",
    "predictions",
    "cells",
    "growth",
    "engine",
    "guesses",
    "screen",
    "commands",
    "spins",
)

_NUMBERS = "seconds", "memory", "peer_seconds", "peer_memory"


def three_digits(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{three_digits(seconds * scale)} {unit}"


def _megabytes(memory: float | None) -> str:
    return "" if memory is None else "< 0.1" if memory < 0.1 else three_digits(round(memory, 1))


def _cells(row: Row) -> dict[str, str]:
    return {
        "Job": row.job,
        "Time": _time(row.seconds),
        "MB": _megabytes(row.memory),
        "Compared with": row.peer,
        "Its time": _time(row.peer_seconds),
        "Its MB": _megabytes(row.peer_memory),
        "Ratio": "" if row.ratio is None else f"{three_digits(row.ratio)}×",
    }


def describe(row: Row) -> str:
    """One line for a terminal."""
    return "{:58} {:>8} {:>7}  {:30} {:>8} {:>7} {:>7}".format(*_cells(row).values())


def _path(section: str) -> Path:
    return RESULTS / f"speed_{section}.csv"


def save(section: str, rows: list[Row]) -> None:
    """Write a section's CSV."""
    with _path(section).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [field.name for field in fields(Row)], lineterminator="\n")
        writer.writeheader()
        for row in rows:
            writer.writerow({k: f"{v:.4g}" if isinstance(v, float) else v for k, v in asdict(row).items()})


def load(section: str) -> list[Row]:
    """A section's rows, or none if it has not been run."""
    if not _path(section).exists():
        return []
    with _path(section).open(encoding="utf-8") as file:
        records = list(csv.DictReader(file))
    numbers: list[dict] = [{k: float(record[k]) if record[k] else None for k in _NUMBERS} for record in records]
    return [Row(record["job"], peer=record["peer"], **n) for record, n in zip(records, numbers, strict=True)]


def markdown(rows: list[Row]) -> str:
    """A table without the columns that no row fills."""
    cells = [_cells(row) for row in rows]
    columns = [column for column in cells[0] if any(row[column] for row in cells)]
    rule = ["---" if column in ("Job", "Compared with") else "--:" for column in columns]
    lines = [columns, rule, *([row[column] for column in columns] for row in cells)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
