"""The learners as the arrays and JSON values of a model file, and the checks on what a file holds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.compiled import Floats
from ...descriptors.sites.elements import ELEMENTS
from ...descriptors.sites.features import LABELS
from ...descriptors.sites.moments import MOMENT_LABELS
from ..storage.state import State, check_shapes, require
from .fingerprint import FingerprintKernel
from .forest import Forest
from .kernel.learner import Kernels
from .kernel.metric import Metric
from .network.architecture import count_blocks, weight_shapes
from .network.learner import Networks
from .network.messages import ANGULAR
from .sites import elements_of

MAX_METRICS, MAX_LAYER = 64, 2048


def _dump_kernels(kernels: Kernels) -> State:
    return {
        "center": np.array([metric.center for metric in kernels.metrics]),
        "projections": np.array([metric.projection for metric in kernels.metrics]),
        "shifts": np.array([metric.shifts for metric in kernels.metrics]),
        "log_amplitudes": np.array([metric.log_amplitudes for metric in kernels.metrics]),
        "sites": np.asfortranarray(kernels.sites),  # Column by column, the features compress best.
        "coefficients": np.ascontiguousarray(kernels.coefficients),
        "offsets": kernels.offsets,
        "slopes": kernels.slopes if kernels.slopes.size else None,
    } | ({} if kernels.speakers is None else {"speakers": kernels.speakers})


def _restore_kernels(state: State, features: int, outputs: int) -> Kernels:
    layouts = {"center": "f:mf", "projections": "f:mfd", "shifts": "f:med", "log_amplitudes": "f:mf", "sites": "i:sf"}
    layouts |= {"coefficients": "f:mso", "offsets": "f:meo"} | ({"slopes": "f:mco"} if features > len(LABELS) else {})
    size = check_shapes(state, layouts, f=features, e=ELEMENTS, o=outputs, c=features - len(LABELS))
    require(size["m"] <= MAX_METRICS and size["d"] <= features, "size")
    require(set(elements_of(state["sites"])) <= set(range(ELEMENTS)), "atomic numbers")
    metrics = list(map(Metric, state["center"], state["projections"], state["shifts"], state["log_amplitudes"]))
    slopes = state["slopes"] if "slopes" in layouts else np.empty((size["m"], 0, outputs))
    if (speakers := state.get("speakers")) is not None:
        check_shapes(state, {"speakers": "i:mo"}, **size)
        require(0 <= speakers.min() <= speakers.max() < size["m"], "speakers")
    return Kernels(metrics, state["sites"], state["coefficients"], state["offsets"], slopes, speakers)


def _restore_marks(state: State, outputs: int) -> Floats:
    require(check_shapes(state, {"marks": "f:co"}, o=outputs)["c"] <= outputs, "number of classes")
    require(np.abs(state["marks"]).max() < 1e6, "marks of the classes")
    return np.asarray(state["marks"], float)


def _dump_networks(networks: Networks) -> State:
    state = {"center": networks.center, "unit": networks.unit, "members": networks.members}
    marks = {} if networks.marks is None else {"marks": networks.marks}
    return state | {"axes": np.ascontiguousarray(networks.axes)} | marks


def _restore_networks(state: State, features: int, outputs: int) -> Networks:
    width = check_shapes(state, {"center": "f:f", "unit": "f:f", "axes": "f:ws"}, f=features)["w"]
    require(1 <= len(state["members"]) <= MAX_METRICS and state["axes"].shape[1] <= width <= MAX_LAYER, "size")
    for weights in state["members"]:
        channels = weights["shifts 0"].shape[1]
        # The compiled code trusts these shapes.
        shapes = weight_shapes(features, outputs, width, channels, count_blocks(weights))
        require({name: array.shape for name, array in weights.items()} == shapes, "shapes of the weights")
        require(ANGULAR <= channels <= MAX_LAYER, "number of channels")
    arrays = [state["center"], state["unit"], state["axes"], *(a for each in state["members"] for a in each.values())]
    require(all(array.dtype == np.float32 and np.abs(array).max() < 1e6 for array in arrays), "weights")
    marks = _restore_marks(state, outputs) if "marks" in state else None
    return Networks(state["center"], state["unit"], state["members"], state["axes"], marks)


def _dump_fingerprint(model: FingerprintKernel) -> State:
    scaler = {"used": model.used.astype(np.int8), "center": model.center, "unit": model.unit}
    widths = {"widths" if model.gaussian else "matern_widths": model.widths}
    return scaler | widths | {"points": model.points, "coefficients": model.coefficients}


def _restore_fingerprint(state: State, features: int, outputs: int) -> FingerprintKernel:
    widths = "widths" if "widths" in state else "matern_widths"
    layouts = {"used": "i:u", "center": "f:f", "unit": "f:f", "points": "i:nf", widths: "f:o", "coefficients": "f:no"}
    check_shapes(state, layouts, u=len(LABELS), f=len(MOMENT_LABELS) + features - len(LABELS), o=outputs)
    require(state[widths].min() > 0, "widths")
    scaler = state["used"] > 0, state["center"], state["unit"]
    return FingerprintKernel(*scaler, state["points"], state[widths], state["coefficients"], widths == "widths")


def _dump_forest(model: Forest) -> State:
    scaler = {"used": model.used.astype(np.int8), "center": model.center, "unit": model.unit}
    nodes = {"columns": model.columns, "thresholds": model.thresholds, "jumps": model.jumps.astype(np.int32)}
    return scaler | nodes | {"roots": model.roots, "marks": model.marks}


def _restore_forest(state: State, features: int, outputs: int) -> Forest:
    layouts = {"used": "i:u", "center": "f:f", "unit": "f:f", "roots": "i:t"}
    layouts |= {"columns": "i:n", "thresholds": "i:n", "jumps": "i:n"}
    size = check_shapes(state, layouts, u=len(LABELS), f=len(MOMENT_LABELS) + features - len(LABELS))
    roots, jumps = state["roots"].astype(np.int64), state["jumps"].astype(np.int64)
    columns, thresholds, marks = state["columns"], state["thresholds"], _restore_marks(state, outputs)
    # The compiled code trusts that each node is reached in exactly one way, and that its column exists.
    splits = np.flatnonzero(jumps)
    reached = np.sort(np.r_[roots, splits + 1, splits + jumps[splits]])
    require(jumps.min() >= 0 and np.array_equal(reached, np.arange(size["n"])), "trees")
    require(columns.dtype == thresholds.dtype == np.int16, "trees")
    require(((columns >= 0) & (columns < np.where(jumps, size["f"], len(marks)))).all(), "trees")
    return Forest(state["used"] > 0, state["center"], state["unit"], roots, columns, thresholds, jumps, marks)


# For each learner, in the predictor's order: its key in a file, and how it is written and read.
_KINDS: dict[str, tuple[str, Callable[[Any], State], Callable[[State, int, int], Any]]] = {
    Kernels.name: ("kernels", _dump_kernels, _restore_kernels),
    Networks.name: ("networks", _dump_networks, _restore_networks),
    FingerprintKernel.name: ("fingerprint", _dump_fingerprint, _restore_fingerprint),
    Forest.name: ("forest", _dump_forest, _restore_forest),
}


def dump_learners(learners: list[Any]) -> State:
    """Each kind's state, or None."""
    present = {learner.name: learner for learner in learners}
    return {key: dump(present[name]) if name in present else None for name, (key, dump, _) in _KINDS.items()}


def restore_learners(state: State, features: int, outputs: int) -> list[Any]:
    """Check the states, and build the learners."""
    require(state["kernels"] is not None or state["networks"] is not None, "learners")
    kinds = [(state.get(key), restore) for key, _, restore in _KINDS.values()]
    return [restore(own, features, outputs) for own, restore in kinds if own is not None]
