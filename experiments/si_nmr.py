"""A target for each site: the isotropic shielding of silicon in ppm, beside SOAP with kernel ridge regression.

The five folds hold out whole structures, with their copies. SOAP's kernel is a power of the product of normalised
power spectra. Its cutoff, compression, power and regularisation are chosen by inner folds of the training structures.
"""

import argparse
from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.preprocessing import normalize

from periodic_cm.geometry.batch import Batch
from periodic_cm.io import read_dataset

from .common import peers
from .common.benchmarks import Scores, accuracy, add_shared_arguments, atoms_of, data_file, estimator, stand_in
from .common.data import Floats, Ints
from .common.run import Run, start

N_FOLDS = 5
CUTOFFS, COMPRESSIONS = (4.0, 5.0, 6.0), ("off", "mu1nu1", "mu2")
POWERS, ALPHAS = (1, 2, 4), (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)


def load(run: Run) -> tuple[Batch, Floats]:
    """The structures, and a value or NaN for each of their sites."""
    if run.quick:
        batch, frame = stand_in()
        values = np.full(len(batch.charges), np.nan)
        values[batch.offsets[:-1]] = frame.e_form
        return batch, values
    batch, frame = read_dataset(data_file(run, "si_nmr.extxyz.gz"), per_site=["sigma_iso"])
    return batch, np.concatenate(list(frame.sigma_iso))


def soap_products(batch: Batch, known: Any, cutoff: float, compression: str) -> Floats:
    """(known sites, known sites). The spectra are sparse, since a structure holds few of the elements."""
    from dscribe.descriptors import SOAP
    from scipy.sparse import csr_array, vstack

    species = np.unique(batch.charges).astype(int).tolist()
    soap = SOAP(cutoff, 6, 4, 0.4, species=species, periodic=True, compression={"mode": compression})
    pairs = zip(atoms_of(batch), np.split(known, batch.offsets[1:-1]), strict=True)
    spectra = vstack([csr_array(soap.create(a, np.flatnonzero(own).tolist())) for a, own in pairs if own.any()])
    spectra = normalize(spectra)
    return (spectra @ spectra.T).toarray()


def tuned_soap(products: dict[Any, Floats], y: Floats, groups: Ints, tested: Any) -> tuple[Floats, dict[str, Any]]:
    """The predictions of the tested sites, and the chosen settings."""
    train, center = ~tested, y[~tested].mean()

    def inner_error(settings: tuple[Any, int, float]) -> float:
        spectrum, power, alpha = settings
        kernel, model = products[spectrum][np.ix_(train, train)] ** power, KernelRidge(alpha, kernel="precomputed")
        found = cross_val_predict(model, kernel, y[train] - center, groups=groups[train], cv=GroupKFold(3))
        return float(np.abs(found + center - y[train]).mean())

    spectrum, power, alpha = min(product(products, POWERS, ALPHAS), key=inner_error)
    kernel = products[spectrum][:, train] ** power
    model = KernelRidge(alpha, kernel="precomputed").fit(kernel[train], y[train] - center)
    settings = {"cutoff": spectrum[0], "compression": spectrum[1], "power": power, "alpha": alpha}
    return model.predict(kernel[tested]) + center, settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser)
    parser.add_argument("--folds", type=int, nargs="+", choices=range(N_FOLDS), default=range(N_FOLDS))


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv, add_arguments)
    scores, (batch, values) = Scores(run, "si_nmr", ["method", "fold"]), load(run)
    described, known, by_row = (
        estimator(run).describe(batch),
        np.isfinite(values),
        np.split(values, batch.offsets[1:-1]),
    )
    groups, y = described.copy_groups(), values[known]
    folds = (np.random.default_rng(0).permutation(groups.max() + 1) % N_FOLDS)[groups]
    owners = np.repeat(np.arange(len(batch)), batch.sizes)
    spectra = [(3.0, "mu2")] if run.quick else list(product(CUTOFFS, COMPRESSIONS))
    products = cache(lambda: {each: soap_products(batch, known, *each) for each in spectra})
    methods = ["CrystalRegressor", *(["SOAP, KRR"] if peers.has_dscribe() else [])]
    for fold in [0] if run.quick else run.options.folds:
        train, in_fold = np.flatnonzero(folds != fold), folds[owners] == fold
        tested = in_fold[known]
        for name in scores.missing("method", methods, fold=fold):
            if name == "CrystalRegressor":
                model = estimator(run, per_site=True).fit(described.take(train), [by_row[row] for row in train])
                found = model.assess(described.take(folds == fold))
                mean, _, low, high = (np.concatenate(each)[known[in_fold]] for each in found[:4])
                row: dict[str, Any] = accuracy(y[tested], mean, low, high)
            else:
                mean, row = tuned_soap(products(), y, groups[owners[known]], tested)
            errors = mean - y[tested]
            sizes = {"n_train_sites": (~tested).sum(), "n_test_sites": tested.sum()}
            figures = {"mae": np.abs(errors).mean(), "rmse": np.sqrt(np.mean(errors**2))}
            scores.add({"method": name, "fold": fold} | sizes | figures | row)
    scores.show(["method"], ["mae", "rmse", "coverage"])


if __name__ == "__main__":
    main()
