"""From files to predictions."""

import logging
import os
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..geometry.batch import Batch
from ..io.sources import Inputs, Layout, PathLike, as_paths
from ..io.structures.entries import Entry
from .answers import answers, leading_columns, metadata_of, number_columns, with_every_row
from .cluster import Cluster, use_one_thread
from .further_columns import read_columns, require_columns
from .loading import load_model, model_path
from .representations import first_step
from .rows import explained, typed_column
from .streaming import Values, run_job
from .summary import Summary

logger = logging.getLogger(__name__)

# The number for a file that has lost its lattice would look like any other.
NO_LATTICE = "the structure has no lattice, and the model knows only crystals; use CIF, POSCAR or extended xyz"
_IF_TOO_LARGE = "The model has no room for it; train one that has, or use the environment model."


@dataclass
class _Predict:
    model: Any

    def __call__(self, batch: Batch, columns: pd.DataFrame | None = None) -> Values:
        model, reader = self.model, first_step(self.model)
        if metadata_of(model).get("only_crystals") is True:
            batch = batch.rejecting(dict.fromkeys(np.flatnonzero(~batch.periodic).tolist(), NO_LATTICE))
        found = reader.bad_rows(batch) if columns is None else reader.bad_rows(batch, columns)
        errors = explained(found, batch, reader, _IF_TOO_LARGE)
        rows = np.setdiff1d(np.arange(len(batch)), list(errors)).astype(int)
        X: Any = batch.take(rows)
        if columns is not None and len(rows):
            X = model.describe(X, columns.iloc[rows])
        table = with_every_row(answers(model, X), rows, len(batch))
        numbers = table[self.labels(0)].to_numpy(float)
        before = {name: typed_column(table[name]) for name in leading_columns(model)}
        lengths, after = np.full(len(table), numbers.shape[1]), {"note": typed_column(table["note"])}
        return Values(numbers.ravel(), lengths, errors, 0, before, after, table.index.to_numpy())

    def labels(self, sites: int) -> list[str]:
        return number_columns(self.model)


@dataclass
class _PredictWithColumns(_Predict):
    decimal: str | None

    def with_cells(self, batch: Batch, entries: Sequence[Entry]) -> Values:
        columns, errors = read_columns(entries, self.model, self.decimal)
        return self(batch.rejecting(errors), columns)


def predict_files(
    inputs: Inputs,
    model: Any = None,
    output: PathLike | None = None,
    *,
    disorder: str | None = None,
    keep_columns: bool = False,
    layout: Layout | None = None,
    cluster: Cluster | None = None,
    progress: bool = False,
) -> Summary:
    """Write ``source``, ``formula``, ``prediction``, ``std``, ``error`` and ``note`` for each structure.

    Several targets get ``prediction_NAME`` and ``std_NAME`` each, and classes ``p_CLASS`` in place of ``std``. A
    per-site model gives a row for each site. Further columns that the model needs are read from the inputs.

    Args:
        model: A fitted model, its file, or the name of a bundled one. ``None`` is ``"formation_energy"``.
        disorder: Replaces the model's own option.

    The other arguments are those of ``featurize_files``.
    """
    file = model_path(model) if isinstance(model, str | os.PathLike) else None
    model = load_model(file) if file or model is None else deepcopy(model)
    if description := metadata_of(model).get("description"):
        logger.info("Model: %s", description)
    if disorder is not None:
        first_step(model).set_params(disorder=disorder)
    if cluster is not None:
        use_one_thread(model)
    job = _Predict(model)
    if names := getattr(model, "columns_", None):
        inputs = as_paths(inputs)
        require_columns(inputs, layout, names)
        job = _PredictWithColumns(model, layout.decimal if layout else None)
    return run_job(job, inputs, output, layout, cluster, [file], progress, keep_columns)
