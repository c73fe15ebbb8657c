"""The disk cache of compiled kernels.

numba's own looks only at the file that defines a kernel, although the machine code holds the constants and kernels
of other modules too, and it raises on a damaged file. Here each file starts with one checksum, of its contents and
of all that they were compiled from. A file that is stale, cut short or half written fails it, and is compiled again.
"""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps

_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def _say_once(message: str) -> None:
    print(f"{__name__.partition('.')[0]}: {message}", file=sys.stderr)


def _ingredients(value: Any, names: tuple[str, ...], seen: set[object]) -> Iterator[object]:
    """Yield what numba compiles into a kernel for ``value``. ``names`` are the attributes that may be read from it."""
    value = inspect.unwrap(value) if callable(value) else value
    parts: Any = ()
    if isinstance(value, FunctionType) and not value.__module__.startswith(("numpy", "numba")):
        yield value.__module__, value.__qualname__
        if value not in seen:
            seen.add(value)
            codes = [value.__code__]
            for code in codes:
                codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
                yield code.co_code, code.co_names, code.co_varnames, code.co_argcount
            names = tuple(dict.fromkeys(name for code in codes for name in code.co_names))
            parts = [constant for code in codes for constant in code.co_consts if not isinstance(constant, CodeType)]
            parts += [value.__defaults__, *(cell.cell_contents for cell in value.__closure__ or ())]
            parts += [value.__globals__[name] for name in names if name in value.__globals__]
    elif isinstance(value, ModuleType):
        yield value.__name__
        if not value.__name__.startswith(("numpy", "numba")) and (value, names) not in seen:
            seen.add((value, names))
            parts = [vars(value)[name] for name in names if name in vars(value)]
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, tuple | list):
        yield len(value), getattr(value, "_fields", None)
        parts = value
    elif isinstance(value, dict | set | frozenset):
        parts = sorted(value.items() if isinstance(value, dict) else value, key=repr)
    else:
        yield getattr(value, "__qualname__", value), getattr(value, "_fields", None)
    for part in parts:
        yield from _ingredients(part, names, seen)


class KernelCache(NullCache):
    """One file for each signature of a kernel, in the folder that numba chooses."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self.function, self.options = function, options

    @cached_property
    def _numba(self) -> CompileResultCacheImpl:
        """Raises ``RuntimeError`` if none of numba's folders can be written."""
        return CompileResultCacheImpl(self.function)

    @cached_property
    def _recipe(self) -> bytes:
        # Not at import: a kernel may use names that its module defines further down.
        tools = sys.version, numba.__version__, np.__version__, vars(numba.config)["BOUNDSCHECK"], self.options
        return repr(list(_ingredients((tools, self.function), (), set()))).encode()

    def _checksum(self, contents: bytes) -> bytes:
        return hashlib.sha256(self._recipe + contents).digest()

    def _path(self, signature: Any, codegen: Any) -> Path:
        target = repr((signature, codegen.magic_tuple(), sys.implementation.cache_tag))
        name = f"{self.function.__module__.rpartition('.')[2]}.{self.function.__name__}"
        return Path(
            self._numba.locator.get_cache_path(), f"{name}.{hashlib.sha256(target.encode()).hexdigest()[:16]}.nbc"
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the stored kernel, or ``None`` to have it compiled."""
        target_context.refresh()
        try:
            stored = self._path(sig, target_context.codegen()).read_bytes()
        except (OSError, RuntimeError):
            stored = b""
        checksum, contents = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum == self._checksum(contents):
            return self._numba.rebuild(target_context, pickle.loads(contents))
        _say_once("compiling kernels for first use; later runs load them from a cache.")
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        """Store a kernel. A failure costs only time, so it is reported and the run goes on."""
        advice = "Every run will compile them again; set NUMBA_CACHE_DIR to a folder that can be written."
        try:
            path = self._path(sig, cres.codegen)
        except RuntimeError:
            _say_once(f"cannot cache kernels in {Path(__file__).parents[1]} or the user's cache folder. {advice}")
            return
        if self._numba.check_cachable(cres):
            contents = dumps(self._numba.reduce(cres))
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)
                path.write_bytes(self._checksum(contents) + contents)
            except OSError as error:
                _say_once(f"cannot cache kernels in {path.parent} ({error.strerror}). {advice}")
