"""POSCAR, xyz and pymatgen JSON, and how files are found."""

import gzip
import json
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymatgen.core import Molecule, Structure

from periodic_cm.io import read_dataset, read_structures
from periodic_cm.io.structures.entries import inline_entries

from .samples import ROCK_SALT, WATER, assert_same, poscar, read_one, text_of, triclinic, write

NAMES = {"cif": "a.CIF", "poscar": "CONTCAR.relax.2", "extxyz": "a.xyz", "json": "a.json"}


@pytest.mark.parametrize("kind", NAMES)
def test_plain_gzipped_and_unnamed_files_give_the_crystal(tmp_path, kind):
    text = text_of(triclinic(), kind)
    for name, content in [(NAMES[kind], text), (NAMES[kind] + ".gz", gzip.compress(text.encode())), ("a.txt", text)]:
        assert_same(read_one(tmp_path / name, content).structure, triclinic())


@given(st.integers(0, 10**6), st.sampled_from(list(NAMES)))
def test_any_crystal_survives_any_format(seed, kind):
    crystal = triclinic(seed)
    (entry,) = inline_entries("", text_of(crystal, kind))
    assert_same(entry.parse().pymatgen(), crystal)


@pytest.mark.parametrize(
    "text",
    [
        poscar(scale="-60"),
        poscar(scale="2", mode="Cartesian", atoms=["0 0 0", "1 2 3"]),
        poscar(scale="-60", mode="K", atoms=["0 0 0", "1 2 3"]),
        poscar(mode="Selective dynamics\ndirect", atoms=["0 0 0 T T F", ".5 .5 .4 F F F"]),
        poscar(atoms=["0 0 0", ".5 .5 .5", "", "0.01 0.02 0", "0 0.03 0"]),
        poscar(names="", atoms=["0 0 0 Na", ".5 .5 .5 Cl"]),
        poscar(names="Na_pv/f474ac0d Cl/8b4a"),
        poscar(names="Na\nCl", counts="1\n1"),
        poscar(title=""),
        poscar(counts="1 1 # counts"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_poscar_agrees_with_pymatgen(tmp_path, text):
    found, expected = read_one(tmp_path / "POSCAR", text).structure, Structure.from_str(text, "poscar")
    assert_same(found, expected)
    assert found.formula == "Na1 Cl1"


def test_poscar_scales(tmp_path):
    assert read_one(tmp_path / "POSCAR", poscar(scale="-60")).structure.volume == pytest.approx(60)
    stretched = read_one(tmp_path / "POSCAR", poscar(scale="1 2 3", mode="Cart", atoms=["0 0 0", "1 1 1"])).structure
    assert stretched.lattice.matrix[0] == pytest.approx([0, 5.64, 8.46])
    assert stretched[1].coords == pytest.approx([1, 2, 3])


def test_vasp4_names_come_from_a_title_that_lists_them(tmp_path):
    assert read_one(tmp_path / "POSCAR", poscar(names="", title="Cl Na")).structure[0].specie.symbol == "Cl"


def _salt(**changes):
    return json.dumps(Structure.from_str(poscar(), "poscar").as_dict() | changes)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("POSCAR", poscar(names=""), "names no elements"),
        ("POSCAR", poscar(names="", title="NaCl"), "names no elements"),
        ("POSCAR", poscar(names="Na"), "1 element names but 2"),
        ("POSCAR", poscar(names="Na Xy"), "'Xy' is not an element"),
        ("POSCAR", poscar(counts="1 2"), "announces 3 atoms"),
        ("POSCAR", poscar(counts="1 99999999999"), "the limit"),
        ("POSCAR", poscar(scale="0"), "scale"),
        ("POSCAR", poscar(mode="Selective dynamics", atoms=["0 0 0"] * 3), "no line 'Direct'"),
        ("POSCAR", poscar().replace("2.82 2.82 0", "2.82 0 2.82"), "flat"),
        ("POSCAR", poscar(atoms=["0 0 0", ".5 .5 .5", ".2 .2 .2"]), "announces 2 atoms but has 3"),
        ("POSCAR", poscar(atoms=["0 0 0", ".5 .5 .5", "", ".2 .2 .2"]), "announces 2 atoms but has 3"),
        ("POSCAR", poscar(names="", atoms=["0 0 0 1", ".5 .5 .5 2"]), "names no elements"),
        ("POSCAR", poscar(names="", atoms=["0 0 0 T T T", ".5 .5 .5 F F F"]), "names no elements"),
        ("a.xyz", "2\nProperties=species:S:1:pos:R:3\n3 0 0 0\n5 0 0 2\n", "may be types"),
        ("a.xyz", "2\n\n1 0 0 0\n2 0 0 2\n", "may be types"),
        ("a.xyz", WATER.replace("3", "2", 1), "announces 2 atoms but has 3"),
        ("a.xyz", WATER.replace("water", 'note=[a Lattice="4 0 0 0 4 0 0 0 4"'), "left open"),
        ("a.xyz", WATER.replace("3", "4", 1), "announces 4 atoms"),
        ("a.xyz", WATER.replace("water", 'pbc="T T T"'), "no Lattice"),
        ("a.xyz", WATER.replace("O ", "X "), "'X' is not an element"),
        ("a.json", _salt()[:-30], "cut short"),
        ("a.json", _salt(sites=[]), "no atoms"),
        ("a.json", _salt(lattice={}), "lacks 'matrix'"),
        ("a.json", "[" * 100_000, "damaged"),
        ("a.cif.gz", gzip.compress(ROCK_SALT.encode())[:-20], "cut short"),
        ("a.png", b"\x89PNG\0\0", "not a CIF, POSCAR, xyz or JSON"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_refuses(tmp_path, name, text, cause):
    assert cause in read_one(tmp_path / name, text).error


def test_every_frame_is_a_row_and_a_bad_one_costs_no_other(tmp_path):
    frames = [text_of(triclinic(1), "extxyz"), WATER.replace("3", "7", 1), WATER, text_of(triclinic(2), "extxyz")]
    frame = read_structures(write(tmp_path / "run.extxyz", "".join(frames)))
    assert frame.formula.tolist() == ["LiFeO2", None, "H2O", "LiFeO2"]
    assert [source[-2:] for source in frame.source] == ["#1", "#2", "#3", "#4"]
    assert isinstance(frame.structure[2], Molecule)
    assert_same(frame.structure[3], triclinic(2))


def test_extxyz_columns_follow_its_properties(tmp_path):
    text = '1\nLattice="3 0 0 0 4 0 0 0 5" Properties=forces:R:3:pos:R:3:species:S:1\n9 9 9 1 2 3 Cu\n'
    (site,) = read_one(tmp_path / "a.xyz", text).structure
    assert (site.specie.symbol, site.coords.tolist()) == ("Cu", pytest.approx([1, 2, 3]))


def test_json_with_oxidation_states(tmp_path):
    charged = triclinic().add_oxidation_state_by_element({"Li": 1, "Fe": 3, "O": -2})
    assert_same(read_one(tmp_path / "a.json", text_of(charged, "json")).structure, triclinic())


def test_json_imports_nothing(tmp_path, monkeypatch):
    write(tmp_path / "planted.py", "class Thing: ...")
    monkeypatch.syspath_prepend(tmp_path)
    tag = {"@module": "planted", "@class": "Thing"}
    assert read_one(tmp_path / "a.json", _salt(**tag, properties={"x": tag})).formula == "NaCl"
    assert read_one(tmp_path / "b.json", json.dumps(tag)).error
    assert "planted" not in sys.modules


def test_folders_and_globs(tmp_path):
    for name in ["b.cif", "a [1].cif", "deep/c.cif", ".hidden/d.cif", "._b.cif", "notes.txt", "results.csv"]:
        write(tmp_path / name, ROCK_SALT)
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)

    def found(pattern):
        return [os.path.relpath(source, tmp_path) for source in read_structures(tmp_path / pattern).source]

    assert found(".") == ["a [1].cif", "b.cif", "deep/c.cif"]
    assert found("*.cif") == ["a [1].cif", "b.cif"]
    assert found("a [1].cif") == ["a [1].cif"]


def test_inputs_that_stand_for_nothing_are_error_rows(tmp_path):
    (tmp_path / "empty").mkdir()
    os.mkfifo(tmp_path / "pipe.cif")
    errors = read_structures([tmp_path / name for name in ("empty", "none.cif", "*.xyz", "pipe.cif")]).error
    assert [error[:12] for error in errors] == ["the folder h", "no such file", "no such file", "not a regula"]


@pytest.mark.parametrize(
    ("title", "ends", "formula"),
    [("K Br", ["1", "2"], "KBr"), ("x", ["Na", "F"], "NaF"), ("x", ["T T F Na1", "F F F F"], "NaF")],
)
def test_vasp4_columns_after_the_coordinates(tmp_path, title, ends, formula):
    text = poscar(names="", title=title, atoms=[f"0 0 0 {ends[0]}", f".5 .5 .5 {ends[1]}"])
    assert read_one(tmp_path / "POSCAR", text).formula == formula


@pytest.mark.parametrize(
    "comment",
    [
        """phase=2H' Lattice="5 0 0 1 6 0 0 0 7" kind=1T' """,
        "lattice = [[5, 0, 0], [1, 6, 0], [0, 0, 7]] pbc=[T, T, T]",
        """Lattice='5 0 0 1 6 0 0 0 7' stress="1 1 1 0 0 0" virial=0""",
    ],
)
def test_extxyz_comment_lines(tmp_path, comment):
    structure = read_one(tmp_path / "a.xyz", WATER.replace("water", comment)).structure
    assert structure.lattice.matrix.tolist() == [[5, 0, 0], [1, 6, 0], [0, 0, 7]]


@pytest.mark.parametrize(
    "text",
    [
        WATER.replace("O 0 0 0", "O 0 0 1.5*^-9") + "1595.0\t3657.1\t3755.9\t10.1\nO\tO\nInChI=1S/H2O/h1H2\n",
        WATER.replace("water", 'Lattice="0 0 0 0 0 0 0 0 0"'),
        WATER.replace("O ", "8 ").replace("H ", "1 "),
    ],
)
def test_molecules(tmp_path, text):
    row = read_one(tmp_path / "a.xyz", text)
    assert (row.formula, type(row.structure)) == ("H2O", Molecule)


@pytest.mark.parametrize(("height", "expected"), [(20, 20), (0, 12), (3, 12)])
def test_a_slab_gets_vacuum_unless_it_has_enough(tmp_path, height, expected):
    path = write(tmp_path / "a.xyz", f'2\nLattice="3 0 0 0 3 0 0 0 {height}" pbc="T T F"\nNa 0 0 0\nCl 1.5 1.5 2\n')
    assert abs(read_dataset(path).batch.lattices[0, 2]) == pytest.approx([0, 0, expected])
    assert read_structures(path).structure[0].pbc == (True, True, False)
