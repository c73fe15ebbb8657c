"""Every task from fit to file on a few two-atom cells, which is small enough to run with the JIT off too."""

import numpy as np
import pandas as pd
import pytest
from pymatgen.core import Lattice, Structure

from periodic_cm import CrystalClassifier
from periodic_cm.models.crystal.network import training

from .conftest import quick, saved_and_loaded

EDGES = np.array([4.2, 4.7, 4.4, 4.9, 4.3, 4.8])
CELLS = [Structure(Lattice.cubic(a), ["Cs", "Cl"], [[0, 0, 0], [0.5, 0.5, 0.5]]) for a in EDGES]
ENDS = [CELLS[0], CELLS[3]]


@pytest.fixture(autouse=True)
def narrow_networks(monkeypatch):
    for name, value in {"WIDTH": 8, "CHANNELS": 32, "BLOCKS": 1}.items():
        monkeypatch.setattr(training, name, value)


@pytest.mark.parametrize("learner", ["auto", "blend"])
def test_regression(learner, tmp_path):
    model = quick(learner=learner, n_metrics=1).fit(CELLS, EDGES)
    found = saved_and_loaded(model, tmp_path).assess(ENDS)
    assert found.mean[0] < found.mean[1]
    assert (found.low < found.mean).all()
    assert [each.sum() for each in model.site_contributions(ENDS)] == pytest.approx(found.mean)
    assert model.nearest(ENDS, 1)[1].ravel().tolist() == [0, 3]


def test_classes_with_a_further_column(tmp_path):
    X = pd.DataFrame({"structure": pd.Series(CELLS, dtype=object), "T": 100 * EDGES})
    model = saved_and_loaded(quick(CrystalClassifier, n_metrics=1).fit(X, EDGES > 4.5), tmp_path)
    small, large = model.predict_proba(X.iloc[[0, 3]])[:, 1]
    assert small < large


def test_sites(tmp_path):
    model = saved_and_loaded(quick(per_site=True, n_metrics=1).fit(CELLS, [[1.0, -1.0]] * 6), tmp_path)
    assert model.predict(ENDS)[0] == pytest.approx([1, -1], abs=0.1)


def test_unrelaxed(tmp_path):
    model = saved_and_loaded(quick(unrelaxed=True, n_metrics=1).fit(CELLS, EDGES), tmp_path)
    small, large = model.predict_scale(ENDS) * EDGES[[0, 3]]
    assert small == pytest.approx(large, rel=1e-4)
    assert EDGES.min() < small < EDGES.max()
