"""CIF's cell and sites. Whatever would give the wrong chemistry is an error here, not a warning."""

import math
import re
from functools import lru_cache
from itertools import compress, product

import gemmi
import numpy as np
from pymatgen.core import Composition, Element

from ...core.limits import MAX_CELL_EDGE, MIN_DISTANCE
from ..text import InputError, excerpt
from .cif_images import expand
from .cif_symmetry import LISTED, UNSTATED, candidate_operations
from .cif_syntax import UNKNOWN, Items, first, number, numbers, read_items, values
from .sites import ELEMENTS, Occupants, Parsed, amounts, build, check_site_count, element, formula, whole

_CELL_TAGS = [f"_cell_length_{axis}" for axis in "abc"] + [f"_cell_angle_{name}" for name in ("alpha", "beta", "gamma")]
_PEAK = re.compile(r"max|min|Q[0-9]+")  # residual electron density, which refinements list among the atoms
_WITH_HYDROGEN = re.compile(r"(?i:wat|ow|oh2|h2o)|O-?H|NH[34]")
_WHOLE = {name: whole(name) for name in ELEMENTS}
_FULL = frozenset({"", "1", "1.", "1.0", "1.00", "1.000", "1.0000"})
_AS_LISTED = "or take the sites as they are listed, with --sites-as-listed"
_ADD_HYDROGENS = f"use a file that lists them, add them with a crystal editor, {_AS_LISTED}"
_GRAMS_PER_CM3 = 1.66054  # in 1 u/Å³

Cell = tuple[list[Occupants], np.ndarray]


def _lattice(items: Items) -> tuple[np.ndarray, list[float]]:
    """Return the lattice, with c along z as in pymatgen, and its six parameters."""
    texts = [(items.get(tag) or "?")[0] for tag in _CELL_TAGS]
    if not UNKNOWN.isdisjoint(texts):
        missing = [tag for tag, text in zip(_CELL_TAGS, texts, strict=True) if text in UNKNOWN]
        raise InputError(f"the CIF gives no {', '.join(missing)}")
    a, b, c, *angles = parameters = numbers(texts, "the cell parameter", _CELL_TAGS)
    if min(a, b, c) >= MIN_DISTANCE and a + b + c <= 3 * MAX_CELL_EDGE and 0 < min(angles) <= max(angles) < 180:
        cos_a, cos_b, cos_c = map(math.cos, map(math.radians, angles))
        volume_squared = 1 - cos_a**2 - cos_b**2 - cos_c**2 + 2 * cos_a * cos_b * cos_c  # for edges of 1
        if volume_squared > 1e-8:
            sin_b = math.sqrt(1 - cos_b**2)
            second = [b * (cos_c - cos_a * cos_b) / sin_b, b * math.sqrt(volume_squared) / sin_b, b * cos_a]
            return np.array([[a * sin_b, 0.0, a * cos_b], second, [0.0, 0.0, c]]), parameters
    raise InputError(f"no cell has the lengths {[a, b, c]} Å and the angles {angles}")


def _fractions(positions: np.ndarray, items: Items, parameters: list[float]) -> np.ndarray:
    """Convert Cartesian positions by the file's own matrix. Without one, a lies along x and b in the xy plane."""
    for system, word in product(("fract", "cartn"), ("tran", "transf")):
        stem = f"_atom_sites_{system}_{word}"
        if all(texts := [first(items, f"{stem}_matrix_{i}{j}") for i in "123" for j in "123"]):
            texts += [first(items, f"{stem}_vector_{i}") or "0" for i in "123"]
            *matrix, shift = np.reshape(numbers(texts, "an entry of", [stem] * 12), (4, 3))
            is_direct = system == "fract"
            return (
                positions @ np.transpose(matrix) + shift
                if is_direct
                else np.linalg.solve(matrix, (positions - shift).T).T
            )
    return positions @ np.transpose(gemmi.UnitCell(*parameters).frac.mat.tolist())


@lru_cache(maxsize=4096)
def _term(text: str) -> Occupants:
    """Read a word of a formula. pymatgen is slow, but the same few words make up most formulas."""
    listed = Composition(text, strict=True).get_el_amt_dict()
    return tuple((element(name), amount) for name, amount in listed.items())


def _declared(text: str) -> dict[str, float]:
    """Return the amounts in ``_chemical_formula_sum``, or nothing if it is absent or free text."""
    if len(text) > 300:
        return {}
    if text.isupper() and " " in text:  # 'CL NA'
        text = " ".join(
            word.title() if word.rstrip("0123456789.").title() in ELEMENTS else word for word in text.split()
        )
    try:
        return amounts(list(map(_term, [text] if "(" in text or "[" in text else text.split())))
    except ValueError:
        return {}


