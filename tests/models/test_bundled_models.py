"""The bundled files, against definitions and textbook PBE values."""

import numpy as np
import pandas as pd
import pytest
from ase.build import bulk

from experiments.bundled_models import PAGES, with_tables
from experiments.common.run import RESULTS
from periodic_cm import load_model
from periodic_cm.workflows import screen_files
from periodic_cm.workflows.loading import BUNDLED, FOLDER

from ..featurizers.samples import perovskite, triclinic

CRYSTALS = {
    "NaCl": bulk("NaCl", "rocksalt", 5.640),
    "MgO": bulk("MgO", "rocksalt", 4.212),
    "Si": bulk("Si", "diamond", 5.431),
    "Cu": bulk("Cu", "fcc", 3.615),
}
# Measured lattice constants, in Å.
FCC = {"Al": 4.050, "Ca": 5.588, "Ni": 3.524, "Cu": 3.615, "Rh": 3.803, "Pd": 3.891, "Ag": 4.086, "Pt": 3.924}
BCC = {"V": 3.024, "Cr": 2.885, "Fe": 2.867, "Nb": 3.300, "Mo": 3.147, "Ba": 5.023, "Ta": 3.303, "W": 3.165}
HCP = {"Be": (2.286, 3.584), "Mg": (3.209, 5.211), "Zn": (2.665, 4.947), "Zr": (3.232, 5.147), "Ru": (2.706, 4.282)}
DIAMOND = {"Si": 5.431, "Ge": 5.658}


def test_the_files_are_small_and_described():
    assert sum(path.stat().st_size for path in FOLDER.glob("*.npz")) <= 25e6
    for name in BUNDLED:
        model = load_model(name)
        assert (model.unrelaxed, model.metadata_["target"], model.metadata_["only_crystals"]) == (True, name, True)
        assert "Materials Project" in model.metadata_["credit"]
        assert model.ids_.dtype.kind == "i"


@pytest.mark.parametrize("crystal", [perovskite(), triclinic()])
def test_the_scale_of_a_cell_does_not_matter(crystal):
    cells = [crystal.copy().scale_lattice(crystal.volume * factor**3) for factor in (0.9, 1, 1.1)]
    assert np.ptp(load_model().predict(cells)) < 0.001


def test_elements_in_their_ground_states_are_near_zero():
    cubic = {"fcc": FCC, "bcc": BCC, "diamond": DIAMOND}
    elements = [bulk(name, kind, a) for kind, constants in cubic.items() for name, a in constants.items()]
    elements += [bulk(name, "hcp", a, c=c) for name, (a, c) in HCP.items()]
    assert np.abs(load_model().predict(elements)).mean() < 0.04


@pytest.mark.parametrize(
    ("name", "values", "margins"),
    [
        ("formation_energy", [-2.10, -3.07, 0, 0], {"abs": 0.1}),
        ("band_gap", [5.1, 4.5, 0.6, 0], {"abs": 0.6}),
        ("bulk_modulus", [24, 150, 88, 140], {"rel": 0.2, "abs": 8}),
        ("shear_modulus", [14, 119, 62, 50], {"rel": 0.3, "abs": 6}),
    ],
)
@pytest.mark.parametrize("formula", CRYSTALS)
def test_textbook_values(name, values, margins, formula, request):
    if (name, formula) == ("band_gap", "MgO"):
        request.applymarker(pytest.mark.xfail(reason="It is 1.2 eV too low, as the model's page says", strict=True))
    expected = dict(zip(CRYSTALS, values, strict=True))[formula]
    assert load_model(name).predict([CRYSTALS[formula]])[0] == pytest.approx(expected, **margins)


def test_the_relaxed_volume_of_a_poor_guess():
    assert 5 * load_model().predict_scale([bulk("MgO", "rocksalt", 5)])[0] == pytest.approx(4.24, rel=0.02)


def test_screening_tells_known_perovskites_from_absurd_ones(tmp_path):
    perovskite().to(str(tmp_path / "proto.cif"))
    screen_files(tmp_path / "proto.cif", tmp_path / "out.csv", substitute=["Sr=Sr,Be", "Ti=Ti,K"])
    table = pd.read_csv(tmp_path / "out.csv")
    assert (table.formula[0], table.e_above_hull[0]) == ("SrTiO3", pytest.approx(0, abs=0.05))
    assert table.e_above_hull[1:].min() > 0.2
    assert table.p_stable[1:].max() < 0.2


@pytest.mark.parametrize("name", BUNDLED)
def test_the_pages_show_the_committed_results(name):
    page = (PAGES / f"{name}.md").read_text("utf-8")
    assert with_tables(page, name, RESULTS) == page
