"""From a table of measurements to a saved model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..atomic import check_writable
from ..io.sources import Inputs, Layout, PathLike
from ..models.model_file import save
from .findings import findings_of, label_remarks
from .labelled import Roles, name_list, read_labelled, rejecting_for, require_classes, require_rows
from .learning import compute_features, fit_model
from .representations import ENVIRONMENT, NUMBERS, first_step, make_model
from .summary import Summary


@dataclass
class Training(Summary):
    """A summary with each target's error on held-out training rows, and the error of a constant guess.

    An error is a mean absolute error, per atom if the target is extensive, or the share of wrong classes.
    """

    kind: str = NUMBERS
    validation_errors: dict[str, float] = field(default_factory=dict)
    baseline_errors: dict[str, float] = field(default_factory=dict)


def train_model(
    table: PathLike,
    target: str | Sequence[str] | None,
    output: PathLike,
    *,
    structures: Inputs | None = None,
    kind: str | None = None,
    columns: Sequence[str] = (),
    weight: str | None = None,
    model: str = ENVIRONMENT,
    disorder: str = "error",
    extensive: bool = False,
    unrelaxed: bool = False,
    max_sites: int | None = None,
    seed: int = 0,
    layout: Layout | None = None,
    progress: bool = False,
) -> Training:
    """Train on the usable rows of a table and save the model. The summary lists every row that was left out.

    Args:
        table, structures, layout: As in ``periodic_cm.io.read_table``.
        target: One column, or several that may have gaps. ``None`` is the table's only column of values.
        output: The model file. A long fit keeps its state in ``OUTPUT.checkpoint``, and the same call resumes from it.
        kind: ``"numbers"``, ``"classes"``, or ``"sites"`` for a number on each site. By default, what the target holds.
        columns: Further inputs, such as a temperature. One structure may then have several rows.
        weight: The column that says how much each row counts.
        model: ``"environment"`` for ``CrystalRegressor`` or ``CrystalClassifier``, or a matrix's short name for that
            matrix with ``KRR``.
        disorder: ``"average"`` accepts partial occupancy.
        extensive: The target grows with the cell, as a total energy does.
        unrelaxed: Learn, from relaxed crystals, the property that a rough structure will have once it is relaxed.
        max_sites: The largest cell that a matrix model will take; by default the largest in the table.
        seed: Seeds the training.
        progress: Show the progress and the time left on a terminal.
    """
    path, roles = Path(output).expanduser(), Roles(name_list(target), kind, name_list(columns), weight)
    make_model(model, disorder, extensive, seed, unrelaxed)  # Wrong options and paths must not cost the reading.
    if model == ENVIRONMENT and max_sites is not None:
        raise ValueError(f"the {ENVIRONMENT} model takes cells of any size, and has no max_sites")
    checkpoint = path.with_name(f"{path.name}.checkpoint") if check_writable(path) else None
    rows = read_labelled(table, roles, structures, layout, [path], model == ENVIRONMENT and not extensive)
    kind, targets = rows.roles.kind or NUMBERS, rows.roles.targets
    estimator = make_model(model, disorder, extensive, seed, unrelaxed, kind)
    if model == ENVIRONMENT:
        estimator.set_params(pbar=None if progress else False)
    else:
        first_step(estimator).set_params(max_sites=max_sites)
    rows = rejecting_for(estimator, rows)
    require_rows(table, rows)
    summary, rows = Training(**vars(rows.summary()), kind=kind), rows.usable()
    require_classes(table, rows)

    data = compute_features(estimator, rows)
    fitted = fit_model(estimator, data, checkpoint=checkpoint)
    metadata = {
        "description": f"{', '.join(targets)}, learned from {len(rows):,} structures of {Path(table).name} ({model})",
        "target": ", ".join(targets),
        "only_crystals": bool(rows.data.batch.periodic.all()),
    }
    save(fitted, path, metadata=fitted.metadata_ | metadata)
    found = findings_of(fitted, data)
    summary.validation_errors = dict(zip(targets, found.validation_errors.tolist(), strict=True))
    summary.baseline_errors = dict(zip(targets, found.baseline_errors.tolist(), strict=True))
    summary.remark([*label_remarks(rows, found.outliers, found.conflicts, "were not learned"), *found.notes])
    return summary
