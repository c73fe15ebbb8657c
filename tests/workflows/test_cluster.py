"""Jobs and Dask DataFrames on a real cluster. One module, so that the tests share its start-up."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.pipeline import make_pipeline

import periodic_cm
from periodic_cm import KRR, SineMatrix, StructureError
from periodic_cm.cli import main
from periodic_cm.featurizers.partitions import predict_partitions
from periodic_cm.io import InputError
from periodic_cm.workflows import Cluster, evaluate_table, featurize_files, predict_files, streaming

from ..io.samples import text_of, triclinic

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")

CRYSTALS = [triclinic(seed, ["Li", "Fe", "O", "O", "F"][: 2 + seed // 10]) for seed in range(40)]
FRAME = pd.DataFrame({"structure": CRYSTALS, "y": [crystal.density for crystal in CRYSTALS]})


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def cluster(client):
    return Cluster(scheduler=client.scheduler.address)


@pytest.fixture(scope="module")
def model():
    return periodic_cm.CrystalRegressor(n_metrics=1, n_steps=5).fit(FRAME.structure, FRAME.y)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(dask.config.config["dataframe"], "convert-string", False)
    monkeypatch.setattr(streaming, "CHUNK_ROWS", 3)
    monkeypatch.setattr(streaming, "BLOCK_ROWS", 16)
    texts = [text_of(crystal, "poscar") for crystal in CRYSTALS]
    pd.DataFrame({"structure": [*texts[:7], "junk", *texts[7:]]}).to_csv("t.csv", index=False)


def assert_as_local(path):
    featurize_files("t.csv", "sine", "local.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(path), pd.read_parquet("local.parquet"), check_exact=True)


def after_results(monkeypatch, count, action):
    """Call ``action`` once, when that many chunks have been stored."""
    store, calls = streaming.atomic_path, iter(range(10**6))

    def storing(path):
        if next(calls) == count:
            action()
        return store(path)

    monkeypatch.setattr(streaming, "atomic_path", storing)


def interrupt():
    raise KeyboardInterrupt


def test_the_command_writes_parts_equal_to_a_local_run(cluster):
    line = f"featurize t.csv --featurizer sine -o out.parquet --scheduler {cluster.scheduler}".split()
    for _ in range(2):  # the second run replaces the first
        assert CliRunner().invoke(main, line, catch_exceptions=False).exit_code == 1
    assert sorted(os.listdir()) == ["out.parquet", "t.csv"]
    assert dd.read_parquet("out.parquet").npartitions == 3
    assert_as_local("out.parquet")


def test_predictions_equal_local_ones(cluster, model):
    predict_files("t.csv", model, "out.parquet", cluster=cluster)
    predict_files("t.csv", model, "local.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), pd.read_parquet("local.parquet"), rtol=1e-9)


def test_an_interrupted_run_resumes(cluster, monkeypatch):
    after_results(monkeypatch, 5, interrupt)
    with pytest.raises(KeyboardInterrupt):
        featurize_files("t.csv", "sine", "out.parquet", cluster=cluster)
    assert not Path("out.parquet").exists()
    assert featurize_files("t.csv", "sine", "out.parquet", cluster=cluster).resumed == 15
    assert sorted(os.listdir()) == ["out.parquet", "t.csv"]
    assert_as_local("out.parquet")


@pytest.mark.parametrize("change", ["input", "options"])
def test_stale_results_are_not_taken_over(cluster, monkeypatch, change):
    after_results(monkeypatch, 5, interrupt)
    with pytest.raises(KeyboardInterrupt):
        earlier = SineMatrix(length_unit="angstrom" if change == "options" else "bohr")
        featurize_files("t.csv", earlier, "out.parquet", cluster=cluster)
    if change == "input":
        Path("t.csv").write_text(Path("t.csv").read_text().replace("Li", "Na"))
    assert featurize_files("t.csv", "sine", "out.parquet", cluster=cluster).resumed == 0
    assert_as_local("out.parquet")


def test_a_second_run_with_the_same_output_is_refused(cluster, monkeypatch):
    def second_run():
        with pytest.raises(FileExistsError, match=r"another run is writing out\.parquet"):
            featurize_files("t.csv", "sine", Path("out.parquet").resolve(), cluster=cluster)

    after_results(monkeypatch, 5, second_run)
    featurize_files("t.csv", "sine", "out.parquet", cluster=cluster)
    assert sorted(os.listdir()) == ["out.parquet", "t.csv"]
    assert_as_local("out.parquet")


def test_a_folder_of_other_files_is_never_replaced(cluster):
    Path("out.parquet").mkdir()
    Path("out.parquet/part.0.parquet").write_text("mine")
    with pytest.raises(InputError, match="not an earlier partitioned result"):
        featurize_files("t.csv", "sine", "out.parquet", cluster=cluster)
    assert Path("out.parquet/part.0.parquet").read_text() == "mine"


def test_featurizers_take_a_dask_dataframe(client):
    lazy, expected = (
        dd.from_pandas(FRAME, npartitions=4),
        SineMatrix().fit_featurize_dataframe(FRAME, "structure", pbar=False),
    )
    found = SineMatrix().fit_featurize_dataframe(lazy, "structure")
    assert found.npartitions == 4
    pd.testing.assert_frame_equal(client.compute(found).result(), expected)
    features = client.compute(SineMatrix().fit_transform(lazy.structure)).result()
    pd.testing.assert_frame_equal(features, expected.iloc[:, 2:])


def test_bad_rows_in_a_dask_dataframe(client):
    lazy = dd.from_pandas(pd.DataFrame({"structure": [*CRYSTALS[:3], None]}, index=list("abcd")), npartitions=2)
    found = SineMatrix().fit_featurize_dataframe(lazy, "structure", ignore_errors=True, return_errors=True)
    assert client.compute(found).result().iloc[:, -1].notna().tolist() == [False, False, False, True]
    with pytest.raises(StructureError, match="Row 'd'"):
        client.compute(SineMatrix(max_sites=2).transform(lazy.structure)).result()


def test_eager_calls_on_a_dask_column():
    frame = pd.DataFrame({"structure": [None, *CRYSTALS[:2], None, CRYSTALS[2]]})
    lazy, sine = dd.from_pandas(frame, npartitions=2), SineMatrix(max_sites=2)
    assert sine.precheck_dataframe(lazy, "structure") == 3 / 5
    checked = sine.precheck_dataframe(lazy, "structure", return_frac=False).compute()
    assert checked.iloc[:, -1].tolist() == [False, True, True, False, True]
    assert sine.bad_rows(lazy.structure) == sine.bad_rows(frame.structure)
    np.testing.assert_array_equal(*(sine.featurize_many(df.structure, True, pbar=False) for df in (lazy, frame)))


@pytest.mark.parametrize("form", [lambda s: s, lambda s: s.as_dict(), lambda s: s.to_ase_atoms()])
def test_structures_that_dask_made_text_are_an_error_that_names_the_option(form, model):
    with dask.config.set({"dataframe.convert-string": True}):
        lazy = dd.from_pandas(pd.DataFrame({"structure": FRAME.structure[:4].map(form)}), npartitions=2)
    sine = SineMatrix(max_sites=2)
    for call in (
        lambda: sine.precheck_dataframe(lazy, "structure"),
        lambda: sine.featurize_many(lazy.structure, ignore_errors=True),
        lambda: sine.featurize_dataframe(lazy, "structure", ignore_errors=True).compute(),
        lambda: sine.bad_rows(lazy.structure),
        lambda: sine.fit_transform(lazy.structure).compute(),
        lambda: model.bad_rows(lazy.structure),
    ):
        with pytest.raises(StructureError, match="convert-string"):
            call()


@pytest.mark.parametrize(("chosen", "expected"), [(None, False), (True, True)])
def test_importing_the_package_keeps_objects_unless_the_user_chose(chosen, expected):
    program = f"import dask; dask.config.set({{'dataframe.convert-string': {chosen}}}); import periodic_cm; "
    program += f"assert dask.config.get('dataframe.convert-string') is {expected}"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_models_take_a_dask_series(client, model):
    structures = dd.from_pandas(FRAME, npartitions=3).structure
    found = client.gather(client.compute(list(model.predict(structures, return_std=True))))
    np.testing.assert_allclose(found, model.predict(CRYSTALS, return_std=True), rtol=1e-6)
    pipeline = make_pipeline(SineMatrix(), KRR()).fit(FRAME.structure, FRAME.y)
    found = client.compute(predict_partitions(pipeline, structures)).result()
    np.testing.assert_allclose(found, pipeline.predict(CRYSTALS))


def test_a_worker_killed_midway_changes_nothing(client, cluster, monkeypatch):
    victim = min(client.run(os.getpid).values())  # a child of this module's cluster
    after_results(monkeypatch, 3, lambda: os.kill(victim, signal.SIGKILL))
    featurize_files("t.csv", "sine", "out.parquet", cluster=cluster)
    assert_as_local("out.parquet")
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()


def test_workers_option_starts_its_own_cluster():
    line = ["featurize", "t.csv", "--featurizer", "sine", "-o", "out.parquet", "--workers", "1"]
    assert "1 of 41 rows failed" in CliRunner().invoke(main, line, catch_exceptions=False).stderr
    assert_as_local("out.parquet")


def test_folds_on_the_cluster_equal_local_ones(cluster):
    FRAME.assign(structure=[text_of(crystal, "poscar") for crystal in CRYSTALS]).to_csv("y.csv", index=False)
    remote, local = (evaluate_table("y.csv", "y", model="sine", folds=3, cluster=where) for where in (cluster, None))
    pd.testing.assert_frame_equal(remote.rows, local.rows, rtol=1e-6)
