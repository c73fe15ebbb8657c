"""The files of simulation codes, and the JSON of other databases."""

import bz2
import json
import lzma
import pickle

import ase.io
import numpy as np
import pandas as pd
import pytest
from pymatgen.core import Lattice, Structure

from periodic_cm.io import read_dataset, read_structures, read_table
from periodic_cm.io.structures import other_formats

from .calculations import TEXTS, WITH_ENERGY, extended_xyz, frames, write_database
from .samples import assert_same, poscar, read_one, text_of, triclinic, write

CSCL = Structure(Lattice.cubic(4.1), ["Cs", "Cl"], [[0, 0, 0], [0.5, 0.5, 0.5]])


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize(("ending", "pack"), [("", bytes), (".bz2", bz2.compress), (".xz", lzma.compress)])
def test_each_code(tmp_path, name, ending, pack):
    row = read_one(tmp_path / (name + ending), pack(TEXTS[name].encode()))
    assert row.error is None
    assert_same(row.structure, CSCL)
    if name in WITH_ENERGY:
        assert read_table(tmp_path / (name + ending), "energy").target.tolist() == pytest.approx([-6.5])


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_cut_anywhere_ends_in_a_row(tmp_path, name):
    lines = TEXTS[name].splitlines(keepends=True)
    for stop in range(1, len(lines)):
        row = read_one(tmp_path / name, "".join(lines[:stop]))
        assert row.error or name in ("a.cell", "geometry.in") or row.formula == "CsCl"


def test_content_decides_where_the_name_misleads(tmp_path):
    assert_same(read_one(tmp_path / "a.xyz", TEXTS["geometry.in"]).structure, CSCL)
    assert_same(read_one(tmp_path / "run.txt", TEXTS["OUTCAR"]).structure, CSCL)


@pytest.mark.parametrize("name", ["a.traj", "postgres@1.db", "a.extxyz"])
def test_frames_with_keys_are_a_table(tmp_path, name):
    path = tmp_path / name
    write_database(path, 3) if name.endswith("db") else ase.io.write(path, list(frames(3)))
    batch, frame = read_dataset(path, ["Energy", "gap"], per_site=["charges" if name != "a.extxyz" else "charge"])
    assert (frame.Energy.tolist(), frame.gap.tolist()) == ([-6.5, -5.5, -4.5], [5, 4, 3])
    assert frame.iloc[2, -1].tolist() == [0.8, -0.8]
    assert batch.lattices[:, 0, 0] == pytest.approx([4.1, 4.2, 4.3])


