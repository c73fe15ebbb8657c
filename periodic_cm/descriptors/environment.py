"""A fixed list of numbers for each site, from its element and what surrounds it.

The extended Coulomb matrix weights a site's neighbours by Z exp(−r), and the Ewald matrix by Z / r over the whole
lattice. Here the rows of both are summed, with element properties in place of Z. Saved models depend on every value:
a change needs a new model format.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..geometry.batch import Batch
from ..geometry.compiled import Floats, Ints
from . import environment_shells as shells
from .environment_elements import ANION_CHARGE, ELECTRONEGATIVITY, PROPERTIES, RADIUS, SHARED, VALENCE, occupancies
from .environment_potential import site_potentials

MAX_SITES = 100_000
MIN_VOLUME = 0.5  # Å³ a site: a tenth of diamond's.
SITE_COST = 5000  # Rough nanoseconds.

_STRETCHES = np.exp(shells.FIRST_KNOT + shells.KNOT_STEP * np.arange(shells.RADIAL))
_SHARED = PROPERTIES[:SHARED]
_SHAPE = ("nearest distance", "least stretch", "bond stretch", "bond stretch spread", "coordination", "overlap")
_BONDING = ("bond polarity", "bond polarity spread", "oxidation", "spare valence", "anion saturation")
GROUPS = {
    "element": PROPERTIES,
    "bonded elements": tuple(f"bonded {name}" for name in _SHARED),
    "nearby elements": tuple(f"nearby {name}" for name in _SHARED),
    "shape": (*_SHAPE, "density", "packing"),
    "radial": tuple(f"{kind} at stretch {s:.2f}" for kind in ("neighbors", "polarity") for s in _STRETCHES),
    "angular": tuple(f"bond order q{order + 1}" for order in range(shells.ORDERS)),
    "bonding": _BONDING,
    "second shell": tuple(f"bonded {name}" for name in (*_SHAPE, *_BONDING)),
    "Ewald": ("charge", "Ewald potential", "Ewald energy"),
    "composition": (
        *(f"overall {name}" for name in _SHARED),
        *("electronegativity spread", "top electronegativity", "electron balance"),
    ),
}
LABELS = tuple(label for labels in GROUPS.values() for label in labels)


class Environments(NamedTuple):
    """The sites of a batch.

    Attributes:
        features: (sites, len(LABELS)), all of order one.
        weights: Each site's share of its row's atoms.
        atoms: The number of atoms in each row, counting occupancy.
        offsets: As in the batch.
        elements: (sites, 118), the make-up of each site. Rows sum to one.
    """

    features: Floats
    weights: Floats
    atoms: Floats
    offsets: Ints
    elements: sparse.csr_array


def averaging_matrix(weights: Floats, offsets: Ints) -> sparse.csr_array:
    """(rows, sites): its product with a table of sites is each row's weighted sum."""
    return sparse.csr_array((weights, np.arange(len(weights)), offsets), (len(offsets) - 1, len(weights)))


def within_limits(batch: Batch) -> Batch:
    """Reject the rows that are too large, or so dense that a site would have thousands of neighbours."""
    sizes, volumes = batch.sizes, np.abs(np.linalg.det(np.nan_to_num(batch.lattices, posinf=0, neginf=0)))
    errors = {
        row: f"it has {volumes[row] / sizes[row]:.2g} Å³ a site, under the limit of {MIN_VOLUME}. Give lengths in Å."
        for row in np.flatnonzero((volumes > 0) & (volumes < MIN_VOLUME * sizes)).tolist()
    }
    for row in np.flatnonzero(sizes > MAX_SITES).tolist():
        errors[row] = f"it has {sizes[row]} sites, over the limit of {MAX_SITES}. Use a smaller cell."
    return batch.rejecting(errors)


def _shape(sums: Floats) -> Floats:
    return np.column_stack(
        [
            3 * np.log(sums[:, shells.NEAREST] / 2.3),
            6 * np.log(sums[:, shells.TIGHTEST]),
            6 * sums[:, shells.SHELL_STRETCH],
            10 * np.sqrt(sums[:, shells.SHELL_SPREAD] + 1e-3),
            2 * np.log((sums[:, shells.COORDINATION] + 0.5) / 4),
            np.log(sums[:, shells.OVERLAP] / 4 + 0.05),
            2 * np.log((sums[:, shells.DENSITY] + 1) / 16),
            2 * np.log((sums[:, shells.PACKING] + 1) / 40),
        ]
    )


