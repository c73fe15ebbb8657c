"""Saving and loading ``CrystalRegressor``, ``KRR`` and pipelines of a featurizer, a scaler and ``KRR``.

A file holds numbers and JSON, never code. Only the classes named here are built from it.
"""

import json
import os
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from .. import __version__
from ..core.options import check_choice, check_count, check_range
from ..descriptors.sites.elements import element_table
from ..descriptors.sites.features import LABELS
from ..featurizers.registry import STRUCTURE_FEATURIZERS, featurizer_class
from .crystal.kernel.ensemble import Ensemble
from .crystal.regressor import MAX_METRICS, CrystalRegressor
from .crystal.sites import elements_of
from .crystal.uncertainty import SIGNS
from .krr.estimator import KRR, MAX_ROWS
from .storage import archive
from .storage.archive import Arrays, ModelFileError

__all__ = ["ModelFileError", "load", "save"]

_FEATURIZERS = tuple(STRUCTURE_FEATURIZERS.values())
_MODELS = {kind.__name__: kind for kind in (CrystalRegressor, KRR, StandardScaler)}
_SAVABLE = "a CrystalRegressor, a KRR, or a Pipeline of a periodic_cm featurizer, optionally StandardScaler, and KRR"
# Each array of an ensemble: its kind of number, and a letter for each axis. Axes with one letter have one length.
_ENSEMBLE = {
    "center": "f:mf",
    "projections": "f:mfd",
    "shifts": "f:med",
    "loudness": "f:mf",
    "sites": "i:sf",
    "centers": "i:mc",
    "coefficients": "f:mc",
    "offsets": "f:me",
    "means": "i:nf",
    "sign_weights": "f:w",
}
State = dict[str, Any]


def _class(name: Any) -> Any:
    if name in _FEATURIZERS:  # Imported on demand, because matminer's import is slow.
        return featurizer_class(name)
    return _MODELS.get(name)


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"wrong {what}")


def _check_shapes(state: State, layouts: dict[str, str], **lengths: int) -> dict[str, int]:
    for name, layout in layouts.items():
        array, (kind, axes) = state[name], layout.split(":")
        _require(isinstance(array, np.ndarray) and array.dtype.kind == kind and array.size, f"type of {name}")
        _require(array.shape == tuple(map(lengths.setdefault, axes, array.shape)), f"shape of {name}")
        _require(array.ndim == len(axes) and -1e150 < float(array.min()) <= float(array.max()) < 1e150, f"{name}")
    return lengths


def _state(step: Any) -> State:
    if isinstance(step, CrystalRegressor):
        state = step.ensemble_.__getstate__()
        # Column by column, the features compress best.
        state |= {name: np.asfortranarray(state[name]) for name in ("sites", "means")}
        names = ("element_table", "extensive", "elements", "validation_error")
        return state | {name: getattr(step, f"{name}_") for name in names}
    if isinstance(step, KRR):
        rows = step.X_fit_
        state = {name: getattr(step, f"{name}_") for name in ("sigma", "alpha", "kernel", "y_fit", "dual_coef")}
        state |= {"intercept": np.atleast_1d(step.intercept_), "width": rows.shape[1]}
        rows = sparse.csr_array(rows)
        return state | {"values": rows.data, "columns": rows.indices, "starts": rows.indptr}
    if isinstance(step, StandardScaler):
        return {name: getattr(step, f"{name}_") for name in ("mean", "var", "scale")} | {"width": step.n_features_in_}
    return {"max_sites": getattr(step, "max_sites_", None)}


def _restore_regressor(model: CrystalRegressor, state: State) -> None:
    model._check_options()
    elements, columns = element_table().shape
    size = _check_shapes(state, _ENSEMBLE | {"element_table": "f:ep"}, f=len(LABELS), w=SIGNS, e=elements, p=columns)
    _require(size["m"] <= MAX_METRICS and size["d"] <= size["f"] and size["c"] <= size["s"], "size")
    _require(0 <= state["centers"].min() <= state["centers"].max() < size["s"], "centers")
    _require(set(elements_of(state["sites"])) <= set(range(elements)), "atomic numbers")
    _require(state["sign_weights"].min() >= 0 and np.abs(state["element_table"]).max() < 30, "values")
    _require(state["element_table"][:, -4:-2].min() > 0.1, "element table")
    _require(isinstance(state["elements"], list) and all(isinstance(e, str) for e in state["elements"]), "elements")
    _require(isinstance(state["extensive"], bool), "extensive")
    for name, least in (("mean", -1e150), ("spread", 0), ("validation_error", 0)):
        check_range(name, state[name], least, 1e150)
    model.ensemble_ = Ensemble(**{name: state[name] for name in Ensemble.__dataclass_fields__})
    model.element_table_, model.extensive_ = state["element_table"], state["extensive"]
    model.elements_, model.validation_error_ = state["elements"], state["validation_error"]


