"""The decorator for compiled kernels, and the array types that they take.

Where numba is absent, as in a plain matminer install, the same source runs as ordinary Python.
"""

import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Function = TypeVar("Function", bound=Callable[..., object])

# Enough to vectorise sums. Full fastmath would also drop the checks for NaN and infinity.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}

# For each module with kernels: checksums of the modules whose kernels it calls, and of those plus its own source.
_checksums: dict[str, tuple[int, int]] = {}

try:
    import numba
    from numba.core import event
except ImportError:
    numba = None  # type: ignore[assignment]
else:

    class _CompilationNotice(event.Listener):
        """Says once why a first call is slow. numba sends the event only when its cache misses."""

        said = False

        def on_start(self, started: Any) -> None:
            if not self.said and started.data["dispatcher"].py_func.__module__ in _checksums:
                self.said = True
                package = __name__.partition(".")[0]
                print(
                    f"{package}: compiling kernels for first use; later runs load them from a cache.", file=sys.stderr
                )

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", _CompilationNotice())


def _callee_checksum(function: Any) -> int:
    module = function.__module__
    if module not in _checksums:
        called = {
            value.__module__ for value in function.__globals__.values() if type(value).__name__ == "CPUDispatcher"
        }
        callees = zlib.crc32(repr([_checksums.get(name) for name in sorted(called)]).encode())
        _checksums[module] = callees, zlib.crc32(Path(function.__code__.co_filename).read_bytes(), callees)
    return _checksums[module][0]


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, and cache it on disk."""
    if numba is None:
        return function
    # numba misses a change to a kernel that is called from another file. It names cache files after __qualname__.
    function.__qualname__ += f"_{_callee_checksum(function):08x}"
    options = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)  # type: ignore[no-any-return, call-overload]
    except RuntimeError:  # Neither the package's folder nor the user's cache folder is writable.
        return numba.njit(**options)(function)  # type: ignore[no-any-return, call-overload]
