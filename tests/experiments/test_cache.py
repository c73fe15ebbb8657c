"""The cache must never serve a stale result, and must keep what an interrupted run had finished."""

from types import SimpleNamespace

import numpy as np
import pytest
from matminer.featurizers.structure import DensityFeatures

from experiments.common import data, keys, peers
from experiments.common.data import Dataset, features
from experiments.common.keys import cache_key
from experiments.common.run import RESULTS, start
from periodic_cm import SineMatrix

CALLS = []


@pytest.mark.parametrize("name", ["model.py", "data/table.csv"])
def test_a_result_is_computed_again_after_any_change_of_code_or_data(tmp_path, monkeypatch, name):
    monkeypatch.setattr(keys, "FOLDERS", [tmp_path / "package"])
    monkeypatch.setattr("experiments.common.run.code_hash", keys.code_hash.__wrapped__)
    (path := tmp_path / "package" / name).parent.mkdir(parents=True)
    results = []
    for text, value in [("a", 1), ("a", 2), ("b", 3)]:
        path.write_text(text)
        results.append(start(None, ["--cache", str(tmp_path)]).cached("name", lambda value=value: value, "key"))
    assert results == [1, 1, 3]


def test_the_hash_follows_the_libraries(monkeypatch):
    before = keys.code_hash()
    monkeypatch.setattr(keys, "distributions", lambda: [SimpleNamespace(name="matminer", version="99")])
    assert keys.code_hash.__wrapped__() != before


def test_a_key_follows_options_and_data(salts):
    moved = salts.structures[0].copy().translate_sites(0, [0.01, 0, 0])
    variants = [
        (SineMatrix(), salts),
        (SineMatrix(cell="given"), salts),
        (SineMatrix(), Dataset(salts.structures, salts.y + 1, 30)),
        (SineMatrix(), Dataset([moved, *salts.structures[1:]], salts.y, 30)),
    ]
    assert len({cache_key(variant) for variant in variants}) == len(variants)
    assert cache_key((SineMatrix(), Dataset(list(salts.structures), salts.y.copy(), 30))) == cache_key(variants[0])


def test_a_functions_key_follows_what_it_captures():
    def adding(term):
        return lambda x: x + term

    assert cache_key(adding(1)) == cache_key(adding(1)) != cache_key(adding(2))
    assert cache_key(data.shrunk) != cache_key(data.featurize)


def test_rows_resume_after_an_interruption(run):
    def square(x):
        CALLS.append(x)
        if CALLS == [1, 2]:
            raise KeyboardInterrupt
        return {"square": x * x}

    tasks = [{"x": x} for x in (1, 2, 3)]
    with pytest.raises(KeyboardInterrupt):
        run.rows("squares", square, tasks)
    assert run.rows("squares", square, tasks).to_dict("list") == {"x": [1, 2, 3], "square": [1, 4, 9]}
    assert CALLS == [1, 2, 2, 3]


def test_ctrl_c_inside_a_peer_stops_the_run_and_caches_no_nan(run, salts, monkeypatch):
    monkeypatch.setattr(data, "CHUNK_ROWS", 10)
    seen = []

    def featurize(self, structure):
        seen.append(structure)
        if len(seen) == 15:
            raise KeyboardInterrupt
        return [structure.volume]

    monkeypatch.setattr(DensityFeatures, "featurize", featurize)
    with pytest.raises(KeyboardInterrupt):
        features(run, DensityFeatures(["vpa"]), salts)
    volumes = features(run, DensityFeatures(["vpa"]), salts)
    np.testing.assert_allclose(volumes[:, 0], salts.y**-3)
    assert len(seen) == 15 + 30


def test_magpie_features_are_those_of_the_composition(run, salts):
    column = peers.magpie().feature_labels().index("MagpieData mean Number")
    np.testing.assert_allclose(features(run, peers.magpie(), salts)[:, column], (55 + 17) / 2)


def test_a_featurizer_that_always_fails_raises_its_error(run, salts, monkeypatch):
    monkeypatch.setattr(DensityFeatures, "featurize", lambda self, structure: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        features(run, DensityFeatures(), salts)


def test_quick_never_writes_into_results():
    assert start(None, []).out == RESULTS
    assert not start(None, ["--quick"]).out.is_relative_to(RESULTS)
    with pytest.raises(SystemExit):
        start(None, ["--quick", "--out", str(RESULTS / ".." / "results")])
