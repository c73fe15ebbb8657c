import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.preprocessing import StandardScaler

from periodic_cm import KRR, EnvironmentFingerprint, EwaldSumMatrix, SineMatrix
from periodic_cm.models import linalg
from periodic_cm.models.groups import copy_groups, merge_groups, number_groups, split_if_few


@settings(max_examples=30, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 40), st.integers(1, 30))
def test_copy_groups_equal_the_components_of_all_pairs(seed, columns, most):
    rng = np.random.default_rng(seed)
    points = np.repeat(rng.normal(size=(12, columns)) * 1e3, rng.integers(1, most + 1, 12), axis=0)
    points = rng.permutation(points + rng.normal(size=points.shape) * rng.choice([0, 1e-4], (len(points), 1)))
    expected = number_groups(connected_components(cdist(points, points) <= 0.01)[1])
    assert np.array_equal(copy_groups(points, 0.01), expected)


def test_crowds_see_one_another_and_chains_are_one_group():
    crowds = np.repeat([[0.0], [0.9], [2.0]], 500, axis=0) + np.random.default_rng(0).normal(size=(1500, 20)) * 1e-6
    assert np.bincount(copy_groups(crowds / 20**0.5, 1)).tolist() == [1000, 500]
    assert not copy_groups(np.arange(300.0)[:, None], 1.5).any()


def test_equal_rows_and_empty_tables():
    assert not copy_groups(np.ones((200_000, 3)), 0.1).any()
    assert copy_groups([[0.0], [1.0], [-0.0]], 0).tolist() == [0, 1, 0]
    assert len(copy_groups(np.empty((0, 3)), 1)) == 0


def test_merging_and_splitting():
    assert merge_groups(["b", "b", "a", "c", "d"], [5, 1, 1, 0, 0]).tolist() == [0, 0, 0, 1, 1]
    assert split_if_few(np.zeros(10, int)).tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    assert split_if_few(np.array([0, 0, 1, 2])).tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize("groups", [np.arange(30), np.arange(30) ** 2 % 11, np.arange(30) // 29, np.zeros(30, int)])
@pytest.mark.parametrize("noise", [0.1, 1e-9])
def test_leaving_groups_out_equals_refitting(groups, noise):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 3)), rng.normal(size=(30, 2))
    if groups[0] == groups[11]:
        X[11], y[11] = X[0], y[0]
    matrix = np.exp(-cdist(X, X)) + noise * np.eye(30)
    residuals, variances = linalg.leave_groups_out(linalg.invert_factor(linalg.cholesky(matrix.copy(), 0)), y, groups)
    for row in range(30):
        rest = groups != groups[row]
        weights = np.linalg.solve(matrix[np.ix_(rest, rest)], matrix[rest, row])
        assert residuals[row] == pytest.approx(y[row] - weights @ y[rest], abs=1e-5)
        assert variances[row] == pytest.approx(matrix[row, row] - weights @ matrix[rest, row], abs=1e-5)


def score(model, queries, truth):
    mean, std = model.predict(queries, return_std=True)
    return np.abs(mean - truth).mean(), np.mean(np.abs(mean - truth) < 1.645 * std)


def displaced(structure, rng):
    positions = structure.cart_coords + rng.normal(size=(len(structure), 3)) * 0.006
    return type(structure)(structure.lattice, structure.species, positions, coords_are_cartesian=True)


@pytest.mark.parametrize("featurizer", [SineMatrix(max_sites=8), EwaldSumMatrix(max_sites=8), EnvironmentFingerprint()])
def test_supercells_and_near_copies_do_no_harm(featurizer, small):
    (structures, y), rng = small, np.random.default_rng(0)
    copies = [s * (2, 1, 1) for s in structures[:200]] + [displaced(s, rng) for s in structures[:200]]
    X = featurizer.transform(structures[:500] + copies)
    if isinstance(featurizer, EnvironmentFingerprint):
        X = StandardScaler().fit(X[:200]).transform(X)
    alone = score(KRR().fit(X[:200], y[:200]), X[200:500], y[200:500])[0]
    for rows, noise in [(X[500:700], 0), (X[700:], 0.01)]:
        model = KRR().fit(np.r_[X[:200], rows], np.r_[y[:200], y[:200] + noise * rng.normal(size=200)])
        error, coverage = score(model, X[200:500], y[200:500])
        assert error < 1.15 * alone
        assert coverage > 0.8


@pytest.mark.parametrize("matrix", [SineMatrix, EwaldSumMatrix])
def test_augmenting_does_no_harm(matrix, small):
    (structures, y), featurizer = small, matrix("random", max_sites=8, random_state=0)
    X = featurizer.transform(structures[:400])
    model = KRR().fit(featurizer.augment(structures[:100]), np.repeat(y[:100], 8))
    error, coverage = score(model, X[100:], y[100:400])
    assert error < 1.15 * score(KRR().fit(X[:100], y[:100]), X[100:], y[100:400])[0]
    assert coverage > 0.8


@pytest.mark.compiled
@pytest.mark.parametrize("options", [{}, {"sigma": 30, "alpha": 1e-3}])
def test_given_groups_calibrate_for_new_groups(options):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(300), 4)
    X = rng.normal(size=(300, 12))[groups] + 0.3 * rng.normal(size=(1200, 12))
    y = X[:, 0] + 2 * rng.normal(size=300)[groups] + 0.3 * rng.normal(size=1200)
    model = KRR(**options).fit(X[:320], y[:320], groups=[f"run {g}" for g in groups[:320]])
    assert score(model, X[320:], y[320:])[1] > 0.8


@pytest.mark.parametrize("groups", [None, np.zeros(200)])
def test_one_trajectory_is_still_learned(groups):
    X = np.linspace(0, 3, 200)[:, None]
    assert KRR().fit(X, np.sin(X[:, 0]), groups=groups).predict([[1.234]]) == pytest.approx(np.sin(1.234), abs=0.01)
