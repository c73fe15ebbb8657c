"""A regressor of model format 1, as format 2 would store it."""

import numpy as np
from pymatgen.core import Element

from ...descriptors.sites.elements import ELEMENTS
from ..storage.state import State, check_shapes, require
from .learner_state import MAX_METRICS
from .uncertainty import NORMAL_WIDTHS, TERMS

_LAYOUTS = {"projections": "f:mfd", "sites": "i:sf", "centers": "i:mc", "coefficients": "f:mc", "offsets": "f:me"}


def from_format_1(old: State) -> State:
    """Format 1 holds kernels for one target, with the first three terms of the variance and no sign of novelty."""
    size = check_shapes(old, _LAYOUTS | {"center": "f:mf", "sign_weights": "f:w"}, w=3, e=ELEMENTS)
    require(size["m"] <= MAX_METRICS and size["d"] <= size["f"], "size")
    require(0 <= old["centers"].min() <= old["centers"].max() < size["s"], "centers")
    require(isinstance(old["extensive"], bool) and isinstance(old["elements"], list), "elements")
    # Each member listed the sites that it used.
    coefficients = np.array(
        [np.bincount(*member, size["s"]) for member in zip(old["centers"], old["coefficients"], strict=True)]
    )
    projection = np.transpose(np.linalg.qr(np.hstack(list(old["projections"])).T, mode="r")) / np.sqrt(size["m"])
    kernels = {
        "center": old["center"],
        "projections": old["projections"],
        "shifts": old["shifts"],
        "log_amplitudes": old["loudness"],
        "sites": old["sites"],
        "coefficients": coefficients[..., None],
        "offsets": old["offsets"][..., None],
        "slopes": None,
    }
    target = {"center": old["mean"], "spread": old["spread"], "power": 1, "sign": 1, "origin": 0.0, "limit": 1.0}
    predictor = {
        "element_table": old["element_table"],
        "unrelaxed": False,
        "per_site": False,
        "columns": [],
        "kernels": kernels,
        "networks": None,
        "fingerprint": None,
        "shares": np.ones((1, 1)),
        "targets": [target | {"floor": None, "ceiling": None}],
        "element_fit": {"values": np.zeros((ELEMENTS, 1)), "known": np.eye(ELEMENTS)} if old["extensive"] else None,
        "index": {"center": old["center"][0], "projection": projection, "rows": old["means"], "references": None},
        "errors": {
            "difficulty": np.zeros((1, 3 + projection.shape[1])),
            "weights": np.r_[old["sign_weights"], np.zeros(TERMS - 3)][None],
            "widths": np.array([[NORMAL_WIDTHS] * 2]),
        },
        "seen": [Element(symbol).Z for symbol in old["elements"]],
        "unseen_errors": np.zeros(ELEMENTS),
        "bond_lengths": None,
    }
    errors = {"validation_error": [old["validation_error"]], "baseline_error": [None]}
    absent: State = {"ids": None, "names": None, "conflicts": [], "outliers": [], "notes": []}
    return {"predictor": predictor, "flat": True} | errors | absent
