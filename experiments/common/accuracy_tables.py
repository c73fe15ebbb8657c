"""The tables of docs/accuracy.md, each made from the CSV file of its name."""

from collections.abc import Callable

import pandas as pd

JOINT = "elastic_KG"


def _share(values: pd.Series) -> pd.Series:
    return values.map("{:.0%}".format, na_action="ignore")


def _error(values: pd.Series) -> pd.Series:
    return values.map("{:#.3g}".format, na_action="ignore")


def matbench(table: pd.DataFrame) -> pd.DataFrame:
    rows = table[table.task != JOINT].groupby("task", sort=False)
    means, first = rows.mean(numeric_only=True), rows.first()
    columns = {
        "Set": first.kind,
        "Folds": rows.size(),
        "Training rows": first.n_train,
        "Unit": first.unit,
        "MAE": _error(means.mae),
        "On fold 0": _error(table[table.fold == 0].set_index("task").mae.reindex(means.index)),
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


def several_targets(table: pd.DataFrame) -> pd.DataFrame:
    joint = table[table.task == JOINT]
    rows = table[table.fold.isin(joint.fold)].groupby("task").mean(numeric_only=True)
    both, bulk, shear = (rows.loc[task] for task in (JOINT, "elastic_K", "elastic_G"))
    columns = {
        "Folds": len(joint),
        "MAE of K": _error(pd.Series([bulk.mae, both.mae])),
        "MAE of G": _error(pd.Series([shear.mae, both.second_mae])),
        "CPU s a fit": [round((bulk.fit_cpu_s + shear.fit_cpu_s) / 2), round(both.fit_cpu_s)],
    }
    return pd.DataFrame(columns).set_axis(pd.Index(["One for each", "One for both"], name="Models"))


def metals(table: pd.DataFrame) -> pd.DataFrame:
    rows = table.groupby(["n_train", "method"])
    means = rows.mean()
    columns = {"Draws": rows.size(), "AUC": _error(means.auc), "Wrong": means.wrong.map("{:.1%}".format)}
    columns["Calibration error"] = means.calibration_error.map("{:.3f}".format)
    return pd.DataFrame(columns).rename_axis(["Training rows", "Model"])


def measured_enthalpy(table: pd.DataFrame) -> pd.DataFrame:
    rows = table.groupby(["n_train", "method"])
    means = rows.mean()
    columns = {"Draws": rows.size(), "MAE": _error(means.mae), "MAE outside": _error(means.mae_outside)}
    return pd.DataFrame(columns | {"Coverage": _share(means.coverage)}).rename_axis(["Training rows", "Input"])


def si_nmr(table: pd.DataFrame) -> pd.DataFrame:
    figures = table.assign(square=table.rmse**2)[["mae", "square", "coverage"]]
    sums, sites = figures.mul(table.n_test_sites, axis=0).groupby(table.method), table.groupby("method").n_test_sites
    means = sums.sum(min_count=1).div(sites.sum(), axis=0)
    columns = {"Folds": sites.size(), "MAE": _error(means.mae), "RMSE": _error(means.square**0.5)}
    return pd.DataFrame(columns | {"Coverage": _share(means.coverage)}).rename_axis("Model")


def active_learning(table: pd.DataFrame) -> pd.DataFrame:
    rows = table.groupby("method")
    columns = {"Searches": rows.size(), "Labels": rows.labels.mean().round().astype(int)}
    return pd.DataFrame(
        columns | {"Share of random choice's": rows.share_of_random.mean().map("{:.1%}".format)}
    ).rename_axis("Choice")


# The summaries that are made from another's file.
SOURCES = {"several_targets": "matbench"}
SUMMARIES: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "matbench": matbench,
    "environment_sizes": environment_sizes,
    "robustness": robustness,
    "unrelaxed": unrelaxed,
    "several_targets": several_targets,
    "metals": metals,
    "measured_enthalpy": measured_enthalpy,
    "si_nmr": si_nmr,
    "active_learning": active_learning,
}
