"""Bad rows are named, and cost no other row."""

import unittest
from importlib.util import find_spec

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from pymatgen.core import Molecule, Structure
from sklearn.exceptions import NotFittedError

from periodic_cm import CoulombMatrix, EwaldSumMatrix, ExtendedCoulombMatrix, SineMatrix, StructureError

from .samples import FEATURIZERS, MATRICES, formaldehyde, perovskite, rock_salt

needs_ase = unittest.skipUnless(find_spec("ase"), "matminer does not require ASE")


def pair(species=("Na", "Cl"), second=(0.5, 0.5, 0.5), lattice=None):
    return Structure(4 * np.eye(3) if lattice is None else lattice, species, [[0, 0, 0], second])


def bad_structures():
    """Each with words that its error must hold."""
    return [
        (pair([{"Na": 0.5}, "Cl"]), "occupancy.*site 0.*disorder='average'"),
        (pair(["Na", {"Cl": 0.5, "Br": 0.5}]), "occupancy.*site 1.*Cl 0.5, Br 0.5"),
        (pair(["Na", "X"]), "site 1 holds a dummy species"),
        (pair(second=(0.001, 0, 0)), "sites 0 and 1 overlap"),
        (pair(second=(0.999, 3, -1)), "sites 0 and 1 overlap"),
        (Molecule(["H", "H"], [[1, 1, 1], [1, 1, 1]]), "sites 0 and 1 overlap"),
        (pair(second=(np.nan, 0, 0)), "site 1 has a NaN"),
        (pair(second=(1e30, 0, 0)), "site 1 has a NaN, infinite or huge"),
        (pair(lattice=np.diag([4, 4, np.nan])), "lattice has a NaN"),
        (pair(lattice=[[4, 0, 0], [0, 4, 0], [4, 4, 0]]), "lattice is flat"),
        (pair(lattice=np.zeros((3, 3))), "lattice is flat or missing"),
        (pair(lattice=4e-10 * np.eye(3)), "lattice is flat"),
        (pair(lattice=1e6 * np.eye(3)), "Check the length unit"),
        (Structure(np.eye(3), [], []), "no sites"),
        (None, "missing"),
        (np.nan, "missing"),
        ("NaCl.cif", "not str"),
    ]


class BadRowTest(unittest.TestCase):
    def test_error_names_row_and_cause(self):
        for make in FEATURIZERS:
            for bad, cause in bad_structures():
                with self.subTest(f"{make()} {cause}"):
                    with self.assertRaisesRegex(StructureError, f"Row 1: .*{cause}"):
                        make().fit_transform([rock_salt(), bad])
                    self.assertFalse(make().precheck(bad))

    def test_error_gives_the_index_label(self):
        frame = pd.DataFrame({"s": [rock_salt(), None]}, index=["mp-1", "mp-2"])
        with self.assertRaisesRegex(StructureError, "Row 'mp-2'"):
            SineMatrix().fit_featurize_dataframe(frame, "s", pbar=False)

    def test_error_of_one_structure_gives_its_formula(self):
        with self.assertRaisesRegex(StructureError, "SineMatrix on Na1 Cl1: sites 0 and 1 overlap"):
            SineMatrix(max_sites=2).featurize(pair(second=(0, 0, 0)))

    def test_only_bad_rows_are_nan(self):
        bad, causes = zip(*bad_structures(), strict=True)
        frame = pd.DataFrame({"s": pd.Series([None, rock_salt(), *bad, perovskite()], dtype=object)})
        for make in FEATURIZERS:
            featurizer = make()
            result = featurizer.fit_featurize_dataframe(frame, "s", ignore_errors=True, return_errors=True, pbar=False)
            features = result[featurizer.feature_labels()].to_numpy()
            assert_array_equal(features[[1, -1]], make().fit_transform([rock_salt(), perovskite()]))
            self.assertTrue(np.isnan(features[2:-1]).all())
            for message, cause in zip(result.iloc[2:-1, -1], causes, strict=True):
                self.assertRegex(message, cause)

    def test_periodic_matrix_of_a_molecule(self):
        for kind in (SineMatrix, EwaldSumMatrix, ExtendedCoulombMatrix):
            with self.assertRaisesRegex(StructureError, "no lattice.*CoulombMatrix"):
                kind(max_sites=4).featurize(formaldehyde())

    def test_large_structure_is_never_truncated(self):
        for kind in MATRICES:
            with self.assertRaisesRegex(StructureError, "Row 1: its cell has 5 sites, more than max_sites=2"):
                kind().fit([rock_salt()]).transform([rock_salt(), perovskite()])

    def test_huge_output_is_refused(self):
        with self.assertRaisesRegex(ValueError, "over the limit.*sparse=True"):
            SineMatrix(max_sites=10_000).transform([rock_salt()] * 30)

    def test_bad_options_are_not_ignored_as_bad_rows(self):
        options = {"output": "sort", "cell": "niggli", "max_sites": 0, "length_unit": "nm", "disorder": "x"}
        for name, value in (options | {"form": "x", "diagonal": 0, "accuracy": 0}).items():
            with self.assertRaisesRegex(ValueError, f"^{name} must be"):
                EwaldSumMatrix(**{"max_sites": 2, name: value}).featurize_many([rock_salt()], ignore_errors=True)
        with self.assertRaisesRegex(ValueError, "'faber2015', 'dscribe', not 'matminer'"):
            EwaldSumMatrix.from_preset("matminer")
        with self.assertRaises(NotFittedError):
            SineMatrix().featurize_many([rock_salt()], ignore_errors=True)


class UnusualInputTest(unittest.TestCase):
    def test_oxidation_states_and_isotopes(self):
        plain = pair(["Fe", "H"])
        for make in FEATURIZERS:
            vectors = make().fit_transform([plain, pair(["Fe2+", "D"]), pair([{"Fe2+": 0.5, "Fe3+": 0.5}, "H-"])])
            assert_array_equal(vectors[1:], vectors[[0, 0]])

    def test_average_disorder_weights_z(self):
        mixed = CoulombMatrix(disorder="average").matrix(pair([{"Li": 0.5, "K": 0.5}, {"Se": 0.5}]))
        assert_allclose(mixed, CoulombMatrix().matrix(pair()), rtol=1e-14)

    @needs_ase
    def test_inputs_are_not_modified(self):
        import ase

        crystal = pair(second=(2.5, -0.5, 0.5)) * (2, 1, 1)
        atoms = ase.Atoms(crystal.atomic_numbers, crystal.cart_coords, cell=crystal.lattice.matrix, pbc=True)
        before = crystal.as_dict(), atoms.copy()
        for make in FEATURIZERS:
            featurizer = make().fit([crystal, atoms])
            assert_allclose(featurizer.featurize(atoms), featurizer.featurize(crystal), atol=1e-10)
        self.assertEqual((crystal.as_dict(), atoms), before)

    @needs_ase
    def test_ase_cell_without_pbc_is_a_molecule(self):
        import ase

        atoms = ase.Atoms("H2", [[0, 0, 0], [0, 0, 4]], cell=[5, 5, 5])
        self.assertEqual(CoulombMatrix(length_unit="angstrom").matrix(atoms)[0, 1], 1 / 4)
        with self.assertRaisesRegex(StructureError, "pbc=True"):
            SineMatrix().matrix(atoms)
