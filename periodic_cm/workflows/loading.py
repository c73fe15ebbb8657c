"""The bundled models, and loading a model by its name or its file."""

import os
from pathlib import Path
from typing import Any

BUNDLED = "formation_energy", "band_gap", "bulk_modulus", "shear_modulus"
FOLDER = Path(__file__).parents[1] / "data"


def model_path(model: str | os.PathLike[str] | None = None) -> Path:
    """Return the file of a bundled model's name, or else the given file. ``None`` is ``"formation_energy"``."""
    if model is None or model in BUNDLED:
        return FOLDER / f"{model or BUNDLED[0]}.npz"
    if os.path.lexists(path := Path(model).expanduser()):
        return path
    if (name := "_".join(str(model).lower().replace("-", " ").split())) in BUNDLED:
        return model_path(name)
    raise FileNotFoundError(f"there is no model file {model}; the bundled models are {', '.join(BUNDLED)}")


def hull_path(model_file: Path) -> Path:
    """Return where the hull of a model's own predictions is kept, if it has one."""
    return model_file.with_name(f"{model_file.stem}_hull.npz")


def load_model(path: str | os.PathLike[str] | None = None) -> Any:
    """Load a bundled model by its name, or a model file. ``metadata_`` says what it was trained on.

    Args:
        path: ``"formation_energy"`` (the default), ``"band_gap"``, ``"bulk_modulus"``, ``"shear_modulus"``, or a file.
    """
    from ..models.model_file import load

    return load(model_path(path))
