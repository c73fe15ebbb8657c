"""VASP's POSCAR and CONTCAR. pymatgen's reader is not used, because it invents the elements that it cannot find."""

import re
from itertools import accumulate, takewhile

import numpy as np

from ...core.limits import MAX_COORDINATE
from ..text import InputError, excerpt
from .sites import ELEMENTS, Parsed, build, check_site_count, vectors, whole

_COUNTS = re.compile(r"[0-9\s]+")
_NUMBER = re.compile(r"[-+.0-9]")
_FLAGS = re.compile(r"(?i)(?:\.?(?:true|false|t|f)\.?(?:\s+|$)){3}")  # of selective dynamics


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


def _names_after_coordinates(atoms: list[str], counts: list[int]) -> list[str] | None:
    """Return VASP 4 element names from the ends of the lines, if they agree with the counts."""
    ends = [_FLAGS.sub("", " ".join(line.split()[3:])).partition(" ")[0] for line in atoms]
    symbols = [re.sub("[^A-Za-z].*", "", end).title() for end in ends]
    groups = [set(symbols[stop - count : stop]) for count, stop in zip(counts, accumulate(counts), strict=True)]
    return [min(group) for group in groups] if all(len(g) == 1 and min(g) in ELEMENTS for g in groups) else None


def _check_end(spaced: list[str], after: list[str], count: int) -> None:
    """Refuse further coordinates. Velocities have a line for each atom, and follow a blank line or a keyword."""
    if extra := len(list(takewhile(lambda line: _NUMBER.match(line) and len(line.split()) >= 3, after))):
        start = [at for at, line in enumerate(spaced) if line][-len(after)]
        is_grid = _COUNTS.fullmatch(after[0]) and "0" not in after[0].split()  # of a CHGCAR
        if spaced[start - 1] or (extra < count and not is_grid):
            raise InputError(f"the POSCAR announces {count} atoms but has {count + extra} lines of coordinates")


def _scale(line: str, lattice: np.ndarray) -> np.ndarray:
    """Return the factors for x, y and z. The line holds one, three, or the negative of the cell's volume."""
    numbers = [float(word) for word in takewhile(_NUMBER.match, line.split())]
    if len(numbers) == 1 and numbers[0] < 0:
        numbers = [(-numbers[0] / (abs(np.linalg.det(lattice)) or 1)) ** (1 / 3)]
    if len(numbers) not in (1, 3) or not 0 < min(numbers) <= max(numbers) < MAX_COORDINATE:
        raise InputError(f"the POSCAR's scale is {excerpt(line)}; give one or three positive numbers, or -volume")
    return np.array(numbers)


def parse_poscar(text: str) -> Parsed:
    """Read a POSCAR of VASP 4, 5 or 6."""
    title, _, rest = text.partition("\n")
    spaced = list(map(str.strip, (re.sub("[#!].*", "", rest) if "#" in rest or "!" in rest else rest).split("\n")))
    lines = list(filter(None, spaced))
    if lines and not _NUMBER.match(lines[0]) and not title.strip():
        title = lines.pop(0)
    mode = next((i for i in range(5, len(lines)) if _COUNTS.fullmatch(lines[i - 1]) and lines[i][0].isalpha()), None)
    if mode is None:
        raise InputError("not a whole POSCAR: expected a title, a scale, three vectors, elements, counts and 'Direct'")
    if rest.count("configuration=") > 1:
        raise InputError("this is an XDATCAR with several steps; put XDATCAR in its name")
    counts = [int(word) for line in lines[4:mode] if _COUNTS.fullmatch(line) for word in line.split()]
    names = [word for line in lines[4:mode] if not _COUNTS.fullmatch(line) for word in line.split()]
    check_site_count(sum(counts))
    first = mode + (2 if lines[mode][0] in "sS" else 1)
    atoms = lines[first : first + sum(counts)]
    if len(atoms) < sum(counts):
        raise InputError(f"the POSCAR announces {sum(counts)} atoms but has {len(atoms)} lines of coordinates")
    _check_end(spaced, lines[first + len(atoms) :], len(atoms))

    names = names or _names_after_coordinates(atoms, counts) or _names_in_title(title, counts) or []
    if not names:
        raise InputError("the POSCAR names no elements (VASP 4 format); add a line of symbols above the atom counts")
    if len(names) != len(counts):
        raise InputError(f"the POSCAR has {len(names)} element names but {len(counts)} atom counts")
    kinds = [whole(name.partition("_")[0].partition("/")[0]) for name in names]  # VASP 6 writes Mg_pv/f474ac0d
    sites = [kind for kind, count in zip(kinds, counts, strict=True) for _ in range(count)]

    lattice = vectors([line.split()[:3] for line in lines[1:4]], 3, "lattice vectors")
    positions = vectors([line.split()[:3] for line in atoms], len(atoms), "coordinates")
    scale, system = _scale(lines[0], lattice), lines[first - 1]
    if not system[0].isalpha():
        raise InputError("the POSCAR has no line 'Direct' or 'Cartesian' after 'Selective dynamics'")
    cartesian = system[0] in "cCkK"
    return build(sites, positions * scale if cartesian else positions, lattice * scale, not cartesian)
