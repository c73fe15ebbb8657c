"""Running a job over any number of structures with flat memory.

Entries are cut into chunks. Each chunk's result goes to a file in a scratch folder, and the output is put together
from those at the end, when its width is known. On a cluster the folder outlives an interruption.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import joblib
import numpy as np
import pyarrow as pa
from tqdm import tqdm

from .. import __version__
from ..atomic import atomic_path, scratch_folder
from ..geometry.batch import Batch
from ..io.frames import TEXT_COLUMNS
from ..io.sources import Inputs, Layout, PathLike, as_paths, expand, file_entries, optional_path
from ..io.structures.entries import Entry
from ..io.tables.records import KEY
from ..io.tables.writers import check_not_input, check_width, folder_writer, table_writer
from ..io.text import InputError
from .cluster import Cluster, map_on_cluster
from .kept import TextColumns, text_columns, with_kept
from .summary import Summary

CHUNK_ROWS = 1000
CHUNK_CHARACTERS = 2**20
BLOCK_VALUES = 2**22  # numbers held at once while writing
BLOCK_ROWS = 16_000
_SIDES = "before", "after"


class Values(NamedTuple):
    """The rows' numbers end to end, perhaps without trailing zeros; their counts; errors; and the largest cell.

    Attributes:
        before, after: Columns of any type, to stand before the numbers and after ``error``.
        owners: Each row's structure, if a structure can have several rows. ``errors`` are by structure.
    """

    numbers: np.ndarray
    lengths: np.ndarray
    errors: dict[int, str]
    sites: int = 0
    before: Mapping[str, pa.Array] = {}
    after: Mapping[str, pa.Array] = {}
    owners: np.ndarray | None = None


class Job(Protocol):
    """What to compute for each structure."""

    def __call__(self, batch: Batch) -> Values:
        """Compute a chunk. Some of its rows may have failed already."""

    def labels(self, sites: int) -> list[str]:
        """Name the numbers, given the largest cell of all chunks."""


@runtime_checkable
class ReadsCells(Protocol):
    """A job that also needs a table's other cells."""

    def with_cells(self, batch: Batch, entries: Sequence[Entry]) -> Values:
        """Compute a chunk, given also its parsed entries."""


class _Task(NamedTuple):
    job: Job
    sites_as_listed: bool
    keep_columns: bool


