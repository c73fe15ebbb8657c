"""CrystalRegressor with its defaults on few and on many of the bundled crystals, over the five standard splits."""

from collections.abc import Sequence
from functools import partial

from .common.benchmarks import Scores, add_curve_arguments, assessed, estimator, sizes_and_seeds, timed
from .common.data import crystals
from .common.run import start


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv, partial(add_curve_arguments, sizes=(100, 300, 3000), seeds=5))
    scores, data = Scores(run, "environment_sizes", ["n_train", "seed"]), crystals(run.quick)
    for size, seed in sizes_and_seeds(run):
        train, test = data.split(seed, size)
        if scores.wants(n_train=len(train), seed=seed):
            model, times = timed("fit", partial(estimator(run).fit, data.take(train), data.y[train]))
            row = assessed(data.y[test], model.assess(data.take(test)))
            shares = {f"{learner}_share": share for learner, share in model.learners_.items()}
            scores.add({"n_train": len(train), "seed": seed} | row | shares | times)
    scores.show(["n_train"], ["mae", "coverage", "coverage_top_tenth", "network_share", "fit_s", "fit_cpu_s"])


if __name__ == "__main__":
    main()
