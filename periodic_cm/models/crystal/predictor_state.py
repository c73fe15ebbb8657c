"""A ``Predictor`` as the arrays and JSON values of a model file, and the checks on what a file holds."""

from typing import Any

import numpy as np

from ...core.options import check_range
from ...descriptors.sites.elements import ELEMENTS, element_table
from ...descriptors.sites.features import LABELS
from ...descriptors.sites.moments import MOMENT_LABELS
from ..storage.state import State, check_shapes, require
from .columns import MAX_WIDTH, Column
from .fingerprint import FingerprintKernel
from .kernel.learner import Kernels
from .kernel.metric import Metric
from .network.architecture import count_blocks, weight_shapes
from .network.learner import Networks
from .network.messages import ANGULAR
from .novelty import SCALE_FREE, BondLengths
from .predictor import Predictor
from .similarity import Index
from .sites import elements_of
from .targets import ElementFit, Target
from .uncertainty import LEVELS, TERMS, ErrorModel

MAX_METRICS = 64
_MAX_OUTPUTS, _MAX_LAYER = 1024, 2048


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


def _restore_networks(state: State, features: int, outputs: int) -> Networks:
    width = check_shapes(state, {"center": "f:f", "unit": "f:f", "axes": "f:ws"}, f=features)["w"]
    require(1 <= len(state["members"]) <= MAX_METRICS and state["axes"].shape[1] <= width <= _MAX_LAYER, "size")
    for weights in state["members"]:
        channels = weights["shifts 0"].shape[1]
        # The compiled code trusts these shapes.
        shapes = weight_shapes(features, outputs, width, channels, count_blocks(weights))
        require({name: array.shape for name, array in weights.items()} == shapes, "shapes of the weights")
        require(ANGULAR <= channels <= _MAX_LAYER, "number of channels")
    arrays = [state["center"], state["unit"], state["axes"], *(a for each in state["members"] for a in each.values())]
    require(all(array.dtype == np.float32 and np.abs(array).max() < 1e6 for array in arrays), "weights")
    return Networks(state["center"], state["unit"], state["members"], state["axes"])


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


def _dump_target(target: Target) -> State:
    shape = {"power": target.power, "sign": target.sign, "origin": target.origin, "limit": target.limit}
    floor, ceiling = (bound if np.isfinite(bound) else None for bound in (target.floor, target.ceiling))
    return {"center": target.center, "spread": target.spread, "floor": floor, "ceiling": ceiling} | shape


def _number(state: State, key: str, least: float = -1e150) -> float:
    check_range(key, state[key], least, 1e150)
    return float(state[key])


def _restore_target(state: State) -> Target:
    require(state["power"] in (1, 0, -1) and state["sign"] in (1, -1), "transform")
    floor = -np.inf if state["floor"] is None else _number(state, "floor")
    ceiling = np.inf if state["ceiling"] is None else _number(state, "ceiling")
    shape = state["power"], state["sign"], _number(state, "origin"), _number(state, "limit", 1e-300)
    return Target(_number(state, "center"), _number(state, "spread", 0), *shape, floor, ceiling)


def _restore_column(state: State) -> Column:
    require(isinstance(state["name"], str) and isinstance(state["categories"], list), "columns")
    numbers = (_number(state, key) for key in ("mean", "spread", "low", "high"))
    return Column(state["name"], list(map(str, state["categories"])), *numbers)


def _restore_index(state: State, summary: int) -> Index:
    layouts = {"center": "f:s", "projection": "f:sd", "rows": "i:ns"}
    size = check_shapes(state, layouts | ({} if state["references"] is None else {"references": "i:rs"}), s=summary)
    require(size["d"] <= summary, "size of the index")
    return Index(state["center"], state["projection"], state["rows"], state["references"])


def _restore_bond_lengths(state: State, outputs: int) -> BondLengths:
    layouts = {"center": "f:f", "hidden": "f:gh", "coefficients": "f:c", "sensitivity": "f:o"}
    size = check_shapes(state, layouts, f=len(SCALE_FREE), g=len(SCALE_FREE) + 1, o=outputs)
    require(size["c"] == size["g"] + size["h"] and size["h"] <= _MAX_LAYER, "size of the bond lengths' model")
    usual = _number(state, "usual", 1e-9)
    return BondLengths(state["center"], state["hidden"], state["coefficients"], usual, state["sensitivity"])


