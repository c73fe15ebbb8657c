"""Tables as a batch beside their columns."""

import numpy as np
import pandas as pd
import pytest
from pymatgen.core import IStructure

from periodic_cm import EnvironmentFingerprint, SineMatrix
from periodic_cm.io import InputError, frames, read_dataset, read_structures

from .samples import MIXED, WATER, cif, poscar, text_of, triclinic, write


@pytest.mark.parametrize("kind", [SineMatrix, EnvironmentFingerprint])
def test_a_batch_has_the_features_of_the_objects_and_builds_none(tmp_path, monkeypatch, kind):
    texts = [text_of(triclinic(seed), form) for seed, form in enumerate(["cif", "poscar", "json", "extxyz"])] + [MIXED]
    pd.DataFrame({"structure": texts}).to_parquet(tmp_path / "t.parquet")
    featurizer = kind(disorder="average")
    expected = featurizer.fit_transform(read_structures(tmp_path / "t.parquet").structure)
    monkeypatch.setattr(frames, "_CHUNK_ROWS", 2)
    monkeypatch.delattr(IStructure, "__init__")
    batch = read_dataset(tmp_path / "t.parquet").batch
    np.testing.assert_allclose(featurizer.transform(batch), expected, atol=1e-8)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_each_kind_of_column(tmp_path, name):
    table = pd.DataFrame(
        {
            "structure": [poscar()] * 4 + ["junk"],
            "a": [1.5, None, None, 2, 1],
            "b": [None, 2.5, None, 3, 1],
            "Metal": [True, False, True, False, True],
            "kind": ["Oxide", "oxide", "halide", "007", "x"],
            "weight": [1, 2, 3, None, 1],
            "fold": [0, None, 1, 1, 1],
            "formula": ["Na", "K", None, "K", "K"],
            "shift": [[1.5, None]] * 5,
        }
    )
    (table.to_csv if name == "t.csv" else table.to_parquet)(tmp_path / name)
    options = {
        "numbers": ["weight"],
        "labels": ["metal", "kind"],
        "per_site": ["shift"],
        "columns": ["fold", "formula"],
    }
    data = read_dataset(tmp_path / name, ["a", "b"], **options)
    causes = ["'a' in row", "'weight' in row", "neither a structure"]
    assert all(cause in error for cause, error in zip(causes, data.frame.error[2:], strict=True))
    assert data.batch.sizes.tolist() == [2, 2, 0, 0, 0]
    assert data.frame.kind.tolist() == ["Oxide", "Oxide", "halide", "007", "x"]
    batch, frame = data.usable()
    assert (len(batch), frame.metal.tolist(), frame.input_formula.tolist()) == (2, [True, False], ["Na", "K"])
    np.testing.assert_array_equal(frame[["a", "b", "weight", "fold"]], [[1.5, np.nan, 1, 0], [np.nan, 2.5, 2, np.nan]])
    np.testing.assert_array_equal(frame["shift"][1], [1.5, np.nan])


def test_a_word_among_targets_is_no_gap(tmp_path):
    pd.DataFrame({"structure": poscar(), "a": ["<0.1", "n/a"], "b": 1}).to_csv(tmp_path / "t.csv")
    assert read_dataset(tmp_path / "t.csv", ["a", "b"]).frame.error.notna().tolist() == [True, False]


def test_per_atom_arrays_and_ids_of_extended_xyz(tmp_path):
    frame = "2\nid=007 Properties=species:S:1:pos:R:3:shift:R:1:forces:R:3\nH 0 0 0 1.5 1 2 3\nF 0 0 1 nan 4 5 6\n"
    path = write(tmp_path / "a.xyz", frame + WATER)
    found = read_dataset(path, per_site=["shift", "forces"]).frame
    np.testing.assert_array_equal(found["shift"][0], [1.5, np.nan])
    assert (found.id[0], found.forces[0].shape, found.error[1]) == ("007", (2, 3), "'shift' in row 2 is empty")
    assert "for each site" in read_dataset(path, ["shift"]).frame.error[0]
    assert read_dataset(write(tmp_path / "t.csv", "id,y\n007,1\n"), ["y"], structures=path).frame.formula[0] == "HF"
    with pytest.raises(InputError, match="no column 'gap'"):
        read_dataset(path, ["gap"])


@pytest.mark.parametrize("line", ["s{},{}.5", "s{}.cif,{}.5", "s{};{},5", "s{}\t{}.5", "s{},{}.5,"])
def test_a_table_without_a_header_keeps_its_first_row(tmp_path, line):
    for number, name in enumerate(["Li", "Na", "K"]):
        write(tmp_path / f"s{number}.cif", cif([f"{name}1 0 0 0"]))
    title = "Exported in May,\n" if line.endswith(",") else ""
    path = write(tmp_path / "id_prop.csv", title + "\n".join(line.format(number, number) for number in range(3)))
    for frame in (
        read_dataset(source, None, structures=s).frame
        for source, s in [(path, None), (path, tmp_path), (tmp_path, None)]
    ):
        assert (frame.formula.tolist(), frame.target.tolist()) == (["Li", "Na", "K"], [0.5, 1.5, 2.5])
    with pytest.raises(InputError, match="the columns are 'id', 'target'"):
        read_dataset(path, ["0.5"])


@pytest.mark.parametrize("first", ["s0,", "s0", "s0.cif,", "Gaps of May\ns0,", "s0,nan"])
def test_a_table_without_a_header_keeps_a_first_row_that_has_no_value(tmp_path, first):
    for number, name in enumerate(["Li", "Na", "K"]):
        write(tmp_path / f"s{number}.cif", cif([f"{name}1 0 0 0"]))
    frame = read_dataset(write(tmp_path / "id_prop.csv", f"{first}\ns1,1.5\ns2,2.5\n"), None).frame
    assert (frame.error.notna().tolist(), frame.target.tolist()[1:]) == ([True, False, False], [1.5, 2.5])


def test_one_structure_may_serve_several_rows_only_on_request(tmp_path):
    write(tmp_path / "a.vasp", poscar())
    path = write(tmp_path / "t.csv", "file,T,y\na.vasp,300,1\na.vasp,600,2\n")
    assert len(read_dataset(path, ["y"]).batch.errors) == 2
    assert not read_dataset(path, ["y"], numbers=["T"], repeats=True).batch.errors
    with pytest.raises(InputError, match="--target; there are 'T', 'y'"):
        read_dataset(path, None)


@pytest.mark.parametrize("cells", [["1.200", "1.500"], ["1,200", "1,500"]])
@pytest.mark.parametrize("role", [{"columns": ["T"]}, {"targets": ["T"], "target_kind": "any"}])
def test_numbers_with_a_doubtful_mark_are_not_categories(tmp_path, cells, role):
    pd.DataFrame({"structure": poscar(), "T": cells * 2}).to_csv(tmp_path / "t.csv", sep=";")
    assert read_dataset(tmp_path / "t.csv", **role).frame.error.str.contains("--decimal").tolist() == [True] * 4


def test_columns_of_one_name_do_not_hide_each_other(tmp_path):
    write(tmp_path / "a.vasp", poscar())
    with pytest.raises(InputError, match=r"--target; there are 'y', 'y \(column 3\)'"):
        read_dataset(write(tmp_path / "t.csv", "file,y,y\na.vasp,1,2\n"), None)
