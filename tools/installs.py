"""Install a copy of the checkout into a new environment, as a user would, and use it there."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
_NOT_CLONED = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "site")


def examples(page: Path) -> list[str]:
    """The Python examples of a Markdown page, but for those marked as not run."""
    text = page.read_text(encoding="utf-8")
    return re.findall(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run(folder: Path, *command: str | Path) -> None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if subprocess.run(command, cwd=folder, env=environment).returncode:
        sys.exit(f"Failed in {folder}: {' '.join(map(str, command))[:200]}")


def lend_kernels(home: Path) -> None:
    """The kernel cache goes by content, so what the tests have compiled serves a copy of the package too."""
    for cached in ROOT.glob("periodic_cm/**/__pycache__/*.nbc"):
        (home / cached.parent.relative_to(ROOT)).mkdir(exist_ok=True, parents=True)
        shutil.copy(cached, home / cached.relative_to(ROOT))


def site_packages(python: Path) -> Path:
    return next(python.parents[1].glob("lib/*/site-packages"))


def lowest(clone: Path, elsewhere: Path, python: Path) -> None:
    """The smoke test, with every direct dependency at its lower bound."""
    options = "--resolution", "lowest-direct", "--extra", "dask", "-r", "setup.cfg", "."
    run(clone, sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", python, *options)
    run(elsewhere, python, clone / "tools/smoke.py", "libraries")


def readme(clone: Path, elsewhere: Path, python: Path) -> None:
    """The README's examples after ``pip install .``, from the clone's folder and from another."""
    # uv fetches the same dependencies as pip would, in a fraction of the time.
    run(clone, sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", python, "pip", "-r", "setup.cfg")
    run(clone, python, "-m", "pip", "install", "--quiet", ".")
    lend_kernels(clone)
    lend_kernels(site_packages(python))
    for folder in (clone, elsewhere):
        run(folder, python, "-c", "\n".join(examples(clone / "README.md")))
    run(clone, python, "-m", "experiments.element_frequencies", "--quick")


def packages(clone: Path, elsewhere: Path, python: Path) -> None:
    """``evaluate``, ``predict`` and ``screen``, installed from a wheel and from a git URL."""
    uv, wheels = (sys.executable, "-m", "uv", "--quiet"), elsewhere / "wheels"
    identity = "-c", "user.name=periodic_cm", "-c", "user.email=", "-c", "commit.gpgsign=false"
    for arguments in (("init", "--quiet"), ("add", "."), (*identity, "commit", "--quiet", "-m", "Copy")):
        run(clone, "git", *arguments)
    run(clone, *uv, "build", "--out-dir", wheels)  # The wheel is built from the source archive.
    for source in (next(wheels.glob("*.whl")), f"git+{clone.as_uri()}"):
        run(elsewhere, *uv, "pip", "install", "--python", python, "--reinstall-package", "periodic_cm", source)
        lend_kernels(site_packages(python))
        run(elsewhere, python, clone / "tools/smoke.py", "commands")


def main() -> None:
    checks = {"lowest": lowest, "readme": readme, "packages": packages}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    check = checks[parser.parse_args().check]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        shutil.copytree(ROOT, scratch / "clone", ignore=_NOT_CLONED)
        (scratch / "elsewhere").mkdir()
        run(scratch, sys.executable, "-m", "venv", "--without-pip", "environment")
        check(scratch / "clone", scratch / "elsewhere", scratch / "environment/bin/python")
    print(f"Passed: {check.__doc__}")


if __name__ == "__main__":
    main()
