"""The parts of the error bars, against scipy and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats.mstats import hdquantiles
from sklearn.neighbors import NearestNeighbors

from periodic_cm.models.crystal.similarity import nearest_places
from periodic_cm.models.crystal.uncertainty import LEVELS, _widths


@given(seed=st.integers(0, 1000), places=st.integers(1, 60), k=st.integers(1, 60))
def test_nearest_places_are_scikit_learns(seed, places, k):
    points = np.random.default_rng(seed).normal(size=(places + 20, 5))
    distances, positions = nearest_places(points[:20], points[20:], min(k, places))
    expected = NearestNeighbors().fit(points[20:]).kneighbors(points[:20], min(k, places))
    assert distances == pytest.approx(expected[0])
    assert np.array_equal(positions, expected[1])


def test_widths_are_harrell_and_daviss_quantiles():
    scores = np.random.default_rng(0).uniform(1, 2, 40)
    assert _widths(scores, np.ones(40))[[50, 90]] == pytest.approx(hdquantiles(scores, LEVELS[[50, 90]]).data)


@given(seed=st.integers(0, 1000), count=st.integers(1, 200))
def test_widths_rise_with_the_level(seed, count):
    rng = np.random.default_rng(seed)
    scores = np.abs(rng.standard_cauchy(count)) * (rng.random(count) < 0.8)
    assert np.diff(_widths(scores, rng.uniform(0.1, 1, count))).min() > -1e-12


def test_one_huge_score_does_not_decide_a_width():
    assert _widths(np.r_[np.ones(32), 1e6], np.ones(33))[90] < 1.5
