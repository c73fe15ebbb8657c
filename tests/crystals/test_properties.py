"""Properties that hold for any crystal."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from pymatgen.analysis.ewald import EwaldSummation
from pymatgen.core import Lattice, Structure

from periodic_cm import CoulombMatrix, EwaldSumMatrix
from periodic_cm.descriptors.matrices.spectra import write_spectra
from periodic_cm.descriptors.matrices.storage import Matrices
from periodic_cm.geometry.neighbors import SQUARE, site_grid, sites_near
from tests.featurizers.samples import FEATURIZERS, change, disguised

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@st.composite
def crystals(draw):
    """Round lengths, angles and coordinates, so that ties are the rule."""
    lengths = draw(st.tuples(*[st.sampled_from([3.0, 3.0, 4.5, 3 * 2**0.5, 7.3])] * 3))
    angles = draw(
        st.sampled_from([(90, 90, 90), (90, 90, 120), (60, 60, 60), (90, 104, 90), (109.47122063449069,) * 3])
        | st.tuples(*[st.floats(65, 115)] * 3)
    )
    places = draw(
        st.lists(st.tuples(*[st.sampled_from([0, 0.25, 0.5, 2 / 3])] * 3), min_size=1, max_size=8, unique=True)
    )
    species = [draw(st.sampled_from(["O", "O", "Ti"])) for _ in places]
    return Structure(Lattice.from_parameters(*lengths, *angles), species, places)


@settings(max_examples=120)
@given(crystals(), seeds)
def test_one_crystal_one_vector(crystal, rng):
    versions = [crystal, disguised(crystal, rng)]
    for make in FEATURIZERS:
        assert change(*make().fit_transform(versions)) < 1e-6, make


@given(crystals())
def test_triangle_sums_to_the_ewald_energy(crystal):
    matrix = EwaldSumMatrix(cell="given", length_unit="angstrom", accuracy=1e-12).matrix(crystal)
    charged = crystal.copy().add_oxidation_state_by_site(crystal.atomic_numbers)
    expected = EwaldSummation(charged).total_energy / EwaldSummation.CONV_FACT
    assert_allclose(np.triu(matrix).sum(), expected, atol=1e-8 * np.abs(matrix).max())


@given(crystals())
def test_coulomb_uses_the_nearest_image(crystal):
    z, apart = np.array(crystal.atomic_numbers), ~np.eye(len(crystal), dtype=bool)
    matrix = CoulombMatrix(cell="given", length_unit="angstrom").matrix(crystal)
    assert_allclose(np.outer(z, z)[apart] / matrix[apart], crystal.distance_matrix[apart])


@given(crystals(), st.sampled_from([1.234, 5.678, 11.11]), seeds)
def test_neighbors_agree_with_pymatgen(crystal, radius, rng):
    crystal = disguised(crystal, rng)
    grid = site_grid(np.array(crystal.lattice.matrix), crystal.cart_coords, radius)
    found, count = sites_near(grid, 0, radius, np.empty((2, 5)))
    reduced = crystal.get_reduced_structure("LLL")
    expected = sorted(neighbor.nn_distance for neighbor in reduced.get_neighbors(reduced[0], radius))
    assert_allclose(np.sqrt(np.sort(found[:count, SQUARE])), expected)


@settings(max_examples=200)
@given(
    st.integers(1, 12).flatmap(
        lambda n: arrays(float, (n, n), elements=st.sampled_from([0, 1, -1, 1e-15, 1e-170]) | st.floats(-1e6, 1e6))
    )
)
def test_eigenvalues_agree_with_lapack(half):
    matrix, n = half + half.T + np.diag(np.arange(len(half)) == 0), len(half)
    found = np.zeros((1, n))
    write_spectra(Matrices(matrix.flatten(), None, None), np.zeros(1, np.int64), np.array([0, n]), found)
    assert_allclose(np.sort(found[0]), np.linalg.eigvalsh(matrix), atol=1e-13 * np.abs(matrix).max())
