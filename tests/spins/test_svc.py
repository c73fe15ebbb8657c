import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from sklearn.utils import estimator_checks

from periodic_cm.spins import OrderParameterSVC, SpinCorrelations, sample_ising

from . import naive

both_methods = pytest.mark.parametrize("method", ["kernel", "correlations"])


@pytest.mark.parametrize(
    ("shape", "degree", "coef0", "C"),
    [((4, 4), 2, 0, 0.1), ((9, 15), 2, 0, 10), ((2, 3, 3), 4, 0, 1), ((3, 4, 5), 3, 1, 1), ((64,), 1, 0, 1)],
)
def test_the_kernel_method_is_scikit_learns_polynomial_svc(shape, degree, coef0, C):
    (X, y), unseen = naive.two_phases(600, shape), naive.random_spins(40, shape, 1)
    peer = SVC(kernel="poly", degree=degree, gamma=1 / X[0].size, coef0=coef0, C=C).fit(X.reshape(600, -1), y)
    ours = OrderParameterSVC(degree, C, coef0=coef0).fit(X, y)
    np.testing.assert_allclose(
        ours.decision_function(unseen), peer.decision_function(unseen.reshape(40, -1)), atol=3e-3
    )


@pytest.mark.parametrize("n", [60, 1501])
@pytest.mark.parametrize("C", [1e-3, 0.1, 3])
def test_the_correlations_method_is_the_linear_svc_on_the_features(n, C):
    X, y = naive.two_phases(n, (5, 6))
    features = SpinCorrelations(3, 2).fit_transform(X)
    peer = SVC(kernel="linear", C=C, tol=1e-7).fit(features, y)
    ours = OrderParameterSVC(3, C, "correlations", window=2).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(features), atol=2e-2)


@pytest.mark.parametrize("shape", [(4, 5), (2, 4, 4)])
def test_pair_correlations_are_the_translation_average_of_the_quadratic_kernel(shape):
    X, y = naive.two_phases(100, shape)
    shifted = [np.roll(X, shift, (-2, -1)).reshape(100, -1) for shift in np.ndindex(shape[-2:])]
    overlaps = X.reshape(100, -1).astype(float) @ np.transpose(shifted, (0, 2, 1)) / X[0].size
    gram = (overlaps**2 + overlaps / X[0].size).mean(axis=0)
    expected = SVC(kernel="precomputed", C=5).fit(gram, y).decision_function(gram)
    np.testing.assert_allclose(
        OrderParameterSVC(2, 5, "correlations").fit(X, y).decision_function(X), expected, atol=1e-2
    )


@given(st.sampled_from([(3,), (2, 3), (2, 2, 2)]), st.integers(1, 5), st.sampled_from([0, 0.5]))
def test_kernel_terms_add_up_to_the_decision_function(shape, degree, coef0):
    model = OrderParameterSVC(degree, 1, coef0=coef0).fit(*naive.two_phases(30, shape))
    states, terms = naive.all_states(shape), model.terms(None)
    total = sum(term.coefficient * naive.monomial(states, term.sites) for term in terms.itertuples())
    np.testing.assert_allclose(total + model.intercept_, model.decision_function(states), atol=1e-10)
    assert terms.coefficient.abs().is_monotonic_decreasing
    np.testing.assert_allclose(model.terms(2).coefficient.abs(), terms.coefficient.abs()[:2], atol=1e-12)


@pytest.mark.parametrize(("degree", "window"), [(2, None), (2, 2), (3, 2)])
def test_correlation_terms_add_up_to_the_decision_function(degree, window):
    X, y = naive.two_phases(30, (2, 3, 4))
    model = OrderParameterSVC(degree, 1, "correlations", window=window).fit(X, y)
    terms = model.terms(None).itertuples()
    total = sum(term.coefficient * naive.average(X, naive.parse(term.term), (3, 4)) for term in terms)
    np.testing.assert_allclose(total, model.order_parameter(X), atol=1e-10)


@both_methods
@pytest.mark.parametrize(("shape", "degree"), [((6,), 2), ((4, 5), 2), ((3, 2, 4), 2), ((2, 3, 4), 2), ((4, 3), 4)])
def test_the_map_collects_the_pair_terms(method, shape, degree):
    model = OrderParameterSVC(degree, 1, method).fit(*naive.two_phases(40, shape))
    lead = int(shape[0] == 2)
    expected = np.zeros(shape[:lead] + shape)
    for term in model.terms(None).query("degree == 2").itertuples():
        for a, b in (term.sites, term.sites[::-1]):
            expected[(*a[:lead], *b[:lead], *np.subtract(b, a)[lead:] % shape[lead:])] += term.coefficient / 2
    np.testing.assert_allclose(model.coefficient_map(), expected, atol=1e-10)


