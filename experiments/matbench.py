"""CrystalRegressor with its defaults on Matbench's official folds, and on larger sets that are not Matbench's.

Each task and fold is one row of matbench.csv, written as soon as it is done. Finished rows are skipped. Times include
the features, and peak_gb is the most that the process has held so far. The published errors are those of the
leaderboard in January 2024, as means over five folds; matminer's baseline is its sine matrix and Magpie in a forest.
"""

import argparse
import resource
import sys
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from periodic_cm import CrystalRegressor
from periodic_cm.core.threads import thread_count
from periodic_cm.geometry.objects import read_batch
from periodic_cm.io import Dataset

from .common.benchmarks import Scores, accuracy, add_shared_arguments, estimator, read_benchmark, stand_in, timed
from .common.data import Ints
from .common.run import Run, start

N_FOLDS, FOLD_SEED = 5, 18012019


class Task(NamedTuple):
    """The first target is the one that is scored; any others are learned with it, and scored as ``second``."""

    table: str
    targets: tuple[str, ...]
    unit: str
    best: float = np.nan
    best_model: str | None = None
    alignn: float = np.nan
    matminer: float = np.nan
    folds: str = "fold"

    @property
    def official(self) -> bool:
        return self.table.startswith("matbench_")


K, G = "log10_K_VRH", "log10_G_VRH"
# For the rebuilt sets, the published errors are those of the models' own predictions on the rows that the sets have.
TASKS = {
    "jdft2d": Task("matbench_jdft2d", ("exfoliation_en",), "meV/atom", 33.19, "MODNet", 43.42, 50.04),
    "phonons": Task("matbench_phonons", ("last_phdos_peak",), "1/cm", 28.76, "MegNet", 29.54, 67.61),
    "dielectric": Task("matbench_dielectric", ("n",), "unitless", 0.2711, "MODNet", 0.3449, 0.4196),
    "perovskites": Task("matbench_perovskites", ("e_form",), "eV/cell", 0.0269, "coGN", 0.0288, 0.2355),
    "elastic_K": Task("elastic_rebuilt", (K,), "log10 GPa", 0.0481, "coNGN", 0.0560),
    "elastic_G": Task("elastic_rebuilt", (G,), "log10 GPa", 0.0665, "coNGN", 0.0712),
    "elastic_KG": Task("elastic_rebuilt", (K, G), "log10 GPa", 0.0481, "coNGN", 0.0560),
    "mp37k": Task("mp37k", ("e_form",), "eV/atom", folds="split"),
    "mp_rebuilt": Task("mp_rebuilt", ("e_form",), "eV/atom", 0.0182, "coNGN", 0.0220),
    "mp_rebuilt_gap": Task("mp_rebuilt", ("gap_pbe",), "eV", 0.157, "coNGN", 0.179, folds="gap_fold"),
}
OFFICIAL = [name for name, task in TASKS.items() if task.official]


def official_folds(rows: int) -> Ints:
    folds = np.empty(rows, np.int64)
    for fold, (_, test) in enumerate(KFold(N_FOLDS, shuffle=True, random_state=FOLD_SEED).split(folds)):
        folds[test] = fold
    return folds


def load(run: Run, task: Task) -> Dataset:
    if run.quick:
        batch, frame = stand_in()
        folds = official_folds(len(batch))
        columns = {name: frame.e_form * (k + 1) for k, name in enumerate(task.targets)}
        return Dataset(
            batch, frame.assign(**columns, fold=folds, gap_fold=folds, split=np.where(folds, "train", "test"))
        )
    if run.options.data is None and task.official:
        from matminer.datasets import load_dataset

        frame = load_dataset(task.table).rename(columns={"last phdos peak": "last_phdos_peak"})
        batch = read_batch(list(frame.pop("structure")))
        return Dataset(batch, frame.assign(fold=official_folds(len(frame))))
    return read_benchmark(run, task.table)


def split(task: Task, frame: pd.DataFrame, fold: int) -> tuple[Ints, Ints]:
    """The training rows and the test rows."""
    marks, known = frame[task.folds], frame[list(task.targets)].notna().all(axis=1)
    train, test = (marks == "train", marks == "test") if task.folds == "split" else (marks != fold, marks == fold)
    return np.flatnonzero(train & known), np.flatnonzero(test & known)


