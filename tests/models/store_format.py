"""Write the sample files of the current model format: ``python -m tests.models.store_format``.

Run it once for a new format. It never replaces a file, since a stored sample stands for those that users hold.
"""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from periodic_cm import (
    KRR,
    CoulombMatrix,
    CrystalClassifier,
    CrystalRegressor,
    EnvironmentFingerprint,
    EwaldSumMatrix,
    ExtendedCoulombMatrix,
    SineMatrix,
)
from periodic_cm.datasets import load_mp3938, load_qm7
from periodic_cm.models.crystal import forest
from periodic_cm.models.crystal.kernel import learner
from periodic_cm.models.crystal.network import training
from periodic_cm.models.model_file import save
from periodic_cm.models.storage.archive import FORMAT

from .stored_queries import QUERIES, answers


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


@patch.multiple(training, WIDTH=8, CHANNELS=32, BLOCKS=2)  # So that the files stay small.
def store_crystal_models():
    crystals = load_mp3938()
    crystals = crystals[[len(s) <= 4 for s in crystals.structure]].sample(85, random_state=0).set_index("material_id")
    X, y, molecules = crystals.structure, crystals.formation_energy_per_atom, load_qm7()[:20]
    frame = pd.DataFrame({"structure": X, "T": np.arange(85.0), "phase": np.resize(["a", "b"], 85)})
    both = pd.DataFrame({"skewed": np.exp(-3 * y), "floored": np.maximum(y, -0.8).mask(np.arange(85) % 7 == 0)})
    for name, kind, options, given, labels in [
        ("all_learners_columns_targets", CrystalRegressor, {}, frame, both),
        ("fingerprint", CrystalRegressor, {}, X[:12], y[:12]),
        ("kernel", CrystalRegressor, {"learner": "kernel", "without": ("Ewald",)}, X[:20], y[:20]),
        ("network", CrystalRegressor, {"learner": "network"}, X[:20], y[:20]),
        ("unrelaxed", CrystalRegressor, {"learner": "network", "unrelaxed": True}, X[:20], y[:20]),
        (
            "extensive",
            CrystalRegressor,
            {"extensive": True},
            molecules.structure,
            molecules.atomization_energy_kcal_mol,
        ),
        (
            "per_site",
            CrystalRegressor,
            {"learner": "blend", "per_site": True},
            X[:20],
            [s.atomic_numbers for s in X[:20]],
        ),
        ("classifier", CrystalClassifier, {"learner": "blend"}, X[:20], np.where(y[:20] < y.median(), "low", "high")),
    ]:
        model = kind(disorder="average", n_metrics=1, n_steps=3, n_epochs=20, **options).fit(given, labels)
        store(f"crystal_{name}", model, {"answers": answers(model)})
    with patch.object(forest, "TREES", 8), patch("periodic_cm.models.crystal.fitting.NETWORK_ROWS", 0):
        model = CrystalClassifier(disorder="average", n_metrics=1, n_steps=3).fit(X[:20], y[:20] < y.median())
    store("crystal_classifier_forest", model, {"answers": answers(model)})
    with patch.object(learner, "OWN_METRIC_SAMPLES", 0):
        model = CrystalRegressor(disorder="average", learner="kernel", n_steps=3).fit(X[:12], both[:12])
    store("crystal_own_metrics", model, {"answers": answers(model)})


if __name__ == "__main__":
    store_crystal_models()
    store_pipelines()
    store_krr()
