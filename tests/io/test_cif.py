import pytest
from pymatgen.core import Lattice, Structure
from pymatgen.io.cif import CifWriter

from periodic_cm.io import read_structures
from periodic_cm.io.structures.entries import inline_entries

from .samples import MIXED, ROCK_SALT, SITE_TAGS, cif, read_one, write

OCCUPIED = (*SITE_TAGS, "occupancy")
TYPED = (*SITE_TAGS, "type_symbol")
FORMULA = "_chemical_formula_sum '{}'".format
INVERSION = "loop_\n_symmetry_equiv_pos_as_xyz\n'x, y, z'\n'-x, -y, -z'"
DIAMOND = cif(["Si1 .125 .125 .125"], group="{}", extra="{}")


@pytest.mark.parametrize(
    ("text", "formula", "sites"),
    [
        (ROCK_SALT, "Na4Cl4", 8),
        (ROCK_SALT.replace("F m -3 m", "Fm3m"), "Na4Cl4", 8),
        (ROCK_SALT.replace("_symmetry_space_group_name_H-M", "_space_group.name_H-M_ref"), "Na4Cl4", 8),
        (ROCK_SALT.replace("_cell_", "_CELL.").replace("loop_", "LOOP_"), "Na4Cl4", 8),
        ("\ufeff" + ROCK_SALT.replace("\n", "\r\n"), "Na4Cl4", 8),
        (b"# M\xfcller\n" + ROCK_SALT.encode(), "Na4Cl4", 8),
        ("data_global\n_publ_section_title\n;\ndata_inside text\n;\n" + ROCK_SALT, "Na4Cl4", 8),
        (cif(["CA1 0.0000(2) 0 0", "S1 .5 .5 0.50(1)"], extra=FORMULA("Ca S")), "CaS", 2),
        (cif(["CA1 0 0 0", "S1 .5 .5 .5"], extra=FORMULA("C S")), "CS", 2),
        (cif(["A 0 0 0 Li+", "B .5 .5 .5 D"], TYPED), "LiH", 2),
        (cif(["Li1 0 0 0 ?", "D1 .5 .5 .5 ."], OCCUPIED, extra="_cell_formula_units_Z ?"), "LiH", 2),
        (cif(["Li1 .1 .2 .3"], group=None, extra=INVERSION), "Li2", 2),
        (cif(["Li1 .1 .2 .3", "Li2 .9 .8 .7"], group=None, extra=INVERSION), "Li2", 2),
        (cif(["Mg1 .333 .667 .25"], group="P 63/m m c", cell=(3.2, 3.2, 5.2, 90, 90, 120)), "Mg2", 2),
        (cif(["Li1 0 0 0 1", "Q1 .2 .2 .2 1", "O1 .5 .5 .5 0"], OCCUPIED), "Li", 1),
        (DIAMOND.format("", "F d -3 m :2"), "Si8", 8),
        (DIAMOND.format(FORMULA("Si") + "\n_cell_formula_units_Z 8", "F d -3 m"), "Si8", 8),
        (MIXED, "Cu2.4Ni1.6", 4),
        (cif(["Li1 0 0 0 0.25", "O1 .5 .5 .5 1"], OCCUPIED), "Li0.25O", 2),
    ],
)
def test_reads(tmp_path, text, formula, sites):
    row = read_one(tmp_path / "a.cif", text)
    assert (row.error, row.formula, len(row.structure)) == (None, formula, sites)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (cif(["N1 0 0 0 4", "Cl1 .5 .5 .5 0"], (*SITE_TAGS, "attached_hydrogens")), "hydrogens without positions"),
        (cif(["N1 0 0 0", "Cl1 .5 .5 .5"], extra=FORMULA("Cl H4 N")), "hydrogens without positions"),
        (cif(["N1 0 0 0", "H1 ? ? ?"]), "hydrogens without positions"),
        (cif(["Wat1 0 0 0", "Ca1 .5 .5 .5"]), "hydrogens without positions"),
        (cif(["Na1 0 0 0", "Cl1 .5 .5 .5"], extra=FORMULA("K Cl")), "contradicts itself"),
        (cif(["M1 0 0 0"]), "'M1' names no element"),
        (cif(["CA1 0 0 0"]), "may be Ca or C"),
        (cif(["A 0 0 0 Xx"], TYPED), "'Xx' is not an element"),
        (cif(["Na1 0 0 0", "K1 0 0 0"]), "add up to at most 1"),
        (cif(["Na1 0 0 0 -1"], OCCUPIED), "must be positive"),
        (cif(["Na1 0 zero 0"]), "site 'Na1' is 'zero'"),
        (cif(["Na1 0 nan 0"]), "NaN"),
        (cif(["Na1 0 0 0", "Cl1 .5"]), "cut short"),
        (cif([]), "no atoms"),
        (cif(["Na1 0 0 0"], cell=(4, 4, "?", 90, 90, 90)), "no _cell_length_c"),
        (cif(["Na1 0 0 0"], cell=(4, 4, 4, 30, 30, 90)), "no cell has"),
        (cif(["Na1 0 0 0"], group="Q 9"), "unknown space group"),
        (cif(["Na1 0 0 0"], group="F m -3 m", cell=(4, 4, 6, 90, 90, 90)), "do not fit"),
        (cif(["Na1 0 0 0"], extra=INVERSION.replace("-z", "__import__(1)")), "not a symmetry operation"),
        (DIAMOND.format("", "F d -3 m"), "Fd-3m:1 or Fd-3m:2"),
        ("data_global\n_journal_year 2001\n", "holds no structure"),
        (cif(["Na1 0 0 0"], extra="loop_\n_title\n" + ' "a' * 200), "check its quotes"),
        ("", "empty"),
    ],
)
def test_refuses(tmp_path, text, cause):
    row = read_one(tmp_path / "a.cif", text)
    assert row.structure is None
    assert cause in row.error