def _restore_krr(model: KRR, state: State) -> None:
    KRR(state["kernel"], float(state["sigma"]), float(state["alpha"]))._check_options()
    model._check_options()
    axes = "f:nt" if np.ndim(state["y_fit"]) == 2 else "f:n"
    size = _check_shapes(state, {"y_fit": axes, "dual_coef": axes, "intercept": "f:t"})
    _require(size["n"] <= MAX_ROWS and (axes == "f:nt" or size["t"] == 1), "size")
    check_count("width", state["width"], 2**31 - 1)
    _require([state[name].dtype.kind for name in ("values", "columns", "starts")] == ["f", "i", "i"], "type of rows")
    _require((np.diff(state["starts"]) >= 0).all() and state["starts"][-1] == state["values"].size, "rows")
    # Kept sparse: the padding of a dense matrix could be any number of times the file's size.
    model.X_fit_ = sparse.csr_array((state["values"], state["columns"], state["starts"]), (size["n"], state["width"]))
    model.X_fit_.check_format()
    model.sigma_, model.alpha_, model.kernel_ = float(state["sigma"]), float(state["alpha"]), state["kernel"]
    model.y_fit_, model.dual_coef_, model.n_features_in_ = state["y_fit"], state["dual_coef"], state["width"]
    model.intercept_, model._uncertainty = state["intercept"].reshape(model.y_fit_.shape[1:]), None


def _restore_scaler(scaler: Any, state: State) -> None:
    needed = {"mean": scaler.with_mean or scaler.with_std, "var": scaler.with_std, "scale": scaler.with_std}
    _check_shapes(state, {name: "f:w" for name in needed if needed[name]}, w=state["width"])
    _require(not scaler.with_std or state["scale"].min() > 0, "scale")
    vars(scaler).update({f"{name}_": state[name] if needed[name] else None for name in needed})
    scaler.n_features_in_ = state["width"]


def _restore_featurizer(featurizer: Any, state: State) -> int:
    """Return the number of features."""
    if not hasattr(featurizer, "max_sites"):
        return len(featurizer.feature_labels())
    featurizer._check_options()
    if state["max_sites"] is not None:
        check_count("max_sites", state["max_sites"], 10_000)
        featurizer.max_sites_ = state["max_sites"]
    return int(featurizer._length(featurizer._padded_sites()))


def _is_savable(kinds: list[Any], pipeline: bool) -> bool:
    if not pipeline:
        return kinds in (["CrystalRegressor"], ["KRR"])
    return bool(kinds) and kinds[0] in _FEATURIZERS and kinds[1:] in (["KRR"], ["StandardScaler", "KRR"])


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"a model file holds only numbers, text, lists and dicts, not {type(value).__name__}")


def save(model: Any, path: str | os.PathLike[str], metadata: dict[str, Any] | None = None) -> None:
    """Write a fitted model to ``path``, atomically. ``metadata`` is a dict for JSON; by default, the loaded one."""
    pipeline = type(model) is Pipeline
    named = model.steps if pipeline else [("", model)]
    kinds = [type(step).__name__ if type(step) is _class(type(step).__name__) else None for _, step in named]
    if not _is_savable(kinds, pipeline):
        raise TypeError(f"only {_SAVABLE} can be saved, not {model!r}")
    metadata = getattr(model, "metadata_", {}) if metadata is None else metadata
    if not isinstance(metadata, dict):
        raise TypeError(f"metadata must be a dict, not {type(metadata).__name__}")
    steps = []
    arrays: Arrays = {}
    for index, (name, step) in enumerate(named):
        check_is_fitted(step)
        # Threads belong to the machine, and a generator's state is no option.
        options = {key: value for key, value in step.get_params().items() if key != "n_jobs"}
        if isinstance(options.get("random_state"), np.random.RandomState | np.random.Generator):
            options["random_state"] = None
        state = _state(step)
        arrays |= {f"{index}.{key}": state.pop(key) for key in list(state) if isinstance(state[key], np.ndarray)}
        # Columns' names pass from step to step only by set_output, which is not saved.
        if index == 0 and hasattr(step, "feature_names_in_"):
            state["names"] = step.feature_names_in_
        steps.append({"name": name, "class": kinds[index], "options": options, "state": state})
    header = {"version": __version__, "pipeline": pipeline, "metadata": metadata, "steps": steps}
    archive.write(os.path.expanduser(path), json.loads(json.dumps(header, default=_plain)), arrays)


def _build(header: State, arrays: Arrays) -> Any:
    _require(_is_savable([step["class"] for step in header["steps"]], header["pipeline"]), "steps")
    steps, widths = [], []
    for index, saved in enumerate(header["steps"]):
        step, prefix = _class(saved["class"])(**saved["options"]), f"{index}."
        _require("n_jobs" not in saved["options"] and isinstance(saved["name"], str), "options")
        check_choice("disorder", getattr(step, "disorder", "error"), ("error", "average"))
        state = saved["state"] | {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}
        if isinstance(step, CrystalRegressor):
            step.without = tuple(step.without)
            _restore_regressor(step, state)
        elif saved["class"] in _FEATURIZERS:
            widths.append(_restore_featurizer(step, state))
        else:
            (_restore_krr if isinstance(step, KRR) else _restore_scaler)(step, state)
            widths.append(state["width"])
        if "names" in state:
            _require(len(state["names"]) == state["width"], "number of column names")
            step.feature_names_in_ = np.array([str(name) for name in state["names"]], object)
        steps.append((saved["name"], step))
    _require(len(set(widths)) <= 1, "number of features")
    _require(isinstance(header["metadata"], dict), "metadata")
    model = Pipeline(steps) if header["pipeline"] else steps[0][1]
    model.metadata_ = header["metadata"]
    return model


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` wrote, with its ``metadata_``. A damaged or newer file raises ``ModelFileError``."""
    header, arrays = archive.read(os.path.expanduser(path))
    try:
        return _build(header, arrays)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise archive.damaged(path, error) from error
