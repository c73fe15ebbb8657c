"""A fitted step's state: dicts and lists, nested at will, of arrays and JSON values. Checks for what a file held."""

from typing import Any

import numpy as np

from .archive import Arrays

State = dict[str, Any]

_MARK = "$array"


def pack(value: Any, name: str, arrays: Arrays) -> Any:
    """Move the arrays in ``value`` to ``arrays``, named by their paths; return it with marks in their place."""
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {_MARK: name}
    if isinstance(value, dict):
        if not all(isinstance(key, str) and key != _MARK and "." not in key for key in value):
            raise TypeError(f"the keys of a model's state must be text without dots, not {list(value)}")
        return {key: pack(item, f"{name}.{key}", arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [pack(item, f"{name}.{index}", arrays) for index, item in enumerate(value)]
    return value


def unpack(value: Any, arrays: Arrays) -> Any:
    """Undo ``pack``. Each array is taken out of ``arrays``, so that a file cannot use one many times."""
    if isinstance(value, dict):
        return arrays.pop(value[_MARK]) if _MARK in value else {key: unpack(v, arrays) for key, v in value.items()}
    return [unpack(item, arrays) for item in value] if isinstance(value, list) else value


def require(condition: Any, what: str) -> None:
    """Refuse the file that is being read, unless ``condition`` holds."""
    if not condition:
        raise ValueError(f"wrong {what}")


def check_shapes(state: State, layouts: dict[str, str], **lengths: int) -> dict[str, int]:
    """Check arrays against layouts such as ``"f:nt"``: a kind of number, and a letter for each axis.

    Axes with one letter have one length, which ``lengths`` may give. Return each letter's length.
    """
    for name, layout in layouts.items():
        array, (kind, axes) = state[name], layout.split(":")
        require(isinstance(array, np.ndarray) and array.dtype.kind == kind and array.size, f"type of {name}")
        require(array.shape == tuple(map(lengths.setdefault, axes, array.shape)), f"shape of {name}")
        require(array.ndim == len(axes) and -1e150 < float(array.min()) <= float(array.max()) < 1e150, name)
    return lengths
