"""CrystalRegressor as users call it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pymatgen.core import Molecule, Structure
from pymatgen.io.ase import AseAtomsAdaptor
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from periodic_cm import StructureError
from periodic_cm.datasets import load_qm7
from periodic_cm.models.crystal import base

from ..featurizers.samples import FCC, disguised, perovskite, rock_salt, triclinic
from .conftest import quick


def test_learning_the_metric_lowers_the_error(model, small):
    X, y = small
    learned, unlearned = (quick(learner="kernel", n_steps=n).fit(X[:500], y[:500]) for n in (40, 0))
    both, error, before = (np.abs(m.predict(X[500:1000]) - y[500:1000]).mean() for m in (model, learned, unlearned))
    assert max(both, error) < min(0.16, 0.95 * before)
    assert model.validation_error_ == pytest.approx(both, rel=0.4)
    assert list(model.learners_) == ["kernel", "network", "fingerprint"]


def test_error_bars_cover_and_rank(model, small):
    X, y = small
    mean, std = model.predict(X[500:], return_std=True)
    errors = np.abs(mean - y[500:])
    assert 0.82 < (errors < 1.645 * std).mean() < 0.97
    low, _, high = np.array_split(errors[np.argsort(std)], 3)
    assert high.mean() > 1.7 * low.mean()


def test_unseen_elements_work_and_odd_structures_get_wide_bars(model, small):
    assert "Th" not in model.elements_ and "O" in model.elements_
    thoria = Structure(5.6 * FCC, ["Th", "O", "O"], [[0] * 3, [0.25] * 3, [0.75] * 3])
    mean, std = model.predict([thoria, Molecule(["Lr"], [[0, 0, 0]])], return_std=True)
    assert -5 < mean[0] < -3
    assert std[1] > 2 * np.median(model.predict(small[0][500:600], return_std=True)[1])


def test_predictions_do_not_depend_on_the_cell_or_the_input_type(model, small):
    rng, crystals = np.random.default_rng(0), small[0][480:520]
    expected = np.array(model.predict(crystals, return_std=True))
    for others in ([disguised(c, rng) for c in crystals], pd.Series(map(AseAtomsAdaptor.get_atoms, crystals))):
        assert np.array(model.predict(others, return_std=True)) == pytest.approx(expected, abs=2e-5)


def test_blocks_do_not_change_results(model, small, monkeypatch):
    crystals = small[0][500:540]
    whole = model.predict(crystals), np.concatenate(model.site_contributions(crystals))
    monkeypatch.setattr(base, "_SITES_AT_ONCE", 7)
    assert model.predict(crystals) == pytest.approx(whole[0], abs=1e-6)
    assert np.concatenate(model.site_contributions(crystals)) == pytest.approx(whole[1], abs=1e-6)
    assert model.predict([]).shape == (0,)


def test_site_contributions_add_up_and_follow_the_sites(model, small):
    crystals = [perovskite(), *small[0]]
    parts = model.site_contributions(crystals)
    assert [len(part) for part in parts] == [len(crystal) for crystal in crystals]
    assert [part.sum() for part in parts] == pytest.approx(model.predict(crystals))
    assert parts[0][2:] == pytest.approx([parts[0][2]] * 3)
    assert model.site_contributions([Structure.from_sites(perovskite()[::-1])])[0] == pytest.approx(parts[0][::-1])


def test_a_training_crystal_is_its_own_nearest(model, small):
    distances, positions = model.nearest([crystal * 2 for crystal in small[0][:20]], k=3)
    assert positions[:, 0].tolist() == list(range(20))
    assert distances[:, 0].max() < 1e-3 < distances[:, 1].min()
    with pytest.raises(ValueError, match="k must be a whole number from 1 to 500"):
        model.nearest([rock_salt()], k=501)


@pytest.mark.compiled
def test_extensive_targets_scale_with_the_structure():
    table = load_qm7().sample(250, random_state=0)
    X, y = list(table.structure), table.atomization_energy_kcal_mol.to_numpy()
    model = quick(extensive=True, n_metrics=1, n_steps=20).fit(X[:150], y[:150])
    assert np.abs(model.predict(X[150:]) - y[150:]).mean() < 0.05 * y.std()
    pair = Molecule(2 * X[0].species, np.vstack([X[0].cart_coords, X[0].cart_coords + 500]))
    assert model.predict([pair])[0] == pytest.approx(2 * model.predict(X[:1])[0])
    assert model.site_contributions([pair])[0].sum() == pytest.approx(model.predict([pair])[0])


def test_the_seed_alone_decides_the_model(small):
    X, y = small

    def predictions(**options):
        return quick(**options).fit(X[:80], y[:80]).predict(X[80:100])

    assert predictions(n_jobs=1) == pytest.approx(predictions(n_jobs=3), abs=1e-4)
    assert np.abs(predictions() - predictions(random_state=1)).max() > 1e-3


def test_the_targets_unit_does_not_matter(small):
    X, y = small
    plain, scaled = (quick().fit(X[:80], t[:80]).predict(X[80:100], return_std=True) for t in (y, 1e9 * y + 5e9))
    assert scaled[0] / 1e9 - 5 == pytest.approx(plain[0], abs=1e-4)
    assert scaled[1] / 1e9 == pytest.approx(plain[1], rel=1e-2)


@pytest.mark.compiled
@pytest.mark.parametrize("learner", ["kernel", "network"])
def test_repeated_structures_and_constant_targets(learner):
    model = quick(n_steps=30, learner=learner).fit([rock_salt()] * 30, [1.0, 3.0] * 15)
    mean, std = model.predict([rock_salt()], return_std=True)
    # Under the networks' absolute loss, any value between the two labels is as good as another.
    assert mean[0] == pytest.approx(2, abs=0.3 if learner == "kernel" else 1)
    assert 0.3 < std[0] < 3
    assert [rows.tolist() for rows in model.conflicts_] == [list(range(30))]
    assert quick(learner=learner).fit([rock_salt(), perovskite()], [7, 7]).predict([triclinic()]) == pytest.approx([7])


def test_large_cells_without_symmetry(small):
    rng = np.random.default_rng(0)
    X = [(crystal * 3).perturb(0.02, seed=0) for crystal in small[0][:12]]
    y = rng.normal(size=len(X))
    assert quick().fit(X, y).score(X, y) > 0.7


def test_scikit_learn_tools(model, small):
    X, y = small
    assert cross_val_score(quick(), X[:200], y[:200], cv=2).min() > 0.6
    assert pickle.loads(pickle.dumps(model)).predict(X[:5]) == pytest.approx(model.predict(X[:5]), abs=1e-12)
    with pytest.raises(NotFittedError):
        clone(model).predict(X[:1])


def test_dask_series(model, small):
    dd = pytest.importorskip("dask.dataframe")
    column = pd.Series(small[0][:10], dtype=object)
    with pytest.importorskip("dask").config.set({"dataframe.convert-string": False}):
        lazy = model.predict(dd.from_pandas(column, 2))
    assert lazy.compute().to_numpy() == pytest.approx(model.predict(column))


def test_progress_bar(small, capsys):
    quick(pbar=True).fit(small[0][:10], small[1][:10])
    assert "100%" in capsys.readouterr().err


def test_bad_input_names_its_row(model):
    column = pd.Series([rock_salt(), None, perovskite()], index=list("abc"))
    for call in (model.predict, model.nearest, model.site_contributions, lambda X: quick().fit(X, [1, 2, 3])):
        with pytest.raises(StructureError, match=r"Row 'b'.*missing"):
            call(column)
    assert list(quick().bad_rows(column)) == [1]
    for y, message in (([1, np.nan], "NaN in row 1"), ([1], "one target for each row"), ([[[1]]] * 2, "shape")):
        with pytest.raises(ValueError, match=message):
            quick().fit([rock_salt(), perovskite()], y)


@pytest.mark.parametrize(
    "option",
    [
        {"n_metrics": 0},
        {"n_steps": -1},
        {"extensive": "no"},
        {"without": ["colour"]},
        {"learner": "tree"},
        {"n_epochs": 0},
    ],
)
def test_bad_options(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        quick(**option).fit([rock_salt(), perovskite()], [1, 2])
