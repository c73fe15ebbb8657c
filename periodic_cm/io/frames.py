"""Users' files and tables as one validated batch beside a DataFrame, or as a DataFrame of pymatgen objects."""

import glob
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..geometry.batch import Batch
from .joining import join
from .sources import (
    Inputs,
    Layout,
    PathLike,
    cell_reader,
    check_file,
    column_names,
    expand,
    file_format,
    id_column,
    id_of,
    is_table,
    iter_entries,
    properties_of,
)
from .structures.entries import PARSERS, Entry, format_of_name
from .structures.sites import batch_of
from .tables.cells import is_gap, typed_cells
from .tables.columns import find_column, fold
from .tables.rows import HEADER_ROWS, Row, table_rows
from .tables.writers import check_not_input
from .text import InputError, excerpt, listing, reason

TEXT_COLUMNS = ("source", "id", "formula", "error")
_CHUNK_ROWS = 1000


class Dataset(NamedTuple):
    """Structures, and a DataFrame with a row for each. A row that has an ``error`` has no sites in the batch."""

    batch: Batch
    frame: pd.DataFrame

    def rejecting(self, errors: dict[int, str]) -> "Dataset":
        """This data set with more rows marked as bad, by position. A row keeps its first error."""
        batch = self.batch.rejecting(errors)
        column = pd.Series([batch.errors.get(row) for row in range(len(batch))], self.frame.index, object)
        return Dataset(batch, self.frame.assign(error=column))

    def usable(self) -> "Dataset":
        """The rows without an error. The DataFrame's index keeps their former positions."""
        kept = self.frame["error"].isna().to_numpy()
        return Dataset(self.batch.take(kept), self.frame[kept])


def dataset_of(entries: Sequence[Entry], objects: bool = False) -> Dataset:
    """Validate parsed entries. ``objects`` adds the column ``structure``, of pymatgen objects."""
    batch = batch_of([entry.parse() for entry in entries])
    columns: dict[str, Iterable[Any]] = {
        "source": [entry.source for entry in entries],
        "id": map(id_of, entries),
        "formula": [entry.content and entry.content.formula for entry in entries],
    }
    if objects:
        columns["structure"] = [None if at in batch.errors else e.content.pymatgen() for at, e in enumerate(entries)]
    columns["error"] = map(batch.errors.get, range(len(entries)))
    # fromiter keeps numpy from unpacking structures into their sites.
    return Dataset(
        batch, pd.DataFrame({name: np.fromiter(cells, object) for name, cells in columns.items()}, dtype=object)
    )


def read_structures(inputs: Inputs, layout: Layout | None = None) -> pd.DataFrame:
    """Read structure files, folders, globs and tables.

    Returns:
        One row for each structure, with ``source``, ``id`` (from a table), ``formula`` (of the whole cell),
        ``structure`` and ``error``. Where reading failed, ``structure`` is ``None`` and ``error`` says why.
    """
    as_listed = (layout or Layout()).sites_as_listed
    return dataset_of([entry.parsed(as_listed) for entry in iter_entries(inputs, layout)], objects=True).frame


def _only(entries: list[Entry]) -> Entry:
    if len(entries) == 1:
        return entries[0]
    error = f"the row has {len(entries)} structures for one target; choose one, as in {excerpt(entries[0].source)}"
    return entries[0]._replace(error=error)


def _holds_structures(path: Path) -> bool:
    """Tell a structure file from a table, which may have any name and may hold the text of structures."""
    if (kind := format_of_name(path)) is None:
        check_file(path)
        return file_format(path) not in (None, "printout", *PARSERS)
    return kind != "json"


