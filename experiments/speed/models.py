"""KRR beside scikit-learn and qmllib, and CrystalRegressor from one crystal to 100,000."""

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
from ase import Atoms
from sklearn.kernel_ridge import KernelRidge

from periodic_cm import KRR, CrystalRegressor, EnvironmentFingerprint, SineMatrix
from periodic_cm.paper import EXPERIMENTS

from ..common.data import Dataset, crystals
from ..common.peers import magpie
from .inputs import as_atoms
from .timing import Row, beside, fastest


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

    for name, call, target in (("scikit-learn", scikit_learn, 5), ("qmllib", qmllib, 2)):
        np.testing.assert_allclose(call(), ours(), atol=1e-6)
        yield beside(f"KRR, fit on {len(train)} and predict", ours, fastest({name: call}, True), target, budget=1)
    yield beside("KRR, choosing σ and λ as well", lambda: KRR().fit(X, y).predict(queries), None)


def perturbed_copies(data: Dataset, rows: int) -> tuple[list[Atoms], Any]:
    """Copies with every site moved by about 0.03 Å, so that no two sites are equivalent."""
    rng, originals = np.random.default_rng(0), as_atoms("Sine", data.structures)
    sources = np.arange(rows) % len(originals)
    copies = [originals[source].copy() for source in sources]
    for copy in copies:
        copy.positions += rng.normal(0, 0.02, copy.positions.shape)
    return copies, data.y[sources]


def timed_fit(quick: bool, rows: int) -> tuple[Row, CrystalRegressor]:
    """Run in a new process, whose peak resident memory includes the libraries and the input."""
    data = crystals(quick)
    train = data.split(0, rows)[0]
    X, y = (data.take(train), data.y[train]) if rows <= data.n_train else perturbed_copies(data, rows)
    CrystalRegressor(n_metrics=1, n_steps=1, pbar=False).fit(X[:20], y[:20])
    start = time.perf_counter()
    model = CrystalRegressor(pbar=False).fit(X, y)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Row(f"CrystalRegressor, fit on {rows:,}", seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)), model


def fit_row(quick: bool, rows: int, limit: float | None = None) -> tuple[Row, CrystalRegressor]:
    # A spawned process would inherit this one's peak memory.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        row, model = pool.submit(timed_fit, quick, rows).result()
    if limit is not None:
        row.peer, row.peer_seconds, row.target = "the time allowed", limit, 1
    return row, model


def prediction_rows(model: CrystalRegressor, queries: list[Any]) -> Iterator[Row]:
    row = beside(f"predict {len(queries)}", partial(model.predict, queries), Row("the time allowed", 2), 1)
    yield row
    tenfold = Row("10 × the line above", 10 * row.seconds)
    yield beside(f"predict {10 * len(queries):,}", partial(model.predict, 10 * queries), tenfold, 1 / 1.2)
    yield beside(f"predict {len(queries)} with std", partial(model.predict, queries, True), None)
    yield beside("predict 1 with std", partial(model.predict, queries[:1], True), None)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.npz"))
        yield beside("load, and predict 1 with std", lambda: model.load(path).predict(queries[:1], True), None)


def run(quick: bool) -> Iterator[Row]:
    data = crystals(quick)
    yield from krr_rows(data)
    peer = fastest({"Magpie": partial(magpie().transform, data.structures)})
    fingerprint = partial(EnvironmentFingerprint().transform, data.structures)
    yield beside(f"EnvironmentFingerprint, {len(data.y)} crystals", fingerprint, peer, 5, budget=1)
    if not quick:
        yield fit_row(quick, 300)[0]
    row, model = fit_row(quick, data.n_train, 120)
    yield row
    yield from prediction_rows(model, data.take(data.split(0)[1]))
    if not quick:
        yield fit_row(quick, 100_000, 1200)[0]
