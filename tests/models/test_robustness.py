"""Copies, total energies, wild labels and unseen elements give no silently wrong number."""

import numpy as np
import pytest
from pymatgen.core import Lattice, Molecule, Structure

from periodic_cm import CrystalRegressor
from periodic_cm.datasets import load_qm7

from ..featurizers.samples import disguised, perovskite, rock_salt
from .conftest import quick

HARTREE = 627.509  # kcal/mol
ATOM_ENERGIES = {1: -0.5, 6: -37.8, 7: -54.5, 8: -75.0, 16: -398.0}  # hartree
LEARNERS = pytest.mark.parametrize("learner", ["kernel", "network"])


def scores(model, X, y):
    mean, std = model.predict(X, return_std=True)
    return np.abs(mean - y).mean(), (np.abs(mean - y) < 1.645 * std).mean()


def fitted(X, y, learner="kernel", **options):
    return quick(learner=learner, n_steps=20, n_epochs=20, **options).fit(X, y)


@pytest.fixture(scope="module")
def plain(small):
    X, y = small
    return {name: scores(fitted(X[:200], y[:200], name), X[200:700], y[200:700])[0] for name in ("kernel", "network")}


def test_copies_are_grouped_and_other_crystals_are_not(small):
    rng, X = np.random.default_rng(0), small[0][:300]
    copies = [disguised(crystal, rng).perturb(0.02, min_distance=0.02, seed=0) for crystal in X]
    groups = CrystalRegressor().describe(X + copies).copy_groups()
    assert (groups[:300] == groups[300:]).all() and len(set(groups)) >= 297
    swapped = perovskite().replace_species({"Sr": "Ti", "Ti": "Sr"})
    assert CrystalRegressor().describe([perovskite(), swapped]).copy_groups().tolist() == [0, 1]


@pytest.mark.compiled
def test_isomers_are_not_copies_but_a_shaken_molecule_is():
    molecules = list(load_qm7().structure.sample(100, random_state=1))
    rng = np.random.default_rng(0)
    shaken = [Molecule(m.species, m.cart_coords + rng.normal(0, 0.01, (len(m), 3))) for m in molecules]
    groups = CrystalRegressor().describe(molecules + shaken).copy_groups()
    assert len({m.formula for m in molecules}) < 70
    assert (groups[:100] == groups[100:]).all() and len(set(groups)) >= 95


@LEARNERS
def test_near_copies_cost_neither_accuracy_nor_coverage(small, plain, learner):
    X, y = small
    doubled = X[:200] + [crystal.copy().perturb(0.01, seed=0) for crystal in X[:200]]
    model = fitted(doubled, np.r_[y[:200], y[:200] + 1e-3], learner)
    error, coverage = scores(model, X[200:700], y[200:700])
    assert error < 1.15 * plain[learner] and coverage > 0.8
    assert model.validation_error_ > error / 1.5


@LEARNERS
@pytest.mark.parametrize("label", [-999, 9999])
def test_a_wild_label_costs_only_its_row(small, plain, learner, label):
    X, y = small
    model = fitted(X[:200], np.where(np.arange(200) == 17, label, y[:200]), learner)
    error, coverage = scores(model, X[200:700], y[200:700])
    assert model.outliers_.tolist() == [17]
    assert error < 1.15 * plain[learner] and coverage > 0.8


@pytest.mark.compiled
def test_total_energies_are_learned_as_well_as_atomization_energies():
    table = load_qm7().sample(500, random_state=0)
    X, y = list(table.structure), table.atomization_energy_kcal_mol.to_numpy()
    total = y + HARTREE * np.array([sum(map(ATOM_ENERGIES.get, molecule.atomic_numbers)) for molecule in X])
    (before, _), (after, coverage) = (
        scores(quick(learner="kernel", extensive=True).fit(X[:200], t[:200]), X[200:], t[200:]) for t in (y, total)
    )
    assert after < 1.15 * before < 8 and coverage > 0.8


@pytest.mark.compiled
def test_an_extensive_target_with_an_unseen_element_gets_an_error_bar_of_its_size():
    table = load_qm7().sample(400, random_state=0)
    sulfur = table.formula.str.contains("S").to_numpy()
    X = table.structure
    y = HARTREE * np.array([sum(map(ATOM_ENERGIES.get, molecule.atomic_numbers)) for molecule in X])
    found = quick(learner="kernel", extensive=True).fit(X[~sulfur][:80], y[~sulfur][:80]).assess(X[sulfur])
    assert (found.std > 0.1 * np.abs(found.mean - y[sulfur])).all() and "S was not" in found.notes[0]


def test_a_target_that_grows_with_the_cell_is_remarked_on(small):
    X, y = small[0][:70], small[1][:70]
    per_cell = (y - 4) * list(map(len, X))
    assert "grows with the number of atoms" in quick().fit(X, per_cell).notes_[0]
    assert quick().fit(X, y).notes_ == quick(extensive=True).fit(X, per_cell).notes_ == []


@pytest.mark.parametrize("symbol", ["F", "O"])
def test_an_unseen_element_widens_the_error_bars_and_is_named(small, symbol):
    X, y = np.fromiter(small[0], object), small[1]
    holds = np.array([symbol in crystal.symbol_set for crystal in X])
    model = fitted(X[~holds][:300], y[~holds][:300])
    assert scores(model, X[holds], y[holds])[1] >= 0.8
    assert all(symbol in note and "not in the training data" in note for note in model.assess(X[holds]).notes)


@pytest.mark.compiled
def test_a_model_of_carbon_does_not_pretend_to_know_magnesia():
    rng = np.random.default_rng(0)
    edges = rng.uniform(3.4, 3.8, 30)
    X = [Structure.from_spacegroup(227, Lattice.cubic(a), ["C"], [[0, 0, 0]]) for a in edges]
    magnesia = Structure.from_spacegroup(225, Lattice.cubic(4.21), ["Mg", "O"], [[0, 0, 0], [0.5, 0.5, 0.5]])
    found = quick().fit(X, 0.13 + 8 * (edges - 3.57) ** 2).assess([magnesia, X[0]])
    assert found.low[0] < -3.05 < found.high[0]
    assert found.notes[0].startswith("O, Mg were not in the training data") and found.notes[1] == ""


def test_a_squeezed_cell_gets_a_wide_error_bar_and_a_note(model, small):
    X, y = small[0][500:700], small[1][500:700]
    squeezed = [crystal.copy().scale_lattice(0.7 * crystal.volume) for crystal in X]
    assert scores(model, squeezed, y)[1] > 0.8
    assert np.mean(["shorter than training" in note for note in model.assess(squeezed).notes]) > 0.7
    assert np.mean(["bond lengths" in note for note in model.assess(X).notes]) < 0.1


@pytest.mark.compiled
def test_a_model_of_strained_cells_keeps_its_sensitivity():
    def strained(strains):
        return [rock_salt().apply_strain(strain, inplace=False) for strain in strains], 20 * strains**2

    X, y = strained(np.array([-0.07, 0.013, 0.05]))
    found = quick().fit(*strained(np.random.default_rng(0).uniform(-0.1, 0.1, 60))).assess(X)
    assert found.mean == pytest.approx(y, abs=2e-3)
    assert found.std.max() < 0.02 and not any(found.notes)