def model_file(folder: Path, name: str, fold: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{name}_{fold}.npz"


def single_learners(model: CrystalRegressor) -> Iterator[tuple[str, CrystalRegressor]]:
    """Copies of a fitted model that each use one of its learners."""
    for learner in model.predictor_.learners:
        alone = copy(model)
        alone.predictor_ = replace(
            model.predictor_, learners=[learner], shares=np.ones_like(model.predictor_.shares[:1])
        )
        yield learner.name, alone


def score_fold(run: Run, name: str, data: Dataset, fold: int) -> dict[str, Any]:
    task, options = TASKS[name], run.options
    train, test = split(task, data.frame, fold)
    y = data.frame[list(task.targets)].to_numpy(float)
    labels = y[train] if y.shape[1] > 1 else y[train, 0]
    model, fit_times = timed("fit", lambda: estimator(run).fit(data.batch.take(train), labels))
    if options.models:
        model.save(model_file(options.models, name, fold))
    described, feature_times = timed("predict", lambda: model.describe(data.batch.take(test)))
    _, times = timed("predict", lambda: model.predict(described))
    mean, std, low, high = (each.reshape(len(test), -1) for each in model.assess(described)[:4])
    if options.predictions:
        options.predictions.mkdir(parents=True, exist_ok=True)
        parts = {"true": y[test], "predicted": mean, "std": std, "low": low, "high": high}
        columns = {f"{t}_{part}": each[:, k] for k, t in enumerate(task.targets) for part, each in parts.items()}
        pd.DataFrame({"row": test, **columns}).to_csv(options.predictions / f"{name}_{fold}.csv", index=False)
    row: dict[str, Any] = {"task": name, "fold": fold, "kind": "Matbench" if task.official else "not a Matbench score"}
    row |= {"unit": task.unit, "n_train": len(train), "n_test": len(test)}
    for k, prefix in enumerate(("", "second_")[: y.shape[1]]):
        row |= {prefix + key: v for key, v in accuracy(y[test, k], mean[:, k], low[:, k], high[:, k]).items()}
    for learner, alone in single_learners(model):
        row[f"{learner}_share"] = model.learners_[learner]
        errors = np.abs(alone.predict(described).reshape(len(test), -1) - y[test]).mean(axis=0)
        row |= dict(zip((f"{learner}_mae", f"{learner}_second_mae"), errors, strict=False))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    row |= fit_times | {key: times[key] + feature_times[key] for key in times}
    row |= {"threads": thread_count(options.jobs), "peak_gb": peak}
    published = {"best_mae": task.best, "best_model": task.best_model, "alignn_mae": task.alignn}
    return row | published | {"matminer_mae": task.matminer}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"of {', '.join(TASKS)} (default: the first four)")
    add_shared_arguments(parser)
    parser.add_argument("--folds", type=int, nargs="+", choices=range(N_FOLDS), help="default: all; mp37k has only 0")
    parser.add_argument("--predictions", type=Path, metavar="DIR", help="write each test row's prediction here")
    parser.add_argument("--models", type=Path, metavar="DIR", help="keep the fitted models here")


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv, add_arguments)
    if unknown := set(run.options.tasks) - set(TASKS):
        raise SystemExit(f"No such task: {', '.join(sorted(unknown))}. Choose from {', '.join(TASKS)}.")
    scores = Scores(run, "matbench", ["task", "fold"])
    for name in run.options.tasks or (["elastic_K", "elastic_G", "elastic_KG"] if run.quick else OFFICIAL):
        data = None
        for fold in [0] if TASKS[name].folds == "split" else run.options.folds or range(1 if run.quick else N_FOLDS):
            if scores.wants(task=name, fold=fold):
                data = data or load(run, TASKS[name])
                scores.add(score_fold(run, name, data, fold))
    errors = ["mae", "second_mae", "best_mae", "matminer_mae"]
    scores.show(["kind", "task"], [*errors, "coverage", "coverage_top_tenth", "fit_s", "fit_cpu_s"])


if __name__ == "__main__":
    main()
