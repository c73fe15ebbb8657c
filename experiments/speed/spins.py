"""Spin models: training beside scikit-learn's polynomial SVC, and features beside a plain matminer featurizer."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matminer.featurizers.base import BaseFeaturizer
from sklearn.svm import SVC

from periodic_cm.spins import OrderParameterSVC, SpinCorrelations, sample_conserved, sample_gauge, sample_ising

from ..spins_study import TC, TEMPERATURES
from .timing import Call, Row, best_time, compare, peak_memory

C = 0.01
SOLVER_TOLERANCE = 1e-3  # libsvm's, in units of the decision function


class PlainCorrelations(BaseFeaturizer):
    """The same features as one would write them with numpy: an FFT for pairs, and shifted copies for more spins."""

    def __init__(self, labels: list[str]) -> None:
        self.labels = labels
        self.terms = [[tuple(map(int, site[2:-1].split(","))) for site in label.split()] for label in labels]
        self.shifts = tuple(np.transpose([term[-1] for term in self.terms]))
        self.set_n_jobs(1)  # its process pool is slower

    def featurize(self, spins: Any) -> Any:
        if spins.ndim == 2:
            pairs = np.fft.irfft2(np.abs(np.fft.rfft2(spins)) ** 2, spins.shape)[self.shifts]
            pairs[0] = spins.sum()
            return pairs / spins.size
        moved = {site: np.roll(spins[site[0]], (-site[1], -site[2]), (0, 1)) for site in np.ndindex(2, 3, 3)}
        return np.array([np.prod([moved[site] for site in term], 0, np.int8).mean() for term in self.terms])

    def feature_labels(self) -> list[str]:
        return self.labels

    def citations(self) -> list[str]:
        return []

    implementors = citations


def ising(size: int, n: int, seed: int, **options: Any) -> pd.DataFrame:
    return sample_ising(size, TEMPERATURES, -(-n // len(TEMPERATURES)), seed, **options).sample(n, random_state=0)


def training(size: int, n: int) -> Iterator[Row]:
    train, test = ising(size, n, 0), ising(size, n // 6, 1)
    flat, flat_test = (np.stack(table.spins).reshape(len(table), -1).astype(float) for table in (train, test))
    y, peer = train.temperature < TC, SVC(kernel="poly", degree=2, gamma=1 / size**2, C=C)
    name = 'SVC(kernel="poly")'
    fitting = best_time(lambda: peer.fit(flat, y))
    models = {method: OrderParameterSVC(C=C, method=method) for method in ("kernel", "correlations")}
    for method, model in models.items():
        fit = partial(model.fit, train.spins, y)
        job = f"Fit, {method}, {n:,} Ising samples, L = {size}"
        yield Row(job, best_time(fit), peak_memory(fit), name, fitting)
    difference = np.abs(models["kernel"].decision_function(test.spins) - peer.decision_function(flat_test)).max()
    print(f"The kernel method's decision values differ from SVC's by at most {difference:.1e}.")
    if difference > 2 * SOLVER_TOLERANCE:
        raise RuntimeError("The kernel method and SVC disagree")
    predicting = best_time(lambda: peer.predict(flat_test))
    for method, model in models.items():
        seconds = best_time(partial(model.predict, test.spins))
        yield Row(f"Predict, {method}, {len(test):,} Ising samples, L = {size}", seconds, None, name, predicting)


def large_training(size: int, n: int) -> Iterator[Row]:
    """Each fit is run once, under the memory tracer. The memory includes the samples."""
    train = ising(size, n, 2, spacing=1)
    for penalty in (C, "simplest"):
        fit = partial(OrderParameterSVC(C=penalty, method="correlations").fit, train.spins, train.temperature < TC)
        begin = time.perf_counter()
        memory = peak_memory(fit) + n * size**2 / 1e6
        yield Row(
            f"Fit, correlations, {n:,} Ising samples, L = {size}, C = {penalty}", time.perf_counter() - begin, memory
        )


def interfaces(featurizer: Any, table: pd.DataFrame) -> dict[str, Call]:
    if len(table) == 1:
        return {"featurize": partial(featurizer.featurize, table.spins[0])}
    return {
        "featurize_dataframe": partial(featurizer.featurize_dataframe, table, "spins", pbar=False),
        "transform": partial(featurizer.transform, table.spins),
    }


def features(degree: int, size: int, n: int) -> Iterator[Row]:
    table = (sample_ising if degree == 2 else sample_gauge)(size, np.inf, n, 0)
    ours = SpinCorrelations(degree).fit(table.spins)
    plain = PlainCorrelations(ours.feature_labels())
    np.testing.assert_allclose(ours.featurize(table.spins[0]), plain.featurize(table.spins[0]), atol=1e-12)
    peers = interfaces(plain, table)
    for name, call in interfaces(ours, table).items():
        job = f"SpinCorrelations({degree}), {name}, {n:,} × L = {size}"
        yield compare(job, call, {"numpy in a BaseFeaturizer": peers[name]})


def run(quick: bool) -> Iterator[Row]:
    size = 8 if quick else 32
    yield from training(size, 300 if quick else 12_000)
    yield from large_training(size, 1000 if quick else 1_000_000)
    pairs = [(2, 16, 1), (2, 256, 1), (2, 16, 20), (2, 48, 5000)]
    for case in [(2, 8, 20)] if quick else [*pairs, (4, 8, 1), (4, 128, 1), (4, 24, 50)]:
        yield from features(*case)
    if not quick:
        for sampler in (sample_ising, sample_conserved, sample_gauge):
            job = f"{sampler.__name__}, 100 samples at each of 14 temperatures, L = {size}"
            yield compare(job, partial(sampler, size, TEMPERATURES, 100, 0), {})
