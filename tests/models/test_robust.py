import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from periodic_cm import KRR
from periodic_cm.models import linalg
from periodic_cm.models.robust import robust_solve, softened

from .test_groups import score


def smooth(n_rows=200, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, np.sin(X[:, 0]) + 0.5 * X[:, 1] + 0.05 * rng.normal(size=n_rows)


def test_the_solution_equals_that_without_the_wild_rows():
    X, y = smooth(60)
    y, groups, kept = np.c_[y, y**2], np.arange(60) // 3, ~np.isin(np.arange(60), [4, 30])
    y[4, 0], y[30, 1] = -999, 1e12
    matrix = np.exp(-cdist(X, X) / 5)
    found = robust_solve(matrix.copy(), 0.01, y, groups)
    factor = linalg.cholesky(matrix[np.ix_(kept, kept)], 0.01)
    assert found.outliers.tolist() == [4, 30]
    assert not found.coefficients[~kept].any()
    assert found.coefficients[kept] == pytest.approx(linalg.solve(factor, y[kept]))
    inverse = linalg.invert_factor(factor)
    residuals, variances = linalg.leave_groups_out(inverse, y[kept], groups[kept])
    assert found.residuals[kept] == pytest.approx(residuals)
    assert found.variances[kept] == pytest.approx(variances)
    assert found.residuals[~kept] == pytest.approx((y - matrix @ found.coefficients)[~kept])
    assert found.variances[~kept] == pytest.approx(1.01 - linalg.explained_variance(inverse, matrix[~kept][:, kept]))


def both_solutions(matrix, y):
    given = np.full(len(y), 0.01), y[:, None], np.arange(len(y))
    plain = robust_solve(matrix.copy(), *given)
    return plain, softened(matrix, *given, plain)


@pytest.mark.parametrize(("freedom", "ratio"), [(1.5, 0.8), (1000, 1.03)])
def test_softening_helps_under_heavy_tails_and_costs_little_without(freedom, ratio):
    X = smooth(600)[0]
    truth, matrix = np.sin(X[:, 0]) + 0.5 * X[:, 1], np.exp(-cdist(X, X, "sqeuclidean") / 8)
    y = truth[:300] + 0.1 * np.random.default_rng(1).standard_t(freedom, 300)
    found = both_solutions(matrix[:300, :300], y)
    plain, soft = (np.abs(matrix[300:, :300] @ each.coefficients[:, 0] - truth[300:]).mean() for each in found)
    assert soft < ratio * plain


def test_softening_leaves_marks_of_classes_and_wild_rows_alone():
    X, y = smooth(100)
    matrix = np.exp(-cdist(X, X) / 5)
    plain, soft = both_solutions(matrix, (y > 1.3).astype(float))
    assert np.array_equal(plain.coefficients, soft.coefficients)
    y[7] = 9999
    soft = both_solutions(matrix, y)[1]
    assert (soft.outliers.tolist(), soft.coefficients[7, 0]) == ([7], 0)


@pytest.mark.parametrize("kernel", ["laplacian", "gaussian"])
@pytest.mark.parametrize(
    "labels", [[-999], [9999], [-999, 9999, 99, 1e30], [-999] * 40, [6], [7, -7, 9999]], ids=lambda y: str(y[:4])
)
def test_wild_labels_cost_only_their_rows(labels, kernel):
    (X, y), (queries, truth), count = smooth(), smooth(300, seed=1), len(labels)
    y[:count] = labels
    model = KRR(kernel).fit(X, y)
    assert model.outliers_.tolist() == list(range(count))
    error, coverage = score(model, queries, truth)
    assert error < 1.15 * score(KRR(kernel).fit(X[count:], y[count:]), queries, truth)[0]
    assert 0.8 < coverage < 0.97


@pytest.mark.compiled
@pytest.mark.parametrize("displacement", [0, 1e-3])
@pytest.mark.parametrize("rows", [[10], [9, 10, 11]])
@pytest.mark.parametrize("label", [-999, 7])
def test_wild_labels_among_copies(label, rows, displacement):
    X, y = (np.repeat(each, 3, axis=0) for each in smooth(100))
    y[rows] = label
    assert KRR().fit(X + displacement * smooth(300, 1)[0], y).outliers_.tolist() == rows


@pytest.mark.compiled
@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_honest_heavy_tails_are_kept(seed):
    X, y = smooth(120, seed)
    for target in (np.exp(2 * y), np.maximum(y - 1, 0), X[:, 0] ** 3, np.sign(y)):
        assert not len(KRR().fit(X, target).outliers_)


def test_a_family_with_large_values_is_learned_beside_a_wild_label():
    X, y = smooth()
    X[:8, 2] += 12
    y[:8], y[50] = 500 + 20 * y[:8], 1e9
    model = KRR().fit(X[1:], y[1:])
    assert model.outliers_.tolist() == [49]
    assert model.predict(X[:1]) == pytest.approx(y[0], rel=0.3)


def test_the_papers_model_uses_every_label():
    X, y = smooth()
    y[3] = -999
    model = KRR(sigma=3, alpha=1e-8).fit(X, y)
    assert not len(model.outliers_)
    assert model.predict(X[3:4]) == pytest.approx(-999, abs=0.01)
