"""A CIF's symmetry operations, and the cell that they generate from its listed sites."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from pymatgen.core import SymmOp
from scipy.spatial import KDTree

from ..text import InputError, excerpt
from .sites import Occupants, check_site_count

Items = dict[str, list[str]]

MAX_OPERATIONS = 2000  # a space group has at most 192; a magnetic supercell has a few times that
MAX_IMAGES = 2_000_000
# Å. Images of one site this close are a special position with rounded coordinates, such as 0.333 for a third.
SAME_IMAGE = 0.05
# Å. Different listed sites this close share one position.
SAME_POSITION = 5e-4

_OPERATION_TAGS = ("_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz")
_NAME_TAGS = tuple(
    f"{prefix}_space_group_name_{kind}"
    for kind in ("h-m_alt", "h-m", "h_m", "h-m_full", "h-m_ref")
    for prefix in ("", "_symmetry")
)
_HALL_TAGS = ("_space_group_name_hall", "_symmetry_space_group_name_hall")
_NUMBER_TAGS = ("_space_group_it_number", "_symmetry_int_tables_number")
_BEFORE_E_GLIDES = {"Aem2": "Abm2", "Aea2": "Aba2", "Cmce": "Cmca", "Cmme": "Cmma", "Ccce": "Ccca", "Bmeb": "Bmab"}


def values(items: Items, *tags: str) -> list[str]:
    """Return the values of the first tag that has any; ``?`` and ``.`` mean that there is none."""
    return next((items[tag] for tag in tags if any(value not in ("?", ".", "") for value in items.get(tag, []))), [])


@lru_cache(maxsize=4096)
def _operation(text: str) -> np.ndarray:
    terms = text.lower().split(",")[:3]  # a fourth term is a magnetic CIF's time reversal
    if len(terms) == 3 and all(re.fullmatch(r"[-+xyz0-9./ ]{1,40}", term) for term in terms):
        matrix = SymmOp.from_xyz_str(",".join(terms)).affine_matrix
        if abs(abs(np.linalg.det(matrix)) - 1) < 1e-6:
            return matrix
    raise InputError(f"{excerpt(text)} is not a symmetry operation; write it like '-x, y+1/2, z', in quotes")


def _operations(texts: Sequence[str], centerings: Sequence[str] = ("x,y,z",)) -> np.ndarray:
    if len(texts) * len(centerings) > MAX_OPERATIONS:
        raise InputError(f"the CIF has more than {MAX_OPERATIONS:,} symmetry operations")
    matrices = np.array([_operation(text) for text in texts])
    return np.concatenate([_operation(centering) @ matrices for centering in centerings])


def _squeeze(name: str) -> str:
    return re.sub(r"[\s_:()]", "", name).lower()


@cache
def _settings() -> dict[str, dict[str, list[str]]]:
    """Map each way to name a space group to the settings that it may mean, and those to their operations."""
    from pymatgen.symmetry.groups import SpaceGroup  # loads large tables

    named: dict[str, dict[str, list[str]]] = {}
    standard: dict[int, str] = {}
    for group in SpaceGroup.SYMM_OPS:
        number, setting = group["number"], group["universal_h_m"]
        symbol, _, choice = setting.partition(":")
        symbols = {symbol, group["short_h_m"], _BEFORE_E_GLIDES.get(symbol, symbol)}
        if "(" in setting:  # a changed basis is meant only where it is spelled out
            symbols = {symbol}
        elif 3 <= number <= 15 and (axes := re.fullmatch(r"([A-Z])(?:1(.+)1|11(.+)|(.+)11)", symbol)):
            symbols = {symbol, axes[1] + (axes[2] or axes[3] or axes[4])}
        if number >= 200:
            symbols.add(symbol.replace("-3", "3"))  # the older Fm3m
        endings = {"", choice, {"1": "S", "2": "Z"}.get(choice, "")}
        names = {_squeeze(name + ending) for name in symbols for ending in endings}
        names.add("hall " + " ".join(group["hall"].lower().split()))
        if standard.setdefault(number, symbol) == symbol:
            names.add(str(number))
        for name in names:
            named.setdefault(name, {}).setdefault(setting, group["symops"])
    return named


def _fits(operations: np.ndarray, lattice: np.ndarray) -> bool:
    """Tell whether the operations preserve lengths in this cell."""
    rotations = lattice.T @ operations[:, :3, :3] @ np.linalg.inv(lattice.T)
    return bool(np.abs(rotations @ rotations.transpose(0, 2, 1) - np.eye(3)).max() < 0.02)


def candidate_operations(items: Items, lattice: np.ndarray) -> dict[str, np.ndarray]:
    """Return the operations of each setting that the block may mean: one, unless it gives only an ambiguous name."""
    if listed := values(items, *_OPERATION_TAGS, "_space_group_symop_magn_operation_xyz"):
        candidates = {"": _operations(listed, values(items, "_space_group_symop_magn_centering_xyz") or ["x,y,z"])}
    elif any(tag.startswith(("_space_group_magn", "_space_group_symop_ssg")) for tag in items):
        raise InputError("magnetic or modulated symmetry without a list of operations; export the cell in P1")
    else:
        names = ["hall " + " ".join(name.lower().split()) for name in values(items, *_HALL_TAGS)]
        names += map(_squeeze, values(items, *_NAME_TAGS) or values(items, *_NUMBER_TAGS))
        settings = next(filter(None, map(_settings().get, names)), None) if names else {"P1": ["x,y,z"]}
        if settings is None:
            raise InputError(f"unknown space group {excerpt(names[-1])}; list its operations in {_OPERATION_TAGS[0]}")
        candidates = {name: _operations(texts) for name, texts in settings.items()}
    fitting = {name: operations for name, operations in candidates.items() if _fits(operations, lattice)}
    if not fitting:
        raise InputError("the symmetry operations do not fit the cell's lengths and angles; correct one or the other")
    return fitting


def _orbit(point: np.ndarray, operations: np.ndarray, lattice: np.ndarray) -> np.ndarray:
    """Return a site's distinct images, after moving it onto the special position that it was rounded from."""
    shifts = operations[:, :3, :3] @ point + operations[:, :3, 3] - point
    shifts -= np.round(shifts)
    fixing = np.linalg.norm(shifts @ lattice, axis=1) < SAME_IMAGE
    if fixing.any():
        point = point + shifts[fixing].mean(axis=0)
    images = operations[:, :3, :3] @ point + operations[:, :3, 3]
    distinct = []
    while len(images):
        distinct.append(images[0])
        shifts = images - images[0]
        images = images[np.linalg.norm((shifts - np.round(shifts)) @ lattice, axis=1) >= SAME_IMAGE]
    return np.array(distinct)


