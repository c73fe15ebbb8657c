import gemmi
import numpy as np
import pytest
from pymatgen.core import Lattice, Structure
from pymatgen.io.cif import CifWriter

from periodic_cm.io import Layout, read_structures
from periodic_cm.io.structures.cif_symmetry import _groups_called
from periodic_cm.io.structures.entries import inline_entries

from .samples import MIXED, ROCK_SALT, SITE_TAGS, assert_same, cif, read_one, triclinic, write

OCCUPIED = (*SITE_TAGS, "occupancy")
TYPED = (*SITE_TAGS, "type_symbol")
FORMULA = "_chemical_formula_sum '{}'".format
INVERSION = "loop_\n_symmetry_equiv_pos_as_xyz\n'x, y, z'\n'-x, -y, -z'"
SALT = ["K1 0 0 0", "Br1 .5 .5 .5"]
GENERAL = ["K1 .11 .17 .37"]
BOX = (6, 7, 8, 90, 90, 90)
HEXAGONAL = (4.3, 4.3, 11.3, 90, 90, 120)


def listing(*operations, tag="_symmetry_equiv_pos_as_xyz"):
    return "\n".join(["", "loop_", tag, *operations])


def contents(formula, units):
    return f"{FORMULA(formula)}\n_cell_formula_units_Z {units}"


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
        # Lists of operations that fall short of a group, or of the named one.
        (cif(SALT[:1], group="I m -3 m", extra=contents("K", 2) + "\n" + INVERSION), "K2", 2),
        (cif(SALT, group="F m -3 m", extra=contents("Br K", 4) + listing("x,y,z")), "K4Br4", 8),
        (cif(SALT, group="P m -3 m", extra=listing("x,y,z")), "KBr", 2),
        (cif(GENERAL, group="P 2 2 2", cell=BOX, extra=listing("-x,-y,z", "x,-y,-z", "-x,y,-z")), "K4", 4),
        (cif(GENERAL, group="P 2 2 2", cell=BOX, extra=listing("x,y,z", "-x,-y,z", "x,-y,-z")), "K4", 4),
        (cif(SALT, group="F m -3 m", cell=(4, 4, 4, 60, 60, 60), extra=listing("x,y,z")), "KBr", 2),
        (cif(GENERAL, group=None, extra=listing("y,z,x", "-x,-y,-z", tag="_space_group_generator.xyz")), "K6", 6),
        (cif(SALT, group=None, extra=listing(*(f"x+{n}/5,y,z" for n in range(5)))), "K5Br5", 10),
        (cif([*SALT, "K2 .5 0 0", "Br2 0 .5 .5"], group=None, extra=contents("K2 Br2", 4)), "K2Br2", 4),
        (cif(SALT, extra=contents("K Br", 4)), "KBr", 2),
        # Names of groups.
        (cif(SALT, group="F 4/m -3 2/m"), "K4Br4", 8),
        (cif(GENERAL, group="P 21/n 21/m 21/a", cell=BOX), "K8", 8),
        (cif(GENERAL, group="P 42/m 21/n 2/m"), "K16", 16),
        (cif(GENERAL, group="C m c e", cell=BOX), "K16", 16),
        (cif(GENERAL, group="P2_1/n", cell=(6, 7, 8, 90, 100, 90)), "K4", 4),
        (cif(["Sb1 0 0 .233"], group="R -3 m {hexagonal axes}", cell=HEXAGONAL), "Sb6", 6),
        (cif(["Sb1 .233 .233 .233"], group="R -3 2/m", cell=(4.5, 4.5, 4.5, 57, 57, 57)), "Sb2", 2),
        (DIAMOND.format("", "F d -3 m (origin choice 2)"), "Si8", 8),
        (DIAMOND.format("", "F d -3 m Z"), "Si8", 8),
        (cif(["Ge1 .125 .125 .125 8"], (*SITE_TAGS, "site_symmetry_multiplicity"), "F d -3 m"), "Ge8", 8),
        # Syntax beyond strict CIF 1.
        (cif(SALT, group="F m -3 m", extra="_chemical_name_common 臭化カリウム"), "K4Br4", 8),
        (cif(SALT, group=None, extra='_space_group.name_H-M_alt """F m -3 m"""\n_list [1 2]'), "K4Br4", 8),
        (cif(SALT, group=None, extra="_symmetry_space_group_name_H-M F m -3 m\n_title 'open"), "K4Br4", 8),
        (cif(["K1 . . .", "Br1 −.5 .5 .5"]), "KBr", 2),
        (cif(SALT) + cif(["? ? ? ?"], name="published"), "KBr", 2),
        # Refined values.
        (cif(["K1 0 0 0", "Br1 .5 .012 .5"], group="P 1 m 1"), "KBr", 2),
        (cif(["K1 0 0 0 1", "Br1 .5 .03 .5 0.5"], OCCUPIED, "P 1 m 1"), "KBr", 3),
        (cif(["Co1 0 0 0 0.78", "Ni1 0 0 0 0.26"], OCCUPIED), "Co0.75Ni0.25", 1),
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
        (cif(SALT, group="F m -3 m", extra=listing("x,y,z")), "listed operations or Fm-3m"),
        (cif(GENERAL, group=None, extra=listing("x,y,z", "y,z,x")), "do not form a group"),
        (cif(GENERAL, group="P 21 21 21", extra=INVERSION), "not those of P212121"),
        (cif(SALT, group=None, extra=contents("K Br", 4)), "gives no symmetry"),
        (cif(SALT, extra="_exptl_crystal_density_diffrn 4.4"), "gives no symmetry"),
        (
            cif(
                SALT, group=None, extra=listing("x1,x2,x3,x4,+1", tag="_space_group_symop_magn_ssg_operation.algebraic")
            ),
            "P1",
        ),
        (cif(SALT, group=None, extra="_my_spacegroup 225"), "unknown tag '_my_spacegroup'"),
        (cif(SALT, group=None, extra="_space_group_name_Hall 'P 1 (x/24,y/24,z/24)'"), "unknown space group"),
        (cif(SALT, group="C 21/c"), "unknown space group"),
        (cif(["K1 0 0 0", "H1 . . ."]), "hydrogens without positions"),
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


