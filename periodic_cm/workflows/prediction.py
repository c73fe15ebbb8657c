"""From files to predictions."""

import logging
import os
import re
from copy import deepcopy
from dataclasses import dataclass
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..geometry.errors import StructureError
from ..io.sources import Inputs, Layout, PathLike
from ..models.model_file import load
from .cluster import Cluster
from .representations import first_step
from .rows import reject, reject_unusable
from .streaming import Values, run_job
from .summary import Summary

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "formation_energy.npz"


def load_model(path: PathLike | None = None) -> Any:
    """Load a model file, or else the bundled model of formation energy. ``metadata_`` says what it was trained on."""
    if path is not None:
        return load(Path(path).expanduser())
    with as_file(files("periodic_cm.data").joinpath(DEFAULT_MODEL)) as bundled:
        return load(bundled)


def _metadata(model: Any) -> dict[str, Any]:
    metadata = getattr(model, "metadata_", None)
    return metadata if isinstance(metadata, dict) else {}


@dataclass
class _Predict:
    model: Any

    def __call__(self, frame: pd.DataFrame) -> Values:
        # A model that has seen only crystals would give a meaningless number for a file that lost its lattice.
        reject_unusable(frame, self.model, need_lattice=_metadata(self.model).get("only_crystals") is True)
        values, structures, errors = np.zeros((len(frame), 2)), frame["structure"].to_numpy(), {}

        def predict(rows: np.ndarray) -> None:
            try:
                values[rows] = np.column_stack(self.model.predict(list(structures[rows]), return_std=True))
            except StructureError as error:  # past a limit of this model: halve until the row is alone
                if len(rows) == 1:
                    errors[rows[0]] = re.sub(r"^Row 0: | To get NaN.*", "", str(error))
                else:
                    for half in np.array_split(rows, 2):
                        predict(half)

        if len(usable := np.flatnonzero(frame["error"].isna())):
            predict(usable)
        reject(frame, errors)
        return Values(list(values))

    def labels(self, sites: int) -> list[str]:
        return ["prediction", "std"]


def predict_files(
    inputs: Inputs,
    model: Any = None,
    output: PathLike | None = None,
    *,
    disorder: str | None = None,
    layout: Layout | None = None,
    cluster: Cluster | None = None,
    progress: bool = False,
) -> Summary:
    """Write ``source``, ``formula``, ``prediction``, ``std`` and ``error`` for each structure.

    Args:
        model: A fitted model or its file. ``None`` is the bundled model of formation energy, in eV/atom.
        disorder: Replaces the model's own option.

    The other arguments are those of ``featurize_files``.
    """
    file = Path(model).expanduser() if isinstance(model, str | os.PathLike) else None
    model = load_model(file) if file or model is None else deepcopy(model)
    if hasattr(model, "steps") and np.ndim(getattr(model[-1], "dual_coef_", ())) > 1:
        raise ValueError("the model has several targets; call its predict method, or train one model for each")
    if description := _metadata(model).get("description"):
        logger.info("Model: %s", description)
    if disorder is not None:
        first_step(model).set_params(disorder=disorder)
    if cluster is not None:
        model.set_params(**{name: 1 for name in model.get_params() if name.endswith("n_jobs")})
    return run_job(_Predict(model), inputs, output, layout, cluster, [file], progress)