def _element_in_label(label: str, declared: dict[str, float]) -> str:
    """Return the element that a label starts with. The formula settles whether ``CA1`` is calcium or carbon."""
    if _WITH_HYDROGEN.match(label):
        return "N" if label.startswith("N") else "O"
    letters = re.split("[^A-Za-z]", label)[0]
    options = [ELEMENTS[name] for name in dict.fromkeys([letters[:2].title(), letters[:1].upper()]) if name in ELEMENTS]
    if not options or letters.lower().startswith(("vac", "du")):
        raise InputError(f"the site label {excerpt(label)} names no element; give it in _atom_site_type_symbol")
    options = [option for option in options if option in declared] or options
    if len(options) > 1 and not letters[1].islower():
        raise InputError(f"the site {excerpt(label)} may be {' or '.join(options)}; say in _atom_site_type_symbol")
    return options[0]


def _occupants(label: str, kind: str, share: str, declared: dict[str, float]) -> Occupants:
    """Return what a listed site holds; nothing if it is no atom."""
    occupancy = number(share or "1", "the occupancy of site", label)
    if occupancy == 0 or (_PEAK.fullmatch(label) and kind in ("", "Q")):
        return ()
    if mixture := re.findall(r"([0-9]*\.[0-9]+)(?:\([0-9]+\))?([A-Z][a-z]?)", kind[:300]):  # '0.8Nb + 0.2Zr'
        return tuple((element(name), float(part)) for part, name in mixture)
    if kind and not _WITH_HYDROGEN.match(kind):
        return ((element(kind), occupancy),)
    return ((_element_in_label(kind or label, declared), occupancy),)


def _column(items: Items, name: str, count: int) -> list[str]:
    """Return a column of the sites' loop, with nothing where a value is unknown."""
    if len(texts := items.get("_atom_site_" + name, [])) != count:
        return [""] * count
    return texts if UNKNOWN.isdisjoint(texts) else ["" if text in UNKNOWN else text for text in texts]


def _check_hydrogens(items: Items, sites: list[Occupants], labels: list[str], names: list[str]) -> None:
    """Refuse sites such as water whose hydrogens are only implied."""
    attached = _column(items, "attached_hydrogens", len(sites))
    if "H" not in amounts(sites):
        for site, label, name, stated in zip(sites, labels, names, attached, strict=True):
            if site and (_WITH_HYDROGEN.match(name) or number(stated or "0", "the count of hydrogens on site", label)):
                raise InputError(
                    f"the CIF has hydrogens without positions (on site {excerpt(label)}); {_ADD_HYDROGENS}"
                )


def _listed_sites(items: Items, parameters: list[float], declared: dict[str, float], as_listed: bool) -> Cell:
    """Return the asymmetric unit."""
    stem = "_atom_site_fract_" if "_atom_site_fract_x" in items else "_atom_site_cartn_"
    x, y, z = items.get(stem + "x"), items.get(stem + "y"), items.get(stem + "z")
    if x is None or y is None or z is None or not len(x) == len(y) == len(z):
        raise InputError("the CIF has a cell but no atom positions (_atom_site_fract_x, _y and _z)")
    check_site_count(count := len(x))
    labels, kinds = _column(items, "label", count), _column(items, "type_symbol", count)
    shares, texts = _column(items, "occupancy", count), x + y + z
    if is_plain := _WHOLE.keys() >= set(kinds) and _FULL.issuperset(shares):  # as most programs write them
        sites = list(map(_WHOLE.__getitem__, kinds))
    else:
        sites = [_occupants(*site, declared) for site in zip(labels, kinds, shares, strict=True)]
    if "_atom_site_calc_flag" in items or not UNKNOWN.isdisjoint(texts):
        for at, (site, flag, *point) in enumerate(zip(sites, _column(items, "calc_flag", count), x, y, z, strict=True)):
            if site and (flag == "dum" or "?" in point or (site[0][0] == "H" and point == ["."] * 3)):
                if not as_listed:
                    what = "hydrogens" if site[0][0] == "H" else "atoms"
                    raise InputError(
                        f"the CIF has {what} without positions (site {excerpt(labels[at])}); {_ADD_HYDROGENS}"
                    )
                sites[at] = ()
    if not as_listed and (not is_plain or "_atom_site_attached_hydrogens" in items):
        _check_hydrogens(items, sites, labels, [kind or label for kind, label in zip(kinds, labels, strict=True)])
    if not all(sites):
        texts, labels, sites = (
            list(compress(texts, sites * 3)),
            list(compress(labels, sites)),
            list(filter(None, sites)),
        )
        check_site_count(len(sites))
    positions = np.array(numbers(texts, "a coordinate of site", labels * 3)).reshape(3, -1).T
    return sites, positions if "fract" in stem else _fractions(positions, items, parameters)


def _multiplicity(items: Items) -> int:
    """Return the number of sites in the cell by the listed sites' multiplicities."""
    counts = values(items, "_atom_site_site_symmetry_multiplicity", "_atom_site_symmetry_multiplicity")
    return sum(map(int, filter(str.isdecimal, counts)))


def _formula_units(items: Items) -> int:
    stated = re.match(r"[0-9]{1,9}", first(items, "_cell_formula_units_z"))
    return int(stated[0]) if stated else 0


