"""Write the sample files of the current model format: ``python -m tests.models.store_format``.

Run it once for a new format. It never replaces a file, since a stored sample stands for those that users hold.
"""

from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from periodic_cm import KRR, CoulombMatrix, EnvironmentFingerprint, EwaldSumMatrix, ExtendedCoulombMatrix, SineMatrix
from periodic_cm.datasets import load_mp3938, load_qm7
from periodic_cm.models.model_file import save
from periodic_cm.models.storage.archive import FORMAT

from .stored_queries import QUERIES


def store(name, model, metadata):
    path = Path(__file__).with_name("stored") / f"format{FORMAT}_{name}.npz"
    if not path.exists():
        save(model, path, metadata)


def store_with_predictions(name, model, *kinds):
    store(
        name, model, {"predictions": {kind: np.array(model.predict(QUERIES[kind], return_std=True)) for kind in kinds}}
    )


def store_pipelines():
    crystals = load_mp3938()
    crystals = crystals[[len(s) <= 6 for s in crystals.structure]].sample(14, random_state=0)
    X, y = list(crystals.structure), crystals.formation_energy_per_atom.to_numpy()
    for name, matrix in {"sine": SineMatrix, "ewald": EwaldSumMatrix, "extended": ExtendedCoulombMatrix}.items():
        for suffix, output in {"": "sorted", "_eigenvalues": "eigenvalues"}.items():
            model = make_pipeline(matrix(output, max_sites=6, disorder="average"), KRR()).fit(X, y)
            store_with_predictions(name + suffix, model, "ordered", "disordered")
    model = make_pipeline(EnvironmentFingerprint("average"), StandardScaler(), KRR("gaussian")).fit(X, y)
    store_with_predictions("fingerprint", model, "ordered", "disordered", "molecules")
    model = make_pipeline(SineMatrix.from_preset("faber2015", max_sites=6), KRR(sigma=4e4, alpha=1e-4))
    store_with_predictions("sine_paper", model.fit(X + X[:3], np.r_[y, y[:3]]), "ordered")
    model = make_pipeline(EwaldSumMatrix(max_sites=6, sparse=True), StandardScaler(with_mean=False), KRR())
    store_with_predictions("ewald_sparse_two_targets", model.fit(X, np.c_[y, y**2]), "ordered")
    model = make_pipeline(SineMatrix(max_sites=6), KRR())
    model.fit(X + X[:3], np.r_[y, y[:2], -999], krr__sample_weight=np.arange(17) % 3, krr__groups=np.arange(17) // 2)
    store_with_predictions("weights_groups_outlier", model, "ordered")
    molecules = load_qm7()[:14]
    for name, output, kernel in [
        ("coulomb", "sorted", "laplacian"),
        ("coulomb_eigenvalues", "eigenvalues", "gaussian"),
    ]:
        model = make_pipeline(CoulombMatrix(output), KRR(kernel)).fit(
            molecules.structure, molecules.atomization_energy_per_atom
        )
        store_with_predictions(name, model, "molecules")


def store_krr():
    X = np.random.default_rng(0).normal(size=(23, 4))
    model = KRR().fit(X[3:], np.sin(X[3:, 0]))
    store("krr", model, {"features": X[:3], "predicted": np.array(model.predict(X[:3], return_std=True))})


if __name__ == "__main__":
    store_pipelines()
    store_krr()
