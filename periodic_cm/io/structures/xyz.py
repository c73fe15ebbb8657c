"""xyz and extended xyz."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..text import InputError, check_piece, excerpt
from .sites import Parsed, build, check_site_count, vectors, whole

MAX_EMPTY_FRAMES = 1000

_COUNT = re.compile(r"\s*([0-9]{1,18})\s*")
_CELL_VECTOR = re.compile(r"\s*(VEC[123]|TV)\s", re.IGNORECASE)  # how AMS and Gaussian append a lattice
_ATOM = re.compile(r"\s*+(?:[A-Za-z]\S*+|[0-9]++)(?:\s++[-+.0-9]\S*+){3}")
_TRUTH = {"t": True, "true": True, "1": True, "f": False, "false": False, "0": False}


def split_xyz(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield each frame's number, from 1, and text. A frame with a wrong atom count does not take others with it."""
    frame: list[str] = []
    number, characters, start, empty = 1, 0, 0, 0
    for at, line in enumerate(lines):
        is_comment = len(frame) == 1
        if frame and not is_comment and _COUNT.fullmatch(line):
            empty += len(frame) == 2
            if empty > MAX_EMPTY_FRAMES:
                raise InputError(f"over {MAX_EMPTY_FRAMES} frames have no atoms; the rest is not read as xyz")
            yield str(number), "".join(frame)
            frame, number, characters, start = [], number + 1, 0, at
        characters += len(line)
        check_piece(characters, at - start)
        if is_comment or line.strip():
            frame.append(line)
    if frame:
        yield str(number), "".join(frame)


def _pairs(comment: str) -> dict[str, str]:
    """Return the ``key=value`` pairs of a comment line, as text. Plain xyz has free text there."""
    if "=" not in comment:
        return {}
    from ase.io.extxyz import key_val_str_to_dict  # ase.io takes a while to import

    # ASE takes the prime in 1T' for a quotation mark, and does not know nested brackets.
    line = re.sub(r"= ?'([^']*+)'", r'="\1"', " ".join(comment.split())).replace("'", "\\'")
    line = re.sub(r"\[ ?(\[)|\] ?(\])|\] ?, ?\[", lambda match: match[1] or match[2] or ",", line)
    # Marks keep it from converting: the id 007 is not 7, and a stress may have six numbers.
    marked = key_val_str_to_dict(re.sub(" ?= ?", "\0=\0", line))
    pairs = {key[:-1]: str(value).replace("\0", "").strip(", ") for key, value in marked.items() if key.endswith("\0")}
    if re.search(r"(?i)\blattice ?=", line) and "lattice" not in map(str.lower, pairs):
        raise InputError("a quotation mark or bracket is left open before Lattice= on the comment line; close it")
    return pairs


def _columns(properties: str, atoms: list[list[str]]) -> dict[str, list[Any]]:
    """Cut the atoms' lines into the columns that ``Properties`` declares."""
    fields, columns, start = properties.split(":"), {}, 0
    for name, width in zip(fields[::3], map(int, fields[2::3]), strict=True):
        if start + width > min(map(len, atoms)):
            raise InputError(f"an atom's line lacks the column {excerpt(name)}")
        key = name.lower() if name.lower() in ("species", "z", "pos", "positions") else name
        columns[key] = [atom[start] if width == 1 else atom[start : start + width] for atom in atoms]
        start += width
    return columns


def _cell(keys: dict[str, str], appended: list[list[str]]) -> tuple[Any, list[bool]]:
    """Return the lattice and the periodic axes, which by default are those that have a vector."""
    numbers = keys["lattice"].replace(",", " ").split() if "lattice" in keys else None
    rows = [numbers[:3], numbers[3:6], numbers[6:]] if numbers else appended + [["0"] * 3] * (3 - len(appended))
    lattice = vectors(rows, 3, "lattice vectors")
    if "pbc" not in keys:
        return lattice, [vector.any() for vector in lattice]
    words = keys["pbc"].lower().replace(",", " ").split()
    if len(words) not in (1, 3) or not set(words) <= set(_TRUTH):
        raise InputError(f'pbc={excerpt(keys["pbc"])} is not three truth values such as "T T T"')
    pbc = [_TRUTH[word] for word in (words * 3)[:3]]
    if any(pbc) and not (numbers or appended):
        raise InputError('the frame is periodic but has no Lattice="..." on its comment line')
    return lattice, pbc if lattice.any() else [False] * 3


def parse_xyz(text: str) -> Parsed:
    """Read one frame."""
    first, comment, *rest = [*text.replace("*^", "e").split("\n"), ""]  # QM9 has Mathematica's exponents
    if not _COUNT.fullmatch(first):
        raise InputError(f"an xyz frame starts with its number of atoms, not {excerpt(first)}")
    check_site_count(count := int(first))
    lines = [line for line in rest if line.strip() and not _CELL_VECTOR.match(line)]
    atoms = [line.split() for line in lines[:count]]
    # Other text may follow the atoms, as QM9's frequencies do.
    if (found := len(atoms) + sum(bool(_ATOM.match(line)) for line in lines[count:])) != count:
        raise InputError(f"the frame announces {count} atoms but has {found} lines after its comment line")

    pairs = _pairs(comment)
    keys = {key.lower(): pairs.pop(key) for key in list(pairs) if key.lower() in ("lattice", "properties", "pbc")}
    columns = _columns(keys.get("properties", "species:S:1:pos:R:3"), atoms)
    numbers, species = columns.pop("z", None), columns.pop("species", None)
    positions = columns.pop("pos", None) or columns.pop("positions", None)
    if species and all(map(str.isdecimal, species)):
        are_types = "properties" in keys or "timestep" in comment.lower() or max(map(int, species)) <= len(set(species))
        if are_types and not numbers:
            raise InputError(
                "the atoms have numbers that may be types, as from LAMMPS; write element symbols, "
                "or declare atomic numbers with Properties=Z:I:1:pos:R:3"
            )
        species = numbers or species
    if not (names := species or numbers) or positions is None:
        raise InputError(f"Properties={excerpt(keys['properties'])} lacks species or pos")
    lattice, pbc = _cell(keys, [line.split()[1:] for line in rest if _CELL_VECTOR.match(line)])
    arrays = {name: np.array(column, object) for name, column in columns.items()}
    return build(list(map(whole, names)), positions, lattice, False, pbc, pairs | arrays)
