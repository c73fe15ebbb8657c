"""The site kernel, its gradient and its solver against slow, obvious versions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from periodic_cm import CrystalRegressor
from periodic_cm.descriptors.sites.features import LABELS
from periodic_cm.models.crystal.kernel import metric as metrics
from periodic_cm.models.crystal.kernel import site_kernel
from periodic_cm.models.crystal.kernel.learner import solve
from periodic_cm.models.crystal.sites import STEP, Sites, to_int16

from ..featurizers.samples import perovskite

ROWS = 25


@pytest.fixture
def problem(small, monkeypatch):
    """Two targets, uneven weights and a further column; and parameters that have left their start."""
    monkeypatch.setattr(site_kernel, "TILE", 7)  # So that rows span tiles.
    rng, graphs = np.random.default_rng(0), CrystalRegressor().describe(small[0][:ROWS]).graphs
    graphs.columns = rng.normal(size=(ROWS, 1))
    sites = Sites(to_int16(graphs.with_columns()), graphs.weights, graphs.offsets)
    labels = np.column_stack([small[1][:ROWS], np.sin(small[1][:ROWS])])
    data = metrics.Examples(sites, labels, rng.uniform(0.5, 2, ROWS), np.arange(ROWS), np.array([1, 0.3]))
    parameters = metrics.Parameters(sites, np.ones(len(LABELS), bool), rng)
    list(metrics.learn_metric(parameters, data, 4, rng))
    parameters.values["overall"] += 0.3
    return data, parameters


def plain_kernel(sites, metric):
    points, amplitudes = metric.place(sites.features)
    r, column = cdist(points, points), (sites.features[:, -1] - metric.center[-1]) * STEP
    same_element = sites.features[:, :1] == sites.features[:, 0]
    pairs = np.outer(amplitudes, amplitudes) * (1 + r) * np.exp(-r) + metric.element_variance * same_element + 1
    weights = (sites.owners == np.arange(len(sites))[:, None]) * sites.weights
    return weights @ (pairs + np.outer(column, column)) @ weights.T


def refitted(data, metric):
    matrix = plain_kernel(data.sites, metric) + np.diag(metric.noise / data.weights)
    predictions = np.full(data.labels.shape, np.nan)
    for (i, k), y in np.ndenumerate(data.labels):
        rest = (data.groups != data.groups[i]) & np.isfinite(data.labels[:, k])
        if np.isfinite(y):
            predictions[i, k] = matrix[i, rest] @ np.linalg.solve(matrix[rest][:, rest], data.labels[rest, k])
    return predictions


def test_equivalent_sites_are_merged():
    assert sorted(CrystalRegressor().describe([perovskite() * 2]).graphs.weights) == pytest.approx([0.2, 0.2, 0.6])


def test_the_solver_gives_the_predictions_of_refitting_without_each_group(problem):
    data, metric = problem[0]._replace(groups=np.arange(ROWS) // 2), problem[1].metric()
    data.labels[::3, 1] = np.nan
    known = np.isfinite(data.labels)
    assert solve(data, metric, 2).predictions[known] == pytest.approx(refitted(data, metric)[known], abs=1e-6)


@pytest.mark.parametrize("name", metrics.RATES)
def test_the_whole_gradient_against_finite_differences(problem, name):
    data, parameters = problem
    metric, value = parameters.metric(), parameters.values[name]
    width = metrics.LOSS_WIDTH * np.abs(data.labels - refitted(data, metric)).mean(axis=0)
    step = 1e-5 * np.random.default_rng(0).normal(size=value.shape)
    by = metrics.gradients(metric, data.sites, data.labels, data.weights, data.emphasis, np.float64)
    derivative = parameters.chain(metric, by)[name]

    def loss(sign):
        parameters.values[name] = value + sign * step
        return (
            np.log((data.labels - refitted(data, parameters.metric())) ** 2 + width**2).mean(axis=0) @ data.emphasis / 2
        )

    assert np.vdot(derivative, step) == pytest.approx((loss(1) - loss(-1)) / 2, rel=1e-3, abs=0)
