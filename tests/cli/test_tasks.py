"""Classes, several targets, weights, further columns and single sites, from the command line."""

import os

import ase.io
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from pymatgen.io.ase import AseAtomsAdaptor
from sklearn.metrics import roc_auc_score

from periodic_cm.workflows import load_model

from ..io.samples import text_of, triclinic

METALS = "Li", "K", "Cs"
CRYSTALS = [triclinic(seed, [METALS[seed % 3], "Cl"]) for seed in range(24)]
TABLE = pd.DataFrame(
    {
        "structure": [text_of(crystal, "poscar") for crystal in CRYSTALS],
        "density": [float(crystal.density) for crystal in CRYSTALS],
        "mass": [float(crystal.composition.weight) for crystal in CRYSTALS],
        "metal": METALS * 8,
    }
)
HEAVY = TABLE.metal == "Cs"
pytestmark = pytest.mark.usefixtures("quick")


def save(table, name="t.csv"):
    table.to_csv(name, index=False)


@pytest.mark.parametrize("labels", [TABLE.metal, HEAVY, HEAVY.astype(int)], ids=["text", "booleans", "flags"])
def test_classes_are_seen_and_predicted_with_probabilities(run, labels):
    save(TABLE[["structure"]].assign(y=labels))
    assert "0.0% wrong; a constant guess" in run("train t.csv -o m.npz").stdout
    table, names = run("predict t.csv --model m.npz").table(), [f"p_{label}" for label in sorted(set(labels))]
    assert table.columns.tolist() == ["source", "formula", "prediction", *names, "error", "note"]
    assert table.prediction.tolist() == labels.tolist()
    np.testing.assert_allclose(table[names].sum(axis=1), 1)


def test_an_option_decides_what_whole_numbers_are(run):
    save(TABLE.assign(flag=HEAVY.astype(int), period=[2, 4, 6] * 8))
    assert "MAE" in run("train t.csv --target flag --kind numbers -o m.npz").stdout
    run("train t.csv --target period --kind classes -o m.npz")
    assert load_model("m.npz").classes_.tolist() == ["2", "4", "6"]


def test_classes_are_scored_by_auc_and_confusion(run):
    labels = np.where(HEAVY ^ (TABLE.index < 3), "heavy", "light").astype(object)
    labels[[5, 6]] = "rare"
    save(TABLE.assign(y=labels))
    lines = run("evaluate t.csv --target y --folds 3 -o held.csv").stdout.splitlines()
    held = pd.read_csv("held.csv")
    auc = roc_auc_score(labels, held[["p_heavy", "p_light", "p_rare"]], multi_class="ovr")
    accuracy, _, printed = map(float, lines[2].split()[1:])
    assert (accuracy, printed) == pytest.approx(((held.prediction == labels).mean(), auc), abs=1e-3)
    assert lines[-2].split() == [
        "light",
        *(str(sum((labels == "light") & (held.prediction == c))) for c in lines[-4].split()),
    ]
    assert imread("t.parity.png").std() > 0


@pytest.mark.parametrize("model", ["environment", "sine"])
def test_several_targets_are_all_learned(run, model):
    save(TABLE.assign(mass=TABLE.mass.mask(TABLE.index < 4)))
    status = int(model == "sine")  # which lists the rows with a gap
    printed = run(f"train t.csv --target density --target mass --model {model} -o m.npz", status).stdout
    assert [line.split(":")[0] for line in printed.splitlines()] == ["density", "mass"]
    table = run("predict t.csv --model m.npz").table()
    np.testing.assert_allclose(table[["prediction_density", "prediction_mass"]], TABLE[["density", "mass"]], rtol=0.3)
    printed = run(f"evaluate t.csv --target density --target mass --model {model} --folds 2 -o h.csv", status).stdout
    assert "mass: 20 rows" in printed
    np.testing.assert_allclose(pd.read_csv("h.csv").target_mass[4:], TABLE.mass[4:])


@pytest.mark.parametrize("model", ["environment", "sine"])
def test_rows_of_weight_zero_teach_nothing(run, model):
    save(TABLE.assign(density=TABLE.density + 3 * (TABLE.index < 9), w=1.0 * (TABLE.index >= 9)))
    run(f"train t.csv --target density --weight w --model {model} -o m.npz")
    assert (run("predict t.csv --model m.npz").table().prediction - TABLE.density).abs().max() < 0.8
    assert "15 rows" in run(f"evaluate t.csv --target density --weight w --model {model} --folds 2").stdout


