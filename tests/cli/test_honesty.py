"""Scores that copies and wild labels cannot bend, and remarks on tables that deserve them."""

import os
import signal
import subprocess
import sys
import time
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from periodic_cm import workflows
from periodic_cm.datasets import load_mp3938
from periodic_cm.models.crystal.network import checkpoint
from periodic_cm.workflows import load_model, representations

from ..io.samples import poscar, text_of
from .test_tasks import CRYSTALS, TABLE, save

pytestmark = pytest.mark.usefixtures("quick")
both_models = pytest.mark.parametrize("model", ["environment", "sine"])


@cache
def real_crystals():
    rows = load_mp3938().sample(400, random_state=0)
    rows = rows[rows.structure.map(len) <= 8]
    return rows.structure.tolist(), rows.formation_energy_per_atom.to_numpy()


def frames_of(crystal, count, rng):
    frames = [crystal.copy() for _ in range(count)]
    for frame in frames:
        for site, step in enumerate(rng.normal(size=(len(frame), 3))):
            frame.translate_sites(site, 0.01 * step / np.linalg.norm(step), frac_coords=False)
    return frames


def table_of(structures, y):
    return pd.DataFrame({"structure": [text_of(structure, "poscar") for structure in structures], "y": y})


@both_models
def test_frames_of_forty_crystals_are_scored_as_new_crystals_are(run, model):
    (crystals, energies), rng = real_crystals(), np.random.default_rng(0)
    save(table_of([frame for each in crystals[:40] for frame in frames_of(each, 5, rng)], energies[:40].repeat(5)))
    evaluation = workflows.evaluate_table("t.csv", "y", model=model)
    assert "Found 40 groups" in evaluation.summary.notes[0]
    workflows.train_model("t.csv", "y", "m.npz", model=model, max_sites=8 if model == "sine" else None)
    truth = np.abs(load_model("m.npz").predict(crystals[40:]) - energies[40:]).mean()
    assert truth / 1.5 < evaluation.scores.mae["prediction"] < 1.5 * truth


@both_models
def test_one_trajectory_gets_a_score_and_its_meaning(run, model):
    frames = frames_of(CRYSTALS[0], 20, np.random.default_rng(0))
    save(table_of(frames, [frame.get_distance(0, 1) for frame in frames]).assign(run=[1, 2] * 10))
    result = run(f"evaluate t.csv --target y --model {model} -o held.csv")
    assert all(words in result.stderr for words in ["Found 1 group ", "trajectory", "nothing about other structures"])
    assert np.ptp(pd.read_csv("held.csv").fold.to_numpy().reshape(5, 4), axis=1).max() == 0
    assert "2-fold" in run(f"evaluate t.csv --target y --model {model} --groups run").stdout


@both_models
def test_a_wild_label_is_named_and_spoils_no_score(run, model):
    save(TABLE.assign(y=TABLE.density.mask(TABLE.index == 7, -999)))
    assert "t.csv:9 = -999" in run(f"train t.csv --target y --model {model} -o m.npz").stderr
    result = run(f"evaluate t.csv --target y --model {model} --folds 3")
    assert "t.csv:9 = -999" in result.stderr
    ours, baseline, whole = (float(line.split()[-3]) for line in result.stdout.splitlines()[2:])
    assert ours < baseline / 3 < 1 < 40 < whole


@both_models
@pytest.mark.parametrize("command", ["train -o m.npz", "evaluate --folds 3"])
def test_conflicting_rows_are_named(run, model, command):
    save(pd.concat([TABLE, TABLE[:1].assign(density=3.0)]))
    report = run(f"{command} t.csv --target density --model {model}").stderr
    assert "very different labels" in report
    assert f"t.csv:2 = {TABLE.density[0]:.6g}; t.csv:26 = 3" in report
    assert "grows" not in report


@both_models
@pytest.mark.parametrize("command", ["train -o m.npz", "evaluate --folds 2"])
def test_a_target_that_grows_with_the_cell_is_noticed(run, model, command):
    crystals, energies = (each[:60] for each in real_crystals())
    save(table_of(crystals, (energies - 5) * np.array(list(map(len, crystals)))))
    assert "The target grows with the number of atoms" in run(f"{command} t.csv --model {model}").stderr


@both_models
def test_unseen_elements_get_a_note(run, model):
    save(TABLE)
    printed = run(f"train t.csv --target density --model {model} -o m.npz").stdout
    error, baseline = float(printed.split()[3].rstrip(";")), float(printed.split()[-1])
    assert 0 < error < baseline
    save(pd.DataFrame({"structure": [TABLE.structure[0], poscar(names="Mg O"), "junk"]}), "new.csv")
    table = run("predict new.csv --model m.npz", 1).table()
    assert table.note.notna().tolist() == [False, True, False]
    assert all(words in table.note[1] for words in ["Mg", "O", "not in the training data"])


