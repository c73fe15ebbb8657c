"""Speed rows as lines of text, as CSV files, and as the tables of docs/speed.md."""

import csv
from dataclasses import asdict, fields
from pathlib import Path

from ..common.pages import rewrite_tables
from .timing import Row

ROOT = Path(__file__).parents[2]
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
    "engine",
    "guesses",
    "screen",
    "commands",
    "spins",
)

_NUMBERS = "seconds", "memory", "peer_seconds", "peer_memory", "target"


def _figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{_figure(seconds * scale)} {unit}"


def _megabytes(memory: float | None) -> str:
    return "" if memory is None else "< 0.1" if memory < 0.1 else _figure(round(memory, 1))


def _cells(row: Row) -> dict[str, str]:
    missed = row.ratio is not None and row.target is not None and row.ratio < row.target
    return {
        "Job": row.job,
        "Time": _time(row.seconds),
        "MB": _megabytes(row.memory),
        "Compared with": row.peer,
        "Its time": _time(row.peer_seconds),
        "Its MB": _megabytes(row.peer_memory),
        "Ratio": "" if row.ratio is None else f"{_figure(row.ratio)}×",
        "Goal": "" if row.target is None else f"{_figure(row.target)}×{' missed' if missed else ''}",
    }


def describe(row: Row) -> str:
    """One line for a terminal."""
    return "{:58} {:>8} {:>7}  {:30} {:>8} {:>7} {:>7} {}".format(*_cells(row).values())


def _path(section: str) -> Path:
    return ROOT / "results" / f"speed_{section}.csv"


def save(section: str, rows: list[Row]) -> None:
    """Write a section's CSV."""
    with _path(section).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [field.name for field in fields(Row)], lineterminator="\n")
        writer.writeheader()
        for row in rows:
            writer.writerow({k: f"{v:.4g}" if isinstance(v, float) else v for k, v in asdict(row).items()})


def _lines(section: str) -> list[list[str]]:
    if not _path(section).exists():
        return []
    with _path(section).open(encoding="utf-8") as file:
        records = list(csv.DictReader(file))
    numbers: list[dict] = [{k: float(record[k]) if record[k] else None for k in _NUMBERS} for record in records]
    cells = [_cells(Row(record["job"], peer=record["peer"], **n)) for record, n in zip(records, numbers, strict=True)]
    columns = [column for column in cells[0] if any(row[column] for row in cells)]
    rule = ["---" if column in ("Job", "Compared with") else "--:" for column in columns]
    return [columns, rule, *([row[column] for column in columns] for row in cells)]


def update_page() -> None:
    """Rewrite each section's table in docs/speed.md."""
    page = ROOT / "docs/speed.md"
    page.write_text(rewrite_tables(page.read_text(encoding="utf-8"), _lines), encoding="utf-8")