def test_further_columns_are_learned_and_needed(run):
    rows = pd.concat([TABLE.assign(T=t, method=m) for t, m in [(100, "relaxed"), (500, "fixed"), (900, "relaxed")]])
    rows = rows.assign(y=rows.density + rows["T"] / 200)
    save(rows)
    run("train t.csv --target y --with T --with method -o m.npz")
    new = rows.rename(columns={"T": "t"}).assign(method=rows.method.str.upper()).reset_index(drop=True)
    save(new.assign(t=new.t.mask(new.index == 1)), "new.csv")
    table = run("predict new.csv --model m.npz", 1).table()
    assert table.error.dropna().to_dict() == {1: "'T' is empty; fill it in, or remove the row"}
    assert (table.prediction - new.y).abs().mean() < 0.3
    save(TABLE, "bare.csv")
    assert "needs the column 'T'" in run("predict bare.csv --model m.npz", 2).stderr
    run("evaluate t.csv --target y --with T --folds 2 -o held.csv")
    assert np.ptp(pd.read_csv("held.csv").fold.to_numpy().reshape(3, -1), axis=0).max() == 0


def test_a_per_atom_column_is_a_target_for_each_site(run):
    frames = [AseAtomsAdaptor.get_atoms(crystal) for crystal in CRYSTALS]
    for atoms in frames:
        atoms.arrays["shift"] = atoms.numbers + 0.1 * atoms.get_volume() ** (1 / 3)
        atoms.arrays["push"] = atoms.positions
    truth = np.concatenate([atoms.arrays["shift"] for atoms in frames])
    frames[0].arrays["shift"][0] = np.nan
    ase.io.write("t.extxyz", frames)
    run("train t.extxyz --target shift -o m.npz")
    table = run("predict t.extxyz gone.cif --model m.npz", 1).table()
    assert table[["site", "element"]][:4].to_numpy().tolist() == [[1, "Li"], [2, "Cl"], [1, "K"], [2, "Cl"]]
    np.testing.assert_allclose(table.prediction, [*truth, np.nan], atol=1)
    assert "47 sites" in run("evaluate t.extxyz --target shift --folds 2 -o held.csv").stdout
    held = pd.read_csv("held.csv")
    np.testing.assert_allclose(held.target[1:], truth[1:])
    assert (held.prediction - truth).abs().mean() < 1
    assert "is a vector" in run("train t.extxyz --target push -o m.npz", 2).stderr


def test_an_unrelaxed_model_ignores_the_scale(run):
    save(TABLE)
    run("train t.csv --target density --unrelaxed -o m.npz")
    larger = CRYSTALS[0].copy().scale_lattice(1.3 * CRYSTALS[0].volume)
    assert np.ptp(load_model("m.npz").predict([CRYSTALS[0], larger])) < 1e-3
    assert "24 rows" in run("evaluate t.csv --target density --unrelaxed --folds 2").stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--target lone", "the class 'Rb' has only one row, t.csv:5"),
        ("--target density --weight w", "the weight of t.csv:3 is negative"),
        ("--target density --target metal", "'metal' holds classes"),
        ("--target density --with Density", "is the target"),
        ("--target density --with pressure", "no column 'pressure'"),
        ("--target density --with mass --model sine", "only the environment model"),
        ("--target metal --model sine", "only the environment model"),
        ("--target density --unrelaxed --model sine", "only the environment model"),
        ("--target metal --extensive", "holds classes"),
        ("--target typed", "not a finite number"),
    ],
)
@pytest.mark.parametrize("command", ["train -o m.npz", "evaluate"])
def test_errors_name_the_cause(run, command, options, cause):
    lone, typed = TABLE.metal.mask(TABLE.index == 3, "Rb"), TABLE.density.astype(str) + " g/cc"
    save(TABLE.assign(lone=lone, typed=typed, w=np.where(TABLE.index == 1, -1, 1)))
    assert cause in run(f"{command} t.csv {options}", 2).stderr
    assert os.listdir() == ["t.csv"]


def test_conditions_are_predicted_as_they_were_read_in_training(run):
    rows = pd.concat([TABLE[:8].assign(T=t, phase=phase) for t, phase in [(1, "T"), (600, "H"), (1200, "T")]])
    save(rows.assign(y=rows.density + rows["T"] / 200))
    run("train t.csv --target y --with T --with phase -o m.npz")
    for name, cell, separator in [("a.csv", "1200", ","), ("b.csv", "1.200", ";"), ("c.csv", "1.200,5", ";")]:
        TABLE[:1].assign(T=cell, phase="T").to_csv(name, sep=separator, index=False)
    table = run("predict a.csv b.csv c.csv --model m.npz", 1).table()
    assert table.error.dropna().to_dict() == {1: "'T' is '1.200', which may be 1.2 or 1200; say which with --decimal"}
    assert run("predict b.csv --model m.npz --decimal ,").table().prediction[0] == pytest.approx(table.prediction[0])


def test_a_test_table_has_the_classes_of_the_training_table(run):
    save(TABLE[:18].assign(y=HEAVY.astype(float)))
    save(TABLE[18:].assign(y=HEAVY.astype(float)), "new.csv")
    run("evaluate t.csv --target y --test new.csv -o held.csv")
    held = pd.read_csv("held.csv", dtype=str)
    assert held.prediction.tolist() == held.target.tolist() == ["0", "0", "1"] * 2