def test_every_block_is_a_row_and_a_bad_one_costs_no_other(tmp_path):
    blocks = [cif(["Li1 0 0 0"], name="low"), cif(["M 0 0 0"], name="bad"), cif(["K1 0 0 0"], name="low")]
    frame = read_structures(write(tmp_path / "a.cif", "".join(blocks)))
    assert frame.formula.tolist() == ["Li", None, "K"]
    assert frame.source[1].endswith("a.cif#bad")


def test_rounded_thirds_return_to_their_special_position(tmp_path):
    text = cif(["Mg1 .3333 .6667 .25"], group="P 63/m m c", cell=(3.2, 3.2, 5.2, 90, 90, 120))
    assert read_one(tmp_path / "a.cif", text).structure[0].frac_coords == pytest.approx([1 / 3, 2 / 3, 1 / 4])


@pytest.mark.parametrize("number", [2, 9, 14, 33, 62, 88, 129, 141, 148, 166, 186, 194, 205, 216])
def test_symmetry_agrees_with_pymatgen(number):
    shape = (9, 10, 11, 90, 100 if number < 16 else 90, 90) if number < 75 else (9, 9, 11, 90, 90, 90)
    shape = (9, 9, 9, 90, 90, 90) if number > 194 else (9, 9, 11, 90, 90, 120) if number > 142 else shape
    crystal = Structure.from_spacegroup(number, Lattice.from_parameters(*shape), ["Ti"], [[0.07, 0.19, 0.36]])
    text = str(CifWriter(crystal, symprec=0.01))
    (entry,) = inline_entries("", text)
    ours, theirs = entry.parse().pymatgen(), Structure.from_str(text, "cif")
    distances = theirs.lattice.get_all_distances(ours.frac_coords, theirs.frac_coords)
    assert len(ours) == len(theirs)
    assert distances.min(axis=0).max() < 1e-5
