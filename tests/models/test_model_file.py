"""Model files: round trips, the stored sample of each format, and files that must be refused."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import periodic_cm
from periodic_cm import KRR, CrystalRegressor, EnvironmentFingerprint, EwaldSumMatrix, SineMatrix
from periodic_cm.models.model_file import CODECS, ModelFileError, load, save
from periodic_cm.models.storage.steps import Step, read_steps, write_steps

from ..featurizers.samples import formaldehyde, perovskite, rock_salt, triclinic

QUERIES = [rock_salt(), perovskite(), triclinic(), formaldehyde()]
HERE = Path(__file__).with_name("stored")
STORED = [HERE / "format1_regressor.npz", HERE / "format1_pipeline.npz"]


def rewritten(source, path, header=None, **arrays):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        contents = {name: old.read(name) for name in old.namelist()}
        contents["model.json"] = json.dumps(json.loads(contents["model.json"]) | (header or {}))
        for name, change in arrays.items():
            np.save(stream := io.BytesIO(), change(np.load(io.BytesIO(contents[f"0.{name}.npy"]))))
            contents[f"0.{name}.npy"] = stream.getvalue()
        for name, content in contents.items():
            new.writestr(name, content)
    return path


def test_regressor_round_trip(model, small, tmp_path):
    model.save(tmp_path / "model", {"target": "énergie"})
    loaded, X = CrystalRegressor.load(tmp_path / "model"), small[0][490:510]
    assert np.array(loaded.predict(X, True)) == pytest.approx(np.array(model.predict(X, True)), abs=1e-10)
    assert np.array_equal(loaded.nearest(X)[1], model.nearest(X)[1])
    assert (loaded.get_params(), loaded.elements_) == (model.get_params(), model.elements_)
    assert loaded.metadata_ == {"target": "énergie"}
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


@pytest.mark.parametrize(
    "steps",
    [
        [SineMatrix()],
        [EwaldSumMatrix(sparse=True, max_sites=9), StandardScaler(with_mean=False)],
        [EnvironmentFingerprint(), StandardScaler()],
        [EnvironmentFingerprint().set_output(transform="pandas"), StandardScaler(with_std=False)],
    ],
)
def test_pipeline_round_trip(steps, small, tmp_path):
    X, y = small[0][:60], small[1][:60]
    pipeline = make_pipeline(*steps, KRR()).fit(X, y)
    save(pipeline, tmp_path / "model.npz")
    expected = np.array(pipeline.predict(X[::-1], return_std=True))
    assert np.array(load(tmp_path / "model.npz").predict(X[::-1], return_std=True)) == pytest.approx(expected)


def test_krr_with_several_targets(tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 4))
    krr = KRR("gaussian").fit(X, X[:, :2] ** 2)
    save(krr, tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").predict(X + 0.1) == pytest.approx(krr.predict(X + 0.1))
    with pytest.raises(ModelFileError, match="holds a KRR"):
        CrystalRegressor.load(tmp_path / "model.npz")


@pytest.mark.parametrize("path", STORED)
def test_files_of_format_1_predict_what_they_did_when_written(path):
    stored = load(path)
    predicted = stored.predict(QUERIES, return_std=True)
    assert np.array(predicted) == pytest.approx(np.array(stored.metadata_["predicted"]), abs=1e-6)


def test_a_failed_save_keeps_the_old_file(model, tmp_path):
    (path := tmp_path / "model.npz").write_text("old")
    with pytest.raises(TypeError, match="only numbers, text"):
        model.save(path, {"when": object()})
    with pytest.raises(TypeError, match="can be saved"):
        save(make_pipeline(SineMatrix(), MinMaxScaler(), KRR()), path)
    with pytest.raises(NotFittedError):
        CrystalRegressor().save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    with pytest.raises(ModelFileError, match=r"format 99.*upgrade"):
        load(rewritten(STORED[0], tmp_path / "model.npz", {"format": 99}))


@pytest.mark.parametrize(
    "changes",
    [
        {"header": {"steps": [{"class": "Popen", "options": {}}]}},
        {"header": {"metadata": 3}},
        {"centers": lambda a: a + 1},
        {"coefficients": lambda a: a[:, 1:]},
        {"coefficients": lambda a: a * np.nan},
        {"coefficients": lambda a: a.astype(object)},
        {"sites": lambda a: np.zeros((400_000, a.shape[1]), a.dtype)},
    ],
)
def test_inconsistent_and_inflated_files_are_refused(changes, tmp_path):
    with pytest.raises(ModelFileError, match="damaged"):
        load(rewritten(STORED[0], tmp_path / "model.npz", **changes))


@given(source=st.sampled_from([*STORED, HERE / "format2_sine.npz"]), place=st.floats(0, 0.999), cut=st.booleans())
def test_damage_is_refused_or_harmless(source, place, cut, tmp_path_factory):
    content = bytearray(source.read_bytes())
    content[int(place * len(content))] ^= 0xFF
    (path := tmp_path_factory.mktemp("damaged") / "model.npz").write_bytes(content[:-30] if cut else content)
    try:
        damaged = load(path)
    except ModelFileError as error:
        assert str(path) in str(error)
    else:
        assert damaged.predict([rock_salt()]) == load(source).predict([rock_salt()])


@pytest.mark.parametrize("name", ["format1_fingerprint.npz", "format2_fingerprint.npz"])
def test_a_loaded_pipeline_refits_and_forgets_its_metadata(name, small, tmp_path):
    X, y = small[0][:30], small[1][:30]
    refitted = load(HERE / name).fit(X, y)
    fresh = make_pipeline(EnvironmentFingerprint(), StandardScaler(), KRR("gaussian")).fit(X, y)
    assert refitted.predict(QUERIES) == pytest.approx(fresh.predict(QUERIES))
    assert not hasattr(refitted, "metadata_")
    save(refitted, tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").metadata_ == {}


def test_krr_keeps_its_weights_groups_outliers_and_column_names(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))
    krr = KRR().fit(X, X.a.mask(X.index == 7, -999), sample_weight=np.arange(40) % 3, groups=np.arange(40) // 4)
    save(krr, tmp_path / "model.npz", {"unit": "eV"})
    loaded = load(tmp_path / "model.npz")
    assert np.array(loaded.predict(X + 0.1, True)) == pytest.approx(np.array(krr.predict(X + 0.1, True)))
    assert (loaded.outliers_.tolist(), loaded.feature_names_in_.tolist()) == ([7], ["a", "b", "c"])
    assert not hasattr(loaded.fit(X, X.b), "metadata_")


@pytest.mark.parametrize("kind", CODECS)
def test_every_option_is_stored(kind):
    cls = StandardScaler if kind == "StandardScaler" else getattr(periodic_cm, kind)
    assert set(CODECS[kind].options.values()) == set(cls().get_params()) - {"n_jobs"}


def test_nested_state_with_many_small_arrays(tmp_path):
    types = [np.float32, np.float16, np.int8, np.int16]
    layers = [{"weights": np.arange(3).astype(types[i % 4]), "name": f"layer {i}", "bias": None} for i in range(512)]
    write_steps(tmp_path / "model.npz", [Step("Any", "", {}, {"network": {"layers": layers}})], {})
    with read_steps(tmp_path / "model.npz") as contents:
        found = contents.steps[0].state["network"]["layers"]
    np.testing.assert_equal(found, layers)
    assert [layer["weights"].dtype for layer in found[:4]] == types


@pytest.mark.parametrize("arrays", [[np.ones(1)] * 513, [np.array([np.nan])], [np.ones(2, bool)]])
def test_a_state_that_could_not_be_read_is_not_written(arrays, tmp_path):
    with pytest.raises(ValueError, match="array"):
        write_steps(tmp_path / "model.npz", [Step("Any", "", {}, {"arrays": arrays})], {})
    assert not list(tmp_path.iterdir())