@pytest.mark.parametrize("option", ["--groups system", "--groups metal", "--fold-column metal"])
def test_chosen_groups_are_held_out_whole(run, option):
    save(TABLE)
    assert "3-fold" in run(f"evaluate t.csv --target density --model sine {option} -o held.csv").stdout
    held = pd.read_csv("held.csv")
    assert held.groupby("fold").formula.nunique().tolist() == [1, 1, 1]


@both_models
def test_a_test_table_is_scored_by_the_model_that_train_makes(run, model):
    save(TABLE[:18])
    save(TABLE[17:], "new.csv")
    result = run(f"evaluate t.csv --target density --model {model} --test new.csv -o held.csv")
    assert "1 held-out rows have one among their training rows" in result.stderr
    held = pd.read_csv("held.csv")
    assert f"rank correlation {spearmanr(held.target, held.prediction)[0]:.3f}" in result.stdout
    assert f"intervals {held.target.between(held.low, held.high).mean():.0%}" in result.stdout
    run(f"train t.csv --target density --model {model} -o m.npz")
    np.testing.assert_allclose(held.prediction, run("predict new.csv --model m.npz").table().prediction, rtol=1e-3)
    save(TABLE.assign(split=["Train"] * 18 + ["Test"] * 6))
    assert "6 rows, test set" in run(f"evaluate t.csv --target density --model {model} --fold-column split").stdout


def test_features_are_computed_once(run, monkeypatch):
    from periodic_cm import SineMatrix
    from periodic_cm.models.crystal import base

    save(TABLE)
    calls, build, transform = [], base.build_graphs, SineMatrix._transform
    monkeypatch.setattr(base, "build_graphs", lambda *given: calls.append("sites") or build(*given))
    monkeypatch.setattr(SineMatrix, "_transform", lambda *given: calls.append("matrix") or transform(*given))
    run("evaluate t.csv --target density --folds 2")
    run("evaluate t.csv --target density --model sine")
    assert calls == ["sites", "matrix", "sites"]


def test_training_resumes_from_its_checkpoint(run, monkeypatch):
    save(TABLE)
    representations.periodic_cm.CrystalRegressor.keywords["learner"] = "network"
    run("train t.csv --target density -o whole.npz")
    write = checkpoint.Checkpoint.save_if_due

    def write_and_stop(self, runs):
        self.saved = -np.inf
        write(self, runs)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint.Checkpoint, "save_if_due", write_and_stop)
        run("train t.csv --target density -o m.npz", 130)
    assert "Resuming from m.npz.checkpoint" in run("train t.csv --target density -o m.npz").stderr
    assert sorted(os.listdir()) == ["m.npz", "t.csv", "whole.npz"]
    np.testing.assert_allclose(*(load_model(name).predict(CRYSTALS) for name in ("m.npz", "whole.npz")), rtol=1e-5)


STUCK = """
import hashlib
from periodic_cm import workflows
from periodic_cm.cli import main

def train_model(**options):
    print(flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)  # compiled code that would run for many minutes

workflows.train_model = train_model
main(["train", "t.csv", "-o", "m.npz"])
"""


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_does_not_wait_for_compiled_code():
    with subprocess.Popen([sys.executable, "-c", STUCK], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            time.sleep(0.1)
            process.send_signal(signal.SIGTERM)  # as Ctrl-C, which a test run in the background ignores
            assert process.wait(60) == 130
            assert b"Interrupted." in process.stderr.read()
        finally:
            process.kill()


@pytest.mark.parametrize("element", ["F", "O"])
def test_a_matrix_model_widens_its_error_bars_for_an_unseen_element(run, element):
    rows = load_mp3938().sample(1200, random_state=0)
    rows = rows[rows.structure.map(len) <= 12]
    has_it = rows.structure.map(lambda crystal: element in crystal.symbol_set)
    for name, part in [("t.csv", rows[~has_it][:200]), ("new.csv", rows[has_it][:60])]:
        save(table_of(part.structure, part.formation_energy_per_atom.to_numpy()), name)
    run("train t.csv --model sine --max-sites 12 -o m.npz")
    new, known = (run(f"predict {name} --model m.npz --keep-columns").table() for name in ("new.csv", "t.csv"))
    assert ((new.prediction - new.y).abs() < 1.645 * new["std"]).mean() >= 0.8
    plain = load_model("m.npz").predict(rows[~has_it].structure[:200], return_std=True)[1]
    np.testing.assert_allclose(known["std"], plain, rtol=1e-3)