@pytest.mark.parametrize("with_matrix", [False, True])
def test_cartesian_positions(tmp_path, with_matrix):
    crystal = triclinic()
    parameters, extra = crystal.lattice.parameters, ""
    if with_matrix:
        matrix = crystal.lattice.matrix.T
        extra = "\n".join(f"_atom_sites_Cartn_tran_matrix_{i + 1}{j + 1} {matrix[i, j]}" for i, j in np.ndindex(3, 3))
    else:  # a along x, and b in the xy plane
        matrix = np.linalg.cholesky(crystal.lattice.metric_tensor).T
    sites = ["{} {} {} {}".format(site.specie, *matrix @ site.frac_coords) for site in crystal]
    text = cif(sites, ("type_symbol", "Cartn_x", "Cartn_y", "Cartn_z"), cell=parameters, extra=extra)
    assert_same(read_one(tmp_path / "a.cif", text).structure, crystal)


def test_the_hall_symbol_defines_the_setting(tmp_path):
    extra = "_space_group_name_Hall '-P 2ybc (x-z,y,z)'\n_space_group_IT_number 14"
    found = read_one(tmp_path / "a.cif", cif(["Si1 .1 .2 .3"], group=None, cell=(6, 7, 8, 90, 100, 90), extra=extra))
    expected = [(0.1, 0.2, 0.3), (0.4, 0.7, 0.2), (0.6, 0.3, 0.8), (0.9, 0.8, 0.7)]  # P 1 21/n 1
    np.testing.assert_allclose(sorted(map(tuple, found.structure.frac_coords)), expected)


def test_every_setting_is_found_by_its_name():
    for group in gemmi.spacegroup_table():
        assert group.xhm() in [found.xhm() for found in _groups_called(group.xhm(), "")]


@pytest.mark.parametrize(
    "text",
    [cif(["K1 0 0 0", "O-H .5 .5 .5"]), cif(["K1 0 0 0", "O1 .5 .5 .5", "H1 ? ? ?"], extra=FORMULA("C2 H7 K O2"))],
)
def test_sites_as_listed(tmp_path, text):
    assert "--sites-as-listed" in read_one(tmp_path / "a.cif", text).error
    assert read_structures(tmp_path / "a.cif", Layout(sites_as_listed=True)).formula.tolist() == ["KO"]
