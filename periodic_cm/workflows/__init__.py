"""Whole jobs, from users' files to results. Each command of ``periodic-cm`` calls one of these functions."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that each command imports only what it needs.
_HOMES = {
    "Cluster": ".cluster",
    "Summary": ".summary",
    "evaluate_bundled": ".bundled",
    "evaluate_table": ".evaluation",
    "featurize_files": ".features",
    "load_model": ".prediction",
    "predict_files": ".prediction",
    "save_materials_project": ".download",
    "train_model": ".training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
