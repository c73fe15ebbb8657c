"""The parts of the benchmark scripts on which their scores rest."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pymatgen.core import Lattice, Structure

from experiments import active_learning, matbench, measured_enthalpy, metals, reproduce, unrelaxed
from experiments.common.benchmarks import Scores, accuracy, add_shared_arguments, rattled
from experiments.common.methods import Method, add_only_argument, chosen, with_kept_rows
from experiments.common.run import start
from periodic_cm.geometry.objects import read_batch


def full_run(folder, *arguments, add=add_shared_arguments):
    return start(None, ["--out", str(folder / "out"), "--cache", str(folder / "cache"), *arguments], add)


def test_two_writers_keep_each_others_rows_and_finished_rows_are_skipped(tmp_path):
    first, second = (Scores(full_run(tmp_path), "scores", ["task", "fold"]) for _ in range(2))
    assert first.wants(task="a", fold=0)
    first.add({"task": "a", "fold": 0, "mae": 1.0})
    second.add({"task": "b", "fold": 1, "mae": 2.0})
    first.add({"task": "a", "fold": 0, "mae": 3.0})
    assert second.read().to_numpy().tolist() == [["a", 0, 3.0], ["b", 1, 2.0]]
    assert list(second.missing("fold", range(3), task="a")) == [1, 2]
    assert Scores(full_run(tmp_path, "--again"), "scores", ["task", "fold"]).wants(task="a", fold=0)


def test_only_replaces_its_rows_and_keeps_the_others(tmp_path):
    run = full_run(tmp_path, "--only", "A", add=add_only_argument)
    methods = [Method("group", name, "KRR", None) for name in "AB"]
    run.save_table("curves", pd.DataFrame([method.columns | {"mae": 1} for method in methods]))
    new = pd.DataFrame([method.columns | {"mae": 2} for method in chosen(run, methods)])
    assert with_kept_rows(run, "curves", new, methods).mae.tolist() == [2, 1]


def test_a_fold_leaves_out_rows_without_a_label():
    frame = pd.DataFrame({"gap_pbe": [1, np.nan, 2, 3], "gap_fold": [0, np.nan, 1, 0]})
    assert [rows.tolist() for rows in matbench.split(matbench.TASKS["mp_rebuilt_gap"], frame, 0)] == [[2], [0, 3]]


def test_the_top_tenth_is_that_of_the_predictions():
    mean = np.arange(20.0)
    truth = np.r_[mean[:-1], -1]
    assert accuracy(truth, mean, mean - 1, mean + 1) == {"mae": 1, "coverage": 0.95, "coverage_top_tenth": 0.5}


def test_the_calibration_error_weights_bins_by_their_rows():
    truth, chances = np.array([1, 0, 0, 0, 1]), np.array([0.25, 0.25, 0.25, 0.25, 0.6])
    assert metals.calibration_error(truth, chances) == pytest.approx(0.4 / 5)


def test_no_id_is_on_both_sides():
    ids = pd.Series(np.arange(30) // 2)
    train, test = measured_enthalpy.split_by_id(ids, 7, 0)
    assert (len(train), len(test)) == (7, 22)
    assert set(ids[train]).isdisjoint(ids[test])


def test_random_choice_needs_the_mean_over_all_orders():
    draws = [places[1] + 1 for places in combinations(range(9), 3)]
    assert active_learning.random_labels(9, 3) == pytest.approx(np.mean(draws))


def test_an_oracle_needs_one_batch_after_the_first():
    y = np.random.default_rng(1).random(2000)
    row = active_learning.search(lambda _, __, others: np.argsort(y[others])[:20], y, 0, 2000)
    assert (row["labels"], row["found"], row["of"]) == (40, 20, 20)


def test_an_unfiltered_guess_takes_any_donor_of_the_same_symmetry_and_counts():
    def cubic(group, a, species, second):
        return Structure.from_spacegroup(group, Lattice.cubic(a), species, [[0, 0, 0], [second] * 3])

    donor = cubic(225, 4.2, ["O", "Mg"], 0.5)
    others = [cubic(216, 5.4, ["Zn", "S"], 0.25), cubic(225, 5.6, ["Na", "Cl"], 0.5), cubic(221, 4, ["Cs", "Cl"], 0.5)]
    guesses, rows = unrelaxed.unfiltered_guesses(read_batch([donor, *others]), np.arange(2), np.arange(2, 4))
    assert rows.tolist() == [2]
    assert guesses.charges.tolist() == [{8: 17, 12: 11}[z] for z in donor.atomic_numbers]
    np.testing.assert_allclose(guesses.lattices[0], donor.lattice.matrix)


def test_rattling_is_by_coordinate(salts):
    batch = read_batch(salts.structures * 20)
    assert (rattled(batch, 0.2).positions - batch.positions).std() == pytest.approx(0.2, rel=0.05)


def test_reproduce_computes_committed_rows_again(tmp_path):
    run = full_run(tmp_path, "--long", "--data", "tables", add=reproduce.add_arguments)
    assert reproduce.own_arguments(run, "metals") == ["--again", "--data", "tables"]
    assert reproduce.own_arguments(run, "pca") == []
