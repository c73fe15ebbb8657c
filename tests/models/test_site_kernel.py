"""The site kernel, its gradient and the solvers against slow, obvious versions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from periodic_cm.descriptors.sites.elements import element_table
from periodic_cm.descriptors.sites.features import LABELS, site_environments
from periodic_cm.geometry.objects import read_batch
from periodic_cm.models.crystal.kernel import metric as metrics
from periodic_cm.models.crystal.kernel import site_kernel, solvers
from periodic_cm.models.crystal.sites import distinct_sites

from ..featurizers.samples import perovskite


def describe(structures):
    return distinct_sites(site_environments(read_batch(structures), element_table()))[0]


@pytest.fixture
def problem(small, monkeypatch):
    monkeypatch.setattr(site_kernel, "TILE", 7)  # So that rows span tiles.
    sites, y = describe(small[0][:25]).rounded(), small[1][:25]
    return sites, y, metrics.learn_metric(sites, y, np.ones(len(LABELS), bool), 4, np.random.default_rng(0), int)


def plain_kernel(sites, metric):
    points, amplitudes = metric.place(sites.features)
    r = cdist(points, points)
    same_element = sites.features[:, :1] == sites.features[:, 0]
    pairs = np.outer(amplitudes, amplitudes) * (1 + r) * np.exp(-r) + metric.offsets * same_element + 1
    weights = (sites.owners == np.arange(len(sites))[:, None]) * sites.weights
    return weights @ pairs @ weights.T


def refitted_residuals(sites, y, metric):
    matrix = plain_kernel(sites, metric) + metric.noise * np.eye(len(y))
    others = ~np.eye(len(y), dtype=bool)
    return y - [matrix[i, rest] @ np.linalg.solve(matrix[rest][:, rest], y[rest]) for i, rest in enumerate(others)]


def test_equivalent_sites_are_merged():
    assert sorted(describe([perovskite() * 2]).weights) == pytest.approx([0.2, 0.2, 0.6])


def test_both_solvers_give_the_residuals_of_refitting(problem):
    sites, y, metric = problem
    rows, expected = np.arange(len(y)), refitted_residuals(*problem)
    exact = solvers.solve_exactly(sites, y, metric, rows, 2)
    # With every site as an inducing site, nothing is approximated.
    inducing = solvers.solve_with_inducing_sites(sites, y, metric, rows, 2, np.random.default_rng(0))
    assert exact.residuals == pytest.approx(expected, abs=1e-7)
    assert inducing.residuals == pytest.approx(expected, abs=1e-4)
    assert inducing.offsets == pytest.approx(exact.offsets, abs=1e-4)


@pytest.mark.parametrize("field", ["projection", "shifts", "loudness", "noise", "offsets"])
def test_gradient_against_finite_differences(problem, field):
    sites, y, metric = problem
    value, width = getattr(metric, field), metrics.LOSS_WIDTH * np.abs(refitted_residuals(*problem)).mean()
    direction = np.random.default_rng(0).normal(size=np.shape(value))
    step = 1e-4 * np.abs(value).mean() * direction

    def loss(sign):
        residuals = refitted_residuals(sites, y, metric._replace(**{field: value + sign * step}))
        return np.log(residuals**2 + width**2).mean() / 2

    slope = getattr(metrics.gradients(metric, sites, y, np.float64), field) / (1 if np.ndim(value) else value)
    assert np.vdot(slope, step) == pytest.approx((loss(1) - loss(-1)) / 2, rel=1e-3, abs=0)
