"""CIF, on pymatgen's tokenizer. Whatever would give the wrong chemistry is an error here, not a warning."""

import re
import warnings
from collections.abc import Iterable, Iterator

import numpy as np
from pymatgen.core import Composition, Lattice
from pymatgen.io.cif import CifBlock

from ..text import InputError, check_piece, excerpt
from .cif_symmetry import Items, candidate_operations, expand, values
from .sites import ELEMENTS, Occupants, Parsed, amounts, build, check_site_count, element, formula, vectors

_START = re.compile(r"\s*data_(\S*)", re.IGNORECASE)
_STRUCTURAL = re.compile(r"^[ \t]*_(atom_site[_.](fract|cartn)|cell[_.]length)", re.IGNORECASE | re.MULTILINE)
_UNCERTAINTY = re.compile(r"\([0-9]*\)?$")  # as in 0.1234(5)
_PEAK = re.compile(r"max|min|Q[0-9]+")  # residual electron density, which refinements list among the atoms
_WITH_HYDROGEN = re.compile(r"(?i:wat|ow|oh2|h2o)|O-?H|NH[34]")
_ADD_HYDROGENS = "use a file that lists them, or add them with a crystal editor"


def split_cif(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each data block with a cell or atoms. Others hold authors or diffraction data."""

    def blocks() -> Iterator[tuple[str, str]]:
        block: list[str] = []
        name, characters, in_text = "", 0, False
        for line in lines:
            in_text ^= line.startswith(";")
            if not in_text and (start := _START.match(line)):
                yield name, "".join(block)
                name, block, characters = start[1], [], 0
            else:
                characters += len(line)
                check_piece(characters, len(block))
                block.append(line)
        yield name, "".join(block)

    return ((name, text) for name, text in blocks() if _STRUCTURAL.search(text))


def _tidied(text: str) -> str:
    """Remove comments and blank lines, and refuse runs of open quotes: on each, pymatgen's tokenizer is quadratic."""
    lines = [line for line in text.encode("ascii", "ignore").decode().splitlines() if line.lstrip()[:1] not in "#"]
    for line in lines:
        if len(line) > 100:
            code = re.split(r"\s#", line)[0]
            if any(re.split(rf"{quote}(?!\S)", code)[-1].count(quote) > 100 for quote in "'\""):
                raise InputError(f"the CIF's line {excerpt(line)} opens quotes that it does not close")
    return "\n".join(lines)


def _items(text: str) -> Items:
    """Return every value as a list, under a tag in lower case and with ``_`` for the newer ``.``."""
    text = re.sub(r"(?im)^[ \t]*loop_", "loop_", _tidied(text))
    try:
        with warnings.catch_warnings(action="ignore"):
            data = CifBlock.from_str("data_block\n" + text).data
    except (ValueError, ZeroDivisionError):
        raise InputError("a loop_ of the CIF has missing or extra values; is the file cut short?") from None
    return {
        tag.lower().replace(".", "_").rstrip("_"): value if isinstance(value, list) else [value.strip()]
        for tag, value in data.items()
    }


def _number(text: str, what: str, site: str | None = None) -> float:
    try:
        return float(_UNCERTAINTY.sub("", text) if "(" in text else text)
    except ValueError:
        where = "" if site is None else f" of site {excerpt(site)}"
        raise InputError(f"{what}{where} is {excerpt(text)}, not a number") from None


def _lattice(items: Items) -> np.ndarray:
    tags = [f"_cell_length_{axis}" for axis in "abc"] + [f"_cell_angle_{name}" for name in ("alpha", "beta", "gamma")]
    if missing := [tag for tag in tags if not values(items, tag)]:
        raise InputError(f"the CIF gives no {', '.join(missing)}")
    lengths, angles = vectors(np.reshape([_number(items[tag][0], tag) for tag in tags], (2, 3)), 2, "cell parameters")
    if lengths.min() < 0.1 or not 2 * angles.max() < angles.sum() < 360:
        raise InputError(f"no cell has the lengths {lengths.tolist()} Å and the angles {angles.tolist()}")
    return Lattice.from_parameters(*lengths, *angles).matrix


def _declared(items: Items) -> dict[str, float]:
    """Return the amounts in ``_chemical_formula_sum``, or nothing if it is absent or free text."""
    text = "".join(values(items, "_chemical_formula_sum")[:1])
    if len(text) > 300:
        return {}
    if text.isupper() and " " in text:  # 'CL NA'
        text = " ".join(
            word.title() if word.rstrip("0123456789.").title() in ELEMENTS else word for word in text.split()
        )
    try:
        listed = Composition(text, strict=True).get_el_amt_dict()
        return amounts([tuple((element(name), amount) for name, amount in listed.items())])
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


def _occupants(label: str, kind: str, occupancy: float, declared: dict[str, float]) -> Occupants:
    if mixture := re.findall(r"([0-9]*\.[0-9]+)(?:\([0-9]+\))?([A-Z][a-z]?)", kind):  # Pauling File: '0.8Nb + 0.2Zr'
        return tuple((element(name), float(share)) for share, name in mixture)
    if kind and not _WITH_HYDROGEN.match(kind):
        return ((element(kind), occupancy),)
    return ((_element_in_label(kind or label, declared), occupancy),)


def _listed_sites(
    items: Items, lattice: np.ndarray, declared: dict[str, float]
) -> tuple[list[Occupants], np.ndarray, float]:
    """Return the asymmetric unit, and the number of sites in the cell by its multiplicities."""
    system = "fract" if "_atom_site_fract_x" in items else "cartn"
    axes = [f"{system}_{axis}" for axis in "xyz"]
    columns = {
        tag.removeprefix("_atom_site_"): column for tag, column in items.items() if tag.startswith("_atom_site_")
    }
    if not all(axis in columns for axis in axes):
        raise InputError("the CIF has a cell but no atom positions (_atom_site_fract_x, _y and _z)")
    count = len(columns[axes[0]])
    check_site_count(count)
    columns = {tag: column for tag, column in columns.items() if len(column) == count}

    sites, points, bearers, multiplicity = [], [], [], 0.0
    for index in range(count):
        row = {tag: column[index] for tag, column in columns.items() if column[index] not in ("?", ".")}
        label, kind = row.get("label", row.get("type_symbol", "")), row.get("type_symbol", "")
        occupancy = _number(row.get("occupancy", "1"), "the occupancy", label)
        if occupancy == 0 or (_PEAK.fullmatch(label) and kind in ("", "Q")):
            continue
        occupants = _occupants(label, kind, occupancy, declared)
        if row.get("calc_flag") == "dum" or not all(axis in row for axis in axes):
            what = "hydrogens" if occupants[0][0] == "H" else "atoms"
            raise InputError(f"the CIF has {what} without positions (site {excerpt(label)}); {_ADD_HYDROGENS}")
        attached = _number(row.get("attached_hydrogens", "0"), "_atom_site_attached_hydrogens")
        if attached or _WITH_HYDROGEN.match(kind or label):
            bearers.append(label)
        sites.append(occupants)
        points.append([_number(row[axis], "a coordinate", label) for axis in axes])
        stated = row.get("symmetry_multiplicity", "")
        multiplicity += int(stated) if stated.isdecimal() else 0
    if bearers and "H" not in amounts(sites):
        raise InputError(f"the CIF has hydrogens without positions (on site {excerpt(bearers[0])}); {_ADD_HYDROGENS}")
    check_site_count(len(sites))
    positions = vectors(points, len(sites), "coordinates")
    return sites, positions if system == "fract" else positions @ np.linalg.inv(lattice), multiplicity


def _disagreement(sites: list[Occupants], declared: dict[str, float]) -> str | None:
    """Say how the sites contradict the declared formula, if they do."""
    found = amounts(sites)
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
    return f"the CIF contradicts itself: {both}; correct the sites, the symmetry or _chemical_formula_sum"


def parse_cif(text: str) -> Parsed:
    """Read one data block, without its ``data_`` line."""
    items = _items(text)
    lattice, declared = _lattice(items), _declared(items)
    listed, points, multiplicity = _listed_sites(items, lattice, declared)
    settings = candidate_operations(items, lattice)
    cells = {name: expand(listed, points, operations, lattice) for name, operations in settings.items()}
    complaints = {name: _disagreement(sites, declared) for name, (sites, _) in cells.items()}
    names = [name for name in cells if complaints[name] is None]
    if not names:
        raise InputError(next(iter(complaints.values())))
    if len(names) > 1:
        units = _number((values(items, "_cell_formula_units_z") or ["0"])[0], "_cell_formula_units_Z")
        expected = (multiplicity, round(units * sum(declared.values()), 0))
        names = [name for name in names if len(cells[name][0]) in expected] or names
    if len({frozenset(map(tuple, np.round(cells[name][1], 5) % 1)) for name in names}) > 1:
        raise InputError(f"the space group may be {' or '.join(names)}; write one of these, or list the operations")
    return build(*cells[names[0]], lattice, cartesian=False)
