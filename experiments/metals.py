"""Metal or not: CrystalClassifier beside extra trees, from mp37k's training rows to its test rows.

A metal has a band gap of zero. The calibration error is the mean, over the test rows, of the difference between the
predicted and the true share of metals in the row's bin, of ten equal bins of probability. All the training rows are
fitted once, whatever the seeds.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from pymatgen.core import Composition
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from periodic_cm import CrystalClassifier, EnvironmentFingerprint
from periodic_cm.geometry.batch import Batch

from .common import peers
from .common.benchmarks import Scores, add_curve_arguments, estimator, formulas, sizes_and_seeds, timed
from .common.data import Floats
from .common.methods import imputed
from .common.run import Run, start
from .matbench import TASKS, load, split

SIZES = (300, 1000, 28_046)
BINS = 10


def calibration_error(truth: Any, probabilities: Floats) -> float:
    bins = np.minimum((probabilities * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, probabilities - truth)).sum() / len(truth))


def models(run: Run) -> dict[str, Any]:
    magpie = peers.magpie().featurizer
    of_formula = cache(lambda formula: magpie.featurize(Composition(dict(formula))))

    def magpie_columns(batch: Batch) -> Floats:
        return np.array([of_formula(formula) for formula in formulas(batch)])

    def trees(columns: Any) -> Any:
        forest = ExtraTreesClassifier(10 if run.quick else 300, random_state=0, n_jobs=run.options.jobs or -1)
        return make_pipeline(FunctionTransformer(columns), imputed(forest))

    return {
        "CrystalClassifier": estimator(run, CrystalClassifier),
        "EnvironmentFingerprint, extra trees": trees(EnvironmentFingerprint(n_jobs=run.options.jobs).transform),
        "Magpie, extra trees": trees(magpie_columns),
    }


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv, partial(add_curve_arguments, sizes=SIZES, seeds=3))
    scores, compared = Scores(run, "metals", ["n_train", "method", "seed"]), models(run)
    batch, frame = load(run, TASKS["mp37k"])
    pool, test = split(TASKS["mp37k"], frame, 0)
    metal = (frame.e_form > frame.e_form.median() if run.quick else frame.band_gap == 0).to_numpy()
    cases = [(size, seed) if size < len(pool) else (len(pool), 0) for size, seed in sizes_and_seeds(run)]
    for size, seed in dict.fromkeys(cases):
        train = np.random.default_rng(seed).permutation(pool)[:size]
        for name in scores.missing("method", compared, n_train=size, seed=seed):
            model, times = timed("fit", partial(compared[name].fit, batch.take(train), metal[train]))
            chances, truth = model.predict_proba(batch.take(test))[:, 1], metal[test]
            row = {"auc": roc_auc_score(truth, chances), "wrong": np.mean((chances > 0.5) != truth)}
            row |= {"calibration_error": calibration_error(truth, chances), "log_loss": log_loss(truth, chances)}
            scores.add({"n_train": size, "method": name, "seed": seed} | row | times)
    scores.show(["n_train", "method"], ["auc", "wrong", "calibration_error", "fit_cpu_s"])


if __name__ == "__main__":
    main()