def expand(
    sites: Sequence[Occupants], points: np.ndarray, operations: np.ndarray, lattice: np.ndarray
) -> tuple[list[Occupants], np.ndarray]:
    """Apply the operations, and merge the sites that share a position."""
    if len(points) * len(operations) > MAX_IMAGES:
        raise InputError(f"{len(points):,} sites with {len(operations):,} operations is past the limit; export in P1")
    if len(operations) == 1:
        listed = list(range(len(points)))
        images = points @ operations[0, :3, :3].T + operations[0, :3, 3]
    else:
        listed, orbits = [], []
        for row, point in enumerate(points):
            orbits.append(_orbit(point, operations, lattice))
            listed += [row] * len(orbits[-1])
            check_site_count(len(listed))
        images = np.concatenate(orbits)
    images %= 1.0

    lengths = np.linalg.norm(lattice, axis=1)
    scaled = images * lengths % lengths
    tree = KDTree(scaled, boxsize=lengths)
    # No position is shared by more than a handful of elements; a bounded query keeps a pile of sites cheap.
    _, near = tree.query(scaled, k=16, distance_upper_bound=SAME_POSITION)
    merged: dict[int, Occupants] = {}
    for first, row in zip(near.min(axis=1).tolist(), listed, strict=True):
        held = merged.get(first, ())
        is_repeat = held == sites[row] and held[0][1] == 1  # some programs list equivalent atoms too
        merged[first] = held if is_repeat else held + sites[row]
    return list(merged.values()), images[list(merged)]
