"""A ``Predictor`` as the arrays and JSON values of a model file, and the checks on what a file holds."""

import numpy as np

from ...core.options import check_range
from ...descriptors.sites.elements import ELEMENTS, element_table
from ...descriptors.sites.features import LABELS
from ..storage.state import State, check_shapes, require
from .columns import MAX_WIDTH, Column
from .learner_state import MAX_LAYER, dump_learners, restore_learners
from .novelty import SCALE_FREE, BondLengths
from .predictor import Predictor
from .similarity import Index
from .targets import ElementFit, Target
from .uncertainty import LEVELS, TERMS, ErrorModel

_MAX_OUTPUTS = 1024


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
    require(size["c"] == size["g"] + size["h"] and size["h"] <= MAX_LAYER, "size of the bond lengths' model")
    usual = _number(state, "usual", 1e-9)
    return BondLengths(state["center"], state["hidden"], state["coefficients"], usual, state["sensitivity"])


def dump_predictor(model: Predictor) -> State:
    """The state of a predictor."""
    index, errors, fit, lengths = model.index, model.errors, model.element_fit, model.bond_lengths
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
        **dump_learners(model.learners),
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
    learners = restore_learners(state, features, outputs)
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
        require(0.05 < np.abs(fit["known"]).max() < 1.01, "basis of the known compositions")
    return Predictor(
        *(table, state["unrelaxed"], state["per_site"], columns, learners, state["shares"], targets),
        None if fit is None else ElementFit(fit["values"], fit["known"]),
        index,
        ErrorModel(errors["difficulty"], errors["weights"], errors["widths"]),
        np.isin(np.arange(1, ELEMENTS + 1), state["seen"]),
        state["unseen_errors"],
        None if lengths is None else _restore_bond_lengths(lengths, outputs),
    )
