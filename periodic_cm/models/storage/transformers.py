"""How the steps ahead of ``KRR`` in a pipeline are stored: the featurizers and scikit-learn's scaler."""

from typing import Any

import numpy as np

from ...core.limits import MAX_MATRIX_SITES
from ...core.options import check_choice, check_count
from .state import State, check_shapes, require
from .steps import Codec, Step

_MATRIX_OPTIONS = {
    "output": "output",
    "cell": "cell",
    "max_sites": "max_sites",
    "length_unit": "length_unit",
    "disorder": "disorder",
    "noise": "noise",
    "random_state": "random_state",
    "sparse": "sparse",
}
_EWALD_OPTIONS = {"form": "form", "diagonal": "diagonal", "accuracy": "accuracy"}
_EXTENDED_OPTIONS = {"layout": "layout", "n_neighbors": "n_neighbors", "n_cells": "n_cells"}


def _dump_matrix(featurizer: Any) -> State:
    return {"max_sites": getattr(featurizer, "max_sites_", None)}


def _restore_fingerprint(featurizer: Any, state: State) -> None:
    check_choice("disorder", featurizer.disorder, ("error", "average"))


def _restore_matrix(featurizer: Any, state: State) -> None:
    check_choice("disorder", featurizer.disorder, ("error", "average"))
    featurizer._check_options()
    if state["max_sites"] is not None:
        check_count("max_sites", state["max_sites"], MAX_MATRIX_SITES)
        featurizer.max_sites_ = state["max_sites"]


def feature_count(featurizer: Any) -> int:
    """The length of a featurizer's vectors. A large matrix has too many labels to list them."""
    if hasattr(featurizer, "max_sites"):
        return int(featurizer._length(featurizer._padded_sites()))
    return len(featurizer.feature_labels())


def _dump_scaler(scaler: Any) -> State:
    return {
        "mean": scaler.mean_,
        "var": scaler.var_,
        "scale": scaler.scale_,
        "width": scaler.n_features_in_,
        "rows_seen": float(np.max(scaler.n_samples_seen_)),
    }


def _restore_scaler(scaler: Any, state: State) -> None:
    needed = {"mean": scaler.with_mean or scaler.with_std, "var": scaler.with_std, "scale": scaler.with_std}
    check_shapes(state, {key: "f:w" for key in needed if needed[key]}, w=state["width"])
    require(not scaler.with_std or state["scale"].min() > 0, "scale")
    scaler.mean_, scaler.var_, scaler.scale_ = (state[key] if needed[key] else None for key in needed)
    scaler.n_features_in_, scaler.n_samples_seen_ = state["width"], np.float64(float(state["rows_seen"]))


def _migrate_scaler(step: Step, format: int) -> Step:
    # Format 1 did not count the rows. Only partial_fit reads the count, and from zero it starts afresh.
    return step._replace(state=step.state | {"rows_seen": 0})


FEATURIZERS = {
    "CoulombMatrix": Codec(_MATRIX_OPTIONS, _dump_matrix, _restore_matrix),
    "SineMatrix": Codec(_MATRIX_OPTIONS, _dump_matrix, _restore_matrix),
    "EwaldSumMatrix": Codec(_MATRIX_OPTIONS | _EWALD_OPTIONS, _dump_matrix, _restore_matrix),
    "ExtendedCoulombMatrix": Codec(_MATRIX_OPTIONS | _EXTENDED_OPTIONS, _dump_matrix, _restore_matrix),
    "EnvironmentFingerprint": Codec({"disorder": "disorder"}, lambda _: {}, _restore_fingerprint),
}
SCALER = Codec(
    {"copy": "copy", "with_mean": "with_mean", "with_std": "with_std"}, _dump_scaler, _restore_scaler, _migrate_scaler
)
