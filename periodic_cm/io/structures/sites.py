"""What every structure format comes down to: elements, occupancies, positions and perhaps a lattice."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from ase import Atoms
from numpy.typing import ArrayLike
from pymatgen.core import Composition, Element, Lattice, Molecule, Structure

from ..text import InputError, excerpt

MAX_SITES = 100_000
MAX_MAGNITUDE = 1e9  # of any coordinate or lattice entry; beyond it doubles no longer resolve bonds
OCCUPANCY_TOLERANCE = 0.02  # refined occupancies are rounded, so their sum may pass 1 by this much

# Each spelling of an element, in title case, and the element it means.
ELEMENTS = {Element.from_Z(z).symbol: Element.from_Z(z).symbol for z in range(1, 119)} | {"D": "H", "T": "H"}

Occupants = tuple[tuple[str, float], ...]


class Parsed(NamedTuple):
    """A structure as read. ``positions`` are fractional if there is a lattice, else Cartesian."""

    sites: Sequence[Occupants]
    positions: np.ndarray
    lattice: np.ndarray | None
    pbc: tuple[bool, ...]
    formula: str  # of the whole cell

    def pymatgen(self) -> Structure | Molecule:
        """Return a ``Structure``, or a ``Molecule`` if nothing is periodic."""
        species = [_composition(occupants) for occupants in self.sites]
        if self.lattice is None:
            return Molecule(species, self.positions, charge_spin_check=False)
        return Structure(Lattice(self.lattice, pbc=self.pbc), species, self.positions)  # type: ignore[arg-type]

    def lightest(self) -> Atoms | Structure | Molecule:
        """Return ``ase.Atoms``, which has no object for each site, unless a site is disordered."""
        numbers = list(map(_ordered_number, self.sites))
        if not all(numbers):
            return self.pymatgen()
        positions = self.positions if self.lattice is None else self.positions @ self.lattice
        return Atoms(numbers=numbers, positions=positions, cell=self.lattice, pbc=self.pbc)


@lru_cache(maxsize=1024)
def element(name: str) -> str:
    """Return the element that a name such as ``FE``, ``Fe2+``, ``Fe1``, ``D`` or ``26`` stands for."""
    if re.fullmatch(r"[0-9]{1,3}", name) and 1 <= int(name) <= 118:
        return Element.from_Z(int(name)).symbol
    match = re.fullmatch(r"([A-Za-z]{1,2})[0-9.+-]*", name)
    if match is None or match[1].title() not in ELEMENTS:
        raise InputError(f"{excerpt(name)} is not an element; name the element, or remove the site")
    return ELEMENTS[match[1].title()]


@lru_cache(maxsize=1024)
def whole(name: str) -> Occupants:
    """Return the occupants of an ordered site."""
    return ((element(name), 1.0),)


def check_site_count(count: int) -> None:
    """Refuse an empty or enormous structure before building it."""
    if count <= 0:
        raise InputError("the structure has no atoms")
    if count > MAX_SITES:
        raise InputError(f"the structure has more than {MAX_SITES:,} sites, the limit; use a smaller cell")


def amounts(sites: Sequence[Occupants]) -> dict[str, float]:
    """Return how much of each element the sites hold."""
    total: dict[str, float] = {}
    for occupants, count in Counter(sites).items():
        for symbol, occupancy in occupants:
            total[symbol] = total.get(symbol, 0.0) + count * occupancy
    return total


def formula(total: dict[str, float], hill: bool = False) -> str:
    """Write amounts by rising electronegativity (``Na4Cl4``) or, for molecules with carbon, in Hill order."""
    if hill and "C" in total:
        order = sorted(total, key=lambda symbol: (symbol != "C", symbol != "H", symbol))
    else:
        order = sorted(total, key=_electronegativity)
    counts = {symbol: f"{round(total[symbol], 3):g}" for symbol in order}
    return "".join(symbol + ("" if count == "1" else count) for symbol, count in counts.items())


@lru_cache
def _electronegativity(symbol: str) -> tuple[float, str]:
    return Element(symbol).data.get("X") or np.inf, symbol


@lru_cache(maxsize=4096)
def _composition(occupants: Occupants) -> Composition:
    # Compositions are immutable, so sites can share them; making one per site is most of the reading time.
    total = sum(occupancy for _, occupancy in occupants)
    if not (all(occupancy > 0 for _, occupancy in occupants) and 0 < total <= 1 + OCCUPANCY_TOLERANCE):
        listed = " + ".join(f"{occupancy:g} {symbol}" for symbol, occupancy in occupants[:5]) or "nothing"
        raise InputError(f"one site holds {listed}; occupancies must be positive and add up to at most 1")
    return Composition({symbol: amount / max(total, 1) for symbol, amount in amounts([occupants]).items()})


@lru_cache(maxsize=4096)
def _ordered_number(occupants: Occupants) -> int:
    """Return the atomic number of an ordered site, else 0."""
    composition = _composition(occupants)
    return composition.elements[0].Z if list(composition.values()) == [1] else 0


def vectors(values: ArrayLike, count: int, what: str) -> np.ndarray:
    """Return ``count`` finite three-vectors."""
    try:
        array = np.array(values, dtype=float)
    except (ValueError, TypeError) as error:
        raise InputError(f"the {what} are not rows of three numbers ({excerpt(error)})") from None
    if array.shape != (count, 3):
        raise InputError(f"the {what} are not {count} rows of three numbers")
    if not (np.abs(array) < MAX_MAGNITUDE).all():
        raise InputError(f"the {what} hold NaN, infinite or enormous numbers")
    return array


def build(
    sites: Sequence[Occupants],
    coordinates: ArrayLike,
    lattice: ArrayLike | None,
    cartesian: bool,
    pbc: Sequence[bool] = (True, True, True),
) -> Parsed:
    """Check the parts of a structure."""
    check_site_count(len(sites))
    for occupants in set(sites):
        _composition(occupants)
    positions = vectors(coordinates, len(sites), "coordinates")
    if lattice is not None and (any(pbc) or not cartesian):
        matrix = vectors(lattice, 3, "lattice vectors")
        if abs(np.linalg.det(matrix)) < 1e-9:
            raise InputError("the lattice is flat; give three independent vectors, with vacuum for a slab or wire")
        if any(pbc):
            fractions = positions @ np.linalg.inv(matrix) if cartesian else positions
            periodic = bool(pbc[0]), bool(pbc[1]), bool(pbc[2])
            return Parsed(sites, fractions, matrix, periodic, formula(amounts(sites)))
        positions = positions @ matrix
    return Parsed(sites, positions, None, (False,) * 3, formula(amounts(sites), hill=True))
