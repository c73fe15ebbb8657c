import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.utils.estimator_checks import parametrize_with_checks

from periodic_cm import KRR
from periodic_cm.models import linalg
from periodic_cm.models.krr.estimator import MAX_ROWS


def padded(n_rows, n_columns=11, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) * (np.arange(n_columns) < rng.integers(n_columns + 1, size=(n_rows, 1)))
    return X, np.sin(X[:, 0]) + 0.1 * X.sum(axis=1) + 0.1 * rng.normal(size=n_rows)


@pytest.mark.compiled
@parametrize_with_checks([KRR(), KRR("gaussian", sigma=3.0, alpha=1e-3)])
def test_scikit_learn_conformance(estimator, check):
    check(estimator)


@pytest.mark.compiled
@settings(max_examples=25, deadline=None)
@given(st.integers(1, 300), st.integers(1, 40), st.booleans(), st.sampled_from([np.array, sparse.csr_array]))
def test_equals_scikit_learn(n_rows, n_columns, gaussian, container):
    (X, y), (queries, _) = padded(n_rows, n_columns), padded(140, n_columns, seed=1)
    ours = KRR("gaussian" if gaussian else "laplacian", sigma=4, alpha=0.01).fit(container(X), y)
    peer = KernelRidge(kernel="rbf" if gaussian else "laplacian", gamma=1 / 32 if gaussian else 1 / 4, alpha=0.01)
    np.testing.assert_allclose(ours.predict(container(queries)), peer.fit(X, y).predict(queries), atol=1e-9)
    np.testing.assert_allclose(ours.dual_coef_, peer.dual_coef_, atol=1e-8)


def test_leave_one_out_equals_refitting():
    X, y = padded(20)
    matrix = np.exp(-np.abs(X[:, None] - X).sum(axis=2) / 9)
    residuals, _ = linalg.leave_one_out(linalg.invert_factor(linalg.cholesky(matrix, 0.1)), y)
    refits = [KRR(sigma=9, alpha=0.1).fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0] for i in range(20)]
    np.testing.assert_allclose(residuals, y - refits, atol=1e-12)


@pytest.mark.compiled
@pytest.mark.parametrize("kernel", ["laplacian", "gaussian"])
def test_search_is_as_good_as_the_best_fixed_settings_and_calibrated(kernel):
    (X, y), (queries, truth) = padded(500), padded(1000, seed=1)
    mean, std = KRR(kernel).fit(X, y).predict(queries, return_std=True)
    fixed = [KRR(kernel, s, a).fit(X, y).predict(queries) for s in (2, 8, 64) for a in (1e-4, 1e-2, 1)]
    assert np.abs(mean - truth).mean() < 1.05 * np.abs(fixed - truth).mean(axis=1).min()
    assert 0.85 < np.mean(np.abs(mean - truth) < 1.645 * std) < 0.95


def test_defaults_do_not_depend_on_units_or_offsets():
    (X, y), (queries, _) = padded(80), padded(9, seed=1)
    moved = KRR().fit(X * 1e6, 1e4 + 3 * y).predict(queries * 1e6)
    np.testing.assert_allclose((moved - 1e4) / 3, KRR().fit(X, y).predict(queries), atol=1e-7)


def test_several_targets_equal_separate_fits():
    X, y = padded(60)
    model = KRR(sigma=5, alpha=0.1)
    np.testing.assert_allclose(model.fit(X, np.c_[y, y**2]).predict(X)[:, 1], model.fit(X, y**2).predict(X))
    # The columns share their groups of near-copies, which both these fits find alike.
    mean, std = model.fit(X, np.c_[y, 3 * y]).predict(X + 0.1, return_std=True)
    alone = model.fit(X, 3 * y).predict(X + 0.1, return_std=True)
    np.testing.assert_allclose([mean[:, 1], std[:, 1]], alone)


@pytest.mark.parametrize("bad", [np.nan, np.inf, None, pd.NA, "n/a"])
def test_bad_target_names_its_row(bad):
    y = pd.Series([1.0, 2.0, bad, 4.0], index=list("abcd"))
    with pytest.raises(ValueError, match=r"y contains .* row 2 \(index c\)"):
        KRR().fit(np.eye(4), y)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame])
def test_bad_feature_names_its_row(container):
    X, y = padded(9)
    model = KRR().fit(container(X), y)
    X[[5, 7], 3] = np.nan
    for call in (model.predict, lambda X: KRR().fit(X, y)):
        with pytest.raises(ValueError, match="X contains NaN in row 5 and 1 more"):
            call(container(X))


