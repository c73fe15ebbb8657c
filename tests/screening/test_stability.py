import numpy as np
import pytest
from scipy import stats

from periodic_cm.screening.hull import Hull
from periodic_cm.screening.stability import BUNDLED_GAPS, Reference

HULL = Hull(["NaCl"], [-2.1])


def test_the_probability_agrees_with_the_error_bars_and_has_heavy_tails():
    p = Reference(HULL).p_stable(np.array([-1.645, 0, 1.645, 5]) * 0.03, np.full(4, 0.03))
    assert p[:3] == pytest.approx([0.95, 0.5, 0.05], abs=1e-4)
    assert p[3] > 1000 * stats.norm.cdf(-5)


def test_against_simulated_errors_of_the_candidate_and_the_hull():
    rng, errors = np.random.default_rng(0), stats.t(3, scale=1.645 / stats.t(3).ppf(0.95))
    own, hull = errors.rvs((2, 200_000), random_state=rng) * [[0.03], [0.015]]
    gaps, shares = np.transpose(BUNDLED_GAPS)
    shifts, above = own - hull + rng.choice(gaps, len(own), p=shares), np.array([-0.5, -0.1, -0.03, 0, 0.05, 0.3])
    p = Reference(HULL, np.abs(hull).mean(), BUNDLED_GAPS).p_stable(above, np.full(6, 0.03))
    assert p == pytest.approx([(each + shifts <= 0).mean() for each in above], abs=0.025)
