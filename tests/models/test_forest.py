"""The forest of the classifier, and the calibration of the classes' probabilities."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from periodic_cm import CrystalClassifier
from periodic_cm.models.crystal import forest
from periodic_cm.models.crystal.calibration import calibrate_scores, sharpness
from periodic_cm.models.crystal.learner_state import dump_learners, restore_learners

from ..featurizers.samples import disguised, triclinic
from .conftest import quick


@pytest.fixture(scope="module")
def classifier(small):
    return quick(CrystalClassifier).fit(small[0][:40], np.digitize(small[1][:40], [-1.5, -0.4]))


def slow_votes(trees, point, node):
    if not trees.jumps[node]:
        return np.eye(len(trees.marks))[trees.columns[node]]
    right = np.clip(0.5 + (point[trees.columns[node]] - trees.thresholds[node]) / forest._BLUR, 0, 1)
    return (1 - right) * slow_votes(trees, point, node + 1) + right * slow_votes(trees, point, node + trees.jumps[node])


@given(st.integers(0, 1000), st.sampled_from([3.0, 100.0]))
def test_votes_equal_a_recursive_walk(classifier, seed, spread):
    trees = classifier.predictor_.learners[-1]
    point, roots = np.random.default_rng(seed).normal(0, spread, len(trees.center)), trees.roots[:5]
    votes = forest._votes(point[None], roots, trees.columns, trees.thresholds, trees.jumps, 3)[0]
    assert votes == pytest.approx(np.mean([slow_votes(trees, point, root) for root in roots], axis=0))


def test_probabilities_do_not_jump_or_depend_on_the_cell(classifier):
    assert "forest" in classifier.learners_
    crystal = triclinic()
    path = [crystal.copy().scale_lattice(crystal.volume * factor) for factor in np.linspace(1, 1.1, 201)]
    fine = classifier.predict_proba(path)
    # A jump would be as large between near neighbours on the path as between far ones.
    assert np.abs(np.diff(fine, axis=0)).max() < 0.4 * np.abs(np.diff(fine[::10], axis=0)).max()
    assert classifier.predict_proba([disguised(crystal, np.random.default_rng(0))])[0] == pytest.approx(
        fine[0], abs=1e-4
    )


def test_the_forest_learns_from_a_further_column(small):
    frame = pd.DataFrame({"structure": small[0][:90], "T": np.random.default_rng(0).uniform(0, 1000, 90)})
    model = quick(CrystalClassifier).fit(frame[:60], frame["T"][:60] > 500)
    model.predictor_.shares[:] = np.eye(len(model.learners_))[-1][:, None]
    assert (model.predict(frame[60:]) == (frame["T"][60:] > 500)).mean() > 0.85


@pytest.mark.parametrize(
    ("name", "value"),
    [("jumps", 1), ("jumps", -1), ("jumps", 10**6), ("columns", -1), ("columns", 30_000), ("roots", 1)],
)
def test_damaged_trees_are_refused(classifier, name, value):
    state = dump_learners(classifier.predictor_.learners)
    state["forest"][name] = state["forest"][name].copy()
    state["forest"][name][0] = value
    with pytest.raises(ValueError, match="trees"):
        restore_learners(state, 141, 3)


def test_calibration_recovers_a_known_distortion():
    rng, ones = np.random.default_rng(0), np.ones(20_000)
    logits = rng.normal(size=(len(ones), 3))
    truth = softmax(logits, axis=1)
    members = rng.multinomial(1, truth).astype(float)
    timid = softmax(logits / 2, axis=1)
    assert (
        np.abs(calibrate_scores(timid, members, ones, members.mean(axis=0)).probabilities(timid) - truth).max() < 0.03
    )
    assert sharpness(4 * logits[None], members, ones) == pytest.approx(1 / 4, rel=0.15)
