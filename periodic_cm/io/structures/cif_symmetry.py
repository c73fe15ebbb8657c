"""A CIF's symmetry operations, from its list of them or from the name of its space group."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

import gemmi
import numpy as np
from pymatgen.core import SymmOp

from ..text import InputError, excerpt
from .cif_syntax import Items, first, values

MAX_OPERATIONS = 2000  # a space group has at most 192; a magnetic supercell has a few times that
LISTED, UNSTATED = "that of the listed operations", "P1, since none is stated"

_OPERATION_TAGS = ("_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz")
_NAME_TAGS = tuple(
    f"{prefix}_space_group_name_{kind}"
    for kind in ("h-m_alt", "h-m", "h_m", "h-m_full", "h-m_ref")
    for prefix in ("", "_symmetry")
)
_HALL_TAGS = ("_space_group_name_hall", "_symmetry_space_group_name_hall")
_NUMBER_TAGS = ("_space_group_it_number", "_symmetry_int_tables_number")
_ABOUT_SYMMETRY = re.compile(r"(?!.*(?:crystal_system|cell_setting|_id$))(?:_symm|.*(?:space_?group|symop|equiv_pos))")
_TOO_MANY = f"the CIF has more than {MAX_OPERATIONS:,} symmetry operations"


@lru_cache(maxsize=4096)
def _operation(text: str) -> np.ndarray:
    # Not gemmi's parser, which counts in 24ths and so refuses the fifths of a magnetic supercell.
    terms = text.lower().split(",")[:3]  # a fourth term is a magnetic CIF's time reversal
    if len(terms) == 3 and all(re.fullmatch(r"[-+xyz0-9./ ]{1,40}", term) for term in terms):
        matrix = SymmOp.from_xyz_str(",".join(terms)).affine_matrix.copy()
        if abs(abs(np.linalg.det(matrix)) - 1) < 1e-6 and np.abs(matrix).max() < 100:
            shift, twelfths = matrix[:3, 3], np.round(12 * matrix[:3, 3]) / 12
            matrix[:3, 3] = np.where(abs(shift - twelfths) < 1e-3, twelfths, shift)  # 0.333 is a third
            return matrix
    raise InputError(f"{excerpt(text)} is not a symmetry operation; write it like '-x, y+1/2, z', in quotes")


def _keyed(operations: np.ndarray) -> dict[bytes, np.ndarray]:
    """Return the distinct operations, each under a key that ignores whole translations."""
    steps = np.round(operations[:, :3] * 5040).astype(int)  # which most denominators divide
    steps[:, :, 3] %= 5040
    return dict(zip(map(np.ndarray.tobytes, steps), operations, strict=True))


def _generated(generators: Iterable[np.ndarray], limit: int) -> dict[bytes, np.ndarray] | None:
    """Return the group of all products, or ``None`` if it has more than ``limit`` operations."""
    group, needed = _keyed(np.eye(4)[None]), []
    for generator in generators:
        if _keyed(generator[None]).keys() <= group.keys():
            continue
        needed.append(generator)
        new = dict(group)
        while new:
            products = (np.array(list(new.values()))[:, None] @ np.array(needed)).reshape(-1, 4, 4)
            new = {key: operation for key, operation in _keyed(products).items() if key not in group}
            group |= new
            if len(group) > limit or np.abs(products[:, :3, :3]).max() > 100:
                return None
    return group


def _squeeze(name: str) -> str:
    return re.sub(r"[\s_:()]", "", name).lower()


@cache
def _settings() -> dict[str, list[gemmi.SpaceGroup]]:
    """Map each short name of a space group to all the settings that it may mean. gemmi would pick one."""
    named: dict[str, list[gemmi.SpaceGroup]] = {}
    standard: dict[int, str] = {}
    for group in gemmi.spacegroup_table():
        symbols, choice = {group.hm}, group.ext.strip("\0")
        if 3 <= group.number <= 15:
            symbols.add(re.sub(r" 1\b", "", group.hm))
        if group.number >= 200:
            symbols.add(group.hm.replace("-3", "3"))  # the older Fm3m
        if standard.setdefault(group.number, group.hm) == group.hm:
            symbols.add(f"#{group.number}")
        for name in {s + ending for s in symbols for ending in ("", choice, {"1": "S", "2": "Z"}.get(choice, ""))}:
            named.setdefault(_squeeze(name), []).append(group)
    return named


def _groups_called(name: str, code: str) -> list[gemmi.SpaceGroup]:
    """Look up a name that may be a full symbol, such as F 4/m -3 2/m, or carry a note, such as (origin choice 2)."""
    name = re.sub(r"(?i)[({\[]?origin (?:choice )?([12])[)}\]]?", r":\1", name[:100])
    # A note with commas is a change of basis, which cannot be dropped.
    for text in (name + code, name, re.sub(r"(?i)[({\[][^,]*$|(?:hexagonal|rhombohedral).*", "", name)):
        full = _squeeze(text)
        head, slash, rest = full.partition("/")
        spellings = [full, head + slash + re.sub("21?/", "", rest)]
        if "-3" in full or full.count("/") == 3:
            spellings.append(re.sub("(?:21?|4[123]?)/", "", full))
        if groups := next(filter(None, map(_settings().get, spellings)), None):
            return groups
        # Such as Cmce and H3.
        if re.fullmatch(r"[a-z][-a-z0-9]+", full) and (group := gemmi.find_spacegroup_by_name(full)):
            return [group] if group.ext != "1" or full[-1] == "1" else _settings()[_squeeze(group.hm)]
    return []


def _matrices(operations: gemmi.GroupOps) -> np.ndarray:
    return np.array([operation.float_seitz() for operation in operations], float)


def _from_hall(symbol: str) -> gemmi.GroupOps | None:
    basis = re.search(r"\((.*,.*)\)", symbol[:100])
    try:
        # gemmi would run out of memory on the translations of a huge supercell.
        if len(symbol) < 100 and (basis is None or abs(gemmi.Op(basis[1]).det_rot()) >= gemmi.Op.DEN**3 / 16):
            return gemmi.symops_from_hall(symbol)
    except (RuntimeError, ValueError):
        pass
    return None


@lru_cache(maxsize=1024)
def _named(hall: str, name: str, code: str) -> dict[str, np.ndarray]:
    """Return the operations of each setting that a Hall symbol, or else a name, may mean."""
    if hall and (operations := _from_hall(hall)):
        return {hall: _matrices(operations)}
    groups = [] if "(" in hall else _groups_called(name, code)
    return {group.xhm().replace(" ", ""): _matrices(group.operations()) for group in groups}


@lru_cache(maxsize=1024)
def _listed(texts: tuple[str, ...], centerings: tuple[str, ...], are_generators: bool) -> tuple[np.ndarray, bool]:
    """Return the distinct operations of a list, with the identity, and whether they form a group."""
    matrices = np.array([_operation(text) for text in texts])
    listed = _keyed(np.concatenate([np.eye(4)[None], *(_operation(text) @ matrices for text in centerings)]))
    group = _generated(listed.values(), MAX_OPERATIONS if are_generators else len(listed))
    return np.array(list((group if group and are_generators else listed).values())), group is not None


def _fitting(settings: dict[str, np.ndarray], lattice: np.ndarray) -> dict[str, np.ndarray]:
    """Return the settings whose operations preserve lengths in this cell."""

    def fits(operations: np.ndarray) -> bool:
        rotations = lattice.T @ operations[:, :3, :3] @ np.linalg.inv(lattice.T)
        return bool(np.abs(rotations @ rotations.transpose(0, 2, 1) - np.eye(3)).max() < 0.02)

    return {name: operations for name, operations in settings.items() if len(operations) == 1 or fits(operations)}


def _with_rivals(
    listed: np.ndarray, is_group: bool, named: dict[str, np.ndarray], lattice: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the listed operations and, if they fall short of the named group, its settings that hold them all."""
    settings = {LISTED: listed} if is_group else {}
    if all(len(operations) > len(listed) for operations in named.values()) and (larger := _fitting(named, lattice)):
        rivals = {name: group for name, group in larger.items() if _keyed(listed).keys() <= _keyed(group).keys()}
        if not rivals:
            raise InputError(
                f"the symmetry operations are not those of {' or '.join(larger)}; correct one or the other"
            )
        settings |= rivals
    if not settings:
        raise InputError("the symmetry operations do not form a group; list them all, or name the space group")
    return settings


