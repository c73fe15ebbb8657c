"""One crystal, one vector."""

import unittest

import numpy as np
from pymatgen.core import Molecule

from periodic_cm import CoulombMatrix, EnvironmentFingerprint, EwaldSumMatrix, ExtendedCoulombMatrix, SineMatrix

from .samples import (
    MATRICES,
    TRANSFORMATIONS,
    change,
    disguised,
    rock_salt,
    rounded,
    shuffled,
    symmetric_crystals,
    triclinic,
)


def featurizers():
    return [
        *(kind(max_sites=6) for kind in MATRICES),
        SineMatrix("eigenvalues", max_sites=6),
        SineMatrix("random", random_state=0, max_sites=6),
        EwaldSumMatrix(form="paper", max_sites=6),
        ExtendedCoulombMatrix(layout="cells", max_sites=6),
        EnvironmentFingerprint(),
    ]


class InvarianceTest(unittest.TestCase):
    def assert_one_vector(self, versions, tolerance, message, skip=""):
        for featurizer in featurizers():
            if getattr(featurizer, "output", None) != skip:
                vectors = featurizer.transform(versions)
                self.assertLess(change(vectors[0], vectors[1:]).max(), tolerance, f"{featurizer} {message}")

    def test_each_transformation(self):
        rng = np.random.default_rng(0)
        for crystal in (triclinic(), symmetric_crystals()["wurtzite"]):
            versions = [crystal] + [transformation(crystal, rng) for transformation in TRANSFORMATIONS]
            self.assert_one_vector(versions, 1e-7, crystal.formula)

    def test_symmetric_crystals(self):
        rng = np.random.default_rng(1)
        for name, crystal in symmetric_crystals().items():
            self.assert_one_vector([crystal, disguised(crystal, rng), disguised(crystal, rng)], 1e-7, name)

    def test_rounding_does_not_reorder_sites(self):
        rng = np.random.default_rng(2)
        for name, crystal in symmetric_crystals().items():
            for decimals in (4, 5):
                versions = [crystal, rounded(crystal, rng, decimals), rounded(crystal * (2, 1, 1), rng, decimals)]
                self.assert_one_vector(versions, 20 * 10.0**-decimals, f"{name} {decimals}", skip="random")

    def test_symmetric_molecule(self):
        ring = [[r * np.cos(k * np.pi / 3), r * np.sin(k * np.pi / 3), 0] for r in (1.39, 2.48) for k in range(6)]
        benzene, rng = Molecule(["C"] * 6 + ["H"] * 6, np.round(ring, 4)), np.random.default_rng(3)
        vectors = CoulombMatrix().fit_transform([shuffled(benzene, rng) for _ in range(5)])
        self.assertLess(change(vectors[0], vectors[1:]).max(), 1e-12)

    def test_a_real_distortion_is_not_folded_away(self):
        distorted = rock_salt() * (2, 1, 1)
        distorted.translate_sites([0], [0.03, 0, 0], frac_coords=False)
        self.assertEqual(SineMatrix().matrix(distorted).shape, (4, 4))

    def test_given_cell_is_kept(self):
        self.assertEqual(SineMatrix(cell="given").matrix(rock_salt() * 2).shape, (16, 16))
        self.assertEqual(SineMatrix().matrix(rock_salt() * 2).shape, (2, 2))
