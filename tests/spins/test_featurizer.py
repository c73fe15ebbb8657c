import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matminer.featurizers.base import BaseFeaturizer, MultipleFeaturizer
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from periodic_cm.spins import SpinCorrelations

from . import naive


@pytest.fixture
def table():
    return pd.DataFrame({"spins": list(naive.random_spins(6, (4, 5)))}, index=list("abcdef"))


def assert_matches_reference(shape, sublattices, degree, window):
    """Every class of products appears once, and each column is what its label says."""
    spins, sides = naive.random_spins(3, shape), shape[sublattices:]
    featurizer = SpinCorrelations(degree, window, sublattices=sublattices).fit(spins)
    terms = [naive.parse(label) for label in featurizer.feature_labels()]
    box = shape if window is None else (*shape[:sublattices], *np.minimum(window, sides))
    orbits = [naive.orbit(term, sides) for term in terms]
    assert len(set(orbits)) == len(orbits)
    assert set(orbits) == naive.orbits_in_box(box, degree, sides)
    expected = np.column_stack([naive.average(spins, term, sides) for term in terms])
    np.testing.assert_allclose(featurizer.transform(spins), expected, atol=1e-12)


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.integers(0, 2))
def test_pairs_match_a_direct_sum(sides, sublattices):
    assert_matches_reference((sublattices, *sides) if sublattices else tuple(sides), sublattices > 0, 2, None)


@given(st.lists(st.integers(1, 5), min_size=1, max_size=2), st.booleans(), st.integers(1, 4), st.integers(1, 2))
def test_small_windows_match_a_direct_sum(sides, sublattices, degree, window):
    assert_matches_reference((2, *sides) if sublattices else tuple(sides), sublattices, degree, window)


@pytest.mark.parametrize(
    ("shape", "degree", "window"),
    [((4, 4), 4, 3), ((3, 3), 6, 3), ((9, 8), 3, (3, 2)), ((3, 2, 4), 3, 2), ((70,), 5, 6), ((4, 3), 2, 9)],
)
def test_windows_match_a_direct_sum(shape, degree, window):
    assert_matches_reference(shape, False, degree, window)


@pytest.mark.parametrize("shape", [(359, 365), (400, 400)])
def test_pair_sums_are_exact_on_both_sides_of_the_single_precision_limit(shape):
    spins = np.where(np.random.default_rng(0).random(shape) < 0.999, 1, -1)
    expected = np.rint(np.fft.ifft2(np.abs(np.fft.fft2(spins)) ** 2).real)
    sums = np.rint(SpinCorrelations().featurize(spins)[1:] * spins.size)
    assert set(sums) == set(expected.ravel()[1:])


@given(st.integers(0, 99), st.tuples(st.integers(-9, 9), st.integers(-9, 9)), st.sampled_from([2, 3, 4]))
def test_translation_changes_nothing(seed, shift, degree):
    spins, featurizer = naive.random_spins(1, (2, 5, 6), seed)[0], SpinCorrelations(degree)
    assert (featurizer.featurize(spins) == featurizer.featurize(np.roll(spins, shift, (1, 2)))).all()


def test_a_checkerboard():
    features = SpinCorrelations().set_output(transform="pandas").fit_transform([np.indices((4, 6)).sum(0) % 2])
    assert features.loc[0, ["s(0,0)", "s(0,0) s(0,1)", "s(0,0) s(1,-1)"]].tolist() == [0, -1, 1]


def test_every_interface_gives_the_same_features(table):
    featurizer = SpinCorrelations().fit(table.spins)
    expected = np.array([featurizer.featurize(spins) for spins in table.spins])
    columns = ColumnTransformer([("pairs", SpinCorrelations(), ["spins"])])
    for features in (
        featurizer.featurize_many(table.spins, pbar=False),
        featurizer.transform(np.stack(table.spins)),
        pickle.loads(pickle.dumps(featurizer)).transform(table),
        clone(featurizer).fit_featurize_dataframe(table, "spins", pbar=False)[featurizer.feature_labels()],
        SpinCorrelations().featurize_dataframe(table, "spins", pbar=False).iloc[:, 1:],
        columns.fit_transform(table),
    ):
        np.testing.assert_array_equal(features, expected)
    assert list(table.columns) == ["spins"]


@pytest.mark.parametrize("iterate", [True, False])
def test_inside_a_multiple_featurizer(table, iterate):
    both = MultipleFeaturizer([SpinCorrelations(), SpinCorrelations(3)], iterate_over_entries=iterate)
    both.set_n_jobs(1)
    features = both.fit(table.spins).featurize_many(table.spins, pbar=False)
    np.testing.assert_array_equal(features, np.hstack([one.transform(table.spins) for one in both.featurizers]))


def test_a_pipeline_learns_the_ising_energy():
    train, test = naive.random_spins(200, (4, 5)), naive.random_spins(9, (4, 5), 1)
    model = make_pipeline(SpinCorrelations(), LinearRegression()).fit(train, naive.ising_energy(train))
    np.testing.assert_allclose(model.predict(test), naive.ising_energy(test), atol=1e-9)


def test_the_matminer_contract(table):
    featurizer = SpinCorrelations()
    assert isinstance(featurizer, BaseFeaturizer)
    assert "10.1103/PhysRevB.96.205146" in featurizer.citations()[0]
    assert featurizer.implementors() == ["periodic_cm developers"]
    assert [featurizer.precheck(entry) for entry in (table.spins["a"], None, np.full((3, 3), 2))] == [
        True,
        False,
        False,
    ]
    with pytest.raises(NotFittedError):
        featurizer.feature_labels()
    wide = featurizer.featurize_dataframe(table, "spins", multiindex=True, pbar=False)
    assert wide.columns[1] == ("SpinCorrelations", "s(0,0)")
    featurizer.featurize_dataframe(table, "spins", inplace=True, pbar=False)
    assert table.shape == wide.shape


@pytest.mark.parametrize("row", ["a", "d"])
@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (None, "expected an array"),
        (np.ones((5, 4)), "shape"),
        (np.full((4, 5), 0.5), "the values are 0.5"),
        (np.zeros((4, 5)), "the value 0"),
    ],
)
def test_a_bad_row_is_named_or_becomes_nan(table, row, entry, message):
    good = SpinCorrelations().fit_transform(table.spins.drop(row))
    table.at[row, "spins"] = entry
    with pytest.raises(ValueError, match=f"Row '{row}'.*{message}"):
        SpinCorrelations().fit_transform(table.spins)
    result = SpinCorrelations().featurize_dataframe(table, "spins", ignore_errors=True, return_errors=True, pbar=False)
    assert message in result.loc[row].iloc[-1]
    assert result.loc[row].iloc[1:-1].isna().all()
    np.testing.assert_array_equal(result.drop(row).iloc[:, 1:-1], good)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"degree": 0}, "degree"),
        ({"window": 0}, "window"),
        ({"window": (2, 2, 2)}, "one length for each"),
        ({"degree": 8, "window": 30}, "too many for memory"),
        ({"sublattices": "yes"}, "sublattices"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        SpinCorrelations(**options).fit(naive.random_spins(2, (32, 32)))


def test_it_counts_as_fitted_only_after_fit():
    featurizer = SpinCorrelations()
    with pytest.raises(NotFittedError):
        check_is_fitted(featurizer)
    check_is_fitted(featurizer.fit(np.ones((2, 4, 4)), unused=1))
