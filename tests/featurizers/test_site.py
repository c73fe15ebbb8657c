"""The site featurizer."""

import pickle
import unittest
from unittest import mock

import numpy as np
import pandas as pd
from matminer.featurizers.base import MultipleFeaturizer
from matminer.featurizers.site import GaussianSymmFunc
from matminer.featurizers.structure import SiteStatsFingerprint
from numpy.testing import assert_allclose, assert_array_equal
from pymatgen.core import Structure
from sklearn.base import clone

from periodic_cm import EnvironmentFingerprint, SiteEnvironment, StructureError
from periodic_cm.featurizers import site
from periodic_cm.geometry import batch

from .samples import FCC, formaldehyde, perovskite, rock_salt, triclinic


def mixed(share=0.25):
    return rock_salt().replace(0, {"Na": share, "K": 1 - share})


class SiteValuesTest(unittest.TestCase):
    def test_steinhardts_bond_orders_of_fcc(self):
        featurizer = SiteEnvironment()
        values = featurizer.featurize(Structure(3.61 * FCC, ["Cu"], [[0, 0, 0]]), 0)
        features = dict(zip(featurizer.feature_labels(), values, strict=True))
        self.assertEqual(len(features), 141)
        q = np.sqrt(np.square([(features[f"environment bond order q{order}"] + 1.5) / 5 for order in (4, 6)]) - 0.01)
        assert_allclose(q, [0.191, 0.575], atol=0.05)  # The second shell has a small weight too.

    def test_the_mean_over_sites_is_the_fingerprint(self):
        for structure in (perovskite(), formaldehyde(), mixed()):
            sites = SiteEnvironment("average").featurize_sites(structure)
            self.assertEqual(sites.shape, (len(structure), 141))
            assert_allclose(sites.mean(axis=0), EnvironmentFingerprint("average").featurize(structure)[:141], atol=1e-8)

    def test_rows_follow_the_sites_of_a_supercell(self):
        expected = SiteEnvironment().featurize_sites(triclinic())
        self.assertEqual((expected[:, 0] * 32).tolist(), [26, 8, 8, 3])
        assert_allclose(SiteEnvironment().featurize_sites(triclinic() * [2, 1, 1]), expected.repeat(2, 0), atol=1e-5)

    def test_a_partly_filled_site_keeps_its_element(self):
        sites = SiteEnvironment("average").featurize_sites(rock_salt().replace(0, {"Na": 0.5}))
        assert_allclose(sites[:, 0] * 32, [11, 17])


class SiteInterfacesTest(unittest.TestCase):
    def test_all_calls_agree(self):
        self.enterContext(mock.patch.object(batch, "_MIN_PART_COST", 1e3))  # Split these few rows among threads.
        structures = [triclinic(), formaldehyde(), rock_salt()]
        featurizer = pickle.loads(pickle.dumps(clone(SiteEnvironment(n_jobs=2)).fit(structures)))
        pairs = [(structure, idx) for structure in structures for idx in range(len(structure))]
        expected = np.array([featurizer.featurize(*pair) for pair in pairs])
        df = pd.DataFrame({"s": [pair[0] for pair in pairs], "site": [pair[1] for pair in pairs]})
        assert_array_equal(np.vstack(featurizer.featurize_sites(structures)), expected)
        assert_array_equal(featurizer.featurize_many(pairs[::-1], pbar=False), expected[::-1])
        assert_array_equal(featurizer.fit_transform(df), expected)
        assert_array_equal(featurizer.featurize_dataframe(df, ["s", "site"], pbar=False).iloc[:, 2:], expected)
        assert_array_equal(featurizer.featurize(structures[2], -1), expected[-1])
        self.assertEqual((featurizer.featurize_sites([]), featurizer.transform([]).shape), ([], (0, 141)))

    def test_with_matminers_featurizers_a_structure_is_computed_once(self):
        crystal, other = triclinic(11), triclinic(12)
        expected = SiteEnvironment().featurize_sites([crystal, other])
        both = MultipleFeaturizer([SiteEnvironment(), GaussianSymmFunc(cutoff=3)])
        both.set_n_jobs(1)
        with mock.patch.object(site, "site_means", wraps=site.site_means) as compute:
            statistics = SiteStatsFingerprint(SiteEnvironment(), "maximum").featurize(crystal)
            rows = both.featurize_many([(other, idx) for idx in (0, 1, 2, 3, 9)], ignore_errors=True, pbar=False)
        assert_array_equal(statistics, expected[0].max(axis=0))
        assert_array_equal(np.array(rows)[:, :141], [*expected[1], [np.nan] * 141])
        self.assertLessEqual(compute.call_count, 3)

    def test_a_change_in_place_is_seen(self):
        featurizer, crystal = SiteEnvironment("average"), rock_salt()
        for change in (
            lambda: crystal.translate_sites(0, [1e-3, 0, 0]),
            lambda: crystal.scale_lattice(50),
            lambda: crystal.replace(0, {"Ne": 0.5, "Mg": 0.5}),
            lambda: crystal.replace(0, {"F": 0.5, "Al": 0.5}),
            lambda: crystal.append("H", [0.25, 0.25, 0.25]),
        ):
            before = featurizer.featurize(crystal, 1)
            change()
            featurizer.featurize(crystal, 1)[:] = 0
            assert_array_equal(featurizer.featurize(crystal, 1), featurizer.featurize_sites(crystal)[1])
            self.assertFalse(np.array_equal(featurizer.featurize(crystal, 1), before))

    def test_bad_rows(self):
        featurizer, crystal = SiteEnvironment(), rock_salt()
        pairs = [(crystal, 1.0), (crystal, 2), (None, 0), (mixed(), 1), (crystal, np.nan), (crystal, 0.5)]
        features, errors = featurizer.featurize_batch(pairs)
        self.assertEqual(np.isnan(features).all(axis=1).tolist(), [False] + [True] * 5)
        for row, cause in enumerate(["no site 2", "missing", "occupancy", "no site nan", "no site 0.5"], 1):
            self.assertIn(cause, errors[row])
            self.assertFalse(featurizer.precheck(*pairs[row]))
            with self.assertRaisesRegex(StructureError, cause):
                featurizer.featurize(*pairs[row])
        with self.assertRaisesRegex(StructureError, "Row 1: .*missing"):
            featurizer.featurize_sites([crystal, None])
        with self.assertRaisesRegex(ValueError, "call featurize_sites"):
            featurizer.transform([crystal])
