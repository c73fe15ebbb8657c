"""Files that released versions wrote open, and predict what they did then. Each holds its own predictions."""

from pathlib import Path

import numpy as np
import pytest

from periodic_cm.models.model_file import load, save

from .stored_queries import ORDERED, QUERIES, answers

FOLDER = Path(__file__).with_name("stored")
FILES = [path for path in sorted(FOLDER.glob("*.npz")) if "predictions" in load(path).metadata_]


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_stored_model_predicts_as_it_did(path, saved_again, tmp_path):
    model = load(path)
    if saved_again:
        save(model, tmp_path / "again.npz")
        model = load(tmp_path / "again.npz")
    stored = model.metadata_
    for kind, expected in stored["predictions"].items():
        assert np.array(model.predict(QUERIES[kind], return_std=True)) == pytest.approx(np.array(expected), rel=1e-5)
    if "contributions" in stored:
        found = np.concatenate(model.site_contributions(ORDERED))
        assert found == pytest.approx(np.concatenate(stored["contributions"]), rel=1e-5)
        assert np.array(model.nearest(ORDERED, 3)) == pytest.approx(np.array(stored["nearest"]), rel=1e-5)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("format*_krr.npz")), ids=lambda path: path.stem)
def test_stored_krr_predicts_as_it_did(path):
    model = load(path)
    found = model.predict(np.array(model.metadata_["features"]), return_std=True)
    assert np.array(found) == pytest.approx(np.array(model.metadata_["predicted"]))


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*_crystal_*.npz")), ids=lambda path: path.stem)
def test_stored_model_of_crystals_answers_as_it_did(path):
    model = load(path)
    found = answers(model)
    for name, expected in model.metadata_["answers"].items():
        assert found[name] == pytest.approx(np.array(expected), rel=1e-4, abs=1e-4), name
