"""Structures as graphs of distinct sites and their bonds: all that the learners see of them."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.blocks import blocks
from ...core.compiled import Floats, Ints, kernel
from ...descriptors.sites import bonds as bonding
from ...descriptors.sites.bonds import Singles
from ...descriptors.sites.elements import RADIUS
from ...descriptors.sites.features import LABELS, SITE_COST, site_environments, weighted_sums
from ...descriptors.sites.scale import mean_log_stretches, scaled
from ...geometry.batch import Batch
from .sites import STEP, Sites, elements_of, members, offsets_of

# Sites whose features agree this well, and whose surroundings do too for this many bonds, are replaced by their mean.
MERGE_TOLERANCE, _HOPS = 5e-4, 3

_PROBE = np.sin(np.arange(1.0, len(LABELS) + 1) ** 2) / np.sqrt(len(LABELS))
_NEAREST = LABELS.index("nearest distance")


@dataclass
class Graphs(Sites):
    """Distinct sites with bonds. A *species* is one element on one site of the structure as it was given.

    Attributes:
        bond_offsets, bond_steps, bonds: Each site's bonds, as ``merge_bonds`` gives them.
        species_offsets: Row ``r`` owns the species ``species_offsets[r]:species_offsets[r + 1]``.
        species: For each species, its given site and its distinct site, both counted within the row.
        species_weights: Each species' share of its row's atoms.
        atoms: The number of atoms in each row, counting occupancy.
        log_scales: The logarithm of the factor by which each row's lengths were divided.
        columns: (rows, any): the further columns as numbers of order one.
    """

    bond_offsets: Ints
    bond_steps: NDArray[np.int32]
    bonds: Singles
    species_offsets: Ints
    species: NDArray[np.int32]
    species_weights: Floats
    atoms: Floats
    log_scales: Floats
    columns: Floats

    def take(self, rows: Ints) -> "Graphs":
        """A copy of some rows."""
        sites, offsets = members(self.offsets, rows)
        bonds, bond_offsets = members(self.bond_offsets, sites)
        species, species_offsets = members(self.species_offsets, rows)
        return Graphs(
            *(self.features[sites], self.weights[sites], offsets),
            *(bond_offsets, self.bond_steps[bonds], self.bonds[bonds]),
            *(species_offsets, self.species[species], self.species_weights[species]),
            *(self.atoms[rows], self.log_scales[rows], self.columns[rows]),
        )

    def samples(self, per_site: bool) -> Sites:
        """What carries a label: the rows, or with ``per_site`` each distinct site as a row of its own."""
        count = len(self.weights)
        return Sites(self.features, np.ones(count), np.arange(count + 1)) if per_site else self

    def with_columns(self) -> NDArray[np.float32]:
        """The sites' features, followed by their rows' further columns in the same unit."""
        if not self.columns.shape[1]:
            return self.features
        return np.hstack([self.features, (self.columns / STEP).astype(np.float32)[self.owners]])

    def species_places(self) -> tuple[Ints, Ints, Ints]:
        """Each species' given site and distinct site, counted over all rows; and the rows' offsets in given sites."""
        counts = np.diff(self.species_offsets)
        given = offsets_of(self.species[self.species_offsets[1:] - 1, 0] + 1)
        sites, distinct = (np.repeat([given[:-1], self.offsets[:-1]], counts, axis=1) + self.species.T).astype(np.int64)
        return sites, distinct, given


def concatenate(parts: list[Graphs]) -> Graphs:
    """The rows of several sets, in order. The list is emptied as they are copied, so that none is held twice."""
    if len(parts) == 1:
        return parts.pop()
    joined: dict[str, Any] = {}
    ends = {}
    for name in (field.name for field in fields(Graphs)):
        if name.endswith("offsets"):
            joined[name] = offsets_of(np.concatenate([np.diff(getattr(part, name)) for part in parts]))
        else:
            ends[name] = sum(len(getattr(part, name)) for part in parts)
            joined[name] = np.empty((ends[name], *getattr(parts[0], name).shape[1:]), getattr(parts[0], name).dtype)
    while parts:
        part = parts.pop()
        for name, end in ends.items():
            ends[name] -= len(getattr(part, name))
            joined[name][ends[name] : end] = getattr(part, name)
    return Graphs(**joined)


@kernel
def _group(features: Floats, further: Floats, keys: Floats, order: Ints, offsets: Ints) -> tuple[Ints, Ints, Ints]:
    """Each site's group of like sites, each group's leader, and the rows' offsets in the groups.

    ``order`` sorts each row by ``keys``, in which like sites are close.
    """
    groups, leaders = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    starts, count = np.zeros(len(offsets), np.int64), 0
    for row in range(len(offsets) - 1):
        for i in order[offsets[row] : offsets[row + 1]]:
            groups[i] = count
            # Looking back only so far keeps the time linear. A missed match costs nothing but one more site.
            for group in range(count - 1, max(starts[row], count - 16) - 1, -1):
                leader, misses = leaders[group], 0
                if keys[i] - keys[leader] > MERGE_TOLERANCE:
                    break
                for p in range(features.shape[1]):
                    misses += abs(features[i, p] - features[leader, p]) > MERGE_TOLERANCE
                for p in range(further.shape[1]):
                    misses += abs(further[i, p] - further[leader, p]) > MERGE_TOLERANCE
                if misses == 0:
                    groups[i] = group
                    break
            if groups[i] == count:
                leaders[count] = i
                count += 1
        starts[row + 1] = count
    return groups, leaders[:count], starts


def _describe(batch: Batch, table: Floats, rescale: bool) -> Graphs:
    log_scales = mean_log_stretches(batch, table) if rescale else np.zeros(len(batch))
    if rescale:
        batch = scaled(batch, np.exp(-log_scales))
    features, weights, atoms, offsets, sources = site_environments(batch, table)
    owners = np.repeat(np.arange(len(batch)), np.diff(offsets))
    radii, reach = table[elements_of(features[:, :1] / STEP), RADIUS], bonding.cutoffs(features[:, _NEAREST])
    bonds = bonding.find_bonds(batch.lattices, offsets, batch.positions[sources], weights * atoms[owners], radii, reach)
    keys = np.einsum("ij,j->i", features, _PROBE)
    further = bonding.propagate(*bonds, keys, _HOPS)
    groups, leaders, starts = _group(features, further, keys, np.lexsort((keys, owners)), offsets)
    shares, order = np.bincount(groups, weights).astype(float), np.argsort(groups, kind="stable")
    means = weighted_sums(offsets_of(np.bincount(groups)), order, (weights / shares[groups] / STEP)[order], features)
    species = np.column_stack([sources - batch.offsets[owners], groups - starts[owners]]).astype(np.int32)
    return Graphs(
        *(means.astype(np.float32), shares, starts),
        *bonding.merge_bonds(*bonds, leaders, groups),
        *(offsets, species, weights),
        *(atoms, log_scales, np.empty((len(batch), 0))),
    )


def build_graphs(batch: Batch, table: Floats, rescale: bool, n_jobs: int | None) -> Graphs:
    """Describe a batch without bad rows. ``rescale`` first brings every row to one scale."""

    def describe(block: Batch) -> Graphs:
        return concatenate(block.map_parts(lambda part, _: _describe(part, table, rescale), n_jobs, 2 * SITE_COST))

    # A block's arrays are large enough to go back to the system when they are released, and the threads' parts are not.
    return concatenate(
        [describe(batch.part(rows.start, rows.stop)) for rows in blocks(len(batch), 10_000)] or [describe(batch)]
    )
