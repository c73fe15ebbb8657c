"""Every gradient against central differences."""

import unittest

import numpy as np
from numpy.testing import assert_allclose
from pymatgen.core import Structure

from periodic_cm import CoulombMatrix, EwaldSumMatrix, ExtendedCoulombMatrix, SineMatrix

from .samples import MATRICES, formaldehyde, rebased, rebuilt, shuffled, triclinic


def moved(structure, site, step):
    positions = structure.cart_coords
    positions[site] += step
    if isinstance(structure, Structure):
        return rebuilt(structure, positions=positions)
    return type(structure)(structure.species, positions)


class GradientTest(unittest.TestCase):
    def assert_matches_differences(self, featurizer, structure, h=1e-5):
        def values(version):
            features = featurizer.featurize(version)
            return features[0] if featurizer.output == "matrix" else features

        expected = [
            [(values(moved(structure, i, h * x)) - values(moved(structure, i, -h * x))) / (2 * h) for x in np.eye(3)]
            for i in range(len(structure))
        ]
        self.assertGreater(np.abs(expected).max(), 1e-4)
        assert_allclose(featurizer.gradient(structure), expected, atol=1e-5 * np.abs(expected).max())

    def test_every_matrix_and_output(self):
        crystal = rebased(triclinic(species=["O", "Fe", "O"]), np.random.default_rng(0))
        for kind in MATRICES:
            for output in ("sorted", "unsorted", "eigenvalues", "matrix"):
                with self.subTest(f"{kind.__name__} {output}"):
                    self.assert_matches_differences(kind(output, max_sites=4), crystal)

    def test_other_options(self):
        for featurizer in (
            SineMatrix.from_preset("dscribe", max_sites=4),
            SineMatrix("random", noise=0.0, max_sites=4),
            EwaldSumMatrix(form="paper", diagonal="atomic", max_sites=4),
            ExtendedCoulombMatrix(layout="cells", n_cells=3, max_sites=4),
            ExtendedCoulombMatrix("eigenvalues", layout="cells", n_cells=3, max_sites=4),
        ):
            with self.subTest(str(featurizer)):
                self.assert_matches_differences(featurizer, triclinic())

    def test_molecule(self):
        self.assert_matches_differences(CoulombMatrix(max_sites=5), formaldehyde())

    def test_supercell_in_the_order_of_its_own_sites(self):
        crystal = shuffled(triclinic() * (2, 1, 1), np.random.default_rng(1))
        self.assert_matches_differences(SineMatrix(max_sites=4), crystal)
