"""``mp_benchmark --data``."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
from pymatgen.core import Structure

from experiments import mp_benchmark
from experiments.common.run import start


def chosen(*argv):
    return mp_benchmark.chosen_data(start(None, [str(word) for word in argv], mp_benchmark.add_arguments))[0]


def assert_targets_match(data):
    np.testing.assert_allclose([1 / structure.lattice.a for structure in data.structures], data.y)


@pytest.fixture
def table(tmp_path, salts):
    texts = [structure.to(fmt="poscar") for structure in (*salts.structures, salts.structures[0] * 2)]
    pd.DataFrame({"structure": [*texts, "junk"], "gap": [*salts.y, 1, 1]}).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_targets_stay_with_their_structures(table, capsys):
    data = chosen("--data", table, "--target", "gap", "--max-rows", 21, "--max-sites", 8)
    assert_targets_match(data)
    assert (len(data.y), data.n_train) == (21, 16)
    printed = capsys.readouterr().out
    assert "1 of 42 rows: they could not be read" in printed
    assert "1 of 41 rows: more than --max-sites 8" in printed


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--target", "gap", "--max-sites", 1], "0 usable rows"),
        (["--target", "energy"], "energy"),
        (["--target", "gap", "--max-rows", 10**6], "--max-rows must be"),
    ],
)
def test_an_unusable_table_is_refused_with_the_cause(table, argv, message):
    with pytest.raises(SystemExit, match=message):
        chosen("--data", table, *argv)


def test_a_tables_options_need_the_table():
    with pytest.raises(SystemExit, match="--max-rows describes the table of --data"):
        chosen("--max-rows", 100)


def test_a_matbench_file_is_read_and_rows_that_a_method_refuses_are_left_out(tmp_path, salts, capsys):
    lattice = salts.structures[0].lattice
    alloy = Structure(lattice, [{"Cu": 0.5, "Au": 0.5}], [[0, 0, 0]])
    overlapping = Structure(lattice, ["Cs", "Cl"], [[0, 0, 0], [1, 0, 0]])
    charged = [structure.copy().add_oxidation_state_by_element({"Cs": 1, "Cl": -1}) for structure in salts.structures]
    rows = [[s.as_dict(), y] for s, y in zip([alloy, overlapping, *charged], [9, 9, *salts.y], strict=True)]
    content = {"index": list(range(len(rows))), "columns": ["structure", "e_form"], "data": rows}
    path = tmp_path / "matbench_task.json.gz"
    path.write_bytes(gzip.compress(json.dumps(content).encode()))
    data = chosen("--data", path, "--target", "e_form")
    assert_targets_match(data)
    assert [structure.species for structure in data.structures] == [each.species for each in salts.structures]
    printed = capsys.readouterr().out
    assert "Left out 1 of 42 rows: they could not be read" in printed
    assert "Left out 1 of 41 rows: they cannot be featurized" in printed


def test_the_structure_column_can_be_chosen(tmp_path, salts):
    texts = [structure.to(fmt="poscar") for structure in salts.structures]
    pd.DataFrame({"initial": texts[::-1], "relaxed": texts, "gap": salts.y}).to_csv(tmp_path / "t.csv", index=False)
    assert_targets_match(chosen("--data", tmp_path / "t.csv", "--target", "gap", "--structure-column", "relaxed"))
