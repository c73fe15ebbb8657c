"""The first result in a new process, with and without compiled kernels in the cache."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from .timing import Row

# Prints the seconds that importing matminer takes, then those from there to the first result.
_PROGRAM = """
import time
start = time.perf_counter()
import matminer.featurizers.structure
from pymatgen.core import Structure
imported = time.perf_counter()
from periodic_cm import {0}
{0}().fit_transform([Structure([[3, 0, 0], [0, 3, 0], [0, 0, 3]], ["Cs", "Cl"], [[0, 0, 0], [0.5, 0.5, 0.5]])])
print(imported - start, time.perf_counter() - imported)
"""
NAMES = "SineMatrix", "CoulombMatrix", "EwaldSumMatrix", "ExtendedCoulombMatrix", "EnvironmentFingerprint"


def _first_result(name: str, cache: str) -> list[float]:
    command, environment = [sys.executable, "-c", _PROGRAM.format(name)], os.environ | {"NUMBA_CACHE_DIR": cache}
    return [float(t) for t in subprocess.run(command, env=environment, capture_output=True, check=True).stdout.split()]


def run(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache:
        for name in NAMES[: 1 if quick else None]:
            state = "empty cache" if name == NAMES[0] else "compiling what it does not share"
            yield Row(f"{name}, {state}", _first_result(name, cache)[1])
            importing, seconds = _first_result(name, cache)
            yield Row(f"{name}, cached", seconds)
        yield Row("Importing matminer, which the lines above leave out", importing)
