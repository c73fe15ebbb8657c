"""From files to a table of features."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from ..core.blocks import blocks_holding
from ..core.errors import StructureError
from ..geometry.batch import Batch
from ..io.sources import Inputs, Layout, PathLike, optional_path
from ..io.text import InputError
from .cluster import Cluster
from .earlier import learns_width, matching, padded, record_of
from .representations import make_featurizer
from .rows import explained
from .streaming import BLOCK_VALUES, Values, run_job
from .summary import Summary

# Unless max_sites is given, a larger cell is an error: it would give every row over 125,000 columns.
MAX_LEARNED_SITES = 500
_VECTORS = ("sorted", "eigenvalues", "unsorted", "random")
_IF_TOO_LARGE = "Raise it with --max-sites, in place of any --like."


@dataclass
class _Featurize:
    featurizer: Any

    def _largest_cell(self, batch: Batch) -> int:
        try:
            return int(clone(self.featurizer).fit(batch).max_sites_)
        except StructureError:  # no row is usable; featurizing says why
            return 0

    def __call__(self, batch: Batch) -> Values:
        featurizer, sites, numbers, lengths, errors = self.featurizer, 0, [], [], dict[int, str]()
        if learns_width(featurizer):
            sites = self._largest_cell(batch)
            if sites > MAX_LEARNED_SITES and featurizer.output != "eigenvalues":
                widest = padded(featurizer, MAX_LEARNED_SITES)
                batch = batch.rejecting(explained(widest.bad_rows(batch), batch, widest, _IF_TOO_LARGE))
                sites = self._largest_cell(batch)
            featurizer = padded(featurizer, max(sites, 1))
        for block in blocks_holding(len(batch), len(featurizer.feature_labels()), BLOCK_VALUES):
            features, failed = featurizer.featurize_batch(batch.part(block.start, block.stop))
            errors |= {block.start + position: error for position, error in failed.items()}
            features[list(failed)] = 0
            filled = features[:, ::-1] != 0
            lengths.append(np.where(filled.any(axis=1), features.shape[1] - filled.argmax(axis=1), 0))
            numbers.append(features[np.arange(features.shape[1]) < lengths[-1][:, None]])
        return Values(
            np.concatenate(numbers), np.concatenate(lengths), explained(errors, batch, featurizer, _IF_TOO_LARGE), sites
        )

    def labels(self, sites: int) -> list[str]:
        if learns_width(self.featurizer):
            return list(padded(self.featurizer, sites).feature_labels()) if sites else []
        return list(self.featurizer.feature_labels())


def featurize_files(
    inputs: Inputs,
    featurizer: Any,
    output: PathLike | None = None,
    *,
    like: PathLike | None = None,
    keep_columns: bool = False,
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
        like: An earlier output whose feature columns this one is to have. Its options must be this one's.
        keep_columns: Also write the other columns of tables, and the keys of frames.
        layout: Where the structures and ids are in tables.
        cluster: Where to compute. The output is then a folder of Parquet parts, and an interrupted run resumes.
        progress: Show a progress bar on a terminal.
    """
    featurizer = make_featurizer(featurizer) if isinstance(featurizer, str) else copy(featurizer)
    if getattr(featurizer, "output", "sorted") not in _VECTORS:
        raise InputError(f"a table needs one of the outputs {', '.join(_VECTORS)}, not {featurizer.output!r}")
    if hasattr(featurizer, "max_sites_"):
        featurizer = padded(featurizer, featurizer.max_sites or featurizer.max_sites_)
    earlier = optional_path(like)
    if earlier is not None:
        featurizer = matching(featurizer, earlier)
    if cluster is not None:
        featurizer.set_n_jobs(1)
    job, record = _Featurize(featurizer), record_of(featurizer)
    return run_job(job, inputs, output, layout, cluster, [earlier], progress, keep_columns, record)
