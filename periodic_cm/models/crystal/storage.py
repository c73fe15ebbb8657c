"""How the models of crystals are stored. ``model_file`` takes every class that ``CODECS`` names by its public name."""

from typing import Any

import numpy as np

from ...core.options import check_choice, check_range
from ...descriptors.sites.elements import element_table
from ...descriptors.sites.features import LABELS
from ..storage.archive import ModelFileError
from ..storage.state import State, check_shapes, require
from ..storage.steps import Codec, Path, from_step, read_steps, to_step, write_steps
from .kernel.ensemble import Ensemble
from .sites import elements_of
from .uncertainty import SIGNS

_MAX_MEMBERS = 64
_OPTIONS = {
    "extensive": "extensive",
    "disorder": "disorder",
    "n_metrics": "n_metrics",
    "n_steps": "n_steps",
    "random_state": "random_state",
    "pbar": "pbar",
    "without": "without",
}
_LAYOUTS = {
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
    "element_table": "f:ep",
}


def _dump_regressor(model: Any) -> State:
    ensemble = model.ensemble_
    return {
        "mean": ensemble.mean,
        "spread": ensemble.spread,
        "center": ensemble.center,
        "projections": ensemble.projections,
        "shifts": ensemble.shifts,
        "loudness": ensemble.loudness,
        "sites": np.asfortranarray(ensemble.sites),  # Column by column, the features compress best.
        "centers": ensemble.centers,
        "coefficients": ensemble.coefficients,
        "offsets": ensemble.offsets,
        "means": np.asfortranarray(ensemble.means),
        "sign_weights": ensemble.sign_weights,
        "element_table": model.element_table_,
        "extensive": model.extensive_,
        "elements": model.elements_,
        "validation_error": model.validation_error_,
    }


def _restore_regressor(model: Any, state: State) -> None:
    model.without = tuple(model.without)
    model._check_options()
    check_choice("disorder", model.disorder, ("error", "average"))
    elements, columns = element_table().shape
    size = check_shapes(state, _LAYOUTS, f=len(LABELS), w=SIGNS, e=elements, p=columns)
    require(size["m"] <= _MAX_MEMBERS and size["d"] <= size["f"] and size["c"] <= size["s"], "size")
    require(0 <= state["centers"].min() <= state["centers"].max() < size["s"], "centers")
    require(set(elements_of(state["sites"])) <= set(range(elements)), "atomic numbers")
    require(state["sign_weights"].min() >= 0 and np.abs(state["element_table"]).max() < 30, "values")
    require(state["element_table"][:, -4:-2].min() > 0.1, "element table")
    require(isinstance(state["elements"], list) and all(isinstance(e, str) for e in state["elements"]), "elements")
    require(isinstance(state["extensive"], bool), "extensive")
    for key, least in (("mean", -1e150), ("spread", 0), ("validation_error", 0)):
        check_range(key, state[key], least, 1e150)
    model.ensemble_ = Ensemble(
        mean=state["mean"],
        spread=state["spread"],
        center=state["center"],
        projections=state["projections"],
        shifts=state["shifts"],
        loudness=state["loudness"],
        sites=state["sites"],
        centers=state["centers"],
        coefficients=state["coefficients"],
        offsets=state["offsets"],
        means=state["means"],
        sign_weights=state["sign_weights"],
    )
    model.element_table_, model.extensive_ = state["element_table"], state["extensive"]
    model.elements_, model.validation_error_ = state["elements"], state["validation_error"]


CODECS = {"CrystalRegressor": Codec(_OPTIONS, _dump_regressor, _restore_regressor)}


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
