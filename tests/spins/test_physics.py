"""The order parameters that the machine should find, on lattices small enough to sample quickly."""

import numpy as np
import pandas as pd
import pytest

from periodic_cm.spins import (
    OrderParameterSVC,
    binder_crossing,
    binder_cumulants,
    sample_conserved,
    sample_gauge,
    sample_ising,
)

from . import naive

TEMPERATURES = np.linspace(1.6, 2.9, 14)
PLAQUETTE = ((0, 0, 0), (0, 0, 1), (1, 0, 0), (1, 1, 0))


@pytest.fixture(scope="module")
def ising():
    return [sample_ising(32, TEMPERATURES, 60, seed) for seed in (0, 1)]


@pytest.fixture(scope="module")
def conserved():
    return sample_conserved(12, TEMPERATURES, 100, 0)


@pytest.mark.parametrize("method", ["kernel", "correlations"])
def test_ising_gives_the_squared_magnetisation(ising, method):
    train, test = ising
    model = OrderParameterSVC(method=method).fit(train.spins, train.temperature < 2.269)
    assert model.score(test.spins, test.temperature < 2.269) >= 0.95
    assert np.corrcoef(model.decision_function(test.spins), np.stack(test.spins).mean((1, 2)) ** 2)[0, 1] >= 0.999


@pytest.mark.parametrize("method", ["kernel", "correlations"])
def test_the_conserved_model_gives_the_cosine_form(conserved, method):
    model = OrderParameterSVC(C=0.01, method=method).fit(conserved.spins, conserved.temperature < 2.269)
    wave = np.cos(2 * np.pi * np.arange(12) / 12)
    assert np.corrcoef(model.coefficient_map().ravel()[1:], np.add.outer(wave, wave).ravel()[1:])[0, 1] >= 0.98


def test_the_quartic_kernel_finds_the_sixteen_plaquettes():
    train = sample_gauge(4, [0, np.inf], 2500, 0)
    terms = OrderParameterSVC(4, 1).fit(train.spins, train.temperature == 0).terms(16)
    assert set(map(frozenset, terms.sites)) == naive.orbit(PLAQUETTE, (4, 4))


def test_correlations_find_the_plaquette_from_twenty_samples():
    train, test = sample_gauge(128, [0, np.inf], 10, 0), sample_gauge(128, [0, np.inf], 50, 1)
    model = OrderParameterSVC(4, method="correlations").fit(train.spins, train.temperature == 0)
    first, second = model.terms(2).itertuples()
    assert model.score(test.spins, test.temperature == 0) == 1
    assert first.sites == PLAQUETTE
    assert first.coefficient >= 5 * abs(second.coefficient)


def test_the_binder_crossing_finds_tc_without_labels_near_it():
    curves = []
    for size in (8, 16):
        train, scan = sample_ising(size, [1.6, 2.9], 200, 0), sample_ising(size, [2.1, 2.2, 2.3, 2.4], 5000, 1)
        model = OrderParameterSVC(C=1e-3, method="correlations").fit(train.spins, train.temperature < 2)
        curves.append(binder_cumulants(model.order_parameter(scan.spins), scan.temperature))
    assert binder_crossing(*curves) == pytest.approx(2.269, abs=0.05)


def test_binder_cumulants_of_an_ordered_and_a_gaussian_phase():
    squared = np.concatenate([np.full(5, 0.7), np.random.default_rng(0).normal(size=200_000) ** 2])
    cumulants = binder_cumulants(squared, np.repeat([1, 9], [5, 200_000]))
    assert cumulants.to_dict() == pytest.approx({1: 2 / 3, 9: 0}, abs=0.01)


def test_the_crossing_ignores_noise_far_from_the_transition():
    gap = pd.Series([-0.001, 0.001, 0.03, 0.01, -0.03, -0.1, 0.002, -0.001], index=np.arange(8.0))
    assert binder_crossing(gap, 0 * gap) == binder_crossing(0 * gap, gap) == pytest.approx(3.25)
    with pytest.raises(ValueError, match="do not cross"):
        binder_crossing(gap + 1, gap)
