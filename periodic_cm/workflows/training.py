"""From a table of measurements to a saved model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..atomic import atomic_path
from ..io.frames import Dataset, read_dataset
from ..io.sources import Inputs, Layout, PathLike
from ..io.text import InputError
from ..models.model_file import save
from .representations import ENVIRONMENT, first_step, make_model
from .rows import explained
from .summary import Summary

MIN_ROWS = 2


def training_rows(
    table: PathLike,
    target: str | None,
    structures: Inputs | None,
    layout: Layout | None,
    model: Any,
    outputs: Sequence[Path | None],
    min_rows: int = MIN_ROWS,
) -> tuple[Dataset, Summary]:
    """Read a table, whose last column is then the target, and also mark the rows that the model cannot take."""
    data = read_dataset(
        table, None if target is None else [target], structures=structures, layout=layout, outputs=outputs
    )
    reader = first_step(model)
    data = data.rejecting(explained(reader.bad_rows(data.batch), data.batch, reader, "Raise it with --max-sites."))
    summary = Summary().add(data.frame["source"], data.frame["error"], limit=None)
    if summary.rows - summary.failed < min_rows:
        reasons = "".join(f"\n  {source}: {error}" for source, error in summary.examples[:10])
        usable = f"{summary.rows - summary.failed} of {summary.rows} rows are usable"
        raise InputError(f"{table}: {usable}, and at least {min_rows} are needed{reasons}")
    return data, summary


def train_model(
    table: PathLike,
    target: str | None,
    output: PathLike,
    *,
    structures: Inputs | None = None,
    model: str = ENVIRONMENT,
    disorder: str = "error",
    extensive: bool = False,
    max_sites: int | None = None,
    seed: int = 0,
    layout: Layout | None = None,
    progress: bool = False,
) -> Summary:
    """Train on the usable rows of a table and save the model. The summary lists every row that was left out.

    Args:
        table, target, structures, layout: As in ``periodic_cm.io.read_table``. ``target`` may be ``None`` if the
            table has only one column of values.
        output: The model file.
        model: ``"environment"`` for ``CrystalRegressor``, or a matrix's short name for that matrix with ``KRR``.
        disorder: ``"average"`` accepts partial occupancy.
        extensive: The target grows with the cell, as a total energy does.
        max_sites: The largest cell that a matrix model will take; by default the largest in the table.
        seed: Seeds the training.
        progress: Show a progress bar on a terminal.
    """
    path, estimator = Path(output).expanduser(), make_model(model, disorder, extensive, seed)
    if model != ENVIRONMENT:
        first_step(estimator).set_params(max_sites=max_sites)
    elif max_sites is not None:
        raise ValueError(f"the {ENVIRONMENT} model takes cells of any size, and has no max_sites")
    else:
        estimator.set_params(pbar=None if progress else False)
    with atomic_path(path) as temporary:  # first, so that a wrong path does not cost the training
        data, summary = training_rows(table, target, structures, layout, estimator, [path])
        (batch, usable), target = data.usable(), target or data.frame.columns[-1]
        estimator.fit(batch, usable.iloc[:, -1].to_numpy())
        metadata = {
            "description": f"{target}, learned from {len(usable):,} structures of {Path(table).name} ({model})",
            "target": target,
            "only_crystals": bool(batch.periodic.all()),
        }
        save(estimator, temporary, metadata=metadata)
    return summary
