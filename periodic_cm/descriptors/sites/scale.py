"""Bringing structures to one scale, at which the bonds are on average as long as the sums of the covalent radii."""

import math
from dataclasses import replace

import numpy as np

from ...core.compiled import Floats, Ints, kernel
from ...geometry.batch import Batch
from ...geometry.lattice import determinant
from ...geometry.neighbors import SITE, SQUARE, site_grid, sites_near
from .elements import RADIUS
from .features import species
from .potential import SAME_SITE

# A site's first shell reaches this factor past its least stretch.
_SHELL = 1.4
_MAX_WIDENINGS = 64


@kernel
def _log_stretches(lattices: Floats, offsets: Ints, positions: Floats, radii: Floats, occupancy: Floats) -> Floats:
    """Each site's mean log stretch over its first shell. No length in Å enters, so it shifts exactly with the scale."""
    out, found = np.zeros(len(radii)), np.empty((256, 5))
    for row in range(len(lattices)):
        first, last = offsets[row], offsets[row + 1]
        volume, largest = abs(determinant(lattices[row])), 0.0
        for i in range(first, last):
            largest = max(largest, radii[i])
        start = min(1.8 * (volume / max(last - first, 1)) ** (1 / 3), 5.0) if volume else 3.0
        grid = site_grid(lattices[row], positions[first:last], start)
        for i in range(first, last):
            radius, least, count = start, 1e30, 0
            for _ in range(_MAX_WIDENINGS):
                found, count = sites_near(grid, i - first, radius, found)
                for f in range(count):
                    if found[f, SQUARE] > SAME_SITE:
                        size = radii[i] + radii[first + int(found[f, SITE])]
                        least = min(least, math.sqrt(found[f, SQUARE]) / size)
                needed = _SHELL * least * (radii[i] + largest)
                # An atom with no neighbour within 100 Å has no bonds to measure.
                if needed <= radius or radius > 100:
                    break
                radius = needed if least < 1e30 else 2 * radius
            total = weights = 0.0
            for f in range(count):
                j = first + int(found[f, SITE])
                stretch = math.sqrt(found[f, SQUARE]) / (radii[i] + radii[j])
                if found[f, SQUARE] > SAME_SITE and stretch < _SHELL * least:
                    weight = occupancy[j] * (1 - ((stretch / least - 1) / (_SHELL - 1)) ** 2) ** 2
                    total, weights = total + weight * math.log(stretch), weights + weight
            out[i] = total / weights if weights else np.nan
    return out


def mean_log_stretches(batch: Batch, table: Floats) -> Floats:
    """Each row's mean, over the sites that have neighbours, of the log stretch of their first shells."""
    sources, numbers, occupancy = species(batch)
    offsets = np.searchsorted(sources, batch.offsets)
    logs = _log_stretches(batch.lattices, offsets, batch.positions[sources], table[numbers - 1, RADIUS], occupancy)
    owners, weights = np.repeat(np.arange(len(batch)), np.diff(offsets)), occupancy * np.isfinite(logs)
    totals = np.bincount(owners, weights * np.nan_to_num(logs), len(batch))
    return totals / np.maximum(np.bincount(owners, weights, len(batch)), 1e-300)


def scaled(batch: Batch, factors: Floats) -> Batch:
    """The batch with each row's lengths multiplied by its factor."""
    positions = batch.positions * np.repeat(factors, batch.sizes)[:, None]
    return replace(batch, lattices=batch.lattices * factors[:, None, None], positions=positions)
