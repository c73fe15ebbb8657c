"""A table to learn from: its structures, targets, further columns and weights, and the rows that cannot be used."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.options import check_choice
from ..geometry.batch import Batch
from ..io.frames import TEXT_COLUMNS, Dataset, own_name, read_dataset
from ..io.sources import Inputs, Layout, PathLike
from ..io.tables.cells import is_gap, label_cells
from ..io.tables.columns import fold
from ..io.text import InputError, excerpt, listing
from .representations import CLASSES, ENVIRONMENT, KINDS, NUMBERS, SITES, first_step
from .rows import explained, row_name
from .summary import Summary

logger = logging.getLogger(__name__)

MIN_ROWS = 2
_READ_AS = {None: "any", NUMBERS: "numbers", CLASSES: "labels", SITES: "per_site"}


def name_list(names: str | Sequence[str] | None) -> list[str]:
    """Return none, one or several names of columns as a list without repeats."""
    return list(dict.fromkeys([names] if isinstance(names, str) else names or ()))


@dataclass(frozen=True)
class Roles:
    """What each column is for. Without ``targets``, the table's only other column is the target."""

    targets: list[str]
    kind: str | None = None
    columns: list[str] = field(default_factory=list)
    weight: str | None = None
    split: str | None = None  # the column of folds or of groups

    def __post_init__(self) -> None:
        if self.kind is not None:
            check_choice("kind", self.kind, KINDS)
        others = [fold(name) for name in (*self.columns, self.weight, self.split) if name]
        if both := [name for name in self.targets if fold(name) in others]:
            raise InputError(f"the column {excerpt(both[0])} is the target, so it cannot also serve as an input")


@dataclass(frozen=True)
class Labelled:
    """Rows with what is known of them. ``roles`` names the targets and their kind."""

    data: Dataset
    roles: Roles

    def __len__(self) -> int:
        return len(self.data.frame)

    def column(self, name: str) -> pd.Series:
        """Return a column by the name that the user gave."""
        return self.data.frame[own_name(name, TEXT_COLUMNS)]

    @property
    def further(self) -> pd.DataFrame | None:
        """The further columns, if there are any."""
        return pd.DataFrame({name: self.column(name) for name in self.roles.columns}) if self.roles.columns else None

    @property
    def weights(self) -> np.ndarray:
        """Each row's weight."""
        return self.column(self.roles.weight).to_numpy(float) if self.roles.weight else np.ones(len(self))

    @property
    def values(self) -> np.ndarray:
        """(rows or sites, targets), with NaN where a value is unknown. Classes are text."""
        columns = [self.column(name).tolist() for name in self.roles.targets]
        if self.roles.kind == SITES:
            sizes = self.data.batch.sizes
            filled = ([np.full(n, np.nan) if a is None else a for a, n in zip(c, sizes, strict=True)] for c in columns)
            return np.column_stack([np.concatenate(arrays) for arrays in filled])
        return np.array(columns, str if self.roles.kind == CLASSES else float).T

    @property
    def y(self) -> Any:
        """The targets as an estimator's ``fit`` takes them."""
        names = self.roles.targets
        if self.roles.kind == SITES:
            return np.split(self.values[:, 0] if len(names) == 1 else self.values, self.data.batch.offsets[1:-1])
        return self.column(names[0]).rename(names[0]) if len(names) == 1 else pd.DataFrame(self.values, columns=names)

    def take(self, rows: np.ndarray) -> "Labelled":
        """Return some rows, given by position."""
        return replace(self, data=Dataset(self.data.batch.take(rows), self.data.frame.iloc[rows]))

    def rejecting(self, errors: dict[int, str]) -> "Labelled":
        """Mark more rows as bad, by position."""
        return replace(self, data=self.data.rejecting(errors))

    def usable(self) -> "Labelled":
        """Return the rows without an error. The frame's index keeps their former positions."""
        return replace(self, data=self.data.usable())

    def followed_by(self, other: "Labelled") -> "Labelled":
        """Return the rows of both tables. A label that they spell in different letter case gets one spelling."""
        frame = pd.concat([self.data.frame, other.data.frame], ignore_index=True)
        for name in frame.columns[len(TEXT_COLUMNS) :]:
            if _kind_of(frame[name]) == CLASSES:
                frame[name] = label_cells([None if pd.isna(cell) else cell for cell in frame[name]])[0]
        return replace(self, data=Dataset(Batch.concatenate([self.data.batch, other.data.batch]), frame))

    def summary(self) -> Summary:
        """Count the rows, and list each that failed."""
        return Summary().add(self.data.frame["source"], self.data.frame["error"], limit=None)


def _kind_of(column: pd.Series) -> str:
    if column.dtype.kind == "f":
        return NUMBERS
    return SITES if any(isinstance(cell, np.ndarray) for cell in column) or column.isna().all() else CLASSES


