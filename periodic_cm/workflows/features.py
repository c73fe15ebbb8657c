"""From files to a table of features."""

from bisect import bisect_left
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from sklearn.base import clone

from ..core.errors import StructureError
from ..core.limits import MAX_MATRIX_SITES
from ..io.sources import Inputs, Layout, PathLike, check_file
from ..io.tables.rows import parquet_parts, table_rows
from ..io.text import InputError, excerpt, reason, suffix
from .cluster import Cluster
from .representations import make_featurizer
from .rows import TEXT_COLUMNS, reject
from .streaming import BLOCK_VALUES, Values, run_job
from .summary import Summary

# Unless max_sites is given, a larger cell is an error: it would give every row over 125,000 columns.
MAX_LEARNED_SITES = 500
_VECTORS = ("sorted", "eigenvalues", "unsorted", "random")


def _padded(featurizer: Any, sites: int) -> Any:
    return copy(featurizer).set_params(max_sites=sites)


def _learns_width(featurizer: Any) -> bool:
    return getattr(featurizer, "max_sites", 0) is None


@dataclass
class _Featurize:
    featurizer: Any

    def _largest_cell(self, structures: list[Any]) -> int:
        try:
            return int(clone(self.featurizer).fit(structures).max_sites_)
        except StructureError:  # no row is usable; featurizing says why
            return 0

    def __call__(self, frame: pd.DataFrame) -> Values:
        featurizer, structures, sites = self.featurizer, frame["structure"].tolist(), 0
        if _learns_width(featurizer):
            sites = self._largest_cell(structures)
            if sites > MAX_LEARNED_SITES and featurizer.output != "eigenvalues":
                errors = _padded(featurizer, MAX_LEARNED_SITES)._read(structures).errors
                reject(frame, errors)
                structures = [None if at in errors else structure for at, structure in enumerate(structures)]
                sites = self._largest_cell(structures)
            featurizer = _padded(featurizer, max(sites, 1))
        rows, step = [], max(1, BLOCK_VALUES // len(featurizer.feature_labels()))
        for start in range(0, len(structures), step):
            features, errors = featurizer.featurize_batch(structures[start : start + step])
            reject(frame, {start + position: error for position, error in errors.items()})
            features[list(errors)] = 0
            lengths = ((features != 0) * np.arange(1, features.shape[1] + 1, dtype=np.int32)).max(axis=1)
            rows += [row[:length].copy() for row, length in zip(features, lengths.tolist(), strict=True)]
        return Values(rows, sites)

    def labels(self, sites: int) -> list[str]:
        if _learns_width(self.featurizer):
            return list(_padded(self.featurizer, sites).feature_labels()) if sites else []
        return list(self.featurizer.feature_labels())


def _columns_of(path: Path) -> list[str]:
    try:
        check_file(path)
        if suffix(path) == ".parquet" or path.is_dir():
            with parquet_parts(path)[0].open("rb") as stream:
                return list(pq.read_schema(stream).names)
        return list(next(table_rows(path, ["source"])).cells)
    except Exception as error:
        raise InputError(f"{path}: {reason(error)}") from error


def _matching(featurizer: Any, earlier: Path) -> Any:
    """Return the featurizer with the width that gives an earlier output's columns."""
    columns = [name for name in _columns_of(earlier) if name not in TEXT_COLUMNS]
    if _learns_width(featurizer):
        # Labels keep their places as the width grows. Doubling first avoids listing millions of them.
        def known(sites: int) -> bool:
            return _padded(featurizer, sites).feature_labels()[-1] in columns

        bound = next(
            (2**power for power in range(MAX_MATRIX_SITES.bit_length()) if not known(2**power)), MAX_MATRIX_SITES
        )
        featurizer = _padded(featurizer, max(1, bisect_left(range(1, bound + 1), True, key=lambda n: not known(n))))
    labels = featurizer.feature_labels()
    kind = labels[0].split()[0]
    if labels != [name for name in columns if name in labels or name.startswith(kind + " ")]:
        raise InputError(
            f"{earlier} has other feature columns than this run's, which start with {excerpt(labels[0])}; "
            "use the featurizer and options of that run"
        )
    return featurizer


def featurize_files(
    inputs: Inputs,
    featurizer: Any,
    output: PathLike | None = None,
    *,
    like: PathLike | None = None,
    layout: Layout | None = None,
    cluster: Cluster | None = None,
    progress: bool = False,
) -> Summary:
    """Write ``source``, ``formula``, the features and ``error`` for each structure.

    Args:
        inputs: Structure files, folders, globs and tables.
        featurizer: One of this package's featurizers, or its short name. If it is not fitted and has no
            ``max_sites``, the columns make room for the largest cell.
        output: A ``.csv``, ``.csv.gz``, ``.parquet`` or ``.xlsx`` file; ``None`` prints CSV.
        like: An earlier output whose feature columns this one is to have.
        layout: Where the structures and ids are in tables.
        cluster: Where to compute. The output is then a folder of Parquet parts, and an interrupted run resumes.
        progress: Show a progress bar on a terminal.
    """
    featurizer = make_featurizer(featurizer) if isinstance(featurizer, str) else copy(featurizer)
    if getattr(featurizer, "output", "sorted") not in _VECTORS:
        raise InputError(f"a table needs one of the outputs {', '.join(_VECTORS)}, not {featurizer.output!r}")
    if hasattr(featurizer, "max_sites_"):
        featurizer = _padded(featurizer, featurizer.max_sites or featurizer.max_sites_)
    earlier = None if like is None else Path(like).expanduser()
    if earlier is not None:
        featurizer = _matching(featurizer, earlier)
    if cluster is not None:
        featurizer.set_n_jobs(1)
    return run_job(_Featurize(featurizer), inputs, output, layout, cluster, [earlier], progress)
