"""The decorator for compiled kernels, and the array types that they take.

Where numba is absent, as in a plain matminer install, the same source runs as ordinary Python.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

try:
    import numba
except ImportError:
    numba = None  # type: ignore[assignment]
else:
    from .kernel_cache import KernelCache

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Function = TypeVar("Function", bound=Callable[..., object])

# Enough to vectorise sums. Full fastmath would also drop the checks for NaN and infinity.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, and cache it on disk."""
    if numba is None:
        return function
    compiled = numba.njit(**_OPTIONS)(function)  # type: ignore[call-overload]
    compiled._cache = KernelCache(function, _OPTIONS)
    return compiled  # type: ignore[no-any-return]
