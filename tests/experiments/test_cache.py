"""The cache must never serve a stale result, and must keep what an interrupted run had finished."""

import numpy as np
import pytest
from matminer.featurizers.structure import DensityFeatures
from sklearn.pipeline import make_pipeline

from experiments.common import data, keys, peers
from experiments.common.data import Dataset, features
from experiments.common.keys import cache_key
from experiments.common.run import RESULTS, start
from periodic_cm import KRR, SineMatrix


@pytest.fixture
def edit_package(tmp_path, monkeypatch):
    """Append a line to a file in a copy of the package's source, which the keys then read."""
    for path in (keys.PACKAGE_PARENT / "periodic_cm").rglob("*.py"):
        copy = tmp_path / path.relative_to(keys.PACKAGE_PARENT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes())
    monkeypatch.setattr(keys, "PACKAGE_PARENT", tmp_path)

    def edit(name, line):
        with (tmp_path / "periodic_cm" / name).open("a") as file:
            file.write(f"\n{line}\n")
        keys._module_version.cache_clear()

    yield edit
    keys._module_version.cache_clear()


@pytest.mark.parametrize(
    ("name", "line", "changed"),
    [
        ("descriptors/matrices/sine.py", "EDITED = 1", [True, False, False]),
        ("descriptors/matrices/sine.py", "# A comment.", [False, False, False]),
        ("models/linalg.py", "EDITED = 1", [False, True, False]),
        ("spins/sampling/samplers.py", "EDITED = 1", [False, False, False]),
    ],
)
def test_a_key_follows_only_the_source_that_is_used(edit_package, name, line, changed):
    objects = SineMatrix(), make_pipeline(KRR()), peers.sine()
    before = [cache_key(each) for each in objects]
    edit_package(name, line)
    assert [cache_key(each) != key for each, key in zip(objects, before, strict=True)] == changed


def test_a_peers_key_follows_its_version(monkeypatch):
    before = cache_key(peers.sine())
    monkeypatch.setattr(keys, "version", lambda name: "99")
    keys._module_version.cache_clear()
    after = cache_key(peers.sine())
    keys._module_version.cache_clear()
    assert after != before


def test_a_key_follows_options_and_data(salts):
    moved = salts.structures[0].copy().translate_sites(0, [0.01, 0, 0])
    variants = [
        (SineMatrix(), salts),
        (SineMatrix(cell="given"), salts),
        (SineMatrix(), Dataset(salts.structures, salts.y + 1, 30)),
        (SineMatrix(), Dataset([moved, *salts.structures[1:]], salts.y, 30)),
    ]
    assert len({cache_key(*variant) for variant in variants}) == len(variants)
    assert cache_key(SineMatrix(), Dataset(list(salts.structures), salts.y.copy(), 30)) == cache_key(*variants[0])


def test_a_functions_key_follows_the_globals_that_it_names(monkeypatch):
    before = cache_key(data.shrunk)
    monkeypatch.setattr(data, "CHUNK_ROWS", 7)
    assert cache_key(data.shrunk) == before
    monkeypatch.setattr(data, "QUICK_ROWS", 7)
    assert cache_key(data.shrunk) != before


def test_rows_resume_after_an_interruption(run):
    calls = []

    def square(x):
        calls.append(x)
        if calls == [1, 2]:
            raise KeyboardInterrupt
        return {"square": x * x}

    tasks = [{"x": x} for x in (1, 2, 3)]
    with pytest.raises(KeyboardInterrupt):
        run.rows("squares", square, tasks)
    assert run.rows("squares", square, tasks).to_dict("list") == {"x": [1, 2, 3], "square": [1, 4, 9]}
    assert calls == [1, 2, 2, 3]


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
