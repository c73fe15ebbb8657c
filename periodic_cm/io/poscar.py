"""VASP's POSCAR and CONTCAR."""

import re
import warnings

from .sites import ELEMENTS, Parsed, build, check_site_count, element, whole
from .text import InputError

_COUNTS = re.compile(r"[0-9\s]+")


def _names_in_title(title: str, counts: list[int]) -> list[str] | None:
    """Return VASP 4 element names from a title that lists them in order: ``Na Cl``, or ``Na4 Cl4`` with the counts."""
    words = title.split()
    if len(words) == len(counts) and all(word in ELEMENTS for word in words):
        return words
    terms = re.findall(r"([A-Z][a-z]?)([0-9]*)", title)
    is_formula = "".join(map("".join, terms)) == "".join(words) and all(name in ELEMENTS for name, _ in terms)
    # With equal counts, a formula does not show which element comes first.
    if is_formula and [int(count or 1) for _, count in terms] == counts and len(set(counts)) == len(counts):
        return [name for name, _ in terms]
    return None


def parse_poscar(text: str) -> Parsed:
    """Read a POSCAR of VASP 4, 5 or 6."""
    from pymatgen.io.vasp.inputs import Poscar  # slow to import

    title, *rest = text.split("\n")
    lines = [line for line in (re.split("[#!]", line)[0].strip() for line in rest) if line]
    if lines and not re.match(r"[-+.0-9]", lines[0]) and not title.strip():
        title = lines.pop(0)
    mode = next((i for i in range(5, len(lines)) if _COUNTS.fullmatch(lines[i - 1]) and lines[i][0].isalpha()), None)
    if mode is None:
        raise InputError("not a whole POSCAR: expected a title, a scale, three vectors, elements, counts and 'Direct'")
    if sum("configuration" in line for line in lines) > 1:
        raise InputError("this is an XDATCAR with several steps; convert it to extended xyz")
    counts = [int(word) for line in lines[4:mode] if _COUNTS.fullmatch(line) for word in line.split()]
    names = [word for line in lines[4:mode] if not _COUNTS.fullmatch(line) for word in line.split()]
    check_site_count(sum(counts))
    first = mode + (2 if lines[mode][0] in "sS" else 1)
    atoms = lines[first : first + sum(counts)]
    if len(atoms) < sum(counts):
        raise InputError(f"the POSCAR announces {sum(counts)} atoms but has {len(atoms)} lines of coordinates")

    if not names:
        trailing = [[word for word in line.split()[3:] if word not in ("T", "F")] for line in atoms]
        if all(trailing):
            names, counts = [words[0] for words in trailing], [1] * len(atoms)
        else:
            names = _names_in_title(title, counts) or []
    if not names:
        raise InputError("the POSCAR names no elements (VASP 4 format); add a line of symbols above the atom counts")
    if len(names) != len(counts):
        raise InputError(f"the POSCAR has {len(names)} element names but {len(counts)} atom counts")
    symbols = [element(re.split("[_/]", name)[0]) for name in names]  # VASP 6 writes Mg_pv/f474ac0d

    # pymatgen gets the geometry alone: it would invent the elements that it cannot find.
    geometry = ["title", *lines[:4], "H", str(len(atoms)), lines[first - 1], *atoms]
    with warnings.catch_warnings(action="ignore"):
        cell = Poscar.from_str("\n".join(geometry), read_velocities=False).structure
    sites = [whole(symbol) for symbol, count in zip(symbols, counts, strict=True) for _ in range(count)]
    return build(sites, cell.frac_coords, cell.lattice.matrix, cartesian=False)
