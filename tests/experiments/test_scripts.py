"""What the scripts compute. ``python -m experiments.reproduce --quick`` runs each of them whole."""

import numpy as np
import pytest
from matminer.featurizers.structure import MaximumPackingEfficiency
from pymatgen.analysis.structure_matcher import StructureMatcher
from pymatgen.core import Lattice, Structure
from sklearn.kernel_ridge import KernelRidge

from experiments import (
    chemical_space,
    hyperparameters,
    invariance,
    paper_curves,
    pca,
    report,
    reproduce,
    sine_potential,
)
from experiments.common import augmented, peers
from experiments.common.data import Dataset
from experiments.common.methods import Method, learning_curves
from experiments.common.run import RESULTS, ROOT
from periodic_cm import KRR, SineMatrix


def test_a_learning_curve_matches_a_direct_fit(run, salts):
    method = Method("group", "Sine", "KRR", KRR(sigma=100, alpha=1e-3), [SineMatrix()])
    row = learning_curves(run, [method], salts).set_index(["n_train", "seed"]).loc[30, 1]
    X, order = SineMatrix().fit_transform(salts.structures), np.random.default_rng(1).permutation(40)
    model = KernelRidge(kernel="laplacian", gamma=1 / 100, alpha=1e-3).fit(X[order[:30]], salts.y[order[:30]])
    errors = np.abs(model.predict(X) - salts.y)[order]
    assert [row.train_mae, row.test_mae] == pytest.approx([errors[:30].mean(), errors[30:].mean()])


def test_the_sine_potential_is_equation_24():
    fractions = np.array([[0.01, 0.01], [0.3, 0.8], [0.5, 0.5]])
    expected = 1 / np.linalg.norm(np.sin(np.pi * fractions) ** 2 @ sine_potential.LATTICE, axis=1)
    np.testing.assert_allclose(sine_potential.potential(fractions), expected)


def test_the_components_are_equation_13():
    features = np.random.default_rng(0).random((30, 6))
    u, s, _ = np.linalg.svd(features)
    np.testing.assert_allclose(np.abs(pca.leading_components(features)), np.abs(u[:, :2] * s[:2]))


@pytest.mark.parametrize("change", invariance.CHANGES.values())
def test_a_change_rewrites_the_same_crystal(change):
    positions = [[0, 0, 0], [0.3, 0.4, 0.2], [0.7, 0.2, 0.6]]
    crystal = Structure(Lattice.from_parameters(4, 5, 6, 80, 95, 100), ["Li", "Fe", "O"], positions)
    changed = change(crystal, np.random.default_rng(0))
    assert changed.as_dict() != crystal.as_dict()
    assert StructureMatcher(ltol=1e-4, stol=1e-4, angle_tol=0.01, scale=False).fit(crystal, changed)


def test_oxides_are_compounds_with_oxygen_as_the_anion():
    pairs = [["Mg", "O"], ["O", "O"], ["O", "F"], ["Os", "C"]]
    structures = [Structure(Lattice.cubic(3), pair, [[0, 0, 0], [0.5, 0.5, 0.5]]) for pair in pairs]
    assert chemical_space.oxide_rows(Dataset(structures, np.zeros(4), 3)).tolist() == [0]


def test_reproduce_runs_every_script():
    scripts = {path.stem for path in (ROOT / "experiments").glob("*.py") if "__main__" in path.read_text("utf-8")}
    assert sorted(reproduce.script_names()) == sorted(scripts - {"reproduce"})


def test_the_results_page_shows_the_committed_tables():
    page = "".join(path.read_text(encoding="utf-8") for path in report.PAGES)
    assert page.count("<!-- table: ") == len(report.SUMMARIES)
    assert report.with_tables(page, RESULTS) == page


def test_the_shared_packing_efficiency_is_matminers():
    positions = [[0, 0, 0], [0.3, 0.4, 0.2], [0.7, 0.2, 0.6]]
    crystal = Structure(Lattice.from_parameters(4, 5, 6, 80, 95, 100), ["Li", "Fe", "O"], positions)
    expected = MaximumPackingEfficiency().featurize(crystal)
    assert peers.SharedPackingEfficiency().featurize(crystal) == pytest.approx(expected)


def test_the_grids_training_error_is_that_of_a_prediction(salts):
    X, (train, _) = SineMatrix().fit_transform(salts.structures), salts.split(0)
    predicted = (
        KernelRidge(kernel="laplacian", gamma=1 / 100, alpha=0.1).fit(X[train], salts.y[train]).predict(X[train])
    )
    row = hyperparameters.grid_error(X, salts, np.full(40, 2.0), sigma=100, alpha=0.1)
    assert row["train_mae"] == pytest.approx(np.abs(predicted - salts.y[train]).mean() / 2)


def test_the_matrix_without_self_terms_drops_only_those(run, salts):
    method = paper_curves.without_self_term(salts)
    X = method.features(run, salts)
    kept = method.model[0].fit_transform(X)
    assert sorted(set(X[0]) - set(kept[0])) == pytest.approx([0.5 * 17**2.4, 0.5 * 55**2.4])
    assert kept.shape[1] == X.shape[1] - 2


@pytest.mark.parametrize(("limit", "draws"), [(100, 3), (45, 2)])
def test_random_orderings_are_stacked_to_train_and_averaged_to_predict(monkeypatch, limit, draws):
    monkeypatch.setattr(augmented, "MAX_ROWS", limit)
    rng = np.random.default_rng(0)
    X, queries, y = rng.random((3, 20, 2)), rng.random((3, 5, 2)), rng.random(20)
    model = augmented.Augmented(KRR(sigma=2, alpha=0.1, center=True), 3).fit(np.hstack(X), y)
    direct = KernelRidge(kernel="laplacian", gamma=0.5, alpha=0.1).fit(
        np.vstack(X[:draws]), np.tile(y - y.mean(), draws)
    )
    expected = np.mean([direct.predict(each) for each in queries], axis=0) + y.mean()
    np.testing.assert_allclose(model.predict(np.hstack(queries)), expected)