def _with_kind(rows: Labelled, flags_are_classes: bool) -> Labelled:
    """Settle the kind of the targets by what their columns hold."""
    names = rows.roles.targets
    kinds = {name: rows.roles.kind or _kind_of(rows.column(name)) for name in names}
    if len(names) > 1 and (len(set(kinds.values())) > 1 or CLASSES in kinds.values()):
        held = ", ".join(f"{excerpt(name)} holds {kind}" for name, kind in kinds.items())
        raise InputError(f"one model learns several targets only if all are numbers or all per site, but {held}")
    kind, column = kinds[names[0]], rows.column(names[0])
    is_open = flags_are_classes and rows.roles.kind is None and len(names) == 1
    if is_open and kind == NUMBERS and set(column.dropna()) == {0, 1}:
        logger.info("%s holds only 0 and 1, so these are classes. Pass --kind numbers if they are not.", names[0])
        kind, rows.data.frame[column.name] = CLASSES, label_cells(column.tolist())[0]
    return replace(rows, roles=replace(rows.roles, kind=kind))


def _check_cells(rows: Labelled) -> Labelled:
    frame, roles = rows.data.frame, rows.roles
    if len(negative := np.flatnonzero(rows.weights < 0)):
        raise InputError(f"the weight of {row_name(frame, negative[0])} is negative; use 0 to leave a row out")
    for name in roles.columns:
        if _kind_of(rows.column(name)) == SITES:
            raise InputError(f"the further column {excerpt(name)} needs one value for each structure")
    for name in roles.targets if roles.kind == SITES else ():
        if any(np.ndim(cell) > 1 for cell in rows.column(name)):
            raise InputError(f"{excerpt(name)} is a vector for each site; the model learns only what rotation keeps")
    if roles.kind != CLASSES:
        return rows
    name = roles.targets[0]
    # "None" is a usual class, as of magnetic order.
    gaps = {row: cell for row, cell in enumerate(rows.column(name)) if is_gap(cell) and str(cell).lower() != "none"}
    return rows.rejecting({row: f"{excerpt(name)} is {excerpt(cell)}, which is no class" for row, cell in gaps.items()})


def read_labelled(
    table: PathLike,
    roles: Roles,
    structures: Inputs | None,
    layout: Layout | None,
    outputs: Sequence[Path | None],
    flags_are_classes: bool,
) -> Labelled:
    """Read a table. With ``flags_are_classes``, a target of only 0 and 1 holds classes, unless ``roles`` has a kind."""
    data = read_dataset(
        table,
        roles.targets or None,
        target_kind=_READ_AS[roles.kind],
        numbers=name_list(roles.weight),
        labels=name_list(roles.split),
        columns=roles.columns,
        structures=structures,
        layout=layout,
        repeats=bool(roles.columns),
        outputs=outputs,
    )
    rows = Labelled(data, replace(roles, targets=roles.targets or [data.frame.columns[len(TEXT_COLUMNS)]]))
    try:
        return _check_cells(_with_kind(rows, flags_are_classes))
    except InputError as error:
        raise InputError(f"{table}: {error}") from None


def rejecting_for(model: Any, rows: Labelled) -> Labelled:
    """Also mark the rows that a model cannot take."""
    reader, batch = first_step(model), rows.data.batch
    if reader is model:
        errors = model.bad_rows(batch, rows.further)
    elif rows.roles.columns:
        raise InputError(f"only the {ENVIRONMENT} model takes further columns")
    else:
        gaps = np.flatnonzero(np.isnan(rows.values).any(axis=1)).tolist()
        errors = reader.bad_rows(batch)
        rows = rows.rejecting(dict.fromkeys(gaps, f"a target is empty, and only the {ENVIRONMENT} model allows gaps"))
    return rows.rejecting(explained(errors, batch, reader, "Raise it with --max-sites."))


def require_rows(table: PathLike, rows: Labelled, min_rows: int = MIN_ROWS) -> None:
    """Refuse a table with too few usable rows."""
    summary = rows.summary()
    if summary.rows - summary.failed < min_rows:
        reasons = "".join(f"\n  {source}: {error}" for source, error in summary.examples[:10])
        usable = f"{summary.rows - summary.failed} of {summary.rows} rows are usable"
        raise InputError(f"{table}: {usable}, and at least {min_rows} are needed{reasons}")


def lone_rows(rows: Labelled) -> np.ndarray:
    """Tell which usable rows are the only one of their class."""
    return ~rows.y.duplicated(keep=False).to_numpy() if rows.roles.kind == CLASSES else np.zeros(len(rows), bool)


def require_classes(table: PathLike, rows: Labelled) -> None:
    """Refuse usable rows in which a class has only one."""
    if len(lone := np.flatnonzero(lone_rows(rows))):
        label, row = listing(rows.values[lone[:1], 0].tolist()), row_name(rows.data.frame, lone[0])
        raise InputError(
            f"{table}: the class {label} has only one row, {row}. Each class needs at least 2: "
            "correct the label, merge the class with another, or remove the row"
        )