def _rows(
    path: Path, wanted: list[str], structures: Inputs | None, layout: Layout
) -> tuple[list[str], list[str], Iterator[tuple[Row, Entry]]]:
    """Return a table's columns, those of them that hold neither ids nor structures, and each row with its entry."""
    if not is_table(path) and (path / "id_prop.csv").is_file():
        path /= "id_prop.csv"
    is_glob = not path.exists() and glob.has_magic(str(path))
    if not is_table(path) and (is_glob or path.is_dir() or _holds_structures(path)):
        if structures:
            raise InputError("holds structures itself; leave out --structures")
        return [], [], zip((Row(number, {}) for number in count(1)), iter_entries(path, layout), strict=False)
    check_file(path)
    rest = table_rows(path, [*wanted, *layout.named_columns()], layout.sheet)
    top = list(islice(rest, None if structures else HEADER_ROWS))
    names = column_names(top)
    filled = dict.fromkeys(name for row in top for name, cell in row.cells.items() if cell is not None)
    if structures:
        ids = id_column(top[:HEADER_ROWS], layout)
        spare = [name for name in filled if name != ids]
        return names, spare, zip(top, join(path, top, wanted, structures, layout), strict=True)
    read = cell_reader(path, top, layout, "give the folder of structure files with --structures, or ")
    spare = [name for name in filled if name not in (read.column, read.ids)]
    return names, spare, ((row, _only(read(row))) for row in chain(top, rest))


class _Table(NamedTuple):
    data: Dataset
    cells: dict[str, list[Any]]  # of each wanted column
    titles: dict[str, str]  # how the table spells each
    places: list[int]  # the rows' numbers as the user sees them
    semicolons: bool


def _read(
    path: Path,
    wanted: list[str],
    guess: bool,
    structures: Inputs | None,
    layout: Layout,
    outputs: Sequence[Path | None],
    objects: bool,
) -> _Table:
    """Parse a table in chunks, keeping only the batch and the wanted cells. ``guess`` adds its one spare column."""
    header, spare, pairs = _rows(path, wanted, structures, layout)
    if guess:
        if len(others := [name for name in spare if fold(name) not in map(fold, wanted)]) != 1:
            raise InputError("name the column to learn with --target" + f"; there are {listing(others)}" * bool(others))
        wanted = [*others, *wanted]
    titles = {name: find_column(header, name) for name in wanted if fold(name) in map(fold, header)}
    cells: dict[str, list[Any]] = {name: [] for name in wanted}
    parts, places, known, semicolons = [], [], dict.fromkeys(header), False
    while chunk := [(row, entry.parsed(layout.sites_as_listed)) for row, entry in islice(pairs, _CHUNK_ROWS)]:
        for row, entry in chunk:
            # What the table lacks may be in the structure's own file, as a calculation's energy is.
            own = properties_of(entry) if len(titles) < len(cells) else {}
            known.update(dict.fromkeys(own))
            folded = {fold(key): value for key, value in own.items()}
            for name, column in cells.items():
                column.append(row.cells.get(titles[name]) if name in titles else own.get(name, folded.get(fold(name))))
            places.append(row.number)
            semicolons |= row.separator == ";"
        for output in outputs:
            check_not_input(output, {entry.path for _, entry in chunk})
        parts.append(dataset_of([entry for _, entry in chunk], objects))
        if header:
            for name in cells.keys() - titles.keys():  # fails early
                find_column(known, name)
    batches, frames = zip(*parts, strict=True)
    data = Dataset(Batch.concatenate(batches), pd.concat(frames, ignore_index=True))
    if cells and not known:
        raise InputError(
            data.batch.errors.get(0, "holds only structures; give a table of values, and this as --structures")
        )
    return _Table(
        data, cells, {name: titles.get(name) or find_column(known, name) for name in cells}, places, semicolons
    )


def _duplicates(data: Dataset, places: list[int]) -> dict[int, str]:
    claims = defaultdict(list)
    for row, source in enumerate(data.frame["source"].tolist()):
        if row not in data.batch.errors:
            claims[source].append(row)
    return {
        row: f"duplicate id: rows {', '.join(str(places[at]) for at in twins[:5])} name this structure; keep one"
        for twins in claims.values()
        if len(twins) > 1
        for row in twins
    }


def own_name(name: str, taken: Container[str]) -> str:
    """Return the name under which a user's column stands beside ours."""
    return own_name(f"input_{name}", taken) if name in taken else name


