"""Featurizing time, as the CPU time of one thread: other programs on the machine hardly change it."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from .data import Dataset, featurize, fitted_copy
from .methods import Method
from .run import Run
from .scoring import fitted

SMALLEST_SAMPLE = 64
BUDGET_SECONDS = 2


def _time(call: Callable[[list[Any]], object], data: Dataset, quick: bool) -> tuple[float, int]:
    """Seconds for each structure, and how many were timed: all, unless that would exceed the budget."""
    by_size = np.argsort(data.sites, kind="stable")

    def per_structure(count: int) -> float:
        # Even steps through the sizes make a small sample representative.
        structures = data.take(by_size[((np.arange(count) + 0.5) * len(by_size) / count).astype(int)])
        with threadpool_limits(1):
            begin = time.process_time()
            call(structures)
            return (time.process_time() - begin) / count

    per_structure(1)
    count = min(len(by_size), 4 if quick else SMALLEST_SAMPLE)
    seconds = per_structure(count)
    if not quick and seconds * 2 * count < BUDGET_SECONDS:
        count = min(len(by_size), int(BUDGET_SECONDS / seconds))
        seconds = per_structure(count)
    return seconds, count


def _time_featurizer(featurizer: Any, data: Dataset, quick: bool) -> tuple[float, int]:
    serial = fitted_copy(featurizer, data.structures)
    serial.set_n_jobs(1)
    return _time(lambda structures: featurize(serial, structures), data, quick)


def featurizing_time(run: Run, method: Method, data: Dataset) -> dict[str, float]:
    """A method's time for each structure. A model that takes structures is timed through its whole prediction."""

    def time_prediction() -> tuple[float, int]:
        return _time(fitted(run, method.model, data, 0).set_params(n_jobs=1).predict, data, run.quick)

    parts = [run.call(_time_featurizer, featurizer=each, data=data, quick=run.quick) for each in method.featurizers]
    parts = parts or [run.cached("time_prediction", time_prediction, method.model, data, _time)]
    seconds, counts = zip(*parts, strict=True)
    return {"cpu_ms_per_structure": 1000 * sum(seconds), "structures_timed": min(counts)}