def _chunks(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    chunk, characters = [], 0
    for entry in entries:
        chunk.append(entry.parsed() if isinstance(entry.content, dict) else entry)
        content = chunk[-1].content or ""
        characters += len(content) if isinstance(content, str) else 200 * len(content.sites)
        if len(chunk) == CHUNK_ROWS or characters >= CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def compute_chunk(task: _Task, entries: list[Entry]) -> bytes:
    """Parse and compute one chunk, into an Arrow stream."""
    entries = [entry.parsed(task.sites_as_listed) for entry in entries]
    data = with_kept(entries, task.keep_columns)
    values = task.job.with_cells(data.batch, entries) if isinstance(task.job, ReadsCells) else task.job(data.batch)
    numbers = pa.LargeListArray.from_arrays(np.append(0, values.lengths.cumsum()), values.numbers)
    columns = text_columns(data.rejecting(values.errors).frame)
    if values.owners is not None:
        columns = {name: column.take(values.owners) for name, column in columns.items()}
    columns |= {f"{side} {name}": column for side in _SIDES for name, column in getattr(values, side).items()}
    return chunk_bytes(pa.table(columns | {"values": numbers}, metadata={"sites": str(values.sites)}))


def chunk_bytes(table: pa.Table) -> bytes:
    """Return a chunk's results as an Arrow stream."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def load_chunk(path: Path) -> pa.Table:
    """Read a file of results."""
    return pa.ipc.open_stream(path.read_bytes()).read_all()


def _blocks(files: Sequence[Path], labels: list[str], text: TextColumns, record: str) -> Iterator[pa.Table]:
    """Yield the results, padded to one width, in blocks of bounded size."""
    size = min(BLOCK_ROWS, max(1, BLOCK_VALUES // max(len(labels), 1)))

    def padded(rows: pa.Table) -> pa.Table:
        lists = rows["values"].combine_chunks()
        values = np.zeros((len(rows), len(labels)), order="F")  # as the columns are written
        values[np.arange(len(labels)) < lists.value_lengths().to_numpy()[:, None]] = lists.flatten().to_numpy()
        values[rows["error"].is_valid().to_numpy()] = np.nan
        before, after = (
            {name.split(" ", 1)[1]: rows[name] for name in rows.column_names if name.startswith(side)}
            for side in _SIDES
        )
        leading, trailing = text.leading(rows, {*labels, *before, *after}) | before, {"error": rows["error"]} | after
        numbers = [pa.array(column, from_pandas=True) for column in values.T]
        table = pa.table([*leading.values(), *numbers, *trailing.values()], [*leading, *labels, *trailing])
        return table.replace_schema_metadata({KEY: record} if record else None)

    held = None
    for file in files:
        held = load_chunk(file) if held is None else pa.concat_tables([held, load_chunk(file)])
        while len(held) >= size:
            yield padded(held.slice(0, size))
            held = held.slice(size)
    if held:
        yield padded(held)


@contextmanager
def results_folder(output: Path | None, resumable: bool) -> Iterator[Path]:
    """Yield a folder for the chunks' results, and remove it afterwards. A resumable one outlives a failure."""
    if output is None or not resumable:
        # Beside the output, because the system's temporary folder may be in memory.
        with scratch_folder(output.resolve().parent if output else Path(tempfile.gettempdir())) as folder:
            yield folder
    else:
        with scratch_folder(output.parent, claim=output.name):
            folder = output.with_name(f"{output.name}.periodic-cm-resume")
            folder.mkdir(exist_ok=True)
            yield folder
            shutil.rmtree(folder)


def entry_chunks(inputs: Inputs, layout: Layout, output: Path | None, with_cells: bool) -> Iterator[list[Entry]]:
    """Yield the inputs' entries in chunks, and refuse a file that is the output."""

    def entries() -> Iterator[Entry]:
        for file in expand(inputs):
            check_not_input(output, [file])
            for entry in file_entries(file, layout):
                if entry.path is not file:
                    check_not_input(output, [entry.path])
                yield entry if with_cells else Entry(*entry[:5])

    return _chunks(entries())


def compute_chunks(
    compute: Callable[[Any, Any], bytes],
    task: Any,
    chunks: Iterable[Sized],
    folder: Path,
    cluster: Cluster | None,
    summary: Summary,
    progress: bool,
) -> list[Path]:
    """Return a file for each chunk, with the Arrow stream ``compute(task, chunk)``. Count the rows taken over."""
    files: list[Path] = []

    def unfinished() -> Iterator[tuple[Path, Sized]]:
        # A result is named after all that decides it, so a resumed run never takes over a stale one.
        settings = cluster and joblib.hash((__version__, task))
        for number, chunk in enumerate(chunks):
            digest = cluster and joblib.hash((settings, chunk), "sha1")
            files.append(folder / f"{number}-{digest}.arrow")
            if files[-1].exists():
                summary.resumed += len(chunk)
                bar.update(len(chunk))
            else:
                yield files[-1], chunk

    with tqdm(unit=" structures", disable=None if progress else True, delay=2, leave=False) as bar:
        if cluster is None:
            for file, chunk in unfinished():
                file.write_bytes(compute(task, chunk))
                bar.update(len(chunk))
        else:
            with map_on_cluster(cluster, compute, task, unfinished()) as results:
                for file, result in results:
                    with atomic_path(file) as temporary:
                        temporary.write_bytes(result)
                    bar.update(len(pa.ipc.open_stream(result).read_all()))
    if not files:
        raise InputError("the inputs hold no files")
    return files


def run_job(
    job: Job,
    inputs: Inputs,
    output: PathLike | None,
    layout: Layout | None = None,
    cluster: Cluster | None = None,
    other_inputs: Sequence[Path | None] = (),
    progress: bool = False,
    keep_columns: bool = False,
    record: str = "",
) -> Summary:
    """Write one row for each structure in the inputs. ``output=None`` prints CSV. A file keeps the ``record``."""
    given, path = as_paths(inputs), optional_path(output)
    if not given:
        raise InputError("there are no inputs; name a file, a folder or a table")
    if cluster is not None and path is None:
        raise InputError("a cluster writes a folder of Parquet parts; name it with -o")
    check_not_input(path, [*given, *other_inputs])
    summary, text, sites = Summary(), TextColumns(), 0
    check_width(path, len(TEXT_COLUMNS) + len(job.labels(0)))
    layout = layout or Layout()
    task = _Task(job, layout.sites_as_listed, keep_columns)
    with_cells = keep_columns or isinstance(job, ReadsCells)
    with ExitStack() as stack:
        write = stack.enter_context(folder_writer(path) if cluster and path else table_writer(path))
        folder = stack.enter_context(results_folder(path, resumable=cluster is not None))
        chunks = entry_chunks(given, layout, path, with_cells)
        files = compute_chunks(compute_chunk, task, chunks, folder, cluster, summary, progress)
        for table in map(load_chunk, files):
            summary.add(table["source"].to_pylist(), table["error"].to_pylist())
            sites = max(sites, int(table.schema.metadata[b"sites"]))
            text.add(table)
        check_width(path, len(TEXT_COLUMNS) + len(text.types) + len(labels := job.labels(sites)))
        write(_blocks(files, labels, text, record))
    return summary