@both_methods
def test_simplest_takes_the_smallest_c_near_the_best(method):
    X, y = naive.two_phases(150, (8, 8))
    X, y = X[np.argsort(y)[25:]], np.sort(y)[25:]  # unequal classes, which too small a C cannot separate
    model = OrderParameterSVC(method=method, tolerance=0.01, n_jobs=1).fit(X, y)
    curve = model.validation_.set_index("C").accuracy
    allowed = 0.01 * 50 / 62.5  # the rarer class over half of the samples
    assert curve[model.C_] >= curve.max() - allowed > curve[curve.index < model.C_].max()
    threaded = OrderParameterSVC(method=method, n_jobs=3).fit(X, y)
    pd.testing.assert_frame_equal(threaded.validation_, model.validation_)


@both_methods
@pytest.mark.parametrize("n_rare", [4, 10, 40])
def test_simplest_does_not_give_up_a_rare_phase(method, n_rare):
    train = pd.concat([sample_ising(12, 1.6, n_rare, 0), sample_ising(12, np.inf, 500, 1)])
    test = sample_ising(12, [1.6, np.inf], 100, 2)
    model = OrderParameterSVC(method=method).fit(train.spins, train.temperature)
    assert model.score(test.spins, test.temperature) > 0.9


def test_the_score_is_the_weighted_accuracy_and_refuses_other_labels():
    X, y = naive.two_phases(60, (3, 3))
    model, weights = OrderParameterSVC(C=1).fit(X[:20], y[:20]), np.arange(60)
    assert model.score(X, y, weights) == pytest.approx(accuracy_score(y, model.predict(X), sample_weight=weights))
    with pytest.raises(ValueError, match=r"Row 0: the label 2\.5 is not one of"):
        model.score(X, np.full(60, 2.5))


@pytest.mark.parametrize("flip", [False, True])
def test_simplest_survives_classes_that_differ_by_one_sample(flip):
    """So many samples that one fold is enough, and that fold could be balanced."""
    X, y = naive.two_phases(16_001, (8, 8))
    assert OrderParameterSVC(method="correlations", window=2).fit(X, y ^ flip).score(X, y ^ flip) > 0.7


@both_methods
def test_terms_of_one_degree(method):
    model = OrderParameterSVC(4, 1, method).fit(*naive.two_phases(40, (3, 3)))
    expected = model.terms(None).query("degree == 4").coefficient.abs()[:5]
    np.testing.assert_allclose(model.terms(5, degree=4).coefficient.abs(), expected)
    assert model.terms(degree=5).empty


@both_methods
def test_every_form_of_the_data_gives_one_model(method, tmp_path):
    X, y = naive.two_phases(20, (3, 4))
    pd.DataFrame({"spins": X.tolist()}).to_parquet(tmp_path / "spins.parquet")
    expected = OrderParameterSVC(C=1, method=method).fit(X, y).decision_function(X)
    forms = [list(X), X.tolist(), X > 0, (X > 0).astype(np.uint8), (X + 1) / 2, np.asfortranarray(X, float)]
    for form in [*forms, pd.Series(list(X), index=range(20, 0, -1)), pd.read_parquet(tmp_path / "spins.parquet")]:
        np.testing.assert_array_equal(
            OrderParameterSVC(C=1, method=method).fit(form, y).decision_function(form), expected
        )


@both_methods
def test_with_scikit_learns_tools(method):
    X, y = naive.two_phases(60, (8, 8))
    column, labels = pd.Series(list(X)), np.where(y, "ordered", "random")
    search = GridSearchCV(OrderParameterSVC(method=method), {"C": [30, 100]}, cv=2, scoring="roc_auc").fit(
        column, labels
    )
    assert search.best_score_ > 0.85
    assert (pickle.loads(pickle.dumps(search.best_estimator_)).predict(X) == labels).mean() > 0.85


class Thresholded(OrderParameterSVC):
    """Reads the real numbers of scikit-learn's checks as spins."""

    def fit(self, X, y):
        return super().fit(np.asarray(X) > 0.5, y)

    def order_parameter(self, X):
        return super().order_parameter(np.asarray(X) > 0.5)


