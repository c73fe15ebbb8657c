"""The tables of docs/accuracy.md, each made from the CSV file of its name."""

from collections.abc import Callable

import pandas as pd


def _share(values: pd.Series) -> pd.Series:
    return values.map("{:.0%}".format, na_action="ignore")


def _error(values: pd.Series) -> pd.Series:
    return values.map("{:#.3g}".format, na_action="ignore")


def matbench(table: pd.DataFrame) -> pd.DataFrame:
    rows = table.groupby("task", sort=False)
    means, first = rows.mean(numeric_only=True), rows.first()
    columns = {
        "Set": first.kind,
        "Folds": rows.size(),
        "Training rows": first.n_train,
        "Unit": first.unit,
        "MAE": _error(means.mae),
        "Best published": (
            _error(first.best_mae).fillna("–") + " " + first.best_model.fillna("").astype(str)
        ).str.strip(),
        "matminer": _error(first.matminer_mae),
        "Coverage": _share(means.coverage),
        "In the top tenth": _share(means.coverage_top_tenth),
        "CPU s a fit": means.fit_cpu_s.round().astype(int),
    }
    return pd.DataFrame(columns).sort_values(["Set", "Training rows"]).rename_axis("Task")


def environment_sizes(table: pd.DataFrame) -> pd.DataFrame:
    rows = table.sort_values("seed").groupby("n_train")
    columns = {
        "Splits": rows.size(),
        "MAE": _error(rows.mae.mean()),
        "MAE on split 0": _error(rows.mae.first()),
        "Coverage": _share(rows.coverage.mean()),
        "In the top tenth": _share(rows.coverage_top_tenth.mean()),
    }
    return pd.DataFrame(columns).rename_axis("Training rows")


def robustness(table: pd.DataFrame) -> pd.DataFrame:
    means = table.groupby("case", sort=False).mean(numeric_only=True)
    columns = {"MAE": _error(means.mae), "MAE of the ordinary fit": _error(means.clean_mae)}
    columns |= {"Coverage": _share(means.coverage), "Rows with a note": _share(means.noted)}
    return pd.DataFrame(columns).rename_axis("Training set")


def unrelaxed(table: pd.DataFrame) -> pd.DataFrame:
    columns: dict[str, pd.Series] = {}
    for model, rows in table.set_index("queries").groupby("model", sort=False):
        columns |= {f"MAE, {model}": _error(rows.mae), f"Coverage, {model}": _share(rows.coverage)}
    return pd.DataFrame(columns).rename_axis("Queries")


SUMMARIES: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "matbench": matbench,
    "environment_sizes": environment_sizes,
    "robustness": robustness,
    "unrelaxed": unrelaxed,
}