class _Bonds:
    """The first shells of all sites."""

    def __init__(self, starts: Ints, bonds: Floats) -> None:
        self.starts, self.count = starts, len(starts) - 1
        self.own, self.other = np.repeat(np.arange(self.count), np.diff(starts)), bonds[:, shells.BOND_SITE].astype(int)
        self.strength = bonds[:, shells.BOND_STRENGTH]
        weight = bonds[:, shells.BOND_WEIGHT]
        self.share = weight / (self.total(weight) + 0.01)[self.own]

    def total(self, of_bonds: Floats) -> Floats:
        return np.bincount(self.own, of_bonds, self.count)

    def mean(self, of_sites: Floats) -> Floats:
        return sparse.csr_array((self.share, self.other, self.starts), (self.count, self.count)) @ of_sites


def _bonding(bonds: _Bonds, properties: Floats, occupancy: Floats) -> Floats:
    """Polarity, and oxidation by Pauling's rule: an anion draws its charge through its bonds, by their strength."""
    step = properties[bonds.other, ELECTRONEGATIVITY] - properties[bonds.own, ELECTRONEGATIVITY]
    polarity = bonds.total(bonds.share * step)
    spread = np.sqrt(np.maximum(bonds.total(bonds.share * step**2) - polarity**2, 0) + 0.01)
    share = bonds.strength / (bonds.total(bonds.strength) + 0.01)[bonds.own]
    drawn = properties[bonds.own, ANION_CHARGE] * share * np.tanh(2 * np.minimum(step, 0)) ** 2
    given = np.bincount(bonds.other, drawn * occupancy[bonds.own], bonds.count) / occupancy
    oxidation = given - bonds.total(drawn)
    excess = np.maximum(given - properties[:, VALENCE], 0) / (given + 1)
    spare = np.arcsinh(properties[:, VALENCE] - given)
    return np.column_stack([polarity, 2 * spread, 2 * np.arcsinh(oxidation / 4), spare, 5 * excess])


def _composition(properties: Floats, averaging: sparse.csr_array) -> Floats:
    pull = properties[:, ELECTRONEGATIVITY]
    anionic = 1 / (1 + np.exp(-6 * (pull - np.repeat(averaging @ pull, np.diff(averaging.indptr)))))
    balance = (1 - anionic) * properties[:, VALENCE] - anionic * properties[:, ANION_CHARGE]
    mean, square, top, balance = (averaging @ np.column_stack([pull, pull**2, np.exp(8 * pull), balance])).T
    spread = np.sqrt(np.maximum(square - mean**2, 0) + 0.01)
    extras = [3 * spread, np.log(top + 1) / 6 - 3, np.arcsinh(2 * balance)]
    return np.column_stack([averaging @ properties[:, :SHARED], *extras])


def site_environments(batch: Batch, table: Floats) -> Environments:
    """Describe every site of a batch. ``table`` is from ``element_table``."""
    elements, sizes = occupancies(batch), batch.sizes
    occupancy = elements.sum(axis=1)
    elements.data /= np.repeat(occupancy, np.diff(elements.indptr))
    properties = elements @ table
    atoms = averaging_matrix(occupancy, batch.offsets).sum(axis=1)
    weights = occupancy / np.repeat(atoms, sizes)
    averaging = averaging_matrix(weights, batch.offsets)

    pull, shared = properties[:, ELECTRONEGATIVITY], properties[:, :SHARED].copy()
    sites = np.column_stack([occupancy, properties[:, RADIUS], pull])
    sums, nearby, *first_shells = shells.neighbor_sums(*batch.arrays[:3], sites, shared)
    bonds = _Bonds(*first_shells)  # type: ignore[arg-type]
    shape, bonding = _shape(sums), _bonding(bonds, properties, occupancy)
    charge = np.repeat(averaging @ pull, sizes) - pull
    potential = site_potentials(*batch.arrays[:3], charge * occupancy)
    groups = [
        properties[:, : len(PROPERTIES)],
        bonds.mean(shared),
        nearby,
        shape,
        np.arcsinh(sums[:, shells.COUNTS : shells.ANGLES]),
        5 * np.sqrt(sums[:, shells.ANGLES :] + 0.01) - 1.5,
        bonding,
        bonds.mean(np.hstack([shape[:, : len(_SHAPE)], bonding])),
        np.column_stack([charge, np.arcsinh(2 * potential), np.arcsinh(2 * charge * potential)]),
        np.repeat(_composition(properties, averaging), sizes, axis=0),
    ]
    return Environments(np.hstack(groups), weights, atoms, batch.offsets, elements)
