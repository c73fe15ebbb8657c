"""A fixed list of numbers for each site, from its element and what surrounds it.

The extended Coulomb matrix weights a site's neighbours by Z exp(−r), and the Ewald matrix by Z / r over the whole
lattice. Here the rows of both are summed, with element properties in place of Z. Saved models depend on every value:
a change needs a new model format.
"""

from typing import NamedTuple

import numpy as np

from ...core.compiled import Floats, Ints, kernel
from ...core.limits import MAX_ENVIRONMENT_SITES
from ...geometry.batch import Batch
from ...geometry.lattice import determinant
from . import shells
from .elements import ANION_CHARGE, ELECTRONEGATIVITY, PROPERTIES, RADIUS, SHARED, VALENCE
from .potential import site_potentials

MIN_VOLUME = 0.5  # Å³ a site: a tenth of diamond's.
SITE_COST = 5000  # Rough nanoseconds.

_STRETCHES = np.exp(shells.FIRST_KNOT + shells.KNOT_STEP * np.arange(shells.RADIAL))
_SHARED = PROPERTIES[:SHARED]
_SHAPE = ("nearest distance", "least stretch", "bond stretch", "bond stretch spread", "coordination", "overlap")
_BONDING = ("bond polarity", "bond polarity spread", "oxidation", "spare valence", "anion saturation")
_ANGULAR = tuple(f"bond order q{order + 1}" for order in range(shells.ORDERS))
GROUPS = {
    "element": ("atomic number", *PROPERTIES),
    "bonded elements": tuple(f"{kind} {name}" for kind in ("bonded", "closest") for name in _SHARED),
    "nearby elements": tuple(f"nearby {name}" for name in _SHARED),
    "shape": (*_SHAPE, "density", "packing"),
    "radial": tuple(f"{kind} at stretch {s:.2f}" for kind in ("neighbors", "polarity") for s in _STRETCHES),
    "angular": _ANGULAR,
    "bonding": _BONDING,
    "second shell": tuple(f"bonded {name}" for name in (*_SHAPE, *_ANGULAR, *_BONDING)),
    "Ewald": ("charge", "Ewald potential", "Ewald energy"),
    "composition": (
        *(f"overall {name}" for name in _SHARED),
        *("electronegativity spread", "top electronegativity", "electron balance"),
    ),
}
LABELS = tuple(label for labels in GROUPS.values() for label in labels)
# The first feature is the atomic number over this.
NUMBER_UNIT = 32


class Environments(NamedTuple):
    """The sites of a batch. A site of mixed occupancy appears once for each of its elements.

    Attributes:
        features: (sites, len(LABELS)), all of order one.
        weights: Each site's share of its row's atoms.
        atoms: The number of atoms in each row, counting occupancy.
        offsets: Row ``r`` owns ``offsets[r]:offsets[r + 1]``.
        sources: Each site's position in the batch.
    """

    features: Floats
    weights: Floats
    atoms: Floats
    offsets: Ints
    sources: Ints


@kernel
def weighted_sums(starts: Ints, members: Ints, weights: Floats, values: Floats) -> Floats:
    """A sparse matrix times ``values``. scipy's set-up would take longer than all the rest of a small crystal."""
    sums = np.zeros((len(starts) - 1, values.shape[1]))
    for group in range(len(sums)):
        for k in range(starts[group], starts[group + 1]):
            weight, member = weights[k], members[k]
            for p in range(values.shape[1]):
                sums[group, p] += weight * values[member, p]
    return sums


def row_means(offsets: Ints, weights: Floats, values: Floats) -> Floats:
    """Each row's weighted mean of a table of sites."""
    return weighted_sums(offsets, np.arange(len(weights)), weights, np.ascontiguousarray(values))


@kernel
def _volumes(lattices: Floats) -> Floats:
    volumes = np.empty(len(lattices))
    for row in range(len(lattices)):
        volumes[row] = abs(determinant(lattices[row]))
    return volumes


