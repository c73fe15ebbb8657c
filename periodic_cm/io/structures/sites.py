"""What every structure format comes down to: elements, occupancies, positions and perhaps a lattice."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from pymatgen.core import Composition, Element, Lattice, Molecule, Structure

from ...core.limits import MAX_SITES, TOO_MANY_SITES
from ...geometry.batch import Batch, Mixture
from ...geometry.validation import make_batch, with_vacuum
from ..text import InputError, excerpt

OCCUPANCY_TOLERANCE = 0.1  # refined occupancies have errors, so their sum may pass 1 by this much
PERIODIC, OPEN = (True, True, True), (False, False, False)

# Each spelling of an element, in title case, and the element it means.
ELEMENTS = {Element.from_Z(z).symbol: Element.from_Z(z).symbol for z in range(1, 119)} | {"D": "H", "T": "H"}

Occupants = tuple[tuple[str, float], ...]


class Parsed(NamedTuple):
    """A structure as read. Its numbers are checked once it is in a batch."""

    sites: Sequence[Occupants]
    coordinates: np.ndarray
    lattice: np.ndarray
    fractional: bool
    pbc: Sequence[bool]
    formula: str  # of the whole cell
    properties: Mapping[str, Any]  # what else the file says; an array has a value for each site

    def pymatgen(self) -> Structure | Molecule:
        """Return a ``Structure``, or a ``Molecule`` if nothing is periodic."""
        species = list(map(_composition, self.sites))
        if all(self.pbc):
            return Structure(Lattice(self.lattice), species, self.coordinates, coords_are_cartesian=not self.fractional)
        positions = self.coordinates @ self.lattice if self.fractional else self.coordinates
        if not any(self.pbc):
            return Molecule(species, positions, charge_spin_check=False)
        lattice = Lattice(with_vacuum(self.lattice, positions, self.pbc), pbc=tuple(self.pbc))  # type: ignore[arg-type]
        return Structure(lattice, species, positions, coords_are_cartesian=True)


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
        raise InputError(TOO_MANY_SITES)


def amounts(sites: Sequence[Occupants]) -> dict[str, float]:
    """Return how much of each element the sites hold."""
    total: dict[str, float] = {}
    for occupants in sites:
        for symbol, occupancy in occupants:
            total[symbol] = total.get(symbol, 0.0) + occupancy
    return total


def formula(total: dict[str, float], hill: bool = False) -> str:
    """Write amounts by rising electronegativity (``Na4Cl4``) or, for molecules with carbon, in Hill order."""
    if hill and "C" in total:
        order = sorted(total, key=lambda symbol: (symbol != "C", symbol != "H", symbol))
    else:
        order = sorted(total, key=_electronegativity)
    return "".join([symbol + _count(total[symbol]) for symbol in order])


@lru_cache(maxsize=1024)
def _count(amount: float) -> str:
    return "" if round(amount, 3) == 1 else f"{round(amount, 3):.10g}"


@lru_cache
def _electronegativity(symbol: str) -> tuple[float, str]:
    return Element(symbol).data.get("X") or np.inf, symbol


@lru_cache(maxsize=4096)
def _checked(occupants: Occupants) -> Occupants:
    """Return a site's occupants with each element once, and a sum of at most 1."""
    total = sum(occupancy for _, occupancy in occupants)
    if not (all(occupancy > 0 for _, occupancy in occupants) and 0 < total <= 1 + OCCUPANCY_TOLERANCE):
        listed = " + ".join(f"{occupancy:g} {symbol}" for symbol, occupancy in occupants[:5]) or "nothing"
        raise InputError(f"one site holds {listed}; occupancies must be positive and add up to at most 1")
    scale = total if total > 1 - 1e-8 else 1
    return tuple((symbol, amount / scale) for symbol, amount in amounts([occupants]).items())


@lru_cache(maxsize=4096)
def _composition(occupants: Occupants) -> Composition:
    # Compositions are immutable, so sites can share them; making one per site is most of the reading time.
    return Composition(dict(occupants))


def vectors(values: Any, count: int, what: str) -> np.ndarray:
    """Return ``count`` three-vectors."""
    try:
        array = np.asarray(values, dtype=float)
    except (ValueError, TypeError) as error:
        raise InputError(f"the {what} are not rows of three numbers ({excerpt(error)})") from None
    if array.shape != (count, 3):
        raise InputError(f"the {what} are not {count} rows of three numbers")
    return array


def build(
    sites: Sequence[Occupants],
    coordinates: Any,
    lattice: Any,
    fractional: bool,
    pbc: Sequence[bool] = PERIODIC,
    properties: Mapping[str, Any] | None = None,
) -> Parsed:
    """Put the parts of a structure together. Without a lattice it is a molecule."""
    check_site_count(len(sites))
    sites, pbc = list(map(_checked, sites)), OPEN if lattice is None else (bool(pbc[0]), bool(pbc[1]), bool(pbc[2]))
    matrix = _NOTHING.lattice if lattice is None else vectors(lattice, 3, "lattice vectors")
    written = formula(amounts(sites), hill=not any(pbc))
    return Parsed(
        sites, vectors(coordinates, len(sites), "coordinates"), matrix, fractional, pbc, written, properties or {}
    )


_NOTHING = Parsed((), np.empty((0, 3)), np.zeros((3, 3)), False, OPEN, "", {})


def batch_of(outcomes: Sequence[Parsed | str]) -> Batch:
    """Return the validated batch of structures, and of the reasons why others could not be read."""
    rows = [_NOTHING if isinstance(outcome, str) else outcome for outcome in outcomes]
    sites = list(chain.from_iterable(row.sites for row in rows))
    kinds: dict[Occupants, Mixture] = {
        occupants: tuple(sorted((Element(symbol).Z, share) for symbol, share in occupants)) for occupants in set(sites)
    }
    numbers = {occupants: sum(z * share for z, share in mixture) for occupants, mixture in kinds.items()}
    mixed = {occupants: mixture for occupants, mixture in kinds.items() if len(mixture) > 1 or mixture[0][1] != 1}
    with np.errstate(all="ignore"):  # NaN and overflow are for validation to report
        return make_batch(
            [row.lattice for row in rows],
            np.cumsum([0, *(len(row.sites) for row in rows)]),
            np.concatenate([_NOTHING.coordinates, *(row.coordinates for row in rows)]),
            list(map(numbers.__getitem__, sites)),
            fractional=[row.fractional for row in rows],
            pbc=np.reshape([row.pbc for row in rows], (-1, 3)),
            mixtures={at: mixed[site] for at, site in enumerate(sites) if site in mixed} if mixed else None,
            errors={at: outcome for at, outcome in enumerate(outcomes) if isinstance(outcome, str)},
            n_jobs=1,
        )
