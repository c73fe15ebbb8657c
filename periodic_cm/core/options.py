"""Checks on featurizers' options."""

from collections.abc import Collection
from numbers import Integral, Real

_WHOLE = int, Integral  # The check for int is the quicker.


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise unless ``value`` is one of ``choices``."""
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_count(name: str, value: object, limit: int) -> None:
    """Raise unless ``value`` is a whole number from 1 to ``limit``."""
    if isinstance(value, bool) or not isinstance(value, _WHOLE) or not 1 <= int(value) <= limit:
        raise ValueError(f"{name} must be a whole number from 1 to {limit}, not {value!r}")


def check_range(name: str, value: object, low: float, high: float) -> None:
    """Raise unless ``value`` is a number from ``low`` to ``high``."""
    if not isinstance(value, float | Real) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
