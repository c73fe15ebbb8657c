"""Structures as weighted sets of distinct sites."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...core.compiled import Floats, Ints, kernel
from ...descriptors.sites.elements import ELEMENTS
from ...descriptors.sites.features import LABELS, NUMBER_UNIT, Environments, row_means

# Sites whose features all agree this well are replaced by their mean, which changes a prediction at second order.
MERGE_TOLERANCE = 4e-3
# Training features are kept as 16-bit multiples of this, so that a model file holds them exactly.
STEP = 2.0**-11

_PROBE = np.sin(np.arange(1.0, len(LABELS) + 1) ** 2) / np.sqrt(len(LABELS))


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
        sizes = self.offsets[rows + 1] - self.offsets[rows]
        offsets = np.concatenate(([0], np.cumsum(sizes)))
        sites = np.arange(offsets[-1]) + np.repeat(self.offsets[rows] - offsets[:-1], sizes)
        return Sites(self.features[sites], self.weights[sites], offsets)

    def rounded(self) -> "Sites":
        """A copy with 16-bit features."""
        return Sites(to_int16(self.features), self.weights, self.offsets)


def elements_of(features: NDArray[Any]) -> Ints:
    """Each site's atomic number, less one."""
    return np.rint(features[:, 0] * (STEP * NUMBER_UNIT)).astype(np.int64) - 1


def to_int16(features: Floats) -> NDArray[np.int16]:
    """Round features that are in units of STEP."""
    return np.rint(np.clip(features, -32767, 32767)).astype(np.int16)


def joined(parts: Sequence[Sites]) -> Sites:
    """The rows of several sets, in order."""
    offsets = np.concatenate([[0], *[np.diff(part.offsets) for part in parts]]).cumsum()
    return Sites(np.concatenate([p.features for p in parts]), np.concatenate([p.weights for p in parts]), offsets)


@kernel
def _group(features: Floats, keys: Floats, order: Ints, offsets: Ints, groups: Ints, starts: Ints) -> None:
    """Number the groups of like sites. ``order`` sorts each row by ``keys``, in which like sites are close."""
    leaders = np.empty(len(keys), np.int64)
    count = 0
    for row in range(len(offsets) - 1):
        for i in order[offsets[row] : offsets[row + 1]]:
            groups[i] = count
            # Looking back only so far keeps the time linear. A missed match costs nothing but one more site.
            for group in range(count - 1, max(starts[row], count - 16) - 1, -1):
                if keys[i] - keys[leaders[group]] > MERGE_TOLERANCE:
                    break
                misses = 0
                for p in range(features.shape[1]):
                    misses += abs(features[i, p] - features[leaders[group], p]) > MERGE_TOLERANCE
                if misses == 0:
                    groups[i] = group
                    break
            if groups[i] == count:
                leaders[count] = i
                count += 1
        starts[row + 1] = count


def distinct_sites(environments: Environments) -> tuple[Sites, Ints]:
    """Merge each row's equivalent sites. Also return which distinct site each given site became."""
    every = Sites(environments.features, environments.weights, environments.offsets)
    keys = np.einsum("ij,j->i", every.features, _PROBE)
    groups, starts = np.empty(len(keys), np.int64), np.zeros(len(every.offsets), np.int64)
    _group(every.features, keys, np.lexsort((keys, every.owners)), every.offsets, groups, starts)
    weights = np.bincount(groups, every.weights).astype(float)
    merging = sparse.csc_array((every.weights / weights[groups] / STEP, groups, np.arange(len(keys) + 1)))
    return Sites(merging @ every.features, weights, starts), groups
