"""How many labels does it take to find half of the lowest 1% of matbench_perovskites?

A search starts with 20 random rows, then fits a model and labels 20 more, over and over. CrystalRegressor chooses by
suggest, and extra trees on the fingerprint take their lowest predictions. Labels count in whole batches.
share_of_random divides them by the number that random choice needs on average, which is known exactly.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from tqdm import tqdm

from periodic_cm import EnvironmentFingerprint
from periodic_cm.geometry.batch import Batch

from .common.benchmarks import Scores, add_seeds_argument, add_shared_arguments, estimator, timed
from .common.data import Floats, Ints
from .common.run import Run, start
from .matbench import TASKS, load

BATCH, LOWEST_SHARE = 20, 0.01
# From the labelled rows, their labels and the other rows, to positions among those others.
Chooser = Callable[[Ints, Floats, Ints], Ints]


def lowest_rows(y: Floats) -> Ints:
    return np.argsort(y, kind="stable")[: max(1, round(LOWEST_SHARE * len(y)))]


def random_labels(rows: int, wanted: int) -> float:
    """The mean number of draws without replacement until half of ``wanted`` rows have come."""
    return float(np.ceil(wanted / 2) * (rows + 1) / (wanted + 1))


def search(choose: Chooser, y: Floats, seed: int, budget: int) -> dict[str, Any]:
    """Search until half of the lowest rows are labelled, or the budget is spent."""
    wanted, labelled = lowest_rows(y), np.random.default_rng(seed).permutation(len(y))[:BATCH]
    with tqdm(total=int(np.ceil(len(wanted) / 2)), desc="Found", leave=False) as bar:
        while (found := int(np.isin(wanted, labelled).sum())) < bar.total and len(labelled) + BATCH <= budget:
            bar.set_postfix(labels=len(labelled))
            bar.update(found - bar.n)
            others = np.setdiff1d(np.arange(len(y)), labelled)
            labelled = np.r_[labelled, others[choose(labelled, y[labelled], others)]]
    share = len(labelled) / random_labels(len(y), len(wanted)) if 2 * found >= len(wanted) else np.nan
    return {"labels": len(labelled), "found": found, "of": len(wanted), "share_of_random": share}


def choosers(run: Run, batch: Batch, seed: int) -> dict[str, Chooser]:
    described = cache(lambda: estimator(run).describe(batch))
    columns = cache(lambda: EnvironmentFingerprint(n_jobs=run.options.jobs).transform(batch))
    rng = np.random.default_rng([seed, 1])

    def suggest(labelled: Ints, labels: Floats, others: Ints) -> Ints:
        model = estimator(run, pbar=False).fit(described().take(labelled), labels)
        return model.suggest(described().take(others), BATCH)

    def trees(labelled: Ints, labels: Floats, others: Ints) -> Ints:
        model = ExtraTreesRegressor(10 if run.quick else 100, random_state=0, n_jobs=run.options.jobs or -1)
        return np.argsort(model.fit(columns()[labelled], labels).predict(columns()[others]))[:BATCH]

    return {"random": lambda _, __, others: rng.permutation(len(others))[:BATCH], "suggest": suggest, "trees": trees}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser)
    add_seeds_argument(parser, 3)
    parser.add_argument("--budget", type=int, default=2000, help="a model gives up at this many labels (%(default)s)")


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv, add_arguments)
    scores, (batch, frame) = Scores(run, "active_learning", ["method", "seed"]), load(run, TASKS["perovskites"])
    for seed in [0] if run.quick else run.options.seeds:
        methods = choosers(run, batch, seed)
        for name in scores.missing("method", methods, seed=seed):
            budget = len(batch) if name == "random" else min(len(batch), run.options.budget)
            row, times = timed("search", partial(search, methods[name], frame.e_form.to_numpy(), seed, budget))
            scores.add({"method": name, "seed": seed} | row | times)
    scores.show(["method"], ["labels", "found", "of", "share_of_random", "search_cpu_s"])


if __name__ == "__main__":
    main()