def _disagreement(sites: list[Occupants], declared: dict[str, float]) -> str | None:
    """Say how the sites contradict the declared formula, if they do."""
    if (found := amounts(sites)) == declared:
        return None
    heavy = [sum(amount for name, amount in total.items() if name != "H") for total in (declared, found)]
    if not heavy[0] > 0:
        return None
    scale = heavy[0] / heavy[1] if heavy[1] > 0 else 1.0
    # Formulas of disordered crystals come from chemical analysis or are idealised.
    slack = 0.0 if all(occupants[0][1] == 1 for occupants in sites) else 0.1
    wrong = [
        name
        for name in declared | found
        if abs(found.get(name, 0) * scale - declared.get(name, 0)) > 0.05 + slack * (1 + declared.get(name, 0))
    ]
    if not wrong:
        return None
    both = f"its formula is {formula(declared)}, its sites give {formula(found)}"
    if wrong == ["H"] and found.get("H", 0) * scale < declared.get("H", 0):
        return f"the CIF has hydrogens without positions ({both}); {_ADD_HYDROGENS}"
    return f"the CIF contradicts itself: {both}; correct the sites, the symmetry or the formula, {_AS_LISTED}"


def _heavy_atoms(total: dict[str, float]) -> float:
    return sum(total.values()) - total.get("H", 0) or total.get("H", 0)


def _has_contents(cell: Cell, declared: dict[str, float], units: float) -> bool:
    """Tell whether a cell holds about that many formula units."""
    return math.isclose(_heavy_atoms(amounts(cell[0])), units * _heavy_atoms(declared), rel_tol=0.1)


def _is_whole_cell(cell: Cell, declared: dict[str, float]) -> bool:
    """Tell whether the formula, such as Na4Cl4, is plainly the cell's own. Such files may give any Z."""
    return math.gcd(*(round(min(amount, 1e9)) for amount in declared.values())) > 1 and _has_contents(cell, declared, 1)


def _chosen(cells: dict[str, Cell], declared: dict[str, float], units: float, multiplicity: int) -> Cell:
    """Return the one cell that the settings give, or that the multiplicities or Z single out."""
    if LISTED in cells:  # a named group that adds no site is no rival
        cells = {name: cell for name, cell in cells.items() if name == LISTED or len(cell[0]) != len(cells[LISTED][0])}
    names = (
        [name for name, cell in cells.items() if len(cell[0]) == multiplicity]
        or [name for name, cell in cells.items() if _has_contents(cell, declared, units)]
        or [name for name, cell in cells.items() if name == LISTED and _is_whole_cell(cell, declared)]
        or list(cells)
    )
    if len({frozenset(map(tuple, np.round(cells[name][1], 5) % 1)) for name in names}) > 1:
        raise InputError(f"the space group may be {' or '.join(names)}; write one of these, or list all its operations")
    return cells[names[0]]


def _check_filled(cell: Cell, items: Items, lattice: np.ndarray, declared: dict[str, float], is_stated: bool) -> None:
    """Refuse a cell without symmetry that holds only an asymmetric unit. A stated density is the best witness."""
    stated = first(items, "_exptl_crystal_density_diffrn")
    if stated and (density := re.match(r"[0-9]{1,2}\.[0-9]+", stated)):
        mass = sum(Element(symbol).atomic_mass * amount for symbol, amount in amounts(cell[0]).items())
        has_too_few = float(density[0]) > 1.8 * _GRAMS_PER_CM3 * mass / np.linalg.det(lattice)
    elif is_stated:
        return
    else:
        is_short = _formula_units(items) * _heavy_atoms(declared) > 1.5 * _heavy_atoms(amounts(cell[0]))
        are_many = _multiplicity(items) > len(values(items, "_atom_site_fract_x", "_atom_site_cartn_x"))
        has_too_few = are_many or (is_short and not _is_whole_cell(cell, declared))
    if has_too_few:
        raise InputError(
            "the CIF gives no symmetry, but its Z, multiplicities or density call for more atoms than it lists; "
            f"add the space group, {_AS_LISTED}"
        )


def parse_cif(text: str, as_listed: bool = False) -> Parsed:
    """Read one data block. ``as_listed`` takes its sites even if atoms of the formula are missing."""
    items = read_items(text)
    (lattice, parameters), declared = _lattice(items), _declared(first(items, "_chemical_formula_sum"))
    listed = _listed_sites(items, parameters, declared, as_listed)
    cells, agreeing, complaint = {}, {}, None
    for name, operations in candidate_operations(items, lattice).items():
        cells[name] = cell = expand(*listed, operations, lattice)
        if disagreement := _disagreement(cell[0], declared):
            complaint = complaint or disagreement
        else:
            agreeing[name] = cell
    if not (agreeing or as_listed):
        raise InputError(complaint)
    if len(cells) > 1:
        cell = _chosen(agreeing or cells, declared, _formula_units(items), _multiplicity(items))
    elif len(operations) == 1 and not as_listed:
        _check_filled(cell, items, lattice, declared, UNSTATED not in cells)
    return build(*cell, lattice, fractional=True)
