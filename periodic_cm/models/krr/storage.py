"""How ``KRR`` is stored."""

import numpy as np
from scipy import sparse

from ...core.options import check_count
from ..groups import number_groups
from ..storage.state import State, check_shapes, require
from ..storage.steps import Codec, Step
from .estimator import KRR, MAX_ROWS


def _dump(model: KRR) -> State:
    rows = sparse.csr_array(model.X_fit_)
    return {
        "kernel": model.kernel_,
        "sigma": model.sigma_,
        "alpha": model.alpha_,
        "width": rows.shape[1],
        "names": model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None,
        "values": rows.data,
        "columns": rows.indices,
        "starts": rows.indptr,
        "targets": model.y_fit_,
        "coefficients": model.dual_coef_,
        "intercept": np.atleast_1d(model.intercept_),
        "weights": model.weights_,
        "outliers": model.outliers_.tolist(),
        "groups": model._groups,
        "copies_found": model._copies_found,
    }


def _restore(model: KRR, state: State) -> None:
    KRR(state["kernel"], float(state["sigma"]), float(state["alpha"]))._check_options()
    model._check_options()
    axes = "f:nt" if np.ndim(state["targets"]) == 2 else "f:n"
    layouts = {"targets": axes, "coefficients": axes, "intercept": "f:t", "weights": "f:n", "groups": "i:n"}
    size = check_shapes(state, layouts)
    require(size["n"] <= MAX_ROWS and (axes == "f:nt" or size["t"] == 1), "size")
    require(state["weights"].min() >= 0 and state["weights"].any(), "weights")
    require(all(type(row) is int and 0 <= row < size["n"] for row in state["outliers"]), "outliers")
    check_count("width", state["width"], 2**31 - 1)
    require([state[key].dtype.kind for key in ("values", "columns", "starts")] == ["f", "i", "i"], "type of rows")
    require((np.diff(state["starts"]) >= 0).all() and state["starts"][-1] == state["values"].size, "rows")
    # Kept sparse: the padding of a dense matrix could be any number of times the file's size.
    rows = state["values"].astype(float, copy=False), state["columns"], state["starts"]
    model.X_fit_ = sparse.csr_array(rows, (size["n"], state["width"]))
    model.X_fit_.check_format()
    model.sigma_, model.alpha_, model.kernel_ = float(state["sigma"]), float(state["alpha"]), state["kernel"]
    model.y_fit_, model.dual_coef_, model.n_features_in_ = state["targets"], state["coefficients"], state["width"]
    model.intercept_ = state["intercept"].reshape(model.y_fit_.shape[1:])
    model.weights_, model.outliers_ = state["weights"], np.array(state["outliers"], np.int64)
    model._groups, model._copies_found = number_groups(state["groups"]), bool(state["copies_found"])
    if state["names"] is not None:
        require(len(state["names"]) == state["width"], "number of column names")
        model.feature_names_in_ = np.array([str(name) for name in state["names"]], object)


def _migrate(step: Step, format: int) -> Step:
    # Format 1 weighed all rows alike, and calibrated on each row alone.
    rows = len(step.state["y_fit"])
    added = {"weights": np.ones(rows), "outliers": [], "groups": np.arange(rows), "copies_found": True, "names": None}
    return step._replace(
        state=added | step.state | {"targets": step.state["y_fit"], "coefficients": step.state["dual_coef"]}
    )


CODEC = Codec({"kernel": "kernel", "sigma": "sigma", "alpha": "alpha", "center": "center"}, _dump, _restore, _migrate)
