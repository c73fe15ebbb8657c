"""Checks of numbers that users pass to the regressors."""

from typing import Any

import numpy as np
from scipy import sparse

# Squares and their sums must not overflow.
LARGEST = 1e100


def _name_rows(rows: np.ndarray, source: Any) -> str:
    labels = getattr(source, "index", None)
    first = f"row {rows[0]}"
    if hasattr(labels, "dtype") and labels[rows[0]] != rows[0]:  # type: ignore[index]
        first += f" (index {labels[rows[0]]})"  # type: ignore[index]
    return first if len(rows) == 1 else f"{first} and {len(rows) - 1} more"


def require_finite(values: Any, name: str, source: Any) -> None:
    """Refuse NaN, infinite and absurdly large values by row. ``source`` is what the user passed, for its index."""
    numbers = values.data if sparse.issparse(values) else values
    if numbers.size == 0 or (numbers.max() < LARGEST and numbers.min() > -LARGEST):
        return
    bad = np.nonzero(~(np.abs(numbers) < LARGEST))
    rows = np.searchsorted(values.indptr, bad[0], side="right") - 1 if sparse.issparse(values) else bad[0]
    value = numbers[bad][0]
    cause = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"a value beyond {LARGEST:g}"
    raise ValueError(f"{name} contains {cause} in {_name_rows(np.unique(rows), source)}: drop or fill in such rows")


def _as_numbers(given: np.ndarray, name: str, source: Any) -> np.ndarray:
    if given.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}")
    if given.dtype.kind in "biuf":
        numbers = given.astype(np.float64)
    else:
        numbers = np.empty(given.shape)
        for row, value in enumerate(given):
            try:
                numbers[row] = value
            except (TypeError, ValueError):
                cause = f"{name} contains '{value}' in {_name_rows(np.array([row]), source)}"
                raise ValueError(f"{cause}, not a number: drop or fill in such rows") from None
    require_finite(numbers, name, source)
    return numbers


def read_targets(y: Any, n_rows: int) -> np.ndarray:
    """Return the targets as finite floats, one or several for each of ``n_rows`` rows."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    if sparse.issparse(y):
        raise TypeError("y is sparse: pass y.toarray()")
    given = np.asarray(y)
    if given.ndim not in (1, 2) or len(given) != n_rows or given.size == 0:
        raise ValueError(f"y has shape {given.shape}, but X has {n_rows} rows: pass one target for each row")
    return _as_numbers(given, "y", y)


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Return a weight from 0 up for each of ``n_rows`` rows. ``None`` gives ones, and one number serves all rows."""
    if sample_weight is None:
        return np.ones(n_rows)
    given = np.asarray(sample_weight)
    if given.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has shape {given.shape}, but X has {n_rows} rows: pass one weight for each")
    weights = _as_numbers(np.broadcast_to(given, n_rows), "sample_weight", sample_weight)
    if (weights < 0).any():
        where = _name_rows(np.flatnonzero(weights < 0), sample_weight)
        raise ValueError(f"sample_weight is negative in {where}: use 0 to leave a row out")
    if not weights.any():
        raise ValueError("every sample_weight is zero: at least one weight must be above zero")
    return weights


def read_groups(groups: Any, n_rows: int) -> np.ndarray:
    """Number the groups that a label for each of ``n_rows`` rows names. With ``None``, each row is its own group."""
    if groups is None:
        return np.arange(n_rows)
    import pandas as pd  # Its import is slow, and few calls come here.

    labels = np.asarray(groups, object)
    if labels.shape != (n_rows,):
        raise ValueError(f"groups has shape {labels.shape}, but X has {n_rows} rows: pass one label for each")
    numbers = pd.factorize(labels)[0]
    if (numbers < 0).any():
        raise ValueError(f"groups has no label in {_name_rows(np.flatnonzero(numbers < 0), groups)}: fill in such rows")
    return numbers
