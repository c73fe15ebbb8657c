"""train, predict and evaluate."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from periodic_cm import workflows
from periodic_cm.workflows import load_model

from ..io.samples import MIXED, ROCK_SALT, WATER, poscar, text_of, triclinic, write

CRYSTALS = {f"{seed:03}": triclinic(seed, [("Li", "K", "Cs")[seed % 3], "Cl"]) for seed in range(24)}
DENSITIES = {name: float(crystal.density) for name, crystal in CRYSTALS.items()}
LEARN = "t.xlsx --structures cifs --target density"


@pytest.fixture(autouse=True)
def files(tmp_path, quick):
    for name, crystal in CRYSTALS.items():
        write(tmp_path / "cifs" / f"{name}.cif", text_of(crystal, "cif"))
    pd.DataFrame(reversed(DENSITIES.items()), columns=["Sample", "Density"]).to_excel(tmp_path / "t.xlsx", index=False)


@pytest.mark.parametrize(("option", "kind"), [("", "CrystalRegressor"), ("--model sine", "Pipeline")])
def test_train_then_predict(run, option, kind):
    run(f"train {LEARN} -o model.npz {option}")
    result = run("predict cifs --model model.npz")
    table, model = result.table(), load_model("model.npz")
    assert kind in [base.__name__ for base in type(model).__mro__]
    assert table.columns.tolist() == ["source", "formula", "prediction", "std", "error", "note"]
    assert np.corrcoef(table.prediction, list(DENSITIES.values()))[0, 1] > 0.95  # joined by id, not by order
    assert table.prediction.tolist() == pytest.approx(model.predict(list(CRYSTALS.values())), rel=1e-4)
    assert "density, learned from 24 structures of t.xlsx" in result.stderr


def test_training_reports_the_rows_that_it_leaves_out(run):
    write(Path("cifs/003.cif"), MIXED)
    os.remove("cifs/004.cif")
    report = run(f"train {LEARN} -o model.npz", 1).stderr
    assert all(words in report for words in ["Trained on 22", "--disorder average", "matches the id '004'"])
    assert "Trained on 23" in run(f"train {LEARN} -o model.npz --disorder average", 1).stderr
    assert run("predict cifs/003.cif --model model.npz").table().prediction.notna().all()


def test_a_matrix_model_refuses_only_the_cells_that_are_too_large(run):
    run(f"train {LEARN} -o model.npz --model sine")
    write(Path("big.vasp"), text_of(triclinic(), "poscar"))
    table = run("predict big.vasp cifs/000.cif --model model.npz", 1).table()
    assert table.prediction.notna().tolist() == [False, True]
    assert "max_sites=2" in table.error[0]
    assert "--max-sites" not in table.error[0]


def test_a_folder_of_cgcnn_needs_no_options(run):
    pd.Series(DENSITIES).to_csv("cifs/id_prop.csv", header=False)
    assert "Trained on 24" in run("train cifs/id_prop.csv -o model.npz --model sine").stderr
    table = run("predict cifs/id_prop.csv --model model.npz --keep-columns").table()
    assert table.target.tolist() == pytest.approx(list(DENSITIES.values()))
    assert np.corrcoef(table.prediction, table.target)[0, 1] > 0.95


def test_extensive_targets_double_with_the_cell(run):
    run(f"train {LEARN} -o model.npz --extensive")
    write(Path("double.vasp"), text_of(CRYSTALS["000"] * (2, 1, 1), "poscar"))
    single, double = run("predict cifs/000.cif double.vasp --model model.npz").table().prediction
    assert double == pytest.approx(2 * single, rel=1e-4)


@pytest.mark.parametrize("model", ["environment", "sine"])
def test_evaluate_scores_held_out_rows_beside_the_median(run, model):
    printed = run(f"evaluate {LEARN} --model {model} --folds 3 -o held.csv").stdout.splitlines()
    held = pd.read_csv("held.csv", dtype={"id": str})
    assert held.target.tolist() == pytest.approx([DENSITIES[name] for name in held.id])
    for baseline, fold in held.groupby("baseline"):
        assert baseline == pytest.approx(held.drop(fold.index).target.median())
    errors = held[["prediction", "baseline"]].sub(held.target, axis=0).abs().mean()
    assert [float(line.split()[-3]) for line in printed[2:]] == pytest.approx(errors.tolist(), rel=1e-3)
    assert errors.prediction < errors.baseline / 3
    assert imread("t.parity.png").std() > 0


def test_evaluate_cannot_learn_noise(tmp_path):
    noise = np.random.default_rng(0).normal(size=len(CRYSTALS))
    pd.DataFrame({"id": list(CRYSTALS), "y": noise}).to_csv(tmp_path / "t.csv")
    scores = workflows.evaluate_table(tmp_path / "t.csv", "y", structures=tmp_path / "cifs", model="sine").scores
    assert scores.mae["prediction"] > 0.7 * scores.mae["baseline"]


def test_copies_of_a_crystal_are_held_out_together(tmp_path):
    noise, crystals = np.random.default_rng(0).normal(size=len(CRYSTALS)), list(CRYSTALS.values())
    texts = [text_of(c, "cif") for c in crystals] + [text_of(c * (2, 1, 1), "poscar") for c in crystals]
    pd.DataFrame({"structure": texts, "y": np.tile(noise, 2)}).to_csv(tmp_path / "t.csv")
    evaluation = workflows.evaluate_table(tmp_path / "t.csv", "y", model="sine")
    np.testing.assert_allclose(*evaluation.rows.prediction.to_numpy().reshape(2, -1), atol=1e-3)
    assert evaluation.scores.mae["prediction"] > 0.7 * evaluation.scores.mae["baseline"]
    pd.DataFrame({"structure": texts[:2] * 5, "y": noise[:10]}).to_csv(tmp_path / "t.csv")
    with pytest.raises(ValueError, match="2 different crystals"):
        workflows.evaluate_table(tmp_path / "t.csv", "y", model="sine")


def test_evaluate_without_a_table_prints_ours_beside_the_paper(run, monkeypatch):
    monkeypatch.setattr(workflows, "evaluate_bundled", partial(workflows.evaluate_bundled, n_train=150), raising=False)
    rows = [line.split()[:4] for line in run("evaluate").stdout.splitlines()[3:10]]
    assert [row[0] for row in rows] == [*np.repeat(["sine", "ewald", "extended"], 2), "environment"]
    assert [row[3] for row in rows[::2]] == ["0.37", "0.49", "0.64", "-"]
    errors = [float(row[2]) for row in rows]
    assert 0 < errors[-1] < min(errors[:-1]) <= max(errors) < 1.3


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"train {LEARN} -o t.xlsx", "would replace the input"),
        (f"train {LEARN} -o cifs/001.cif", "would replace the input"),
        (f"evaluate {LEARN} -o t.xlsx", "would replace the input"),
        (f"train {LEARN} -o no/model.npz", "does not exist"),
        ("train t.xlsx --target density -o model.npz", "--structures"),
        ("train t.xlsx --structures cifs --target gap -o model.npz", "the columns are 'Sample', 'Density'"),
        ("train t.xlsx --structures cifs/000.cif --target density -o model.npz", "1 of 24 rows are usable"),
        (f"evaluate {LEARN} --plot a.bmp", ".png"),
        ("evaluate t.xlsx", "--structures"),
        ("evaluate --target y", "needs a TABLE"),
        ("predict cifs --model t.xlsx", "t.xlsx"),
        ("predict cifs --model gone.npz", "gone.npz"),
    ],
)
def test_nothing_is_written_after_an_error(run, line, cause):
    assert cause in run(line, 2).stderr
    assert sorted(os.listdir()) == ["cifs", "t.xlsx"]


def test_the_bundled_model_knows_salt_and_says_what_it_learned(run):
    write(Path("NaCl.cif"), ROCK_SALT)
    write(Path("POSCAR"), poscar())
    result = run("predict NaCl.cif POSCAR")
    conventional, primitive = result.table().prediction
    assert conventional == pytest.approx(primitive, abs=1e-4)
    assert conventional == pytest.approx(-411.2 / 96.485 / 2, abs=0.25)  # the measured enthalpy of formation
    assert all(words in result.stderr for words in ["formation energy", "eV/atom", "110,218", "Materials Project"])


def test_one_crystal_in_four_formats_has_one_prediction(run):
    for kind in ("cif", "poscar", "extxyz", "json"):
        write(Path("one", f"a.{kind}"), text_of(triclinic(), kind))
    table = run("predict one").table()
    assert len(table) == 4
    assert np.ptp(table[["prediction", "std"]].to_numpy(), axis=0).max() < 1e-5


def test_the_bundled_model_refuses_what_it_cannot_judge(run):
    for name, text in {"1.xyz": WATER, "2.cif": MIXED, "3.cif": ROCK_SALT}.items():
        write(Path("odd", name), text)
    assert run("predict odd", 1).table().prediction.notna().tolist() == [False, False, True]
    assert run("predict odd --disorder average", 1).table().prediction.notna().tolist() == [False, True, True]


def test_the_bundled_model_is_unsure_of_an_element_that_it_never_saw(run):
    write(Path("salt.vasp"), poscar())
    write(Path("odd.vasp"), poscar(names="Cf At"))
    salt, odd = run("predict salt.vasp odd.vasp").table()["std"]
    assert odd > 2 * salt
