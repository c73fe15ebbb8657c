"""From files to predictions."""

import logging
import os
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..geometry.batch import Batch
from ..io.sources import Inputs, Layout, PathLike
from .cluster import Cluster
from .loading import load_model, model_path
from .representations import first_step
from .rows import explained
from .streaming import Values, run_job
from .summary import Summary

logger = logging.getLogger(__name__)

# The number for a file that has lost its lattice would look like any other.
_NO_LATTICE = "the structure has no lattice, and the model knows only crystals; use CIF, POSCAR or extended xyz"
_IF_TOO_LARGE = "The model has no room for it; train one that has, or use the environment model."


def _metadata(model: Any) -> dict[str, Any]:
    metadata = getattr(model, "metadata_", None)
    return metadata if isinstance(metadata, dict) else {}


@dataclass
class _Predict:
    model: Any

    def __call__(self, batch: Batch) -> Values:
        values, reader = np.zeros((len(batch), 2)), first_step(self.model)
        if _metadata(self.model).get("only_crystals") is True:
            batch = batch.rejecting(dict.fromkeys(np.flatnonzero(~batch.periodic).tolist(), _NO_LATTICE))
        errors = explained(reader.bad_rows(batch), batch, reader, _IF_TOO_LARGE)
        if rows := [row for row in range(len(batch)) if row not in errors]:
            values[rows] = np.column_stack(self.model.predict(batch.take(rows), return_std=True))
        return Values(values.ravel(), np.full(len(batch), 2), errors)

    def labels(self, sites: int) -> list[str]:
        return ["prediction", "std"]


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
    """Write ``source``, ``formula``, ``prediction``, ``std`` and ``error`` for each structure.

    Args:
        model: A fitted model, its file, or the name of a bundled one. ``None`` is ``"formation_energy"``.
        disorder: Replaces the model's own option.

    The other arguments are those of ``featurize_files``.
    """
    file = model_path(model) if isinstance(model, str | os.PathLike) else None
    model = load_model(file) if file or model is None else deepcopy(model)
    if hasattr(model, "steps") and np.ndim(getattr(model[-1], "dual_coef_", ())) > 1:
        raise ValueError("the model has several targets; call its predict method, or train one model for each")
    if description := _metadata(model).get("description"):
        logger.info("Model: %s", description)
    if disorder is not None:
        first_step(model).set_params(disorder=disorder)
    if cluster is not None:
        model.set_params(**{name: 1 for name in model.get_params() if name.endswith("n_jobs")})
    return run_job(_Predict(model), inputs, output, layout, cluster, [file], progress, keep_columns)
