"""Models by name, and their predictions as features."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matminer.featurizers.base import MultipleFeaturizer
from pymatgen.core import Lattice, Structure
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from periodic_cm import EnvironmentFingerprint, PredictedProperties, StructureError, load_model, workflows
from periodic_cm.models.crystal import base
from periodic_cm.workflows.loading import BUNDLED

from ..featurizers.samples import formaldehyde, perovskite, rock_salt, triclinic

pytestmark = pytest.mark.usefixtures("bundled")


def crystals():
    return [perovskite(), rock_salt(), triclinic()]


def expected(structures):
    return np.column_stack([load_model(name).predict(structures) for name in BUNDLED])


def test_a_model_loads_by_name_or_file(bundled):
    assert workflows.load_model().metadata_["target"] == "formation_energy"
    for given in ("band_gap", "Band-Gap", bundled / "band_gap.npz", str(bundled / "band_gap.npz")):
        assert load_model(given).metadata_["target"] == "band_gap"
    with pytest.raises(FileNotFoundError, match=r"no model file gap.*band_gap, bulk_modulus"):
        load_model("gap")


def test_predict_takes_a_name(run):
    rock_salt().to("salt.cif")
    result = run("predict salt.cif --model bulk_modulus")
    assert result.table().prediction[0] == pytest.approx(load_model("bulk_modulus").predict([rock_salt()])[0], 1e-4)
    assert "shear_modulus" in run("predict salt.cif --model modulus", 2).stderr


def test_the_columns_are_the_models_predictions_from_one_description(monkeypatch):
    wanted, calls, build = expected(crystals()), [], base.build_graphs
    monkeypatch.setattr(base, "build_graphs", lambda batch, *rest: calls.append(len(batch)) or build(batch, *rest))
    np.testing.assert_allclose(PredictedProperties().transform(crystals()), wanted)
    assert calls == [3]


def test_chosen_properties_with_error_bars():
    featurizer = PredictedProperties(["shear_modulus", "band_gap"], std=True).set_output(transform="pandas")
    frame = featurizer.fit_transform(crystals())
    for name in featurizer.properties:
        columns = frame[[f"predicted {name}", f"predicted {name} std"]].T
        np.testing.assert_allclose(columns, load_model(name).predict(crystals(), return_std=True))
    for wrong in (["gap"], [], ["band_gap"] * 2):
        with pytest.raises(ValueError, match="band_gap"):
            PredictedProperties(wrong).transform(crystals())


def test_bad_rows():
    alloy = Structure(Lattice.cubic(3), [{"Fe": 0.5, "Ni": 0.5}], [[0, 0, 0]])
    frame = pd.DataFrame({"structure": [None, rock_salt(), formaldehyde(), alloy], "band_gap": 1}, index=list("abcd"))
    found = PredictedProperties().featurize_dataframe(frame, "structure", ignore_errors=True, pbar=False).iloc[:, 2:]
    assert found.isna().all(axis=1).tolist() == [True, False, True, True]
    np.testing.assert_allclose(found.loc[["b"]], expected([rock_salt()]))
    assert np.isfinite(PredictedProperties(disorder="average").featurize(alloy)).all()
    with pytest.raises(StructureError, match="occupancy"):
        PredictedProperties().featurize(alloy)
    assert PredictedProperties().transform([]).shape == (0, 4)


def test_in_a_pipeline_and_beside_other_featurizers():
    pipeline = clone(make_pipeline(PredictedProperties(), LinearRegression())).fit(crystals(), [1, 2, 4])
    assert pickle.loads(pickle.dumps(pipeline)).predict(crystals()) == pytest.approx([1, 2, 4], abs=1e-4)
    both = MultipleFeaturizer([PredictedProperties(), EnvironmentFingerprint()])
    both.set_n_jobs(1)
    frame = both.featurize_dataframe(pd.DataFrame({"structure": crystals()}), "structure", pbar=False)
    np.testing.assert_allclose(frame.iloc[:, 1:5], expected(crystals()), rtol=1e-4, atol=1e-4)
