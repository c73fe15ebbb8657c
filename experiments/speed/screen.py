"""``periodic-cm screen`` on substitutions of a five-atom perovskite, as a whole process with its peak resident size."""

import tempfile
from collections.abc import Iterator
from math import prod
from pathlib import Path

from pymatgen.core import Element, Lattice, Structure

from .commands import COMMAND, measure
from .timing import Row

ANIONS = ["H", "B", "C", "N", "O", "F", "Si", "P", "S", "Cl", "Ga", "Ge", "As", "Se", "Br", "In", "Sn", "Sb", "Te", "I"]
METALS = [element.symbol for element in Element if element.is_metal and element.symbol not in ANIONS]


def run(quick: bool) -> Iterator[Row]:
    metals = sorted(METALS, key=lambda symbol: Element(symbol).Z)[: 2 if quick else 50]
    choices = {"Sr": metals, "Ti": metals, "O": ANIONS[: len(metals)], "N": ANIONS[: len(metals)]}
    sites = [[0.0, 0, 0], [0.5, 0.5, 0.5], [0.5, 0, 0.5], [0, 0.5, 0.5], [0.5, 0.5, 0]]
    options = [word for old, new in choices.items() for word in ("--substitute", f"{old}={','.join(new)}")]
    with tempfile.TemporaryDirectory() as folder:
        prototype = Path(folder, "SrTiO2N.vasp")
        Structure(Lattice.cubic(3.95), ["Sr", "Ti", "O", "O", "N"], sites).to(str(prototype), fmt="poscar")
        measured = measure(*COMMAND, "screen", prototype, *options, "--top", 1000, "-o", Path(folder, "best.csv"))
    job = f"periodic-cm screen, {prod(map(len, choices.values())):,} perovskites"
    yield Row(job, *measured)
