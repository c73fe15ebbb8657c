"""Place the featurizers and their tests in a scratch copy of the installed matminer, and run the tests there."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import matminer

from periodic_cm.featurizers.registry import SITE_FEATURIZERS, STRUCTURE_FEATURIZERS

ROOT = Path(__file__).parents[1]
LAYERS = "core", "geometry", "descriptors", "featurizers"
HOME = "matminer.featurizers.structure.periodic"
MODULES = {f"featurizers.{module}": name for module, name in (STRUCTURE_FEATURIZERS | SITE_FEATURIZERS).items()}
# What each of matminer's packages gains. It has a CoulombMatrix already, so ours is reached through HOME.
EXPORTS = {"structure": set(STRUCTURE_FEATURIZERS.values()) - {"CoulombMatrix"}, "site": set(SITE_FEATURIZERS.values())}

_NO_CACHES = shutil.ignore_patterns("__pycache__")


def place(scratch: Path) -> None:
    """Build a matminer tree with our four layers, unchanged, and our tests with their imports redirected."""
    shutil.copytree(Path(matminer.__file__).parent, scratch / "matminer", ignore=_NO_CACHES)
    home = scratch / HOME.replace(".", "/")
    for layer in LAYERS:
        shutil.copytree(ROOT / "periodic_cm" / layer, home / layer, ignore=_NO_CACHES)
    imports = "".join(f"from .{module} import {name}\n" for module, name in MODULES.items())
    imports = "from .core.errors import StructureError\n" + imports
    (home / "__init__.py").write_text(f'"""Featurizers that give one vector for one crystal."""\n\n{imports}')
    for package, names in EXPORTS.items():
        with (scratch / "matminer/featurizers" / package / "__init__.py").open("a") as exports:
            exports.write(f"from {HOME} import {', '.join(sorted(names))}\n")
    tests = scratch / "tests/featurizers/structure/periodic"
    shutil.copytree(ROOT / "tests/featurizers", tests, ignore=_NO_CACHES)
    for path in tests.glob("*.py"):
        path.write_text(re.sub(r"(?<=from )periodic_cm\b", HOME, path.read_text()))


def run_tests(scratch: Path, with_numba: bool) -> bool:
    """Run the placed tests in a process that cannot import this package, nor numba unless asked."""
    hidden = ["periodic_cm"] if with_numba else ["periodic_cm", "numba"]
    program = f"import sys, pytest; sys.modules.update(dict.fromkeys({hidden})); sys.exit(pytest.main())"
    print(f"Testing inside matminer, {'with' if with_numba else 'without'} numba", flush=True)
    command = [sys.executable, "-c", program, "-q", "--disable-warnings", "-p", "no:cacheprovider", "tests"]
    return subprocess.run(command, cwd=scratch, env=os.environ | {"PYTHONPATH": str(scratch)}).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build the tree in this new folder, and keep it")
    parser.add_argument("--numba", choices=["with", "without", "both"], default="both")
    arguments = parser.parse_args()
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists already")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (arguments.keep or Path(temporary)).resolve()
        place(scratch)
        passed = [
            run_tests(scratch, mode == "with") for mode in ("with", "without") if arguments.numba in (mode, "both")
        ]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
