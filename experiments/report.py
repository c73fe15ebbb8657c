"""Write the tables of docs/results.md and docs/accuracy.md from the CSV files in results/.

A table stands between ``<!-- table: NAME -->`` and ``<!-- end -->``. With --quick or --out, the pages are written
beside that run's files instead.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import pandas as pd

from .common import accuracy_tables
from .common.methods import METHOD_COLUMNS
from .common.pages import rewrite_tables
from .common.paper import REPORTED, TRAINING_ERROR_BOUND
from .common.run import RESULTS, ROOT, start

PAGES = ROOT / "docs" / "results.md", ROOT / "docs" / "accuracy.md"
HEADINGS = {"group": "From", "representation": "Representation", "learner": "Learner"}


def spread(values: pd.Series) -> str:
    """The mean and standard deviation over splits, to the mean's third significant figure."""
    decimals = max(0, 2 - int(f"{values.mean():e}".partition("e")[2]))
    scatter = f"± {values.std():.{decimals}f}" if len(values) > 1 else "(one split)"
    return f"{values.mean():.{decimals}f} {scatter}"


def figures(value: float, digits: int = 2) -> str:
    """A number to some significant figures, with an exponent only when it is tiny."""
    return "–" if pd.isna(value) else f"{float(f'{value:.{digits}g}'):g}"


def largest(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.n_train == table.n_train.max()]


def curves(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Means at the smaller training sizes, and the spread as well at the largest."""
    means = table.pivot_table(column, METHOD_COLUMNS, "n_train", sort=False).map("{:#.3g}".format, na_action="ignore")
    means[table.n_train.max()] = largest(table).groupby(METHOD_COLUMNS)[column].agg(spread)
    return means


def paper(table: pd.DataFrame) -> pd.DataFrame:
    rows = largest(table).groupby("representation", sort=False)
    reported = {name: f"{'< ' * (name == 'QM7')}{each.mae}" for name, each in REPORTED.items()}
    summary = pd.DataFrame({"σ": rows.sigma.first().map(figures), "λ": rows.alpha.first().map(figures)})
    summary["Test MAE, paper"] = [reported[name.partition(",")[0]] for name in summary.index]
    summary["Test MAE, here"] = rows.test_mae.agg(spread)
    summary["Training MAE"] = rows.train_mae.mean().map(figures)
    summary[f"Under {TRAINING_ERROR_BOUND}"] = (rows.train_mae.mean() < TRAINING_ERROR_BOUND).map(
        {True: "yes", False: "no"}
    )
    return summary


def hyperparameters(table: pd.DataFrame) -> pd.DataFrame:
    best = table.loc[table.groupby("representation", sort=False).test_mae.idxmin()].set_index("representation")
    at_table_1 = table[table.table_1].set_index("representation").test_mae
    columns = {
        "MAE at Table 1's setting": at_table_1,
        "Lowest MAE": best.test_mae,
        "Its σ": best.sigma,
        "Its λ": best.alpha,
    }
    return pd.DataFrame(columns).map(figures, digits=3)


def pca_rank(table: pd.DataFrame) -> pd.DataFrame:
    means = table.pivot_table("test_mae", "representation", "rank", sort=False).map("{:#.3g}".format)
    return means.rename(columns=lambda rank: f"Rank {rank}" if rank else "No PCA")


def mp_benchmark(table: pd.DataFrame) -> pd.DataFrame:
    rows = largest(table).groupby(METHOD_COLUMNS)
    summary = curves(table, "test_mae")
    summary["Training MAE"] = rows.train_mae.mean().map(lambda error: figures(error) if error > 1e-8 else "0")
    summary["CPU ms per crystal"] = rows.cpu_ms_per_structure.first().map(figures)
    summary["Crystals timed"] = rows.structures_timed.first()
    return summary


def qm7_benchmark(table: pd.DataFrame) -> pd.DataFrame:
    summary = curves(table, "test_mae_kcal_mol")
    summary[f"eV/atom at {table.n_train.max()}"] = largest(table).groupby(METHOD_COLUMNS).test_mae.agg(spread)
    return summary


def invariance(table: pd.DataFrame) -> pd.DataFrame:
    def cell(row: pd.Series) -> str:
        share = "–" if pd.isna(row.share_changed) else f"{row.share_changed:.1%}"
        return f"{share} / {figures(row.mean_shift)} / {figures(row.max_shift)}"

    cells = table.assign(cell=table.apply(cell, axis=1), change=table.change.str.capitalize())
    return cells.pivot_table("cell", ["group", "representation"], "change", aggfunc="first", sort=False)


def chemical_space(table: pd.DataFrame) -> pd.DataFrame:
    named = table.assign(space=table.space.str.capitalize() + " (" + table.crystals.astype(str) + " crystals)")
    return named.pivot_table("test_mae", ["representation", "learner"], "space", aggfunc=spread, sort=False)


# Each summary is made from the CSV file of its name.
SUMMARIES: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "paper_curves": paper,
    "hyperparameters": hyperparameters,
    "pca_rank": pca_rank,
    "mp_benchmark": mp_benchmark,
    "qm7_benchmark": qm7_benchmark,
    "invariance": invariance,
    "chemical_space": chemical_space,
    **accuracy_tables.SUMMARIES,
}


def with_tables(page: str, folder: Path) -> str:
    """The page with each marked table made anew from the CSV files in ``folder``."""

    def lines_of(name: str) -> list[Iterable[str]]:
        path = folder / f"{accuracy_tables.SOURCES.get(name, name)}.csv"
        if not path.exists():
            raise SystemExit(f"{path} is missing: run python -m experiments.reproduce")
        summary = SUMMARIES[name](pd.read_csv(path)).reset_index().rename(columns=HEADINGS).fillna("–").astype(str)
        return [map(str, summary.columns), ["---"] * summary.shape[1], *summary.to_numpy()]

    return rewrite_tables(page, lines_of)


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    for page in PAGES:
        destination = page if run.out.resolve() == RESULTS else run.out / page.name
        destination.write_text(with_tables(page.read_text(encoding="utf-8"), run.out), encoding="utf-8")
        print(f"Wrote {destination}")


if __name__ == "__main__":
    main()
