"""The site features against physical constants and slow, obvious sums."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymatgen.analysis.ewald import EwaldSummation
from pymatgen.core import Element, Lattice, Molecule, Structure
from sklearn.preprocessing import StandardScaler

from periodic_cm import EnvironmentFingerprint, StructureError
from periodic_cm.descriptors.sites.elements import ELECTRONEGATIVITY, PROPERTIES, RADIUS, element_table
from periodic_cm.descriptors.sites.features import LABELS, site_environments
from periodic_cm.descriptors.sites.potential import site_potentials
from periodic_cm.descriptors.sites.shells import CUTOFF
from periodic_cm.geometry.objects import read_batch

from ..featurizers.samples import FCC, disguised, formaldehyde, perovskite, rock_salt, symmetric_crystals, triclinic

featurize = EnvironmentFingerprint().featurize


def site_feature(structure, label):
    return site_environments(read_batch([structure]), element_table()).features[:, LABELS.index(label)]


def potentials(structure, charges):
    return site_potentials(*read_batch([structure]).arrays[:3], np.array(charges, float))


@pytest.mark.parametrize("copies", [1, pytest.param(6, marks=pytest.mark.compiled)])
def test_madelung_constant_of_rock_salt(copies):
    crystal = rock_salt(2.0) * copies
    charges = np.array([1 if site.specie.symbol == "Na" else -1 for site in crystal])
    assert potentials(crystal, charges) == pytest.approx(-1.747564594633 * charges, abs=1e-5)


def test_potentials_give_pymatgens_ewald_energy():
    crystal, charges = triclinic(), np.array([3, -2, -2, 1])
    crystal.add_oxidation_state_by_site(charges.tolist())
    expected = EwaldSummation(crystal).total_energy / EwaldSummation.CONV_FACT
    assert charges @ potentials(crystal, charges) / 2 == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("crystal", "q4", "q6"),
    [
        (Structure(3.6 * FCC, ["Cu"], [[0, 0, 0]]), 0.19094, 0.57452),
        (symmetric_crystals()["diamond"], 0.50918, 0.62854),
    ],
)
def test_steinhardt_parameters(crystal, q4, q6):
    for order, expected in ((1, 0), (2, 0), (4, q4), (6, q6)):
        square = ((site_feature(crystal, f"bond order q{order}") + 1.5) / 5) ** 2 - 0.01
        assert square == pytest.approx(expected**2, abs=0.01)


def test_nearby_properties_are_a_sum_over_pymatgens_neighbors():
    crystal, column = triclinic(), element_table()[:, PROPERTIES.index("period")]
    expected = []
    for neighbors in crystal.get_all_neighbors(CUTOFF):
        r = np.array([n.nn_distance for n in neighbors])
        weights = np.exp(-r) * (1 - (r / CUTOFF) ** 2) ** 2
        expected.append(weights @ column[[n.specie.Z - 1 for n in neighbors]] / (weights.sum() + 1e-4))
    assert site_feature(crystal, "nearby period") == pytest.approx(expected)


def test_oxidation_of_magnesia():
    oxidation = 4 * np.sinh(site_feature(Structure(4.21 * FCC, ["Mg", "O"], [[0] * 3, [0.5] * 3]), "oxidation") / 2)
    assert oxidation == pytest.approx([2, -2], abs=0.1)


def test_element_table_agrees_with_pymatgen():
    table = element_table()
    for symbol in ("H", "O", "Fe", "Cs", "Au"):
        assert table[Element(symbol).Z - 1, ELECTRONEGATIVITY] == pytest.approx(Element(symbol).X)
    assert table[5, RADIUS] == pytest.approx(0.76)


@pytest.mark.compiled
def test_every_element_works_alone_and_in_a_compound():
    atoms = [Molecule([z], [[0, 0, 0]]) for z in range(1, 119)]
    oxides = [Structure(5 * FCC, [z, 8], [[0] * 3, [0.5] * 3]) for z in range(1, 119)]
    features = EnvironmentFingerprint().transform(atoms + oxides)
    assert np.abs(features).max() < 16
    assert len(np.unique(features[:103], axis=0)) == 103


@pytest.mark.compiled
@given(st.integers(0, 1000))
def test_features_do_not_depend_on_the_cell(seed):
    for crystal in (triclinic(seed), perovskite()):
        assert featurize(disguised(crystal, np.random.default_rng(seed))) == pytest.approx(featurize(crystal), abs=1e-4)


def test_a_molecule_is_the_limit_of_a_large_box():
    molecule = formaldehyde()
    boxed = Structure(Lattice.cubic(5000), molecule.species, molecule.cart_coords, coords_are_cartesian=True)
    assert featurize(boxed) == pytest.approx(featurize(molecule), abs=1e-6)


@pytest.mark.compiled
def test_features_are_continuous_as_neighbors_leave():
    def largest_step(count):
        pairs = [Molecule(["Cs", "F"], [[0, 0, 0], [0, 0, r]]) for r in np.linspace(1, 8, count)]
        return np.abs(np.diff(EnvironmentFingerprint().transform(pairs), axis=0)).max()

    # A jump would keep its size on a finer grid.
    assert largest_step(4000) < 0.4 * largest_step(1000)


def test_a_trace_of_disorder_changes_little():
    doped = Structure(rock_salt().lattice, [{"Na": 0.9999, "K": 0.0001}, {"Cl": 0.9999}], rock_salt().frac_coords)
    change = np.abs(EnvironmentFingerprint("average").featurize(doped) - featurize(rock_salt())).max()
    assert 1e-5 < change < 0.03  # A standard deviation goes as the root of the share.
    with pytest.raises(StructureError, match="occupancy"):
        featurize(doped)


def test_a_cell_in_nanometres_is_refused_by_row():
    features, errors = EnvironmentFingerprint().featurize_batch([None, rock_salt(0.564), rock_salt(), None])
    assert "Give lengths in Å" in errors[1]
    assert sorted(errors) == [0, 1, 3]
    assert features[2] == pytest.approx(featurize(rock_salt()))


def test_labels_are_unique_and_name_their_columns():
    named = dict(zip(EnvironmentFingerprint().feature_labels(), featurize(rock_salt()), strict=True))
    assert len(named) == len(featurize(rock_salt()))
    oxidation, period = (site_feature(rock_salt(), label) for label in ("oxidation", "period"))
    assert named["environment mean period"] == pytest.approx(period.mean())
    assert named["environment std oxidation"] == pytest.approx(oxidation.std())
    assert named["environment mean oxidation * period"] == pytest.approx(
        4 * np.mean(np.tanh(oxidation / 2) * np.tanh(period / 2))
    )


@pytest.mark.parametrize(
    "crystals",
    [
        [triclinic(seed) for seed in range(6)],
        [Structure(a * FCC, [symbol], [[0, 0, 0]]) * 2 for symbol, a in [("Cu", 3.6), ("Al", 4.05), ("Pb", 4.95)]],
    ],
    ids=["one composition", "equivalent sites"],
)
def test_a_scaler_does_not_inflate_rounding(crystals):
    rng, fingerprint = np.random.default_rng(0), EnvironmentFingerprint()
    before, after = fingerprint.transform(crystals), fingerprint.transform([disguised(c, rng) for c in crystals])
    scaler = StandardScaler().fit(before)
    assert scaler.transform(after) == pytest.approx(scaler.transform(before), abs=0.01)
