"""Run tutorials in a scratch folder, and keep the figures that they save beside their pages."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from .installs import ROOT, examples, run

FOLDER = ROOT / "docs/tutorials"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, metavar="PAGE", help="default: all of docs/tutorials/*.md")
    for page in parser.parse_args().pages or sorted(FOLDER.glob("*.md")):
        with tempfile.TemporaryDirectory() as scratch:
            # The checkout comes first, in case another version of the package is installed.
            start = f"import sys; sys.path.insert(0, {str(ROOT.resolve())!r})"
            run(Path(scratch), sys.executable, "-c", "\n".join([start, *examples(page)]))
            for figure in Path(scratch).glob("*.png"):
                shutil.copy(figure, page.parent)


if __name__ == "__main__":
    main()
