"""Users' labels as a table of samples, and predictions back in the shape of those labels."""

from typing import Any

import numpy as np
import pandas as pd

from ...core.compiled import Floats
from ..checks import read_targets
from .graphs import Graphs


def read_values(y: Any, rows: int) -> Floats:
    """(rows,) of finite numbers, or (rows, targets) with NaN where a value is unknown."""
    if y is None or np.ndim(y) != 2 or np.shape(y)[1] < 2:
        return read_targets(y, rows)
    frame = pd.DataFrame(y)
    gaps = frame.isna()
    values = np.where(gaps, np.nan, read_targets(frame.astype(object).where(~gaps, 0.0), rows))
    for name, count in zip(frame.columns, np.isfinite(values).sum(axis=0), strict=True):
        if count < 2:
            raise ValueError(f"the target {name!r} has {count} known values, and needs at least 2")
    return values


def read_site_values(y: Any, graphs: Graphs) -> tuple[Floats, bool]:
    """(distinct sites, targets), the mean of the known values of the sites merged there; and whether y is 1-D."""
    sites, distinct, offsets = graphs.species_places()
    arrays = [] if y is None or not hasattr(y, "__len__") else list(y)
    if len(arrays) != len(graphs):
        raise ValueError(f"with per_site=True, y must hold one array for each of the {len(graphs)} structures")
    for row, size in enumerate(np.diff(offsets).tolist()):
        try:
            arrays[row] = values = np.asarray(arrays[row], float)
        except (TypeError, ValueError):
            raise ValueError(f"y holds something other than numbers in row {row}: use NaN where unknown") from None
        if values.ndim not in (1, 2) or values.shape != (size, *arrays[0].shape[1:]):
            raise ValueError(f"y has shape {values.shape} in row {row}, whose structure has {size} sites")
        if (np.abs(values) > 1e100).any():
            raise ValueError(f"y contains infinity in row {row}: use NaN where a value is unknown")
    given, columns = np.concatenate(arrays).reshape(offsets[-1], -1)[sites], []
    for column in given.T:
        known = np.isfinite(column)
        if known.sum() < 2:
            raise ValueError(f"y has {known.sum()} known values, and needs at least 2")
        counts = np.bincount(distinct[known], minlength=len(graphs.weights))
        columns.append(np.bincount(distinct[known], column[known], len(counts)) / np.where(counts, counts, np.nan))
    return np.column_stack(columns), arrays[0].ndim == 1


def on_given_sites(graphs: Graphs, of_distinct: Floats, shares: bool) -> list[Floats]:
    """For each row, (given sites, columns). A mixed site gets the mean over its elements.

    With ``shares``, each site's value is multiplied by its share of the row's atoms.
    """
    sites, distinct, offsets = graphs.species_places()
    weights = graphs.species_weights / (1 if shares else np.bincount(sites, graphs.species_weights)[sites])
    table = np.column_stack([np.bincount(sites, weights * column[distinct]) for column in of_distinct.T])
    return np.split(table, offsets[1:-1])
