"""What makes a cached kernel compile again, and what does not."""

import importlib
import sys

import numba
import pytest

from periodic_cm.core import kernel_cache

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")

CONSTANTS = """
import numpy as np
from periodic_cm.core.compiled import kernel
IMPORTED, ATTRIBUTE, TABLE, INDIRECT, UNUSED = 1, 20, np.array([300]), 4000, 7

@kernel
def callee():
    return INDIRECT + 50000
"""
CALLER = """
import cached_constants
from cached_constants import IMPORTED, TABLE, callee
from periodic_cm.core.compiled import kernel

@kernel
def total():
    return IMPORTED + cached_constants.ATTRIBUTE + TABLE[0] + callee()
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import the two modules afresh. Return the kernel's value, and whether it came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    kernel_cache._say_once.cache_clear()

    def run(constants=CONSTANTS):
        (tmp_path / "cached_constants.py").write_text(constants)
        (tmp_path / "cached_caller.py").write_text(CALLER)
        importlib.invalidate_caches()
        total = importlib.import_module("cached_caller").total
        result = total(), bool(total.stats.cache_hits)
        del sys.modules["cached_constants"], sys.modules["cached_caller"]
        return result

    assert run() == (54321, False)
    return run


@pytest.mark.parametrize(
    ("old", "new", "value"),
    [("= 1,", "= 2,", 54322), ("20", "30", 54331), ("300", "400", 54421), ("4000", "0", 50321), ("50000", "0", 4321)],
)
def test_a_change_in_another_module_is_compiled_in(run, old, new, value):
    assert run(CONSTANTS.replace(old, new)) == (value, False)


def test_an_unrelated_change_compiles_nothing(run):
    assert run("# A comment.\n" + CONSTANTS.replace("7", "8")) == (54321, True)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:999] + bytes(99) + data[1098:]]
)
def test_a_damaged_cache_is_replaced(run, tmp_path, damage):
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(damage(path.read_bytes()))
    assert [run(), run()] == [(54321, False), (54321, True)]


def test_a_cache_that_cannot_be_written_is_named(run, tmp_path, capsys):
    for path in list(tmp_path.rglob("*.nbc")):
        path.unlink()
        path.mkdir()
    assert run() == (54321, False)
    assert capsys.readouterr().err.count(f"cannot cache kernels in {path.parent}") == 1


def test_kernels_run_with_no_folder_for_a_cache(run, monkeypatch, capsys):
    monkeypatch.setattr(kernel_cache.CompileResultCacheImpl, "_locator_classes", [])
    assert run() == (54321, False)
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
