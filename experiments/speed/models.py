"""KRR beside scikit-learn and qmllib, and CrystalRegressor from one crystal to 15,000."""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.kernel_ridge import KernelRidge

from periodic_cm import KRR, CrystalRegressor, EnvironmentFingerprint, SineMatrix
from periodic_cm.geometry.batch import Batch
from periodic_cm.geometry.objects import read_batch
from periodic_cm.paper import EXPERIMENTS

from ..common.benchmarks import TINY, rattled, read_whole
from ..common.data import Dataset, crystals
from ..common.peers import magpie
from .timing import Row, beside, best_time, fastest


def krr_rows(data: Dataset) -> Iterator[Row]:
    from qmllib.kernels import laplacian_kernel, laplacian_kernel_symmetric
    from qmllib.solvers import cho_solve

    features, (train, test) = SineMatrix.from_preset("faber2015").fit_transform(data.structures), data.split(0)
    X, y, queries = features[train], data.y[train], features[test]
    sigma, alpha = EXPERIMENTS["sine"].sigma, EXPERIMENTS["sine"].alpha

    def ours() -> Any:
        return KRR(sigma=sigma, alpha=alpha).fit(X, y).predict(queries)

    def scikit_learn() -> Any:
        return KernelRidge(alpha, kernel="laplacian", gamma=1 / sigma).fit(X, y).predict(queries)

    def qmllib() -> Any:
        coefficients = cho_solve(laplacian_kernel_symmetric(X, sigma), y, l2reg=alpha, destructive=True)
        return laplacian_kernel(queries, X, sigma) @ coefficients

    for name, call in (("scikit-learn", scikit_learn), ("qmllib", qmllib)):
        np.testing.assert_allclose(call(), ours(), atol=1e-6)
        yield beside(f"KRR, fit on {len(train)} and predict", ours, fastest({name: call}, True), budget=1)
    yield beside("KRR, choosing σ and λ as well", lambda: KRR().fit(X, y).predict(queries), None)


def training_rows(quick: bool, rows: int, folder: Path | None) -> tuple[Batch, Any, str]:
    """Structures, labels and their name: bundled crystals or, past their number, mp37k's or else rattled copies."""
    data, rng = crystals(quick), np.random.default_rng(0)
    if rows <= data.n_train:
        train = data.split(0, rows)[0]
        return read_batch(data.take(train)), data.y[train], "bundled crystals"
    if folder is None:
        sources = np.arange(rows) % len(data.y)
        return rattled(read_batch(data.structures).take(sources), 0.02), data.y[sources], "rattled copies"
    batch, frame = read_whole(folder / "mp37k.parquet")
    train = rng.permutation(np.flatnonzero(frame.split == "train"))[:rows]
    return batch.take(train), frame.e_form.to_numpy()[train], "of mp37k"


def timed_fit(quick: bool, rows: int, folder: Path | None) -> tuple[Row, CrystalRegressor]:
    """Run in a new process, whose peak resident memory includes the libraries and the input."""
    X, y, name = training_rows(quick, rows, folder)
    CrystalRegressor(learner="blend", pbar=False).set_params(**TINY).fit(X.part(0, 20), y[:20])  # loads the kernels
    start = time.perf_counter()
    model = CrystalRegressor(pbar=False).set_params(**TINY if quick else {}).fit(X, y)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return Row(f"CrystalRegressor, fit on {rows:,} {name}", seconds, megabytes), model


def fit_row(quick: bool, rows: int, folder: Path | None = None) -> tuple[Row, CrystalRegressor]:
    # A spawned process would inherit this one's peak memory.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(timed_fit, quick, rows, folder).result()


def network_rows(quick: bool, folder: Path | None) -> Iterator[Row]:
    """A network's time to predict does not depend on how long it was trained, or on how many rows."""
    data = crystals(quick)
    model = CrystalRegressor(learner="network", n_epochs=1, pbar=False).fit(data.structures[:200], data.y[:200])
    sets: dict[str, Any] = {"bundled crystals": data.structures}
    if folder is not None:
        batch, frame = read_whole(folder / "mp37k.parquet")
        sets["mp37k's test rows"] = batch.take(frame.split == "test")
    for name, queries in sets.items():
        seconds = best_time(partial(model.predict, queries), 2) / len(queries)
        yield Row(f"network alone, each of {name}", seconds)


def prediction_rows(model: CrystalRegressor, queries: list[Any]) -> Iterator[Row]:
    yield beside(f"predict {len(queries)}", partial(model.predict, queries), None)
    yield beside(f"predict {10 * len(queries):,}", partial(model.predict, 10 * queries), None)
    yield beside(f"predict {len(queries)} with std", partial(model.predict, queries, True), None)
    yield beside("predict 1 with std", partial(model.predict, queries[:1], True), None)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.npz"))
        yield beside("load, and predict 1 with std", lambda: model.load(path).predict(queries[:1], True), None)


def run(quick: bool, folder: Path | None) -> Iterator[Row]:
    data = crystals(quick)
    yield from krr_rows(data)
    peer = fastest({"Magpie": partial(magpie().transform, data.structures)})
    fingerprint = partial(EnvironmentFingerprint().transform, data.structures)
    yield beside(f"EnvironmentFingerprint, {len(data.y)} crystals", fingerprint, peer, budget=1)
    if not quick:
        yield fit_row(quick, 1000)[0]
    row, model = fit_row(quick, data.n_train)
    yield row
    yield from prediction_rows(model, data.take(data.split(0)[1]))
    yield from network_rows(quick, folder)
    yield fit_row(quick, 100 if quick else 15_000, folder)[0]
