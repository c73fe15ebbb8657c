"""What matminer's and scikit-learn's users expect."""

import contextlib
import io
import multiprocessing
import pickle
import unittest
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pandas as pd
from matminer.featurizers.base import BaseFeaturizer, MultipleFeaturizer
from matminer.featurizers.structure import DensityFeatures
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from periodic_cm import CoulombMatrix, EwaldSumMatrix, SineMatrix
from periodic_cm.geometry import batch
from periodic_cm.geometry.objects import read_batch

from .samples import FEATURIZERS, perovskite, rock_salt, triclinic


def frame():
    return pd.DataFrame({"s": [rock_salt(), perovskite(), triclinic()], "y": [1.0, 2.0, 3.0]}, index=[7, 7, 2])


class MatminerTest(unittest.TestCase):
    def test_all_interfaces_agree(self):
        for make in FEATURIZERS:
            featurizer, df = make(), frame()
            result = featurizer.fit_featurize_dataframe(df, "s", pbar=False)
            expected = np.array([featurizer.featurize(s) for s in df.s])
            self.assertEqual(list(result.columns), ["s", "y", *featurizer.feature_labels()])
            self.assertTrue(result.columns.is_unique)
            self.assertEqual((list(result.index), list(df.columns)), ([7, 7, 2], ["s", "y"]))
            assert_array_equal(result.iloc[:, 2:], expected)
            self.assertEqual(featurizer.featurize_many(df.s, pbar=False), expected.tolist())
            assert_array_equal(make().fit_transform(df.s), expected)

    def test_forms_of_a_column(self):
        crystals = [triclinic(0), triclinic(1)]
        df, featurizer = pd.DataFrame({"s": crystals}), SineMatrix(max_sites=4)
        as_sites = np.array([crystal.sites for crystal in crystals], dtype=object)
        for column in (tuple(crystals), df, df.s, df.to_numpy(), [(s,) for s in crystals], iter(crystals), as_sites):
            assert_array_equal(featurizer.transform(column), featurizer.transform(crystals))
        self.assertEqual(featurizer.transform([]).shape, (0, 10))
        with self.assertRaisesRegex(TypeError, "Put it in a list"):
            featurizer.transform(crystals[0])

    def test_a_batch_gives_the_same_and_stays_as_it_was(self):
        crystals = [rock_salt() * 2, None, perovskite()]
        given, fresh = read_batch(crystals), read_batch(crystals)
        for make in FEATURIZERS:
            featurizer = make().fit(given)
            assert_array_equal(featurizer.featurize_batch(given)[0], make().fit(crystals).featurize_batch(crystals)[0])
            self.assertEqual(list(featurizer.bad_rows(given)), [1])
            for used, unused in zip(given.arrays, fresh.arrays, strict=True):
                assert_array_equal(used, unused)

    def test_bad_rows_before_and_after_fit(self):
        crystals = [rock_salt(), None, perovskite()]
        self.assertEqual(list(SineMatrix().bad_rows(crystals)), [1])
        self.assertIn("max_sites=2", SineMatrix().fit(crystals[:1]).bad_rows(crystals)[2])

    def test_fit_takes_keywords(self):
        for make in FEATURIZERS:
            expected = make().fit_transform(frame().s)
            assert_array_equal(make().fit(frame().s, unused=1).transform(frame().s), expected)
            assert_array_equal(make().fit_transform(frame().s, unused=1), expected)

    def test_dataframe_flags(self):
        featurizer, df = SineMatrix("eigenvalues", max_sites=5), frame()
        expected = featurizer.transform(df.s)
        nested = featurizer.featurize_dataframe(df, ["s"], multiindex=True, pbar=False)
        assert_array_equal(nested["SineMatrix"], expected)
        twice = CoulombMatrix().fit_featurize_dataframe(nested, ("Input Data", "s"), multiindex=True, pbar=False)
        self.assertEqual(list(twice.columns.unique(0)), ["Input Data", "SineMatrix", "CoulombMatrix"])
        self.assertIsNone(featurizer.featurize_dataframe(df, "s", inplace=True, pbar=False))
        assert_array_equal(df.iloc[:, 2:], expected)
        with self.assertRaisesRegex(ValueError, "exists in input dataframe"):
            featurizer.featurize_dataframe(df, "s")
        with self.assertRaisesRegex(ValueError, "needs ignore_errors"):
            featurizer.featurize_many(df.s, return_errors=True)

    def test_inplace_multiindex(self):
        df = frame()
        SineMatrix("eigenvalues").fit_featurize_dataframe(df, "s", inplace=True, multiindex=True, pbar=False)
        self.assertEqual((df["Input Data"].shape, df["SineMatrix"].shape), ((3, 2), (3, 5)))

    def test_matrix_column(self):
        result = SineMatrix("matrix").featurize_dataframe(frame(), "s", pbar=False)
        self.assertEqual([matrix.shape for matrix in result["sine matrix"]], [(2, 2), (5, 5), (4, 4)])

    def test_multiple_featurizer(self):
        df = pd.DataFrame({"s": [rock_salt(), None, perovskite()]})
        expected = SineMatrix().fit_transform(df.s.dropna())
        for iterate_over_entries in (True, False):
            for n_jobs in (1, 2):
                both = MultipleFeaturizer([SineMatrix(), DensityFeatures(), EwaldSumMatrix()], iterate_over_entries)
                both.set_n_jobs(n_jobs)
                result = both.fit_featurize_dataframe(df, "s", ignore_errors=True, return_errors=True, pbar=False)
                assert_array_equal(result[both.featurizers[0].feature_labels()].dropna(), expected)
                self.assertIn("missing", result["EwaldSumMatrix Exceptions"][1])
                self.assertAlmostEqual(result["vpa"][0], rock_salt().volume / 2)
                with self.assertRaisesRegex(ValueError, "missing"):
                    both.featurize_dataframe(df, "s", pbar=False)

    def test_precheck_dataframe(self):
        featurizer = SineMatrix(max_sites=4)
        self.assertEqual(featurizer.precheck_dataframe(frame(), "s"), 2 / 3)
        checked = featurizer.precheck_dataframe(frame(), "s", return_frac=False)
        self.assertEqual(list(checked["SineMatrix precheck pass"]), [True, False, True])

    def test_progress_bar(self):
        with contextlib.redirect_stderr(io.StringIO()) as shown:
            SineMatrix(max_sites=5).featurize_many(frame().s)
        self.assertIn("3/3", shown.getvalue())

    def test_metadata(self):
        for make in FEATURIZERS:
            self.assertIn(BaseFeaturizer, type(make()).__bases__)
            self.assertEqual(make().implementors(), ["periodic_cm developers"])
            self.assertTrue(any("10.1002/qua.24917" in entry for entry in make().citations()))