def test_limits_are_refused_before_allocating():
    with pytest.raises(ValueError, match="up to 20,000 rows"):
        KRR().fit(np.broadcast_to(np.float32(1), (MAX_ROWS + 1, 10**7)), np.ones(MAX_ROWS + 1))
    wide = sparse.csr_array(([1.0, 1.0], ([0, 1], [10**9 - 1] * 2)), shape=(2, 10**9))
    with pytest.raises(ValueError, match="above the limit"):
        KRR().fit(wide, [0, 1])


@pytest.mark.parametrize("options", [{"kernel": "rbf"}, {"sigma": 0}, {"sigma": np.nan}, {"alpha": -1}, {"alpha": 0}])
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        KRR(**options).fit(np.ones((3, 2)), [1, 2, 3])


def fit_and_predict(_=None):
    X, y = padded(300)
    return KRR(sigma=5, alpha=0.1, n_jobs=2).fit(X, y).predict(X, return_std=True)


@pytest.mark.compiled
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_fork_and_from_threads():
    expected = fit_and_predict()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        results = [pool.apply_async(fit_and_predict).get(timeout=120)]
    with ThreadPoolExecutor(4) as threads:
        results += threads.map(fit_and_predict, range(4))
    for result in results:
        np.testing.assert_allclose(result, expected, atol=1e-10)


def test_weights_equal_scikit_learn():
    (X, y), weights = padded(50), np.arange(50) % 4 / 2
    peer = KernelRidge(kernel="laplacian", gamma=1 / 4, alpha=0.01).fit(X, y, weights)
    np.testing.assert_allclose(KRR(sigma=4, alpha=0.01).fit(X, y, weights).dual_coef_, peer.dual_coef_, atol=1e-8)


def test_the_unit_of_the_weights_does_not_matter():
    (X, y), weights = padded(60), 1 + np.arange(60) % 4
    expected = KRR().fit(X, y, weights).predict(X + 0.1, True)
    np.testing.assert_allclose(KRR().fit(X, y, 1e6 * weights).predict(X + 0.1, True), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sample_weight": [1, -1, 1]}, "sample_weight is negative in row 1"),
        ({"sample_weight": [1, 1, np.nan]}, "sample_weight contains NaN in row 2"),
        ({"sample_weight": [1, "heavy", 1]}, "'heavy' in row 1"),
        ({"sample_weight": np.ones((3, 1))}, r"shape \(3, 1\), but X has 3 rows"),
        ({"sample_weight": [0, 0, 0]}, "every sample_weight is zero"),
        ({"groups": ["a", "b"]}, r"groups has shape \(2,\)"),
        ({"groups": ["a", None, 3]}, "groups has no label in row 1"),
    ],
)
def test_bad_weights_and_groups_are_named(given, message):
    with pytest.raises(ValueError, match=message):
        KRR().fit(np.eye(3), [1, 2, 3], **given)


def test_a_pickle_holds_no_square_matrix():
    X, y = padded(200)
    model = KRR().fit(X, y)
    size, expected = len(pickle.dumps(model)), model.predict(X + 0.1, return_std=True)
    assert len(pickle.dumps(model)) == size < 200 * 200
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(X + 0.1, return_std=True), expected)


def test_a_few_tight_families_are_learned_from_within():
    rng = np.random.default_rng(0)
    family = np.repeat([0, 1, 2], [8, 6, 2])
    centers, levels, widths = np.array([[0, 600, 7000], [0.8, 1.3, 3], [0.2, 2, 6]])[:, family]
    X, y = (centers + widths * rng.normal(size=(2, 16)))[..., None], levels * (1 + 0.07 * rng.normal(size=(2, 16)))
    assert np.abs(KRR().fit(X[0], y[0]).predict(X[1]) - y[1]).mean() < 0.2


def test_validation_errors_equal_refitting():
    X, y = np.arange(20.0)[:, None], np.arange(20) + 0.1 * np.sin(np.arange(20))
    model = KRR(sigma=90, alpha=0.1)
    refits = [model.fit(np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]])[0] for i in range(20)]
    expected = np.abs(y - refits).mean(), np.abs(y - np.median(y)).mean()
    assert model.fit(X, y).validation_errors() == pytest.approx(expected)
