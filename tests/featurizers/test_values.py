"""The matrices against physical constants, slow references and peers."""

import json
import unittest

import numpy as np
from matminer.featurizers import structure as matminer_structure
from numpy.testing import assert_allclose, assert_array_equal
from pymatgen.core import Lattice, Structure
from scipy import constants

from periodic_cm import CoulombMatrix, EwaldSumMatrix, ExtendedCoulombMatrix, SineMatrix
from periodic_cm.descriptors.matrices.ewald import ewald_matrices
from periodic_cm.geometry.objects import read_batch

from . import reference
from .freeze_dscribe import CASES, FROZEN, PERMUTATIONS
from .samples import FCC, MATRICES, formaldehyde, perovskite, rebased, rebuilt, rock_salt, triclinic

PLAIN = {"cell": "given", "length_unit": "angstrom"}
BOHR = constants.value("Bohr radius") / constants.angstrom


class MadelungTest(unittest.TestCase):
    def test_ionic_crystals(self):
        two = ["H", "H"]
        cases = {
            1.747564594633: Structure(2 * FCC, two, [[0, 0, 0], [0.5] * 3]),
            1.762674773071: Structure(Lattice.cubic(2 / 3**0.5), two, [[0, 0, 0], [0.5] * 3]),
            1.638055053389: Structure(4 / 3**0.5 * FCC, two, [[0, 0, 0], [0.25] * 3]),
        }
        for madelung, crystal in cases.items():
            matrix = EwaldSumMatrix(accuracy=1e-14, **PLAIN).matrix(crystal)
            self.assertAlmostEqual(matrix[0, 0] + matrix[1, 1] - matrix[0, 1], -madelung, places=11)

    def test_simple_cubic_lattice_in_a_background(self):
        matrix = EwaldSumMatrix(**PLAIN).matrix(Structure(np.eye(3), ["H"], [[0, 0, 0]]))
        self.assertAlmostEqual(matrix[0, 0], -2.83729748 / 2, places=7)

    def test_screening_parameter_drops_out(self):
        batch = read_batch([triclinic()])
        values = [ewald_matrices(batch, 1.0, 1e-13, screening=screening).values for screening in (2.0, 3.5, 5.0)]
        assert_allclose(values[1:], [values[0]] * 2, atol=1e-9)

    def test_accuracy_bounds_the_error(self):
        exact = reference.ewald(triclinic())
        for accuracy in (1e-3, 1e-5, 1e-8, 1e-11):
            error = np.abs(EwaldSumMatrix(accuracy=accuracy, **PLAIN).matrix(triclinic()) - exact).max()
            self.assertLess(error, 3 * accuracy * np.abs(exact).max())


class ReferenceTest(unittest.TestCase):
    def test_each_matrix(self):
        cases = [
            (CoulombMatrix(**PLAIN), reference.coulomb),
            (SineMatrix(**PLAIN), reference.sine),
            (EwaldSumMatrix(accuracy=1e-12, **PLAIN), reference.ewald),
            (EwaldSumMatrix(accuracy=1e-12, form="paper", **PLAIN), lambda s: reference.ewald(s, "paper")),
            (ExtendedCoulombMatrix(**PLAIN), reference.extended_neighbors),
            (ExtendedCoulombMatrix(n_neighbors=3, **PLAIN), lambda s: reference.extended_neighbors(s, 3)),
            (ExtendedCoulombMatrix(layout="cells", **PLAIN), reference.extended_cells),
        ]
        for featurizer, slow in cases:
            for crystal in (triclinic(1), triclinic(2, ["U", "H", "H"]), perovskite()):
                with self.subTest(f"{featurizer} {crystal.formula}"):
                    assert_allclose(featurizer.matrix(crystal), slow(crystal), rtol=1e-9, atol=1e-9)

    def test_molecule(self):
        assert_allclose(CoulombMatrix(**PLAIN).matrix(formaldehyde()), reference.coulomb(formaldehyde()), rtol=1e-13)

    def test_skewed_basis(self):
        skewed = rebased(rebased(triclinic(), np.random.default_rng(0)), np.random.default_rng(1))
        assert_allclose(SineMatrix(**PLAIN).matrix(skewed), reference.sine(skewed), rtol=1e-9)
        assert_allclose(CoulombMatrix(**PLAIN).matrix(skewed), reference.coulomb(triclinic()), rtol=1e-9)
        assert_allclose(EwaldSumMatrix(**PLAIN).matrix(skewed), reference.ewald(triclinic()), atol=1e-5)

    def test_bohr_is_a_change_of_unit(self):
        crystal = triclinic()
        in_bohr = rebuilt(crystal, crystal.lattice.matrix / BOHR, crystal.cart_coords / BOHR)
        for kind in MATRICES:
            featurizer = kind.from_preset("faber2015")
            expected = kind.from_preset("faber2015", length_unit="angstrom").matrix(in_bohr)
            assert_allclose(featurizer.matrix(crystal), expected, rtol=1e-7)

    def test_atomic_diagonal(self):
        expected = reference.ewald(triclinic())
        np.fill_diagonal(expected, 0.5 * np.array(triclinic().atomic_numbers) ** 2.4)
        assert_allclose(EwaldSumMatrix(diagonal="atomic", **PLAIN).matrix(triclinic()), expected, atol=1e-5)