class ScikitLearnTest(unittest.TestCase):
    def test_clone_and_pickle(self):
        for make in FEATURIZERS:
            featurizer = make().fit(frame().s)
            featurizer.set_n_jobs(3)
            self.assertEqual(clone(featurizer).n_jobs, 3)
            restored = pickle.loads(pickle.dumps(featurizer))
            assert_array_equal(restored.featurize(triclinic()), featurizer.featurize(triclinic()))

    def test_fitted_state(self):
        with self.assertRaises(NotFittedError):
            check_is_fitted(SineMatrix())
        check_is_fitted(SineMatrix(max_sites=3))
        self.assertEqual([get_tags(make()).requires_fit for make in FEATURIZERS], [True] * 4 + [False])
        self.assertEqual(SineMatrix().fit([perovskite()]).fit([rock_salt()]).max_sites_, 2)

    def test_set_output(self):
        for make in FEATURIZERS:
            featurizer = make().set_output(transform="pandas")
            for result in (featurizer.fit_transform(frame().s), featurizer.transform(frame()[["s"]])):
                self.assertEqual((list(result.columns), list(result.index)), (featurizer.feature_labels(), [7, 7, 2]))

    def test_column_transformer(self):
        columns = ColumnTransformer([("sine", SineMatrix(), "s")], remainder="passthrough")
        assert_array_equal(columns.fit_transform(frame()), np.c_[SineMatrix().fit_transform(frame().s), frame().y])

    def test_grid_search(self):
        edges = np.random.default_rng(0).uniform(5, 6, 9)
        pipeline = make_pipeline(SineMatrix(), Ridge(1e-9))
        search = GridSearchCV(pipeline, {"sinematrix__output": ["sorted", "eigenvalues"]}, cv=3, error_score="raise")
        search.fit([rock_salt(a) for a in edges], 1 / edges)
        assert_allclose(search.predict([rock_salt(5.5)]), 1 / 5.5, rtol=1e-5)


class ConcurrencyTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(mock.patch.object(batch, "_MIN_PART_COST", 1e5))  # Split these few rows among threads.
        self.crystals = [triclinic(seed) for seed in range(4)] * 100
        self.featurizer = EwaldSumMatrix(accuracy=0.1, max_sites=4, n_jobs=2)
        self.expected = np.tile(self.featurizer.transform(self.crystals[:4]), (100, 1))

    def test_from_several_threads(self):
        with ThreadPoolExecutor(3) as pool:
            for result in pool.map(self.featurizer.transform, [self.crystals] * 3):
                assert_array_equal(result, self.expected)

    @unittest.skipUnless("fork" in multiprocessing.get_all_start_methods(), "needs fork")
    def test_after_fork(self):
        self.featurizer.transform(self.crystals)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert_array_equal(pool.apply_async(self.featurizer.transform, [self.crystals]).get(600), self.expected)