@both_methods
@pytest.mark.parametrize(
    "check",
    [
        "check_classifiers_one_label",
        "check_decision_proba_consistency",
        "check_dict_unchanged",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_dont_overwrite_parameters",
        "check_estimator_cloneable",
        "check_estimators_dtypes",
        "check_estimators_fit_returns_self",
        "check_estimators_overwrite_params",
        "check_estimators_pickle",
        "check_estimators_unfitted",
        "check_fit_check_is_fitted",
        "check_fit_idempotent",
        "check_fit_score_takes_y",
        "check_methods_sample_order_invariance",
        "check_methods_subset_invariance",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_pipeline_consistency",
        "check_set_params",
        "check_supervised_y_2d",
        "check_valid_tag_types",
    ],
)
def test_scikit_learns_checks(method, check):
    getattr(estimator_checks, check)("OrderParameterSVC", Thresholded(C=1, method=method))


@both_methods
@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (np.full((3, 4), 2), "the values are 2"),
        (np.arange(12).reshape(3, 4) % 3 - 1, "the values are -1, 0, 1"),
        (np.full((3, 4), np.nan), "the values are nan"),
        (np.zeros((3, 4)), "holds the value 0, but other rows hold -1 and 1"),
        (np.ones((4, 3)), r"shape \(4, 3\), not \(3, 4\)"),
        ([[1, 1], [1]], "ragged"),
        ("[[1 -1]]", "expected an array"),
        (None, "expected an array"),
    ],
)
def test_a_bad_row_is_named(method, entry, message):
    X, y = naive.two_phases(4, (3, 4))
    column = pd.Series([X[0], X[1], entry, X[3]], index=list("abcd"))
    model = OrderParameterSVC(C=1, method=method).fit(X, y)
    for call in (lambda: model.fit(column, y), lambda: model.predict(column)):
        with pytest.raises(ValueError, match=f"Row 'c'.*{message}"):
            call()


@pytest.mark.parametrize(("down", "odd"), [(-1, 0), (0, -1)])
def test_a_third_value_is_found_in_an_ordered_row_far_down(down, odd):
    X = np.where(naive.random_spins(3000, (32, 32)) > 0, 1, down)
    X[2999], X[2999, 0, 0] = 1, odd
    with pytest.raises(ValueError, match=f"Row 2999: it holds the value {odd},"):
        OrderParameterSVC().fit(X, np.arange(3000) % 2)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, [1, 1, 1, 1], "only one class"),
        ({}, [1.6, 1.7, 2.8, 2.9], "4 classes"),
        ({}, [0, 1, np.nan, 1], "Row 2: the label is missing"),
        ({}, [0, 1], "4 configurations but 2 labels"),
        ({}, [0, 1, 1, 1], "two samples of each class"),
        *[({"C": C}, [0, 1, 0, 1], "C, unless") for C in (0, -1, "best", None, np.nan)],
        ({"method": "linear"}, [0, 1, 0, 1], "method"),
        ({"degree": 2.5}, [0, 1, 0, 1], "degree"),
        ({"method": "correlations", "max_gb": 1e-9}, [0, 1, 0, 1], "GB of memory"),
    ],
)
def test_bad_labels_and_options(options, y, message):
    with pytest.raises(ValueError, match=message):
        OrderParameterSVC(**options).fit(naive.random_spins(4, (3, 3)), y)


def test_misuse_is_explained():
    X, y = naive.two_phases(10, (20, 20))
    with pytest.raises(NotFittedError):
        OrderParameterSVC().terms()
    with pytest.raises(ValueError, match="empty"):
        OrderParameterSVC().fit([], [])
    with pytest.raises(ValueError, match="only the column"):
        OrderParameterSVC().fit(pd.DataFrame({"spins": list(X), "y": y}), y)
    with pytest.raises(ValueError, match=r"80 GB.*method='correlations'"):
        OrderParameterSVC().fit(*naive.two_phases(100_000, (2, 2)))
    model = OrderParameterSVC(4, 1).fit(X, y)
    with pytest.raises(ValueError, match="too many to rank"):
        model.terms()
    with pytest.raises(ValueError, match="one array per row"):
        model.predict(X[0])


@both_methods
def test_plots_show_the_coefficients(method):
    model = OrderParameterSVC(C=1, method=method).fit(*naive.two_phases(20, (4, 5)))
    left, right = Figure().subplots(1, 2)
    image = model.plot_coefficient_map(left).collections[0].get_array()
    assert image[2 - 2, 2 + 1] == model.coefficient_map()[1, -2]
    bars = model.plot_terms(5, right).patches
    assert [bar.get_width() for bar in bars] == pytest.approx(model.terms(5).coefficient.tolist())


@pytest.mark.parametrize("shape", [(6,), (3, 4, 5), (2, 4, 4), (4, 3, 3, 3)])
def test_any_lattice_can_be_plotted(shape):
    model = OrderParameterSVC(C=1).fit(*naive.two_phases(20, shape))
    assert model.plot_coefficient_map(Figure().subplots()).has_data()
