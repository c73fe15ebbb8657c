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


def read_targets(y: Any, n_rows: int) -> np.ndarray:
    """Return the targets as finite floats, one or several for each of ``n_rows`` rows."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    if sparse.issparse(y):
        raise TypeError("y is sparse: pass y.toarray()")
    given = np.asarray(y)
    if given.ndim not in (1, 2) or len(given) != n_rows or given.size == 0:
        raise ValueError(f"y has shape {given.shape}, but X has {n_rows} rows: pass one target for each row")
    if given.dtype.kind == "c":
        raise ValueError("Complex data not supported in y")
    if given.dtype.kind in "biuf":
        targets = given.astype(np.float64)
    else:
        targets = np.empty(given.shape)
        for row, value in enumerate(given):
            try:
                targets[row] = value
            except (TypeError, ValueError):
                where = _name_rows(np.array([row]), y)
                raise ValueError(f"y contains '{value}' in {where}, not a number: drop or fill in such rows") from None
    require_finite(targets, "y", y)
    return targets
