"""Needles, sheets, vacuum, extreme skew and many sites."""

import numpy as np
import pytest
from ase import Atoms
from numpy.testing import assert_allclose
from pymatgen.analysis.ewald import EwaldSummation
from pymatgen.core import Structure

from periodic_cm import CoulombMatrix, EwaldSumMatrix, ExtendedCoulombMatrix, SineMatrix, StructureError
from tests.featurizers.samples import FEATURIZERS, MATRICES, change, disguised, rebuilt, rock_salt, shuffled, triclinic

PLAIN = {"cell": "given", "length_unit": "angstrom"}
EDGES = {"needle": (2, 2.5, 900), "sheet": (2, 700, 900), "vacuum": (900, 950, 1000), "longest": (1, 1.1, 99_000)}


def dimer(edges):
    return Structure(np.diag(edges), ["C", "O"], [[0, 0, 0], [0.3, 0.4, 1.2]], coords_are_cartesian=True)


@pytest.mark.parametrize("shape", EDGES)
@pytest.mark.parametrize("make", FEATURIZERS)
def test_invariance(make, shape):
    crystal = dimer(EDGES[shape])
    version = shuffled(crystal * (2, 1, 1), np.random.default_rng(0))
    assert change(*make().fit_transform([crystal, rebuilt(version, positions=version.cart_coords - 0.77)])) < 1e-6


@pytest.mark.parametrize("edges", [(2, 2.5, 200), (2, 60, 70), (50, 60, 70)])
def test_ewald_energy(edges):
    crystal = dimer(edges).add_oxidation_state_by_site([6, 8])
    expected = EwaldSummation(crystal).total_energy / EwaldSummation.CONV_FACT
    assert_allclose(np.triu(EwaldSumMatrix(**PLAIN).matrix(crystal)).sum(), expected, rtol=1e-6)


def test_vacuum_leaves_the_molecule():
    crystal = dimer(EDGES["vacuum"])
    assert CoulombMatrix(**PLAIN).matrix(crystal)[0, 1] == pytest.approx(48 / 1.3)
    assert_allclose(ExtendedCoulombMatrix(**PLAIN).matrix(crystal)[0, 1:4], [48 * np.exp(-1.3), 0, 0])


@pytest.mark.parametrize("make", FEATURIZERS)
def test_extreme_skew(make):
    crystal = triclinic()
    skewed = rebuilt(crystal, np.array([[1, 0, 0], [300, 1, 0], [7000, 200, 1]]) @ crystal.lattice.matrix)
    assert change(*make().fit_transform([crystal, skewed])) < 1e-6


@pytest.mark.parametrize("kind", MATRICES)
def test_symmetric_cell_with_a_defect(kind):
    crystal = rock_salt() * 4
    crystal.replace(0, "K")
    assert change(*kind().fit_transform([crystal, disguised(crystal, np.random.default_rng(0))])) < 1e-6


@pytest.mark.parametrize("kind", MATRICES)
def test_given_supercell_in_any_site_order(kind):
    crystal = rock_salt() * 3
    assert change(*kind(cell="given").fit_transform([crystal, shuffled(crystal, np.random.default_rng(0))])) < 1e-6


def jiggled(n):
    rng = np.random.default_rng(0)
    places = np.indices((22, 22, 22)).reshape(3, -1).T[:n] + rng.uniform(-0.2, 0.2, (n, 3))
    return Atoms(rng.choice([8, 26], n), 2.5 * places, cell=[55] * 3, pbc=True)


def test_eigenvalues_of_many_sites():
    featurizer = SineMatrix("eigenvalues")
    eigenvalues = featurizer.fit_transform([jiggled(600)])[0]
    assert eigenvalues.sum() == pytest.approx((0.5 * jiggled(600).numbers ** 2.4).sum())
    assert (eigenvalues**2).sum() == pytest.approx((featurizer.matrix(jiggled(600)) ** 2).sum())
    assert (np.diff(np.abs(eigenvalues)) < 1e-3).all()


def test_site_limit():
    with pytest.raises(StructureError, match=r"Row 0.*10001 sites, more than the limit of 10000"):
        SineMatrix("eigenvalues").fit_transform([jiggled(10_001)])
