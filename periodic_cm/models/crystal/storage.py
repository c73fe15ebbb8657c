"""How the models of crystals are stored. ``model_file`` takes every class that ``CODECS`` names by its public name."""

import json
from typing import Any

import numpy as np

from ..storage.archive import ModelFileError
from ..storage.state import State, check_shapes, require
from ..storage.steps import Codec, Path, from_step, read_steps, to_step, write_steps
from .calibration import Calibration
from .learner_state import MAX_METRICS
from .migration import from_format_1
from .predictor_state import dump_predictor, restore_predictor

__all__ = ["CODECS", "MAX_METRICS", "load_model_of", "save_model"]

_OPTIONS = {
    "disorder": "disorder",
    "n_metrics": "n_metrics",
    "n_steps": "n_steps",
    "random_state": "random_state",
    "pbar": "pbar",
    "without": "without",
    "unrelaxed": "unrelaxed",
    "learner": "learner",
    "n_epochs": "n_epochs",
}


def _dump_shared(model: Any) -> State:
    return {
        "predictor": dump_predictor(model.predictor_),
        "ids": None if model._ids is None else np.frombuffer(model._ids.encode(), np.int8),
        "validation_error": [None if np.isnan(e) else e for e in np.ravel(model.validation_error_).tolist()],
        "baseline_error": [None if np.isnan(e) else e for e in np.ravel(model.baseline_error_).tolist()],
        "conflicts": [rows.tolist() for rows in model.conflicts_],
    }


def _restore_shared(model: Any, state: State, flat: bool) -> None:
    model.without = tuple(model.without)
    model._check_options()
    model.predictor_, model._ids = restore_predictor(state["predictor"]), None
    if state["ids"] is not None:
        model._ids = state["ids"].tobytes().decode()
        ids = json.loads(model._ids)
        require(isinstance(ids, list) and len(ids) == len(model.predictor_.index.rows), "ids")
        require(set(map(type, ids)) <= {int, str, bool}, "ids")
    errors = np.array([state["validation_error"], state["baseline_error"]], float)
    require(errors.shape == (2, 1 if flat else model.predictor_.n_targets), "validation error")
    model.validation_error_, model.baseline_error_ = errors[:, 0].tolist() if flat else errors
    model.conflicts_ = [np.array(rows, np.int64) for rows in state["conflicts"]]


def _dump_regressor(model: Any) -> State:
    own = {"flat": model._flat, "names": model.target_names_, "outliers": model.outliers_.tolist()}
    return _dump_shared(model) | own | {"notes": model.notes_}


def _restore_regressor(model: Any, state: State) -> None:
    _restore_shared(model, state, state["flat"])
    names, count = state["names"], model.predictor_.n_targets
    require(isinstance(state["flat"], bool) and (count == 1 or not state["flat"]), "shape of the targets")
    require(names is None or len(names) == count, "names of the targets")
    model._flat, model.target_names_ = state["flat"], names and list(map(str, names))
    model.outliers_, model.notes_ = np.array(state["outliers"], np.int64), list(map(str, state["notes"]))


def _dump_classifier(model: Any) -> State:
    slope, offsets, linear = model.calibration_
    calibration = {"calibration" if linear else "power_calibration": np.r_[slope, offsets]}
    return _dump_shared(model) | {"classes": model.classes_.tolist()} | calibration


def _restore_classifier(model: Any, state: State) -> None:
    _restore_shared(model, state, True)
    count, key = model.predictor_.n_targets, "calibration" if "calibration" in state else "power_calibration"
    check_shapes(state, {key: "f:c"}, c=count + 1)
    model.classes_ = np.array(state["classes"])
    model.calibration_ = Calibration(float(state[key][0]), state[key][1:], linear=key == "calibration")
    require(model.classes_.shape == (count,) and model.classes_.dtype.kind in "biufU", "classes")
    require(not model.predictor_.per_site, "kind of classifier")


CODECS = {
    "CrystalRegressor": Codec(
        _OPTIONS | {"extensive": "extensive", "per_site": "per_site", "target_transform": "target_transform"},
        _dump_regressor,
        _restore_regressor,
        lambda step, _: step._replace(state=from_format_1(step.state)),
    ),
    "CrystalClassifier": Codec(_OPTIONS, _dump_classifier, _restore_classifier),
}


def save_model(model: Any, kind: str, path: Path, metadata: dict[str, Any] | None) -> None:
    """Write a model of one of the kinds in ``CODECS``."""
    metadata = getattr(model, "metadata_", {}) if metadata is None else metadata
    write_steps(path, [to_step(model, kind, CODECS[kind])], metadata)


def load_model_of(cls: type, kind: str, path: Path) -> Any:
    """Read a file that must hold a model of this kind, as an instance of ``cls``."""
    with read_steps(path) as contents:
        held = "Pipeline" if contents.pipeline else contents.steps[0].kind
        if held != kind:
            raise ModelFileError(f"{path} holds a {held[:40]}: use periodic_cm.models.model_file.load")
        model = from_step(contents.steps[0], contents.format, cls, CODECS[kind])
    model.metadata_ = contents.metadata
    return model
