"""Dropping the duplicates among chunks of results and sorting the rest, on disk."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..core.blocks import blocks
from ..screening.duplicates import SeenKeys
from .candidates import stored_keys
from .kept import TextColumns
from .streaming import BLOCK_ROWS, load_chunk
from .summary import Summary

# About this much of the results is sorted in memory at once, unless that would keep too many files open.
SORT_BYTES, _MAX_RUNS = 2**27, 200


@dataclass
class ScreenSummary(Summary):
    """Also counts the duplicates that were dropped, the candidates in the output, and the CIFs that were saved."""

    duplicates: int = 0
    ranked: int = 0
    written: int = 0


@dataclass
class Ranking:
    """The order of the rows in some files of results: the best ``top`` distinct candidates, then the failed rows.

    Of duplicates, the first stays. Candidates with equal energies keep their order.
    """

    files: Sequence[Path]
    top: int | None
    summary: ScreenSummary
    text: TextColumns = field(default_factory=TextColumns)

    def __post_init__(self) -> None:
        seen, parts = SeenKeys(), []
        for table in map(load_chunk, self.files):
            self.summary.add(table["source"].to_pylist(), table["error"].to_pylist())
            self.text.add(table)
            # Infinity sorts after every energy, and NaN after that.
            parts.append(np.where(seen.add(stored_keys(table)), table["e_above_hull"].fill_null(np.inf), np.nan))
        del seen
        energies = np.concatenate(parts)
        order, distinct = np.argsort(energies, kind="stable"), int(np.isfinite(energies).sum())
        self.summary.duplicates, self.summary.ranked = (
            int(np.isnan(energies).sum()),
            min(distinct, self.top or distinct),
        )
        order = np.r_[order[: self.summary.ranked], order[distinct : len(order) - self.summary.duplicates]]
        self._count, self._ranks = len(order), np.full(len(energies), -1)
        self._ranks[order] = np.arange(len(order))

    def blocks(self, folder: Path) -> Iterator[pa.Table]:
        """Yield the rows in order. Each run of ranks is first gathered in a file of the folder."""
        row_bytes = sum(file.stat().st_size for file in self.files) / len(self._ranks)
        size, start = max(int(SORT_BYTES / row_bytes), self._count // _MAX_RUNS + 1), 0
        runs = [folder / f"run-{number}" for number in range(-(-self._count // size))]
        with ExitStack() as stack:
            writers: list[pa.RecordBatchStreamWriter] = []
            for table in map(load_chunk, self.files):
                ranks, start = self._ranks[start : start + len(table)], start + len(table)
                table = table.drop_columns("key").append_column("rank", pa.array(ranks))
                writers = writers or [
                    stack.enter_context(pa.ipc.new_stream(stack.enter_context(run.open("wb")), table.schema))
                    for run in runs
                ]
                for run in np.unique(ranks[ranks >= 0] // size):
                    writers[run].write_table(table.filter(ranks // size == run))
        for run in runs:
            table = load_chunk(run).combine_chunks()
            order = np.argsort(table["rank"].to_numpy())
            run.unlink()
            yield from (table.take(order[part]) for part in blocks(len(order), BLOCK_ROWS))
