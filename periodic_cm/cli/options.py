"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click

from ..workflows.representations import KINDS, NAMES

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

REPRESENTATION = click.Choice(NAMES, case_sensitive=False)
COUNT = click.IntRange(min=1)


def _all(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


disorder = click.option(
    "--disorder",
    type=click.Choice(["error", "average"]),
    help="Partly occupied sites: reject the structure, or weight by occupancy.",
)
seed = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True, help="Random seed.")
layout = _all(
    click.option("--structure-column", metavar="COL", help="A table's column of structures or paths."),
    click.option("--id-column", metavar="COL", help="A table's column of ids."),
    click.option("--sheet", metavar="NAME", help="The sheet of an Excel workbook."),
    click.option("--sites-as-listed", is_flag=True, help="Take a CIF whose hydrogens or solvent have no positions."),
)
decimal = click.option(
    "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if the table leaves it open."
)
cluster = _all(
    click.option("--workers", type=COUNT, metavar="N", help="Compute in N local Dask processes."),
    click.option("--scheduler", metavar="ADDRESS", help="Compute on a running Dask cluster."),
)
streaming = _all(
    click.argument("inputs", metavar="INPUT...", nargs=-1, required=True),
    click.option("-o", "--output", metavar="FILE", help=".csv, .csv.gz, .parquet or .xlsx.  [default: print CSV]"),
    click.option("--keep-columns", is_flag=True, help="Also write a table's other columns."),
    disorder,
    layout,
    cluster,
)
learning = _all(
    click.option(
        "--target",
        metavar="COL",
        multiple=True,
        help="The column to learn. May be repeated.  [default: the only column of values]",
    ),
    click.option(
        "--kind",
        type=click.Choice(KINDS, case_sensitive=False),
        help="What the target holds; sites is a number for each atom.  [default: as its cells show]",
    ),
    click.option("--with", "columns", metavar="COL", multiple=True, help="A further input. May be repeated."),
    click.option("--weight", metavar="COL", help="The column that says how much each row counts."),
    click.option(
        "--structures",
        metavar="PATH",
        multiple=True,
        help="A folder, file or quoted glob of structures, joined to the rows by id. May be repeated.",
    ),
    click.option("--extensive", is_flag=True, help="The target grows with the cell, as a total energy does."),
    click.option("--unrelaxed", is_flag=True, help="Learn to predict from structures that are not yet relaxed."),
    disorder,
    seed,
    layout,
    decimal,
)


def grouped(options: dict[str, Any]) -> dict[str, Any]:
    """Return parsed options as the workflows take them, without those that were not given."""
    from ..io import Layout
    from ..workflows.cluster import Cluster

    given = {name: value for name, value in options.items() if value is not None and value != ()}

    def take(*names: str) -> dict[str, Any]:
        return {name: given.pop(name) for name in names if name in given}

    given["layout"] = Layout(**take("structure_column", "id_column", "sheet", "decimal", "sites_as_listed"))
    if where := take("scheduler", "workers"):
        given["cluster"] = Cluster(**where)
    return given
