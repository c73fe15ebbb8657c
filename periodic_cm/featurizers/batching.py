"""matminer's and scikit-learn's interfaces on top of one method for a whole batch."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
from matminer.utils.utils import homogenize_multiindex
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from tqdm.auto import tqdm

from ..core.errors import StructureError
from .columns import as_entries, describe_errors, describe_formula, is_dask
from .partitions import bad_rows_of_partitions, featurize_partitions, reasons_by_partition, transform_partitions

Progress = Callable[[int], object] | None

MAX_OUTPUT_VALUES = 10**9  # 8 GB

_SKIP_HINT = " To get NaN for bad rows instead, pass ignore_errors=True to featurize_dataframe or featurize_many."


def check_output_size(values: int, way_out: str = "Featurize fewer rows at a time.") -> None:
    """Refuse an output of more than ``MAX_OUTPUT_VALUES`` numbers before it is allocated."""
    if values > MAX_OUTPUT_VALUES:
        raise ValueError(
            f"The output would hold {values:,} numbers, over the limit of {MAX_OUTPUT_VALUES:,}. {way_out}"
        )


class BatchFeaturizerMixin(TransformerMixin):
    """Replaces ``BaseFeaturizer``'s row-by-row process pool. List it before ``BaseFeaturizer``.

    A featurizer supplies ``_read``, ``_compute``, ``feature_labels`` and ``citations``. Unlike matminer's,
    ``transform`` raises on a bad row.
    """

    n_jobs: int | None = None  # Hides BaseFeaturizer's read-only property, so that it can be a parameter.
    _row_error: type[ValueError] = StructureError

    # From the featurizer and BaseFeaturizer.
    feature_labels: Callable[[], list[str]]

    def _entries(self, column: Any) -> Any:
        """The entries of a column, in whichever form it came."""
        return as_entries(column)

    def _read(self, entries: list[Any]) -> Any:
        """Validate entries. Return an object whose ``errors`` maps each bad row to its cause and way out."""
        raise NotImplementedError

    def _compute(self, batch: Any, progress: Progress) -> NDArray[Any]:
        """Return a new (rows, features) array for what ``_read`` gave. Bad rows may hold anything.

        It may add to ``batch.errors``. ``progress``, if given, is called with each count of finished rows.
        """
        raise NotImplementedError

    def _load_kernels(self) -> None:
        """Load compiled code now, so that workers that ``MultipleFeaturizer`` forks need not each do it."""

    def _needs_fit(self) -> bool:
        return False

    def fit(self, X: Any, y: Any = None, **fit_kwargs: Any) -> Self:
        """Do nothing but load the compiled code."""
        self._load_kernels()
        return self

    def featurize_batch(self, entries: Any, pbar: bool | dict[str, Any] = False) -> tuple[NDArray[Any], dict[int, str]]:
        """Return the features as an array, with NaN in bad rows, and the reason for each bad row by position."""
        return self._run(entries, ignore_errors=True, pbar=pbar)

    def _run(
        self, column: Any, ignore_errors: bool, pbar: bool | dict[str, Any]
    ) -> tuple[NDArray[Any], dict[int, str]]:
        entries = self._entries(column)
        batch = self._read(entries)
        if not ignore_errors:
            self._raise_errors(batch, column)
        with self._progress(len(entries), pbar) as progress:
            features = self._compute(batch, progress)
        if not ignore_errors:
            self._raise_errors(batch, column)
        if batch.errors:
            features[list(batch.errors)] = np.nan
        return features, batch.errors

    def _raise_errors(self, batch: Any, column: Any, hint: str = _SKIP_HINT) -> None:
        if batch.errors:
            raise self._row_error(describe_errors(batch.errors, column) + hint)

    def _raise_error_of_one(self, errors: dict[int, str], entry: Any = None) -> None:
        if errors:
            # MultipleFeaturizer passes no row number, so the formula is what finds the row.
            raise self._row_error(f"{type(self).__name__}{describe_formula(entry)}: {errors[0]}")

    @contextmanager
    def _progress(self, total: int, pbar: bool | dict[str, Any]) -> Iterator[Progress]:
        if not pbar:
            yield None
            return
        with tqdm(**{"total": total, "desc": type(self).__name__} | (pbar if isinstance(pbar, dict) else {})) as bar:
            yield bar.update

    def featurize(self, entry: Any) -> Any:
        """Return the features of one entry."""
        batch = self._read([entry])
        features = None if batch.errors else self._compute(batch, None)[0]
        self._raise_error_of_one(batch.errors, entry)
        return features

    def featurize_wrapper(
        self, x: Sequence[Any], return_errors: bool = False, ignore_errors: bool = False
    ) -> list[Any]:
        """Featurize one row of arguments for ``MultipleFeaturizer``. Ctrl-C and wrong options are never ignored."""
        if not ignore_errors:
            return list(self.featurize(*x).tolist())
        return self.featurize_many([tuple(x)], ignore_errors=True, return_errors=return_errors, pbar=False)[0]

    def featurize_many(
        self, entries: Any, ignore_errors: bool = False, return_errors: bool = False, pbar: bool | dict[str, Any] = True
    ) -> list[list[Any]]:
        """Return a list of features for each entry. ``return_errors`` appends the row's error, or NaN, to each."""
        _check_error_flags(ignore_errors, return_errors)
        features, errors = self._run(entries, ignore_errors, pbar)
        rows = features.tolist()
        if return_errors:
            for position, row in enumerate(rows):
                row.append(errors.get(position, np.nan))
        return list(rows)

    def transform(self, X: Any) -> Any:
        """Return the features of all entries as one array, or as a lazy DataFrame for a Dask Series."""
        if is_dask(X):
            return transform_partitions(self, X)
        return self._run(X, ignore_errors=False, pbar=False)[0]

    def featurize_dataframe(
        self,
        df: Any,
        col_id: Any,
        ignore_errors: bool = False,
        return_errors: bool = False,
        inplace: bool = False,
        multiindex: bool = False,
        pbar: bool | dict[str, Any] = True,
    ) -> Any:
        """Add the features of column ``col_id`` to a DataFrame. The flags are those of ``BaseFeaturizer``."""
        _check_error_flags(ignore_errors, return_errors)
        if is_dask(df):
            flags = {"ignore_errors": ignore_errors, "return_errors": return_errors, "multiindex": multiindex}
            return featurize_partitions(self, df, col_id, inplace, **flags)
        if isinstance(df.columns, pd.MultiIndex) and not multiindex:
            raise ValueError("The DataFrame's columns are a MultiIndex. Pass multiindex=True.")
        labels = pd.Index(super()._generate_column_labels(multiindex, return_errors))
        taken = [label for label in df.columns if label in labels] if df.columns.nlevels == labels.nlevels else []
        if taken:
            raise ValueError(f'"{taken[0]}" exists in input dataframe. Drop or rename the earlier feature columns.')
        features, errors = self._run(df[col_id], ignore_errors, pbar)
        added = pd.DataFrame(features, index=df.index, columns=labels[: features.shape[1]], copy=False)
        if return_errors:
            added[labels[-1]] = np.array([errors.get(position, np.nan) for position in range(len(df))], dtype=object)
        kept = df if inplace else df.copy()
        if multiindex:
            kept = homogenize_multiindex(kept, "Input Data")
        if not inplace:
            return pd.concat([kept, added], axis=1, copy=False)
        with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
            df[labels.tolist()] = added
        return None

    def fit_featurize_dataframe(self, df: Any, col_id: Any, fit_args: Any = None, *args: Any, **kwargs: Any) -> Any:
        """``fit`` on column ``col_id``, then ``featurize_dataframe``."""
        return self.fit(df[col_id], *(fit_args or ())).featurize_dataframe(df, col_id, *args, **kwargs)

    def _generate_column_labels(self, multiindex: bool, return_errors: bool) -> Any:
        # MultipleFeaturizer asks for these just before it forks, also when it was never fitted.
        self._load_kernels()
        return super()._generate_column_labels(multiindex, return_errors)

    def bad_rows(self, X: Any) -> dict[int, str]:
        """Return the reason for each row that cannot be featurized, by position, without computing any features."""
        return bad_rows_of_partitions(self, X) if is_dask(X) else self._precheck_errors(self._entries(X))

    def precheck(self, x: Any) -> bool:
        """Whether an entry can be featurized."""
        return not self._precheck_errors([x])

    def _precheck_errors(self, entries: list[Any]) -> dict[int, str]:
        return dict(self._read(entries).errors)

    def precheck_dataframe(self, df: Any, col_id: Any, return_frac: bool = True, inplace: bool = False) -> Any:
        """Return the share of rows that can be featurized, or the DataFrame with a column that says which."""
        if is_dask(df):
            passed = reasons_by_partition(self, df[col_id]).isna()
        else:
            passed = ~np.isin(np.arange(len(df)), list(self.bad_rows(df[col_id])))
        if return_frac:
            return float(np.asarray(passed).mean())
        df = df if inplace else df.copy()
        df[f"{type(self).__name__} precheck pass"] = passed
        return df

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return ``feature_labels()`` as an array, for scikit-learn."""
        return np.array(self.feature_labels(), dtype=object)

    def set_n_jobs(self, n_jobs: int | None) -> None:
        """Set the number of threads."""
        self.n_jobs = n_jobs

    def implementors(self) -> list[str]:
        """Who wrote this featurizer."""
        return ["periodic_cm developers"]

    def __sklearn_is_fitted__(self) -> bool:
        return not self._needs_fit() or any(name.endswith("_") for name in vars(self))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = True
        tags.requires_fit = self._needs_fit()
        return tags


def _check_error_flags(ignore_errors: bool, return_errors: bool) -> None:
    if return_errors and not ignore_errors:
        raise ValueError("return_errors=True needs ignore_errors=True.")