def candidate_operations(items: Items, lattice: np.ndarray) -> dict[str, np.ndarray]:
    """Return the operations of each setting that the block may mean: one, unless it is ambiguous or inconsistent."""
    hall, name = first(items, *_HALL_TAGS), first(items, *_NAME_TAGS)
    if not name or name.isdecimal():
        name = (number := name or first(items, *_NUMBER_TAGS)) and f"#{number}"
    named = _named(hall, name, first(items, "_space_group_it_coordinate_system_code"))
    ordinary, generators = values(items, *_OPERATION_TAGS), values(items, "_space_group_generator_xyz")
    magnetic = [] if ordinary else values(items, "_space_group_symop_magn_operation_xyz")
    if texts := ordinary or magnetic or generators:
        centerings = values(items, "_space_group_symop_magn_centering_xyz") or ["x,y,z"]
        if len(texts) * len(centerings) > MAX_OPERATIONS:
            raise InputError(_TOO_MANY)
        listed = _listed(tuple(texts), tuple(centerings), texts is generators)
        settings = _with_rivals(*listed, {} if magnetic else named, lattice)
    elif any(re.match("_space_group_(?:symop_)?(?:magn|ssg)", tag) for tag in items):
        raise InputError("magnetic or modulated symmetry without a plain list of operations; export the cell in P1")
    elif hall or name:
        if not (settings := named):
            raise InputError(
                f"unknown space group {excerpt(hall or name)}; list its operations in {_OPERATION_TAGS[0]}"
            )
    elif tags := [tag for tag in items if _ABOUT_SYMMETRY.match(tag) and values(items, tag)]:
        raise InputError(f"the symmetry is in the unknown tag {excerpt(tags[0])}; list it in {_OPERATION_TAGS[0]}")
    else:
        settings = {UNSTATED: np.eye(4)[None]}
    if not (fitting := _fitting(settings, lattice)):
        raise InputError("the symmetry operations do not fit the cell's lengths and angles; correct one or the other")
    return fitting
