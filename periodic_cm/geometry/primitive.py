"""Primitive cells.

A cell is not primitive if a translation by a fraction of it maps the crystal onto itself. Such translations form a
group, so if there is one, there is one of prime order. The cell is folded by one of those at a time. Sites that fold
together are averaged, and the new lattice is an exact fraction of the old, so the result does not depend on the
order of the sites or on the supercell.
"""

import math

import numpy as np

from ..core.compiled import Floats, Ints, kernel
from .batch import Batch
from .lattice import determinant, dual, fraction, reduce_lattice
from .neighbors import SITE, site_grid, sites_near

# Å. Sites that a translation brings this close count as the same. It covers 4-decimal coordinates in a 50 Å cell.
TRANSLATION_TOLERANCE = 0.01


@kernel
def _rarest_species(charges: Floats) -> tuple[int, int]:
    """A site of the rarest species, and the greatest common divisor of the species' counts."""
    tally = np.empty((len(charges), 2), np.int64)  # A species' first site and its count.
    species = 0
    for i in range(len(charges)):
        s = 0
        while s < species and charges[tally[s, 0]] != charges[i]:
            s += 1
        if s == species:
            tally[s, 0], tally[s, 1] = i, 0
            species += 1
        tally[s, 1] += 1
    rarest, divisor = 0, 0
    for s in range(species):
        divisor = math.gcd(divisor, tally[s, 1])
        if tally[s, 1] < tally[rarest, 1]:
            rarest = s
    return tally[rarest, 0], divisor


@kernel
def _folded_cell(cell: Floats, duals: Floats, positions: Floats, i: int, j: int, prime: int, folded: Floats) -> bool:
    """If the step from site i to j is near a translation of order ``prime``, write the cell that has it as an edge."""
    axis = -1
    x = y = z = step_x = step_y = step_z = 0.0
    for k in range(3):
        along = fraction(duals, k, positions, j) - fraction(duals, k, positions, i)
        steps = np.rint(along * prime)
        miss = along - steps / prime
        x, y, z = x + miss * cell[k, 0], y + miss * cell[k, 1], z + miss * cell[k, 2]
        steps = int(steps) % prime
        step_x, step_y, step_z = step_x + steps * cell[k, 0], step_y + steps * cell[k, 1], step_z + steps * cell[k, 2]
        if axis < 0 and steps:
            # Of a translation's multiples, exactly one starts with a single step, and that one can replace an edge.
            if steps != 1:
                return False
            axis = k
    if axis < 0 or x * x + y * y + z * z > TRANSLATION_TOLERANCE**2:
        return False
    for k in range(3):
        for c in range(3):
            folded[k, c] = cell[k, c]
    folded[axis, 0], folded[axis, 1], folded[axis, 2] = step_x / prime, step_y / prime, step_z / prime
    return True


@kernel
def _merge_sites(folded: Floats, positions: Floats, charges: Floats, prime: int, targets: Ints) -> bool:
    """If the sites fall into groups of ``prime`` in the folded cell, move the groups' means to the front."""
    n = len(charges)
    grid = site_grid(folded, positions, TRANSLATION_TOLERANCE)
    found = np.empty((prime + 1, 5))
    means = np.empty((n, 5))  # A group's position and charge; a site's group.
    groups = 0
    for i in range(n):
        found, count = sites_near(grid, i, TRANSLATION_TOLERANCE, found)
        if count != prime - 1:
            return False
        first = i
        for f in range(count):
            if charges[int(found[f, SITE])] != charges[i]:
                return False
            first = min(first, int(found[f, SITE]))
        if first < i:
            means[i, 4] = means[first, 4]
            continue
        for x in range(3):
            means[groups, x] = positions[i, x]
            for f in range(count):
                means[groups, x] += found[f, x] / prime
        means[groups, 3], means[i, 4] = charges[i], groups
        groups += 1
    if groups * prime != n:
        return False
    for g in range(groups):
        positions[g, 0], positions[g, 1], positions[g, 2], charges[g] = (
            means[g, 0],
            means[g, 1],
            means[g, 2],
            means[g, 3],
        )
    for i in range(len(targets)):
        targets[i] = int(means[targets[i], 4])
    return True


@kernel
def _fold_once(lattice: Floats, positions: Floats, charges: Floats, targets: Ints) -> int:
    """Fold one row in place by a translation of prime order. Return that order, or 1 if there is none."""
    anchor, divisor = _rarest_species(charges)
    if divisor == 1:
        return 1
    cell = reduce_lattice(lattice)
    duals = dual(cell)
    folded = np.empty((3, 3))
    for prime in range(2, divisor + 1):
        if divisor % prime:
            continue
        while divisor % prime == 0:
            divisor //= prime
        for j in range(len(charges)):
            if (
                charges[j] == charges[anchor]
                and _folded_cell(cell, duals, positions, anchor, j, prime, folded)
                and _merge_sites(folded, positions, charges, prime, targets)
            ):
                for k in range(3):
                    for x in range(3):
                        lattice[k, x] = folded[k, x]
                return prime
    return 1


@kernel
def _fold_rows(lattices: Floats, offsets: Ints, positions: Floats, charges: Floats, sizes: Ints, targets: Ints) -> bool:
    any_folded = False
    for row in range(len(lattices)):
        first, last = offsets[row], offsets[row + 1]
        n = last - first
        for i in range(n):
            targets[first + i] = i
        while n > 1 and determinant(lattices[row]) != 0:
            order = _fold_once(
                lattices[row], positions[first : first + n], charges[first : first + n], targets[first:last]
            )
            if order == 1:
                break
            n //= order
            any_folded = True
        sizes[row] = n
    return any_folded


def primitive_cells(batch: Batch, n_jobs: int | None = None) -> tuple[Batch, Ints]:
    """Reduce each crystal to a primitive cell, reusing the batch's memory. Molecules stay as they are.

    Sites keep the order in which they first appear. Species are told apart by ``charges`` alone.

    Returns:
        The new batch, and for each site of the old one the index in its row of the site that it became.
    """
    sizes, targets = np.empty(len(batch), np.int64), np.empty(len(batch.charges), np.int64)

    def fold(part: Batch, rows: slice) -> bool:
        return _fold_rows(*part.arrays, sizes[rows], targets[batch.offsets[rows.start] :])

    if not any(batch.map_parts(fold, n_jobs, site_cost=50)):
        return batch, targets
    rows_of = np.searchsorted(batch.offsets, list(batch.mixtures), side="right") - 1
    batch.mixtures = {
        int(batch.offsets[row] + targets[site]): mixture
        for row, (site, mixture) in zip(rows_of, batch.mixtures.items(), strict=True)
    }
    return batch.with_first_sites(sizes), targets
