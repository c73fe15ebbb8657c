"""Featurizing and predicting on Dask collections, one partition at a time. Dask is imported only by its users."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from .columns import intact, one_column


def _shipped(estimator: Any) -> Any:
    """A snapshot that goes to each worker once. Dask runs partitions side by side, so each gets one thread."""
    from dask import delayed

    snapshot = copy(estimator)
    if getattr(snapshot, "n_jobs", 1) is None:
        snapshot.n_jobs = 1
    return delayed(snapshot, traverse=False)


def _featurize(part: pd.DataFrame, featurizer: Any, col_id: Any, flags: dict[str, bool]) -> pd.DataFrame:
    intact(part[col_id])
    return featurizer.featurize_dataframe(part, col_id, pbar=False, **flags)


def featurize_partitions(featurizer: Any, df: Any, col_id: Any, inplace: bool = False, **flags: bool) -> Any:
    """``featurize_dataframe`` for a Dask DataFrame. The result is lazy."""
    if inplace:
        raise ValueError("A Dask DataFrame cannot be changed in place. Use the returned one.")
    meta = _featurize(df._meta, featurizer, col_id, flags)
    return df.map_partitions(_featurize, _shipped(featurizer), col_id, flags, meta=meta, enforce_metadata=False)


def _transform(part: Any, featurizer: Any) -> pd.DataFrame:
    features = featurizer._run(intact(part), ignore_errors=False, pbar=False)[0]
    return pd.DataFrame(features, index=part.index, columns=featurizer.feature_labels())


def transform_partitions(featurizer: Any, X: Any) -> Any:
    """``transform`` for a Dask Series: a lazy DataFrame of the features alone."""
    return X.map_partitions(_transform, _shipped(featurizer), meta=_transform(X._meta, featurizer))


def _reasons(part: Any, estimator: Any) -> pd.Series:
    errors = estimator.bad_rows(intact(part)) if len(part) else {}
    return pd.Series([errors.get(position) for position in range(len(part))], part.index, object)


def reasons_by_partition(estimator: Any, X: Any) -> Any:
    """A lazy Series of what ``estimator.bad_rows`` says of each row, with ``None`` for a good one."""
    return X.map_partitions(_reasons, _shipped(estimator), meta=_reasons(X._meta, estimator))


def bad_rows_of_partitions(estimator: Any, X: Any) -> dict[int, str]:
    """``bad_rows`` of a featurizer or model for a Dask collection, by position in the whole."""
    reasons = reasons_by_partition(estimator, X).compute()
    return {position: reason for position, reason in enumerate(reasons) if isinstance(reason, str)}


def _largest(part: pd.Series, featurizer: Any) -> pd.Series:
    sizes = featurizer._cells(list(intact(part).to_numpy()))[0].sizes
    return part.iloc[np.argsort(sizes)[-1:]]


def largest_structures(featurizer: Any, X: Any) -> pd.Series:
    """Compute each partition's largest structure, which is all that a matrix featurizer's ``fit`` needs."""
    column = one_column(X)
    return column.map_partitions(_largest, _shipped(featurizer), meta=column._meta).compute()


def _predict(part: Any, model: Any, method: str, return_std: bool, names: list[Any] | None, objects: bool) -> Any:
    options, kinds = {"return_std": True} if return_std else {}, ["prediction", "std"][: 1 + return_std]
    columns = kinds if names is None or objects else pd.MultiIndex.from_product([kinds, names])
    if part.empty:
        return pd.DataFrame(index=part.index, columns=columns, dtype=object if objects else float)
    results = getattr(model, method)(intact(part), **options)
    results = results if return_std else [results]
    if objects:
        results = [np.fromiter(result, object, len(part)) for result in results]
    return pd.DataFrame(np.column_stack(results), part.index, columns)


def predict_partitions(
    model: Any,
    X: Any,
    return_std: bool = False,
    names: list[Any] | None = None,
    objects: bool = False,
    method: str = "predict",
) -> Any:
    """``predict`` for a Dask collection of structures: a lazy Series, or two with ``return_std``.

    Args:
        model: A model, or a pipeline that starts with a featurizer.
        names: If the model gives several numbers for each row, their names. The result is then a DataFrame.
        objects: The model gives a label or an array for each row.
        method: The model's method to call.
    """
    options = method, return_std, names, objects
    frame = X.map_partitions(_predict, _shipped(model), *options, meta=_predict(X._meta, model, *options))
    results = [frame[kind] for kind in ["prediction", "std"][: 1 + return_std]]
    return tuple(results) if return_std else results[0]