def within_limits(batch: Batch) -> Batch:
    """Reject the rows that are too large, or so dense that a site would have thousands of neighbours."""
    sizes, volumes, errors = batch.sizes, _volumes(batch.lattices), {}
    for row in np.flatnonzero(
        (sizes > MAX_ENVIRONMENT_SITES) | ((volumes > 0) & (volumes < MIN_VOLUME * sizes))
    ).tolist():
        errors[row] = (
            f"it has {sizes[row]} sites, over the limit of {MAX_ENVIRONMENT_SITES}. Use a smaller cell."
            if sizes[row] > MAX_ENVIRONMENT_SITES
            else f"it has {volumes[row] / sizes[row]:.2g} Å³ a site, below the limit {MIN_VOLUME}. Give lengths in Å."
        )
    return batch.rejecting(errors)


def species(batch: Batch) -> tuple[Ints, Ints, Floats]:
    """The site, atomic number and occupancy of each element on each site."""
    count = len(batch.charges)
    if not batch.mixtures:
        return np.arange(count), batch.charges.astype(np.int64), np.ones(count)
    mixtures = [batch.mixtures.get(site, ((z, 1.0),)) for site, z in enumerate(batch.charges.tolist())]
    table = np.array([(site, z, share) for site, mixture in enumerate(mixtures) for z, share in mixture if share > 0])
    return table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), table[:, 2].copy()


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
        self.own, self.other = (
            np.repeat(np.arange(self.count), starts[1:] - starts[:-1]),
            bonds[:, shells.BOND_SITE].astype(np.int64),
        )
        self.strength = bonds[:, shells.BOND_STRENGTH]
        weight = bonds[:, shells.BOND_WEIGHT]
        self.share = weight / (self.total(weight) + 0.01)[self.own]

    def total(self, of_bonds: Floats) -> Floats:
        return np.asarray(np.bincount(self.own, of_bonds, self.count), float)

    def mean(self, of_sites: Floats) -> Floats:
        return weighted_sums(self.starts, self.other, self.share, of_sites)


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


def _composition(properties: Floats, charge: Floats, offsets: Ints, weights: Floats) -> Floats:
    anionic = 1 / (1 + np.exp(6 * charge))
    balance = (1 - anionic) * properties[:, VALENCE] - anionic * properties[:, ANION_CHARGE]
    columns = [properties[:, :SHARED], charge**2, np.exp(8 * properties[:, ELECTRONEGATIVITY]), balance]
    means = row_means(offsets, weights, np.column_stack(columns))
    square, top, balance = means[:, SHARED:].T
    means[:, SHARED:].T[:] = 3 * np.sqrt(square + 0.01), np.log(top + 1) / 6 - 3, np.arcsinh(2 * balance)
    return means


def site_environments(batch: Batch, table: Floats) -> Environments:
    """Describe every site of a batch. ``table`` is from ``element_table``."""
    sources, numbers, occupancy = species(batch)
    offsets, properties = np.searchsorted(sources, batch.offsets), table[numbers - 1]
    cells = batch.lattices, offsets, batch.positions[sources]
    owners = np.repeat(np.arange(len(batch)), offsets[1:] - offsets[:-1])
    atoms = np.bincount(owners, occupancy, len(batch)).astype(float)
    weights = occupancy / atoms[owners]

    electronegativity, shared = properties[:, ELECTRONEGATIVITY], properties[:, :SHARED].copy()
    sites = np.column_stack([occupancy, properties[:, RADIUS], electronegativity])
    sums, means, starts, bond_table = shells.neighbor_sums(*cells, sites, shared)
    bonds = _Bonds(starts, bond_table)
    shape, bonding = _shape(sums), _bonding(bonds, properties, occupancy)
    angular = 5 * np.sqrt(sums[:, shells.ANGLES :] + 0.01) - 1.5
    charge = np.bincount(owners, weights * electronegativity, len(batch))[owners] - electronegativity
    potential = site_potentials(*cells, charge * occupancy)
    columns = [
        numbers / NUMBER_UNIT,
        properties[:, : len(PROPERTIES)],
        bonds.mean(shared),
        means.reshape(len(sites), 2 * SHARED),
        shape,
        np.arcsinh(sums[:, shells.COUNTS : shells.ANGLES]),
        angular,
        bonding,
        bonds.mean(np.hstack([shape[:, : len(_SHAPE)], angular, bonding])),
        charge,
        np.arcsinh(2 * potential),
        np.arcsinh(2 * charge * potential),
        _composition(properties, charge, offsets, weights)[owners],
    ]
    return Environments(np.column_stack(columns), weights, atoms, offsets, sources)
