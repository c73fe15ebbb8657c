"""xyz and extended xyz."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..text import InputError, check_piece, excerpt
from .sites import Parsed, build, check_site_count, whole

MAX_EMPTY_FRAMES = 1000

_COUNT = re.compile(r"\s*([0-9]{1,18})\s*")
_CELL_VECTOR = re.compile(r"\s*(VEC[123]|TV)\s", re.IGNORECASE)  # how AMS and Gaussian append a lattice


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


def _header(comment: str) -> dict[str, Any]:
    """Return the extended xyz keys of a comment line. Plain xyz has free text there."""
    if not re.search(r"(lattice|properties|pbc)\s*=", comment, re.IGNORECASE):
        return {}
    from ase.io.extxyz import key_val_str_to_dict  # ase.io takes a while to import

    return {key.lower(): value for key, value in key_val_str_to_dict(comment.strip()).items()}


def _columns(properties: str) -> tuple[int, int]:
    """Return the columns of the element and of x."""
    fields = properties.lower().split(":")
    starts, column = {}, 0
    for name, width in zip(fields[::3], fields[2::3], strict=True):
        starts[name] = column
        column += int(width)
    species, position = starts.get("species", starts.get("z")), starts.get("pos", starts.get("positions"))
    if species is None or position is None:
        raise InputError(f"Properties={excerpt(properties)} lacks species or pos")
    return species, position


def parse_xyz(text: str) -> Parsed:
    """Read one frame."""
    first, comment, *rest = [*text.split("\n"), ""]
    count = _COUNT.fullmatch(first)
    if count is None:
        raise InputError(f"an xyz frame starts with its number of atoms, not {excerpt(first)}")
    check_site_count(int(count[1]))
    atoms = [line.split() for line in rest if line.strip() and not _CELL_VECTOR.match(line)]
    if len(atoms) != int(count[1]):
        raise InputError(f"the frame announces {count[1]} atoms but has {len(atoms)} lines after its comment line")

    header = _header(comment)
    species, x = _columns(header.get("properties", "species:S:1:pos:R:3"))
    lattice: Any = [line.split()[1:] for line in rest if _CELL_VECTOR.match(line)] or None
    if "lattice" in header:
        lattice = np.reshape(header["lattice"], (3, 3), order="F").T  # ASE folds the nine numbers by columns
    pbc = np.broadcast_to(header.get("pbc", lattice is not None), 3)
    if pbc.dtype.kind not in "bi":
        raise InputError(f'pbc={excerpt(header["pbc"])} is not three truth values such as "T T T"')
    if lattice is None and pbc.any():
        raise InputError('the frame is periodic but has no Lattice="..." on its comment line')
    sites = [whole(atom[species]) for atom in atoms]
    return build(sites, [atom[x : x + 3] for atom in atoms], lattice, cartesian=True, pbc=pbc.tolist())