def dump_predictor(model: Predictor) -> State:
    """The state of a predictor."""
    learners: dict[str, Any] = {learner.name: learner for learner in model.learners}
    kernels, networks, lengths = learners.get("kernel"), learners.get("network"), model.bond_lengths
    index, errors, fit = model.index, model.errors, model.element_fit
    return {
        "element_table": model.table,
        "unrelaxed": model.unrelaxed,
        "per_site": model.per_site,
        "columns": [
            {
                "name": c.name,
                "categories": c.categories,
                "mean": c.mean,
                "spread": c.spread,
                "low": c.low,
                "high": c.high,
            }
            for c in model.columns
        ],
        "kernels": kernels and _dump_kernels(kernels),
        "networks": networks
        and {
            "center": networks.center,
            "unit": networks.unit,
            "members": networks.members,
            "axes": np.ascontiguousarray(networks.axes),
        },
        "fingerprint": _dump_fingerprint(learners["fingerprint"]) if "fingerprint" in learners else None,
        "shares": model.shares,
        "targets": list(map(_dump_target, model.targets)),
        "element_fit": fit and {"values": fit.values, "known": np.ascontiguousarray(fit.known)},
        "index": {
            "center": index.center,
            "projection": np.ascontiguousarray(index.projection),
            "rows": np.asfortranarray(index.rows),
            "references": None if index.references is None else np.asfortranarray(index.references),
        },
        "errors": {"difficulty": errors.difficulty, "weights": errors.weights, "widths": errors.widths},
        "seen": (np.flatnonzero(model.seen) + 1).tolist(),
        "unseen_errors": model.unseen_errors,
        "bond_lengths": lengths
        and {
            "center": lengths.center,
            "hidden": lengths.hidden,
            "coefficients": lengths.coefficients,
            "usual": lengths.usual,
            "sensitivity": lengths.sensitivity,
        },
    }


def restore_predictor(state: State) -> Predictor:
    """Check a state, and build its predictor."""
    columns, targets = list(map(_restore_column, state["columns"])), list(map(_restore_target, state["targets"]))
    features, outputs = len(LABELS) + sum(column.width for column in columns), len(targets)
    require(isinstance(state["unrelaxed"], bool) and isinstance(state["per_site"], bool), "options")
    require(state["unrelaxed"] < outputs <= _MAX_OUTPUTS and features <= len(LABELS) + MAX_WIDTH, "size")
    learners: list[Any] = []
    if state["kernels"] is not None:
        learners.append(_restore_kernels(state["kernels"], features, outputs))
    if state["networks"] is not None:
        learners.append(_restore_networks(state["networks"], features, outputs))
    require(learners, "learners")
    if state["fingerprint"] is not None:
        learners.append(_restore_fingerprint(state["fingerprint"], features, outputs))
    layouts = {"element_table": "f:ep", "shares": "f:lo", "unseen_errors": "f:e"}
    check_shapes(state, layouts, e=ELEMENTS, p=element_table().shape[1], l=len(learners), o=outputs)
    table = state["element_table"]
    require(table.dtype == float and np.abs(table).max() < 30 and table[:, -4:-2].min() > 0.1, "element table")
    index = _restore_index(state["index"], features if state["kernels"] is not None else learners[0].axes.shape[1])
    errors, fit, lengths = state["errors"], state["element_fit"], state["bond_lengths"]
    layouts = {"difficulty": "f:od", "weights": "f:ot", "widths": "f:obl"}
    check_shapes(errors, layouts, o=outputs, d=3 + index.projection.shape[1], t=TERMS, b=2, l=len(LEVELS))
    require(errors["weights"].min() >= 0 and errors["widths"].min() >= 0, "error bars")
    if fit is not None:
        check_shapes(fit, {"values": "f:et", "known": "f:er"}, e=ELEMENTS, t=outputs - state["unrelaxed"])
        require(not state["per_site"] and fit["known"].shape[1] <= ELEMENTS, "options")
    return Predictor(
        *(table, state["unrelaxed"], state["per_site"], columns, learners, state["shares"], targets),
        None if fit is None else ElementFit(fit["values"], fit["known"]),
        index,
        ErrorModel(errors["difficulty"], errors["weights"], errors["widths"]),
        np.isin(np.arange(1, ELEMENTS + 1), state["seen"]),
        state["unseen_errors"],
        None if lengths is None else _restore_bond_lengths(lengths, outputs),
    )
