"""The decorator for compiled kernels, and the array types that they take."""

from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL."""
    import numba

    fast = {"reassoc", "contract", "nsz", "arcp"}
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy", fastmath=fast)(function))
