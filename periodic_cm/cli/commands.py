"""The commands."""

from pathlib import Path
from typing import Any

import click

from .. import __version__, workflows
from ..workflows.loading import BUNDLED
from ..workflows.representations import ENVIRONMENT, make_featurizer
from . import options as shared
from .interrupts import prompt_stop
from .options import COUNT, REPRESENTATION, grouped
from .printing import finish, print_results, print_scores, print_validation, reporting, tell
from .screen import screen


class _Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:  # type: ignore[override]
        # On Windows, Click would expand "runs/**" to folders and to their files, and each file would be read again.
        options.setdefault("windows_expand_args", False)
        return super().main(*args, **options)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def main() -> None:
    """Features, models and predictions for crystals, from your own files.

    \b
    Exit status: 0 if all is well, 1 if some rows failed and the rest were done, 2 if nothing was done.
    """


main.add_command(screen)


@main.command()
@click.option("--featurizer", type=REPRESENTATION, required=True, help="The representation.")
@click.option("--vector", type=click.Choice(["sorted", "eigenvalues", "unsorted"]), help="How a matrix is flattened.")
@click.option("--cell", type=click.Choice(["primitive", "given"]), help="The cell that a matrix describes.")
@click.option("--max-sites", type=COUNT, metavar="N", help="Pad to N sites.  [default: the largest cell]")
@click.option("--like", metavar="FILE", help="Write the feature columns of this earlier output.")
@shared.streaming
@reporting()
def featurize(featurizer: str, vector: str | None, output: str | None, **options: Any) -> None:
    """Write features for each structure.

    INPUT is a structure file (CIF, POSCAR, xyz, JSON or a DFT code's), a folder, a glob, or a table of structures.
    """
    settings = {name: options.pop(name) for name in ("cell", "max_sites", "disorder")}
    chosen = make_featurizer(featurizer, output=vector, **settings)
    summary = workflows.featurize_files(featurizer=chosen, output=output, progress=True, **grouped(options))
    finish(summary, output and f"Wrote {summary.rows:,} rows to {output}.")


@main.command()
@click.option(
    "--model",
    metavar="NAME|FILE",
    help=f"A bundled model ({', '.join(BUNDLED)}), or a file from `train`.  [default: {BUNDLED[0]}]",
)
@shared.streaming
@shared.decimal
@reporting()
def predict(output: str | None, **options: Any) -> None:
    """Predict a property of each structure.

    INPUT is a structure file (CIF, POSCAR, xyz, JSON or a DFT code's), a folder, a glob, or a table of structures.
    """
    summary = workflows.predict_files(output=output, progress=True, **grouped(options))
    finish(summary, output and f"Wrote {summary.rows:,} rows to {output}.")


@main.command()
@click.argument("table")
@click.option("-o", "--output", metavar="MODEL", required=True, help="The model file to write.")
@click.option("--model", type=REPRESENTATION, default=ENVIRONMENT, show_default=True, help="The representation.")
@click.option("--max-sites", type=COUNT, metavar="N", help="The largest cell that a matrix model will take.")
@shared.learning
@reporting()
def train(target: tuple[str, ...], output: str, **options: Any) -> None:
    """Train a model on a table and save it.

    TABLE is CSV, Excel, Parquet or JSON. It holds structures, their paths, or ids to look up in --structures.
    It may also be extended xyz, an ASE database or a DFT code's output, whose keys and energy are columns.
    """
    with prompt_stop():
        summary = workflows.train_model(target=target, output=output, progress=True, **grouped(options))
    print_validation(summary, options["extensive"])
    finish(summary, f"Trained on {summary.rows - summary.failed:,} structures and wrote {output}.", "were left out")


@main.command()
@click.argument("table", required=False)
@click.option("--model", type=REPRESENTATION, help=f"The representation.  [default: {ENVIRONMENT}; all without TABLE]")
@click.option("--folds", type=click.IntRange(min=2), metavar="N", help="Folds of the cross-validation.  [default: 5]")
@click.option("--groups", metavar="COL|system", help="Hold out whole values of a column, or whole chemical systems.")
@click.option("--fold-column", metavar="COL", help="A column that names each row's fold, or says train or test.")
@click.option("--test", metavar="TABLE", help="Train on all of the first table, and score this one.")
@click.option("--plot", metavar="FILE", help="The figure: .png, .pdf or .svg.  [default: TABLE's name.parity.png]")
@click.option("--unit", metavar="TEXT", multiple=True, help="The figure's unit.  [default: from the target's name]")
@click.option("-o", "--output", metavar="FILE", help="Also write each row's held-out prediction.")
@shared.learning
@shared.cluster
@reporting()
def evaluate(table: str | None, model: str | None, seed: int, **options: Any) -> None:
    """Cross-validate on a table, or repeat the paper's experiment.

    Without TABLE, trains on 3000 of the bundled crystals and tests on the rest; coulomb uses the QM7 molecules.
    """
    if table is None:
        if given := [name for name, value in options.items() if value]:
            raise click.UsageError(f"--{given[0].replace('_', '-')} needs a TABLE.")
        results = workflows.evaluate_bundled([model], seed) if model else workflows.evaluate_bundled(seed=seed)
        print_results(results, molecules=model == "coulomb", seed=seed)
        return
    if options["folds"] and (options["fold_column"] or options["test"]):
        raise click.UsageError("--folds does not go with --fold-column or --test, which fix the folds.")
    defaults = {"target": None, "plot": f"{Path(table).stem}.parity.png", "model": model or ENVIRONMENT}
    settings: dict[str, Any] = defaults | grouped(options)
    evaluation = workflows.evaluate_table(table, seed=seed, progress=True, **settings)
    print_scores(evaluation, settings["model"])
    written = " and ".join(settings[name] for name in ("plot", "output") if name in settings)
    finish(evaluation.summary, f"Wrote {written}.", "were left out")


@main.command("fetch-mp")
@click.option("-o", "--output", metavar="FILE", required=True, help="The .parquet file to write.")
@click.option("--elements", metavar="LIST", multiple=True, help="Elements that each crystal holds, such as Li,O.")
@click.option("--exclude-elements", metavar="LIST", multiple=True, help="Elements that none holds.")
@click.option("--min-sites", type=COUNT, metavar="N", help="The fewest sites in a cell.")
@click.option("--max-sites", type=COUNT, metavar="N", help="The most sites in a cell.")
@click.option("--max-e-above-hull", type=click.FloatRange(min=0), metavar="EV", help="In eV/atom; 0 for stable only.")
@click.option("--include-gnome", is_flag=True, help="Also take GNoMe's crystals, whose licence is non-commercial.")
@click.option("--count", type=COUNT, metavar="N", help="Take a random sample of N matches.  [default: all]")
@shared.seed
@click.option("--endpoint", metavar="URL", help="Another server.  [default: MP_API_ENDPOINT, or the public one]")
@reporting()
def fetch_mp(output: str, **filters: Any) -> None:
    """Download crystals from the Materials Project.

    The key comes from the environment variable MP_API_KEY.
    """
    frame = workflows.save_materials_project(output, **filters)
    tell(f"Wrote {len(frame):,} crystals of database version {frame.attrs['database_version']} to {output}.")