def _labelled(
    table: PathLike,
    kinds: dict[str, Sequence[str] | None],
    structures: Inputs | None,
    layout: Layout | None,
    repeats: bool = False,
    outputs: Sequence[Path | None] = (),
    objects: bool = False,
    target_kind: str = "numbers",
) -> Dataset:
    path, layout = Path(table).expanduser(), layout or Layout()
    kind_of = {
        name: kind for kind, names in kinds.items() for name in ([names] if isinstance(names, str) else names or ())
    }
    for output in outputs:
        check_not_input(output, chain([path], expand(structures or [])))
    try:
        read = _read(path, list(kind_of), kinds["targets"] is None, structures, layout, outputs, objects)
    except Exception as error:
        raise InputError(f"{path}: {reason(error)}") from error
    frame, sizes, errors = read.data.frame, read.data.batch.sizes.tolist(), dict[int, str]()
    targets = [name for name in read.cells if kind_of.get(name, "targets") == "targets"]
    for name, cells in read.cells.items():
        kind = target_kind if name in targets else kind_of[name]
        frame[own_name(name, frame.columns)], faults = typed_cells(cells, kind, sizes, layout.decimal, read.semicolons)
        for row, fault in faults.items():
            if not (name in targets and is_gap(cells[row]) and not all(is_gap(read.cells[t][row]) for t in targets)):
                errors.setdefault(row, f"{excerpt(read.titles[name])} in row {read.places[row]} {fault}")
    data = read.data.rejecting(errors)
    return data if repeats else data.rejecting(_duplicates(data, read.places))


def read_dataset(
    table: PathLike,
    targets: Sequence[str] | None = (),
    *,
    target_kind: str = "numbers",
    numbers: Sequence[str] = (),
    labels: Sequence[str] = (),
    per_site: Sequence[str] = (),
    columns: Sequence[str] = (),
    structures: Inputs | None = None,
    layout: Layout | None = None,
    repeats: bool = False,
    outputs: Sequence[Path | None] = (),
) -> Dataset:
    """Read a table into a batch, which featurizers and models take as it is. No pymatgen object is built.

    Args:
        table, structures, layout: As in ``read_table``.
        targets: Numbers with gaps, which become NaN. A row needs at least one. ``None`` is the table's only column
            besides its structures and ids.
        target_kind: Reads the targets as ``"labels"`` or ``"per_site"`` instead, or as ``"any"`` of the three.
        numbers: Numbers that every row needs, such as weights.
        labels: Classes or groups that every row needs: text, or booleans if all are true or false.
        per_site: An array for each row, with NaN for a site whose value is unknown.
        columns: Any of these three, by what most cells hold. An empty cell is NaN or ``None``, and no error.
        repeats: Several rows may name one structure, as at several temperatures.
        outputs: Files that the caller will write. It is an error if one of them is read.

    Returns:
        ``batch`` and ``frame``, with a row for each of the table's. The frame has ``source``, ``id``, ``formula``,
        ``error`` and then the requested columns, under the names given; ``input_`` goes before one that is taken.
        Partly occupied sites are kept, for the featurizer's ``disorder`` option to decide on.

    Raises:
        InputError: If the table as a whole cannot be used.
    """
    kinds = {"targets": targets, "numbers": numbers, "labels": labels, "per_site": per_site, "columns": columns}
    return _labelled(table, kinds, structures, layout, repeats, outputs, target_kind=target_kind)


def read_table(
    table: PathLike, target: str, structures: Inputs | None = None, layout: Layout | None = None
) -> pd.DataFrame:
    """Read a table of structures and measured or computed values.

    Args:
        table: A CSV, Excel, Parquet, JSON or JSON Lines file; or structure files that hold the values themselves.
        target: The column of values, in any letter case.
        structures: Files, folders or globs to join to the rows by id, if the table does not hold structures or paths.
        layout: The columns, sheet and decimal mark, where the table leaves them open.

    Returns:
        The columns of ``read_structures`` and ``target``, one row for each of the table's. The usable rows are
        ``frame[frame.error.isna()]``.

    Raises:
        InputError: If the table as a whole cannot be used.
    """
    frame = _labelled(table, {"targets": [target]}, structures, layout, objects=True).frame
    frame.insert(4, "target", frame.pop(frame.columns[-1]))
    frame.loc[frame["error"].notna(), ["formula", "structure"]] = None
    return frame