def test_a_folder_of_calculations_is_a_table(tmp_path):
    write(tmp_path / "runs/a/OUTCAR", TEXTS["OUTCAR"])
    write(tmp_path / "runs/b/vasprun.xml", TEXTS["vasprun.xml"])
    assert read_table(tmp_path / "runs", "energy").target.tolist() == [-6.5, -6.5]
    assert read_table(write(tmp_path / "t.csv", "id,y\nb,1\n"), "y", tmp_path / "runs").formula.tolist() == ["CsCl"]
    write(tmp_path / "runs/a/CONTCAR", poscar())
    assert read_structures(tmp_path / "runs").formula.tolist() == ["NaCl", "CsCl"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.res", TEXTS["a.res"].replace("LATT -1", "LATT 2"), "symmetry"),
        ("a.res", TEXTS["a.res"].replace("SFAC", "SYMM -X, Y, -Z\nSFAC"), "symmetry"),
        ("a.cell", TEXTS["a.cell"].replace("Cs 0 0 0", "Cs 0 0 0 MIXTURE:( 1 0.5)"), "mixed sites"),
        ("a.res", TEXTS["a.res"].replace("0.5 1.0", "0.5 0.5"), "fully occupied"),
        ("a.traj", b"PickleTrajectory" + pickle.dumps({}), "another format"),
        ("a.db", b"junk", "another format"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_refuses(tmp_path, name, content, cause):
    assert cause in read_one(tmp_path / name, content).error


def test_the_limit_holds_for_what_a_file_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr(other_formats, "MAX_FILE_BYTES", 10_000)
    assert "holds more than" in read_one(tmp_path / "OUTCAR.bz2", bz2.compress(b" " * 20_000)).error


def test_a_pack_of_res_files_gives_a_row_each(tmp_path):
    pack = write(tmp_path / "all.res", TEXTS["a.res"] + TEXTS["a.res"].replace("Cs", "Rb"))
    assert read_structures(pack).formula.tolist() == ["CsCl", "RbCl"]


def _jarvis(crystal, cartesian):
    coordinates = crystal.cart_coords if cartesian else crystal.frac_coords
    matrix, names = crystal.lattice.matrix.tolist(), [site.specie.symbol for site in crystal]
    return {"lattice_mat": matrix, "coords": coordinates.tolist(), "elements": names, "cartesian": cartesian}


def _optimade(crystal, name):
    names = [site.specie.symbol for site in crystal]
    attributes = {
        "lattice_vectors": crystal.lattice.matrix.tolist(),
        "cartesian_site_positions": crystal.cart_coords.tolist(),
        "species_at_sites": [f"{symbol}_a" for symbol in names],
        "species": [{"name": f"{s}_a", "chemical_symbols": [s], "concentration": [1.0]} for s in set(names)],
        "dimension_types": [1, 1, 1],
    }
    return {"id": name, "type": "structures", "attributes": attributes | {"y": 2.0}}


@pytest.mark.parametrize(
    "document",
    [
        [{"jid": f"s{seed}", "atoms": _jarvis(triclinic(seed), bool(seed)), "y": 2} for seed in range(2)],
        {"data": [_optimade(triclinic(seed), f"s{seed}") for seed in range(2)], "meta": {}},
        {"data": _optimade(triclinic(0), "s0"), "meta": {}},
    ],
)
def test_jarvis_and_optimade(tmp_path, document):
    path = write(tmp_path / "t.json.bz2", bz2.compress(json.dumps(document).encode()))
    assert read_table(path, "y").target.eq(2).all()
    for frame in (read_table(path, "y"), read_structures(path)):
        for seed, row in enumerate(frame.itertuples()):
            assert row.id == f"s{seed}"
            assert_same(row.structure, triclinic(seed))


def test_a_dataframe_saved_with_to_csv(tmp_path):
    crystals = [triclinic(0), triclinic(1)]
    dictionaries = [crystals[0].as_dict(), crystals[1].as_dict() | {"note": ("it's (odd)", np.float64(1), None)}]
    pd.DataFrame({"structure": dictionaries}).to_csv(tmp_path / "t.csv")
    for found, expected in zip(read_structures(tmp_path / "t.csv").structure, crystals, strict=True):
        assert_same(found, expected)
    for cells in (crystals, list(map(str, crystals)), list(map(repr, crystals))):
        pd.DataFrame({"structure": pd.Series(cells, dtype=object)}).to_csv(tmp_path / "t.csv")
        assert read_structures(tmp_path / "t.csv").error.str.contains(r"to_json\(\)").tolist() == [True, True]


def test_utf16_files(tmp_path):
    for kind in ("poscar", "cif", "extxyz"):
        assert_same(
            read_one(tmp_path / f"a.{kind}", text_of(triclinic(), kind).encode("utf-16")).structure, triclinic()
        )


@pytest.mark.parametrize(("numbers", "volumes"), [([2, 3, 1], [1, 2, 0]), ([0, 2], [0, 2]), ([3], [2]), ([1, 2], None)])
def test_frame_numbers_count_from_0_or_1(tmp_path, numbers, volumes):
    run = write(tmp_path / "run.xyz", extended_xyz(3))
    table = write(tmp_path / "t.csv", "Frame,y\n" + "".join(f"{number},0.5\n" for number in numbers))
    if volumes is None:
        with pytest.raises(ValueError, match="from 0 or from 1"):
            read_dataset(table, ["y"], structures=run)
    else:
        lattices = read_dataset(table, ["y"], structures=run).batch.lattices
        assert lattices[:, 0, 0] == pytest.approx([4.1 + step / 10 for step in volumes])


def test_a_trajectory_that_announces_any_length_asks_for_no_such_memory(tmp_path):
    ase.io.write(path := tmp_path / "a.traj", list(frames(2)))
    data = path.read_bytes()
    for at in (32, data.index(b'{"version"') - 8, data.rindex(b'{"positions') - 8):  # the frames; their lengths
        errors = read_structures(write(path, data[:at] + (2**56).to_bytes(8, "little") + data[at + 8 :])).error
        assert "MemoryError" not in "".join(errors.dropna())
