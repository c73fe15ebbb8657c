"""Structures as weighted sets of distinct sites."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.compiled import Floats, Ints
from ...descriptors.sites.elements import ELEMENTS
from ...descriptors.sites.features import GROUPS, NUMBER_UNIT, row_means

Mask = NDArray[np.bool_]

# Features are kept in multiples of this, so that a model file holds them in 16 bits.
STEP = 2.0**-11
# The group of each site feature.
GROUP_OF = np.array([group for group, labels in GROUPS.items() for _ in labels])


@dataclass
class Sites:
    """Row ``r`` owns sites ``offsets[r]:offsets[r + 1]``, whose weights sum to one. Features are in units of STEP."""

    features: NDArray[Any]
    weights: Floats
    offsets: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def owners(self) -> Ints:
        """Each site's row."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def means(self, of_sites: NDArray[Any]) -> Floats:
        """Each row's weighted mean of a table of sites."""
        return row_means(self.offsets, self.weights, of_sites)

    def fractions(self) -> Floats:
        """(rows, ELEMENTS): each row's composition."""
        places = self.owners * ELEMENTS + elements_of(self.features)
        return np.bincount(places, self.weights, len(self) * ELEMENTS).reshape(-1, ELEMENTS).astype(float)

    def take(self, rows: Ints) -> "Sites":
        """A copy of some rows."""
        sites, offsets = members(self.offsets, rows)
        return Sites(self.features[sites], self.weights[sites], offsets)


def members(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The positions of everything that some rows own, and the offsets of those rows among them."""
    sizes = offsets[rows + 1] - offsets[rows]
    taken = offsets_of(sizes)
    return np.arange(taken[-1]) + np.repeat(offsets[rows] - taken[:-1], sizes), taken


def row_spans(offsets: Ints, sites: int) -> list[tuple[int, int]]:
    """The starts and stops of runs of whole rows that hold about this many sites."""
    cuts = np.flatnonzero(np.diff(offsets[:-1] // sites, prepend=-1)).tolist()
    return list(pairwise([*cuts, len(offsets) - 1]))


def offsets_of(sizes: Ints) -> Ints:
    """Where runs of these sizes start, and where the last one ends."""
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


def elements_of(features: NDArray[Any]) -> Ints:
    """Each site's atomic number, less one."""
    return np.rint(features[:, 0] * (STEP * NUMBER_UNIT)).astype(np.int64) - 1


def to_int16(features: NDArray[Any]) -> NDArray[np.int16]:
    """Round features that are in units of STEP."""
    return np.rint(np.clip(features, -32767, 32767)).astype(np.int16)
