"""Skewed targets, floors, intervals, several targets, weights and per-site targets, with both learners."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymatgen.core import Element, Structure

from periodic_cm import CrystalRegressor
from periodic_cm.models.crystal.targets import candidate_targets

from ..featurizers.samples import perovskite, rock_salt
from .conftest import quick, saved_and_loaded

LEARNERS = pytest.mark.parametrize("learner", ["kernel", "network"])


@given(seed=st.integers(0, 999), sign=st.sampled_from([1, -1]), shift=st.sampled_from([0, -3, 100]))
def test_each_transform_rises_inverts_and_has_its_derivative(seed, sign, shift):
    values = np.sort(sign * np.random.default_rng(seed).lognormal(0, 1.5, 200) + shift)
    candidates = candidate_targets(values, np.arange(200), plain=False)
    assert [target.power for target in candidates] == [1, 0, -1]
    for target in candidates:
        labels = target.encode(values)
        assert (np.diff(labels) > 0).all() and target.decode(labels) == pytest.approx(values, abs=1e-7)
        change = (target.decode(labels + 1e-7) - target.decode(labels - 1e-7)) / 2e-7
        assert target.derivative(labels) == pytest.approx(change, rel=1e-2)
        assert np.isfinite(target.decode(np.array([-1e6, 1e6]))).all()


def test_a_skewed_target_is_transformed_and_its_tail_is_covered(small):
    X, y = small[0], np.exp(-1.5 * small[1])
    model = quick(learner="kernel").fit(X[:280], y[:280])
    found = model.assess(X[280:])
    inside, top = (found.low <= y[280:]) & (y[280:] <= found.high), found.mean > np.quantile(found.mean, 0.9)
    unseen = np.array(["not in the training" in note for note in found.notes])
    assert model.predictor_.targets[0].power < 1 and found.low[~unseen].min() > 0
    assert 0.8 < inside.mean() < 0.98 and inside[top].mean() > 0.7
    assert ((found.high - found.mean) > (found.mean - found.low))[~top & ~unseen].all()
    assert [part.sum() for part in model.site_contributions(X[280:290])] == pytest.approx(found.mean[:10])


@LEARNERS
def test_a_floor_is_never_crossed_and_the_rare_rows_off_it_are_covered(small, learner):
    X, y = small[0], np.maximum(np.quantile(small[1], 0.06) - small[1], 0)
    found = quick(learner=learner, n_epochs=10).fit(X[:600], y[:600]).assess(X[600:])
    assert found.mean.min() == found.low.min() == 0 < found.std.min()
    assert ((found.low <= y[600:]) & (y[600:] <= found.high))[y[600:] > 0].mean() > 0.6


def test_the_transform_can_be_chosen(small):
    X, y = small[0], np.exp(-1.5 * small[1])
    logarithm, plain = (quick(learner="kernel", target_transform=t).fit(X[:60], y[:60]) for t in ("log", "none"))
    of_logs = quick(learner="kernel", target_transform="none").fit(X[:60], np.log(y[:60]))
    assert np.log(logarithm.predict(X[60:80])) == pytest.approx(of_logs.predict(X[60:80]), abs=1e-3)
    assert logarithm.predict_interval(X[60:200])[0].min() >= 0
    assert plain.predictor_.targets[0].power == 1


def test_intervals_widen_with_their_level(model, small):
    X, y = small[0][500:], small[1][500:]
    intervals = {level: model.predict_interval(X, level) for level in (0.5, 0.9, 0.9999)}
    for level, (low, high) in intervals.items():
        assert ((low <= y) & (y <= high)).mean() == pytest.approx(level, abs=0.12)
    assert (np.diff([high - low for low, high in intervals.values()], axis=0) > 0).all()
    with pytest.raises(ValueError, match="level must lie between 0 and 1"):
        model.predict_interval(X, 90)


@LEARNERS
def test_several_targets_with_gaps(small, learner, tmp_path):
    X = small[0][:400]
    truth = pd.DataFrame({"energy": small[1][:400], "volume": [crystal.volume / len(crystal) for crystal in X]})
    given = truth[:250].mask(np.random.default_rng(0).random((250, 2)) < 0.3)
    model = saved_and_loaded(quick(learner=learner, n_epochs=25).fit(X[:250], given), tmp_path)
    mean, std = model.predict(X[250:], return_std=True)
    assert mean.shape == std.shape == (150, 2) and model.target_names_ == ["energy", "volume"]
    assert model.score(X[250:], truth[250:]) > 0.7
    assert (model.validation_error_ < 0.6 * model.baseline_error_).all()
    assert model.site_contributions(X[250:251])[0].sum(axis=0) == pytest.approx(mean[0])


@LEARNERS
def test_weights_decide_between_contradicting_rows(small, learner):
    X, y = small[0][:40], small[1][:40]
    model = quick(learner=learner, n_epochs=60).fit(X * 2, np.r_[y, y + 2], sample_weight=np.repeat([1, 0.02], 40))
    assert np.median(np.abs(model.predict(X) - y)) < 0.25
    ignoring = quick(learner=learner, n_epochs=60).fit(
        X * 2, np.r_[y, y * 0 + 1e6], sample_weight=np.repeat([1, 0], 40)
    )
    assert np.median(np.abs(ignoring.predict(X) - y)) < 0.25


def charge_transfers(crystal):
    """A site property that depends on the surroundings: each site's electronegativity less its structure's mean."""
    own = np.array([Element.from_Z(z).X for z in crystal.atomic_numbers])
    return own - own.mean()


@LEARNERS
@pytest.mark.filterwarnings("ignore:No Pauling")
def test_per_site_targets(small, learner, tmp_path):
    X = small[0][:200]
    y = list(map(charge_transfers, X))
    gappy = [np.where(np.arange(len(values)) == 0, np.nan, values) for values in y[:150]]
    model = saved_and_loaded(quick(per_site=True, learner=learner, n_epochs=25).fit(X[:150], gappy), tmp_path)
    mean, std = model.predict(X[150:], return_std=True)
    assert list(map(len, mean)) == list(map(len, std)) == list(map(len, X[150:]))
    assert model.score(X[150:], y[150:]) > 0.9
    assert (np.abs(np.concatenate(mean) - np.concatenate(y[150:])) < 1.645 * np.concatenate(std)).mean() > 0.7
    forward, backward = model.predict([perovskite(), Structure.from_sites(perovskite()[::-1])])
    assert backward == pytest.approx(forward[::-1], abs=1e-5)
    assert model.embed(X[:3]).shape[0] == 3 and model.nearest(X[:3], 1)[1].ravel().tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "y", "weights", "message"),
    [
        ({"target_transform": "log"}, [1, 0], None, "Row 1: .* above 0"),
        ({}, [1, 2], [1, -1], "negative in row 1"),
        ({}, [[1, np.nan], [2, np.nan]], None, "target 1 has 0 known values"),
        ({}, [[1, 2], [2, "x"]], None, "in row 1, not a number"),
        ({"per_site": True}, [[1, 2], [1, 2]], None, r"shape \(2,\) in row 1, whose structure has 5 sites"),
        ({"per_site": True}, [[1, 2]], None, "one array for each of the 2"),
        ({"per_site": True, "extensive": True}, [1, 2], None, "cannot be combined"),
    ],
)
def test_bad_targets_name_their_cause(options, y, weights, message):
    with pytest.raises(ValueError, match=message):
        CrystalRegressor(**options).fit([rock_salt(), perovskite()], y, weights)


def test_with_many_rows_a_target_does_not_depend_on_the_metrics_of_another(small, monkeypatch, tmp_path):
    monkeypatch.setattr("periodic_cm.models.crystal.kernel.learner.OWN_METRIC_SAMPLES", 50)
    monkeypatch.setattr("periodic_cm.models.crystal.kernel.learner.FEW_SAMPLES", 50)
    X, y, options = small[0][:60], small[1][:60], {"learner": "kernel", "n_metrics": 4, "target_transform": "none"}
    models = (quick(**options).fit(X, np.c_[y, other]) for other in (y[::-1], np.roll(y, 7)))
    first, second = (saved_and_loaded(model, tmp_path).predict(small[0][60:70]) for model in models)
    assert first[:, 0] == pytest.approx(second[:, 0])
    assert first[:, 1] != pytest.approx(second[:, 1], abs=0.01)
