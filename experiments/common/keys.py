"""Cache keys that change when, and only when, the data, the options or the code behind a result change.

Another library counts by its version. A class or function of ``periodic_cm`` counts by the source of its module and of
the modules that it imports. A function of an experiment counts by its own source and by the globals that it names, so
that editing a plot does not repeat a fit.
"""

import ast
import inspect
import io
import pickle
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.metadata import version
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib

import periodic_cm

PACKAGE_PARENT = Path(periodic_cm.__file__).parent.parent


def cache_key(*parts: Any) -> str:
    """Hash the values of ``parts`` and the code of every class and function in them."""
    return str(joblib.hash(_describe(parts, set())))


def _describe(value: Any, seen: set[object]) -> Any:
    if isinstance(value, ModuleType):
        return _module_version(value.__name__)
    value = inspect.unwrap(value) if callable(value) else value
    if isinstance(value, FunctionType | type):
        return _describe_code(value, seen)
    if isinstance(value, list | tuple):
        return [_describe(item, seen) for item in value]
    if isinstance(value, dict):
        return [(name, _describe(item, seen)) for name, item in value.items()]
    if hasattr(value, "cache_key"):
        return value.cache_key
    return joblib.hash(value), [_describe_code(code, seen) for code in _code_in(value)]


def _describe_code(code: FunctionType | type, seen: set[object]) -> Any:
    if code.__module__.partition(".")[0] not in ("experiments", "__main__"):
        return code.__qualname__, _module_version(code.__module__)
    if code in seen:
        return code.__qualname__
    seen.add(code)
    source = inspect.getsource(code)
    if isinstance(code, type):
        return source
    names = sorted(set(_names_in(code.__code__)) & set(code.__globals__))
    captured = [cell.cell_contents for cell in code.__closure__ or ()]
    return source, _describe([code.__globals__[name] for name in names] + captured, seen)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _code_in(value: Any) -> list[FunctionType | type]:
    """The classes and functions anywhere inside an object, such as the steps of a pipeline."""
    found: list[FunctionType | type] = []

    class Collector(pickle.Pickler):
        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, FunctionType | type):
                found.append(item)
            return NotImplemented

    Collector(io.BytesIO()).dump(value)
    return sorted(found, key=lambda code: (code.__module__, code.__qualname__))


@cache
def _module_version(module: str) -> str:
    package = module.partition(".")[0]
    if package == "periodic_cm":
        return str(joblib.hash(sorted(_sources(module, {}).items())))
    if package in sys.stdlib_module_names:
        return package
    if package == "pymatgen":  # a namespace package, with no version of its own
        return str(import_module("pymatgen.core").__version__)
    if package == "matminer":  # its features are computed by pymatgen
        return f"{version(package)} {_module_version('pymatgen')}"
    if package == "dscribe":  # it has no __version__
        return version(package)
    return str(getattr(import_module(package), "__version__", None))


def _sources(module: str, found: dict[str, str]) -> dict[str, str]:
    """The code, without comments and docstrings, of a module and of all that it imports from ``periodic_cm``."""
    stem = PACKAGE_PARENT.joinpath(*module.split("."))
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    if module in found or not module.startswith("periodic_cm.") or not path.is_file():
        return found
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    found[module] = ast.dump(tree)
    package = module if stem.is_dir() else module.rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for imported in (base, *(f"{base}.{alias.name}" for alias in node.names)):
                _sources(imported, found)
    return found
