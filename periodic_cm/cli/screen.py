"""The command that screens candidates."""

from typing import Any

import click

from .. import workflows
from . import options as shared
from .options import COUNT, grouped
from .printing import finish, reporting


@click.command()
@click.option(
    "--substitute", metavar="Sr=Ca,Ba", multiple=True, help="Replace an element. Several give every combination."
)
@click.option("--hull", metavar="TABLE", help="Formulas or structures, with formation energies.  [default: bundled]")
@click.option("--hull-column", metavar="COL", help="The hull's energies, in eV/atom, if their name does not tell.")
@click.option("--model", metavar="FILE", help="Your own model of formation energies, from `train --unrelaxed`.")
@click.option("--top", type=COUNT, metavar="N", help="Keep only the N best.")
@click.option("--write", metavar="DIR", help="Save those, or else the best 1000, as CIFs at their predicted volumes.")
@shared.streaming
@shared.decimal
@reporting()
def screen(output: str | None, write: str | None, **options: Any) -> None:
    """Rank candidate crystals by their predicted stability.

    INPUT is a structure file, a folder, a glob or a table of structures, which need not be relaxed. With --substitute
    they are prototypes, and may give up to 100,000,000 combinations.
    """
    summary = workflows.screen_files(output=output, write=write, progress=True, **grouped(options))
    done = f"Screened {summary.rows - summary.failed:,} candidates, of which {summary.duplicates:,} were duplicates."
    if output:
        done += f" Wrote the best {summary.ranked:,} to {output}."
    if write:
        done += f" Saved the best {summary.written:,} as CIFs in {write}."
    finish(summary, done)
