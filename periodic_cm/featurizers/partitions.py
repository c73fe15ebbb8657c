"""Featurizing and predicting on Dask collections, one partition at a time. Dask is imported only by its users."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import StructureError


def is_dask(data: object) -> bool:
    """Whether this is a Dask DataFrame or Series."""
    return type(data).__module__.startswith("dask") and hasattr(data, "map_partitions")


def with_objects(collection: Any) -> Any:
    """Undo Dask's default of turning object columns into strings, which would leave only structures' printouts.

    The conversion is a lazy step, so the objects are still there.
    """
    from dask.dataframe.dask_expr import new_collection

    def unconverted(step: Any) -> Any:
        if type(step).__name__ == "ArrowStringConversion":
            return step.frame
        if type(step).__name__ == "FromPandas" and step.operand("pyarrow_strings_enabled"):
            return step.substitute_parameters({"pyarrow_strings_enabled": False})
        return None

    plan = collection.expr
    while (step := next((step for step in plan.walk() if unconverted(step) is not None), None)) is not None:
        plan = plan.substitute(step, unconverted(step))
    return new_collection(plan)


def _column(data: Any) -> Any:
    if data.ndim == 2 and len(data.columns) != 1:
        raise ValueError(f"Expected one column, but got {len(data.columns)}: {list(data.columns)[:5]}. Select one.")
    return with_objects(data if data.ndim == 1 else data[data.columns[0]])


def _intact(part: pd.Series) -> pd.Series:
    if any(isinstance(entry, str) and entry.startswith("Full Formula") for entry in part):
        raise StructureError(
            "Dask has turned the structures into text. "
            'Call dask.config.set({"dataframe.convert-string": False}) before making the DataFrame.'
        )
    return part


def _shipped(estimator: Any) -> Any:
    """A snapshot that goes to each worker once. Dask runs partitions side by side, so each gets one thread."""
    from dask import delayed

    snapshot = copy(estimator)
    if getattr(snapshot, "n_jobs", 1) is None:
        snapshot.n_jobs = 1
    return delayed(snapshot, traverse=False)


def _featurize(part: pd.DataFrame, featurizer: Any, col_id: Any, flags: dict[str, bool]) -> pd.DataFrame:
    _intact(part[col_id].squeeze(axis=1) if part[col_id].ndim == 2 else part[col_id])
    return featurizer.featurize_dataframe(part, col_id, pbar=False, **flags)


def featurize_partitions(featurizer: Any, df: Any, col_id: Any, inplace: bool = False, **flags: bool) -> Any:
    """``featurize_dataframe`` for a Dask DataFrame. The result is lazy."""
    if inplace:
        raise ValueError("A Dask DataFrame cannot be changed in place. Use the returned one.")
    df = with_objects(df)
    meta = _featurize(df._meta, featurizer, col_id, flags)
    return df.map_partitions(_featurize, _shipped(featurizer), col_id, flags, meta=meta, enforce_metadata=False)


def _transform(part: pd.Series, featurizer: Any) -> pd.DataFrame:
    features = featurizer._run(_intact(part), ignore_errors=False, pbar=False)[0]
    return pd.DataFrame(features, index=part.index, columns=featurizer.feature_labels())


def transform_partitions(featurizer: Any, X: Any) -> Any:
    """``transform`` for a Dask Series: a lazy DataFrame of the features alone."""
    column = _column(X)
    return column.map_partitions(_transform, _shipped(featurizer), meta=_transform(column._meta, featurizer))


def _largest(part: pd.Series, featurizer: Any) -> pd.Series:
    sizes = featurizer._cells(list(_intact(part).to_numpy()))[0].sizes
    return part.iloc[np.argsort(sizes)[-1:]]


def largest_structures(featurizer: Any, X: Any) -> pd.Series:
    """Compute each partition's largest structure, which is all that a matrix featurizer's ``fit`` needs."""
    column = _column(X)
    return column.map_partitions(_largest, _shipped(featurizer), meta=column._meta).compute()


def _predict(part: pd.Series, model: Any, return_std: bool) -> pd.DataFrame:
    names = ["prediction", "std"][: 1 + return_std]
    if part.empty:
        return pd.DataFrame(index=part.index, columns=names, dtype=float)
    results = model.predict(_intact(part), return_std=True) if return_std else [model.predict(_intact(part))]
    return pd.DataFrame(dict(zip(names, results, strict=True)), index=part.index)


def predict_partitions(model: Any, X: Any, return_std: bool = False) -> Any:
    """``predict`` for a Dask Series of structures: a lazy Series, or two with ``return_std``.

    ``model`` may also be a pipeline that starts with a featurizer.
    """
    column = _column(X)
    frame = column.map_partitions(_predict, _shipped(model), return_std, meta=_predict(column._meta, model, return_std))
    return (frame["prediction"], frame["std"]) if return_std else frame["prediction"]