class PeerTest(unittest.TestCase):
    def test_matminer(self):
        pairs = (CoulombMatrix, matminer_structure.CoulombMatrix), (SineMatrix, matminer_structure.SineCoulombMatrix)
        crystals = [triclinic(), rock_salt(), perovskite()]
        for ours, theirs in pairs:
            expected = np.real(theirs().fit(crystals).featurize(crystals[0]))
            found = ours.from_preset("matminer").fit(crystals).featurize(crystals[0])
            # matminer leaves eigenvalues unsorted, and its bohr is off by 1.5e-5.
            assert_allclose(found, sorted(expected, key=abs, reverse=True), rtol=1e-4)
            assert_allclose(
                ours.from_preset("matminer").matrix(crystals[2]),
                theirs(flatten=False).featurize(crystals[2])[0],
                rtol=2e-5,
            )

    def test_dscribe(self):
        frozen = json.loads(FROZEN.read_text())
        for kind in (CoulombMatrix, SineMatrix, EwaldSumMatrix):
            for output in PERMUTATIONS:
                with self.subTest(f"{kind.__name__} {output}"):
                    expected = np.array(frozen[f"{kind.__name__} {output}"])
                    if output != "eigenvalues":
                        expected = expected.reshape(5, 5)[np.tril_indices(5)]
                    featurizer = kind.from_preset("dscribe", output=output, max_sites=5)
                    assert_allclose(featurizer.featurize(CASES[kind.__name__]()), expected, rtol=1e-7, atol=1e-6)


class OutputTest(unittest.TestCase):
    def test_sorted_is_the_padded_lower_triangle_by_falling_norm(self):
        matrix = reference.sine(triclinic())
        order = np.argsort(-np.linalg.norm(matrix, axis=1))
        expected = np.pad(matrix[np.ix_(order, order)], (0, 2))[np.tril_indices(6)]
        assert_allclose(SineMatrix(max_sites=6, **PLAIN).featurize(triclinic()), expected, rtol=1e-12)

    def test_labels_name_the_entries(self):
        featurizer = ExtendedCoulombMatrix("unsorted", layout="cells", n_cells=3, max_sites=5)
        features = dict(zip(featurizer.feature_labels(), featurizer.featurize(triclinic()), strict=True))
        self.assertEqual(features["extended coulomb matrix 3-1 cell 2"], featurizer.matrix(triclinic())[3, 2 * 4 + 1])
        featurizer = ExtendedCoulombMatrix("unsorted", max_sites=5)
        features = dict(zip(featurizer.feature_labels(), featurizer.featurize(triclinic()), strict=True))
        self.assertEqual(features["extended coulomb matrix site 2 neighbor 5"], featurizer.matrix(triclinic())[2, 5])

    def test_spectra(self):
        for kind in MATRICES:
            for crystal in (triclinic(), perovskite()):
                featurizer = kind("eigenvalues", max_sites=6)
                matrix = featurizer.matrix(crystal)
                if kind is ExtendedCoulombMatrix:
                    expected = np.linalg.svd(matrix, compute_uv=False)
                else:
                    expected = sorted(np.linalg.eigvalsh(matrix), key=abs, reverse=True)
                assert_allclose(featurizer.featurize(crystal), np.pad(expected, (0, 6 - len(crystal))), atol=1e-9)

    def test_matrix_output_is_one_column_of_arrays(self):
        rows = SineMatrix("matrix", **PLAIN).featurize_many([triclinic(), rock_salt()], pbar=False)
        self.assertEqual([len(row) for row in rows], [1, 1])
        assert_allclose(rows[1][0], reference.sine(rock_salt()), rtol=1e-12)

    def test_random_orderings(self):
        featurizer = CoulombMatrix("random", noise=50.0, random_state=3, max_sites=4)
        rows = featurizer.augment([formaldehyde(), triclinic()], 20)
        assert_array_equal(rows, featurizer.augment([formaldehyde(), triclinic()], 20))
        self.assertGreater(len(np.unique(rows[:20], axis=0)), 4)
        plain = CoulombMatrix(max_sites=4).transform([formaldehyde(), triclinic()])
        assert_array_equal(np.sort(rows), np.sort(plain).repeat(20, axis=0))
        assert_array_equal(featurizer.featurize(triclinic()), featurizer.transform([formaldehyde(), triclinic()])[1])
        assert_array_equal(featurizer.set_params(noise=0).featurize(triclinic()), plain[1])

    def test_sparse_equals_dense_and_stores_no_padding(self):
        crystals = [rock_salt(), perovskite(), triclinic()]
        for kind in MATRICES:
            for output in ("sorted", "eigenvalues"):
                compressed = kind(output, sparse=True, max_sites=30).transform(crystals)
                dense = kind(output, max_sites=30).transform(crystals)
                assert_array_equal(compressed.toarray(), dense)
                self.assertEqual(compressed.nnz, np.count_nonzero(dense))
