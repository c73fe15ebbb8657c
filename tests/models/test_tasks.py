"""Classes, further columns, unrelaxed structures, and the tools for understanding a model and choosing rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymatgen.core import Lattice, Molecule, Structure
from scipy.spatial.distance import pdist
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

from periodic_cm import CrystalClassifier, CrystalRegressor, StructureError
from periodic_cm.descriptors.sites.elements import element_table
from periodic_cm.models.crystal.guesses import substituted

from ..featurizers.samples import disguised, perovskite, rock_salt, triclinic
from .conftest import quick, saved_and_loaded

LEARNERS = pytest.mark.parametrize("learner", ["kernel", "network"])


@pytest.mark.parametrize(("learner", "rows"), [("kernel", 300), ("network", 700), ("auto", 200)])
def test_classes_get_calibrated_probabilities(small, learner, rows, tmp_path):
    X, labels = small[0], np.select([small[1] < -3, small[1] < -0.6], ["very low", "low"], "high")
    model = saved_and_loaded(
        quick(CrystalClassifier, learner=learner, n_epochs=None).fit(X[:rows], labels[:rows]), tmp_path
    )
    probabilities, right = model.predict_proba(X[rows:]), model.predict(X[rows:]) == labels[rows:]
    assert model.classes_.tolist() == ["high", "low", "very low"]
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert right.mean() > 0.7 and probabilities.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.07)
    assert roc_auc_score(labels[rows:] == "very low", probabilities[:, 2]) > 0.9
    assert model.validation_error_ < model.baseline_error_


def test_boolean_labels_in_scikit_learn(small):
    X, labels = small[0][:120], small[1][:120] < -0.6
    assert quick(CrystalClassifier).fit(X[:30], labels[:30]).predict(X[:2]).dtype == bool
    assert cross_val_score(quick(CrystalClassifier), X, labels, cv=2, scoring="roc_auc").min() > 0.8


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "a", "b"], "Row 2: the class 'b' has only this row"),
        (["a", None, "b"], "Row 1: the label is missing"),
        (["a", "a", "a"], "holds 1 class"),
        ([0.5, 0.5, 1.2], "continuous"),
        (["a", "b"], "one label for each row"),
    ],
)
def test_bad_labels_name_their_cause(labels, message):
    with pytest.raises(ValueError, match=message):
        CrystalClassifier().fit([rock_salt(), perovskite(), triclinic()], labels)


@pytest.fixture(scope="module")
def conditions(small):
    """Each of 150 crystals at three temperatures, with one of two functionals."""
    rng, rows = np.random.default_rng(0), np.repeat(np.arange(150), 3)
    frame = pd.DataFrame({"T": rng.uniform(0, 1000, 450), "structure": [small[0][row] for row in rows]})
    frame["functional"] = rng.choice(["PBE", "SCAN"], 450)
    return frame, small[1][rows] - (frame["T"] / 600) ** 2 + (frame.functional == "SCAN")


@LEARNERS
def test_further_columns(conditions, learner, tmp_path):
    frame, y = conditions
    model = saved_and_loaded(quick(learner=learner, n_epochs=20).fit(frame[:300], y[:300]), tmp_path)
    error = np.abs(model.predict(frame[300:][["functional", "structure", "T"]].assign(other=1)) - y[300:]).mean()
    assert model.columns_ == ["T", "functional"] and error < 0.4 and model.conflicts_ == []
    assert model.validation_error_ > error / 2  # A crystal's other temperatures did not vouch for it.
    importances = model.importances(frame[300:])
    assert min(importances["T"], importances["functional"]) > importances["radial"]
    assert "T is outside the range" in model.assess(frame[:1].assign(T=5000)).notes[0]


def test_bad_columns_name_their_cause(conditions):
    frame, y = conditions[0][:30], conditions[1][:30]
    model = quick().fit(frame, y)
    for X in (frame.drop(columns="T"), frame.structure):
        with pytest.raises(ValueError, match="needs the further column 'T'"):
            model.predict(X)
    for column, value, message in (("T", None, "no value"), ("T", "hot", "'hot'"), ("functional", "LDA", "PBE, SCAN")):
        bad = frame.astype(object)
        bad.loc[4, column] = value
        assert list(model.bad_rows(bad)) == [4]
        with pytest.raises(StructureError, match=f"Row 4: the column '{column}'.*{message}"):
            model.predict(bad)
    with pytest.raises(ValueError, match="is the target itself"):
        quick().fit(frame.assign(energy=y), y)
    with pytest.raises(ValueError, match="like an id"):
        quick().fit(frame.assign(name=[f"mp-{k}" for k in range(30)]), y)


@pytest.fixture(scope="module")
def unrelaxed(small):
    return quick(unrelaxed=True, n_metrics=1, n_epochs=10).fit(small[0][:250], small[1][:250])


@given(factor=st.floats(0.6, 3), seed=st.integers(0, 99))
def test_an_unrelaxed_model_ignores_scale_cell_and_vacuum(unrelaxed, factor, seed):
    def sheet(height):
        return Structure(Lattice.hexagonal(2.5 * factor, height), ["B", "N"], [[0, 0, 0], [1 / 3, 2 / 3, 0]])

    crystals, rng = [triclinic(), perovskite()], np.random.default_rng(seed)
    others = [disguised(crystal, rng) for crystal in crystals]
    others = [crystal.scale_lattice(crystal.volume * factor**3) for crystal in others]
    assert unrelaxed.predict(others) == pytest.approx(unrelaxed.predict(crystals), abs=2e-5)
    assert unrelaxed.predict_scale(others) * factor == pytest.approx(unrelaxed.predict_scale(crystals), rel=1e-5)
    assert unrelaxed.predict([sheet(60)]) == pytest.approx(unrelaxed.predict([sheet(200)]), abs=1e-3)
    assert np.isfinite(unrelaxed.predict([Molecule(["Ar"], [[0, 0, 0]])])).all()


def test_an_unrelaxed_model_beats_a_plain_one_on_guesses(unrelaxed, model, small, tmp_path):
    described = CrystalRegressor(unrelaxed=True).describe(small[0][500:])
    guesses, rows = substituted(described.batch, described.graphs, element_table(), np.random.default_rng(0))
    y, loaded = small[1][500:][rows], saved_and_loaded(unrelaxed, tmp_path)
    mean, std = loaded.predict(guesses, return_std=True)
    assert np.abs(mean - y).mean() < 0.8 * np.abs(model.predict(guesses) - y).mean()
    assert (np.abs(mean - y) < 1.645 * std).mean() > 0.8
    volumes = np.abs(np.linalg.det(guesses.lattices)) * loaded.predict_scale(guesses) ** 3 / guesses.sizes
    assert (
        np.median(np.abs(volumes / [small[0][500 + row].volume / len(small[0][500 + row]) for row in rows] - 1)) < 0.1
    )


def test_a_guess_has_its_crystals_elements_in_a_donors_geometry():
    donor = perovskite().replace_species({"Sr": "K", "Ti": "Mg", "O": "F"}).scale_lattice(70)
    described = CrystalRegressor(unrelaxed=True).describe([perovskite(), rock_salt(), donor])
    guesses, rows = substituted(described.batch, described.graphs, element_table(), np.random.default_rng(0))
    assert rows.tolist() == [0, 2]
    assert guesses.charges[:5].tolist() == list(perovskite().atomic_numbers)
    assert guesses.lattices[0] == pytest.approx(donor.lattice.matrix)


@LEARNERS
def test_nearest_gives_ids_and_agrees_with_embed(small, learner, tmp_path):
    X = pd.Series(small[0][:60], [f"id-{k}" for k in range(60)])
    model = saved_and_loaded(quick(learner=learner).fit(X, small[1][:60]), tmp_path)
    (distances, ids), places = model.nearest(X, 2, return_ids=True), pd.DataFrame(model.embed(X), X.index)
    assert ids[:, 0].tolist() == X.index.tolist()
    assert distances[:, 1] == pytest.approx(np.linalg.norm(places.values - places.loc[ids[:, 1]], axis=1), abs=0.05)


def test_suggest_picks_good_distinct_and_diverse_rows(model, small):
    X, y = small[0][500:800], small[1][500:800]
    pool = X + [crystal * [1, 1, 2] for crystal in X]
    low, high, explored = (model.suggest(pool, 15, goal) % 300 for goal in ("min", "max", "explore"))
    assert len(set(low)) == len(set(high)) == len(set(explored)) == 15
    assert y[low].mean() < np.quantile(y, 0.1) and y[high].mean() > np.quantile(y, 0.6)
    places, std = model.embed(X), model.predict(X, return_std=True)[1]
    assert pdist(places[explored]).min() > pdist(places[np.argsort(std)[-15:]]).min()
    with pytest.raises(ValueError, match="holds 1 distinct"):
        model.suggest([rock_salt(), rock_salt() * 2], 2)


def test_a_description_stands_in_for_its_structures(model, small):
    described = model.describe(small[0][:30])
    assert model.predict(described.take([7, 3])) == pytest.approx(model.predict([small[0][7], small[0][3]]), abs=1e-6)


def test_dask_with_columns_targets_and_classes(conditions):
    dask, dd = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    frame, y = conditions[0][:30], conditions[1][:30]
    regressor, classifier = (
        quick().fit(frame, np.column_stack([y, -y])),
        quick(CrystalClassifier).fit(frame, y > y.median()),
    )
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_pandas(frame, 2)
        assert regressor.predict(lazy, True)[1].compute().to_numpy() == pytest.approx(regressor.predict(frame, True)[1])
        assert classifier.predict_proba(lazy).compute().to_numpy() == pytest.approx(classifier.predict_proba(frame))
        assert classifier.predict(lazy).compute().tolist() == classifier.predict(frame).tolist()
