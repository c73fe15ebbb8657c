"""Time the package beside its peers. A full run of a section writes results/speed_SECTION.csv and docs/speed.md."""

import argparse
import warnings
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from .page import update_page
from .tables import SECTIONS, describe, save

TAKE_DATA = ("models", "guesses")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.speed", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"default: all of {', '.join(SECTIONS)}")
    parser.add_argument("--quick", action="store_true", help="small inputs; nothing is written")
    parser.add_argument("--data", type=Path, metavar="DIR", help="a folder with mp37k and mp37k_guesses")
    parser.add_argument("--page", action="store_true", help="time nothing; only rewrite the page and its plots")
    arguments = parser.parse_args()
    if arguments.page:
        update_page()
        return
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section {min(unknown)!r}; choose from {', '.join(SECTIONS)}")
    if find_spec("dscribe") is None:
        parser.error('the peers are missing: run "make speed", or pip install ".[bench]"')
    for section in arguments.sections or SECTIONS:
        print(f"\n{section}", flush=True)
        if section == "guesses" and not (arguments.data or arguments.quick):
            print("Left out: it needs --data DIR.")
            continue
        rows, data = [], [arguments.data] if section in TAKE_DATA else []
        with warnings.catch_warnings(action="ignore"):  # The peers' own deprecations.
            for row in import_module(f".{section}", __package__).run(arguments.quick, *data):
                print(describe(row), flush=True)
                rows.append(row)
        if not arguments.quick:
            save(section, rows)
            update_page()


if __name__ == "__main__":
    main()
