"""What a cached result depends on: one hash of all the code, and the values of its arguments."""

import hashlib
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from types import FunctionType
from typing import Any

import joblib

import periodic_cm

FOLDERS = Path(periodic_cm.__file__).parent, Path(__file__).parents[1]
LIBRARIES = ("ase", "dscribe", "matminer", "numba", "numpy", "pymatgen", "qmllib", "scikit-learn", "scipy")


@cache
def code_hash() -> str:
    """A hash of the package with its data, of the experiments, and of the versions of the libraries that compute."""
    versions = sorted((each.name, each.version) for each in distributions() if str(each.name).startswith(LIBRARIES))
    digest = hashlib.sha256(repr(versions).encode())
    for folder in FOLDERS:
        for path in sorted(folder.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(f"{path.relative_to(folder)}\0".encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def cache_key(value: Any) -> str:
    """Hash a value. A function counts by its place in the code and by what it captures, and a data set by its key."""
    if isinstance(value, FunctionType):
        code = value.__code__
        value = Path(code.co_filename).name, code.co_firstlineno, [c.cell_contents for c in value.__closure__ or ()]
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        value = list(map(cache_key, value))
    return str(joblib.hash(getattr(value, "cache_key", value)))
