"""Groups of copies and near-copies, which every kind of validation must hold out together.

A grouping is an array with a number for each row. The numbers run from 0, in the order of the groups' first rows.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..core.blocks import blocks_holding
from ..core.compiled import Floats, Ints

# Neighbours are sought along this many principal axes, where a tree is fast, and then checked in all dimensions.
_AXES, _NEIGHBORS, _SAMPLE_ROWS = 8, 8, 2000
MIN_GROUPS, RUNS = 3, 5


def number_groups(labels: ArrayLike) -> Ints:
    """The grouping in which rows with equal labels are together."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def first_rows(groups: Ints) -> Ints:
    """The position of each group's first row."""
    return np.unique(groups, return_index=True)[1]


def _linked(n_rows: int, left: Ints, right: Ints) -> Ints:
    graph = sparse.coo_array((np.ones(len(left), bool), (left, right)), shape=(n_rows, n_rows))
    return number_groups(connected_components(graph, directed=False)[1])


def merge_groups(*groupings: ArrayLike) -> Ints:
    """The finest grouping that keeps together all rows that share a label in any of the groupings."""
    numbered = [number_groups(labels) for labels in groupings]
    if len({len(groups) for groups in numbered}) != 1:
        raise ValueError(f"the groupings must have one length, not {[len(groups) for groups in numbered]}")
    rows, firsts = np.arange(len(numbered[0])), [first_rows(groups)[groups] for groups in numbered]
    return _linked(len(rows), np.tile(rows, len(numbered)), np.concatenate(firsts))


def _principal_coordinates(points: Floats) -> Floats:
    """Coordinates whose distances never exceed the true ones."""
    if points.shape[1] <= _AXES:
        return points
    sample = points[:: 1 + len(points) // _SAMPLE_ROWS]
    return points @ np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2][:_AXES].T


def _close_pairs(points: Floats, coordinates: Floats, asking: Ints, among: Ints, tolerance: float) -> tuple[Ints, Ints]:
    """Pairs of each row of ``asking`` and some of its nearest rows of ``among``, if they are within the tolerance."""
    # An exact search is nearly quadratic in a dense cloud. With eps=1 it prunes at half the bound.
    found = KDTree(coordinates[among]).query(coordinates[asking], _NEIGHBORS, 1, distance_upper_bound=2 * tolerance)[1]
    rows, columns = np.nonzero(found < len(among))
    left, right = asking[rows], among[found[rows, columns]]
    close = np.empty(len(left), bool)
    for part in blocks_holding(len(left), points.shape[1]):
        close[part] = np.linalg.norm(points[left[part]] - points[right[part]], axis=1) <= tolerance
    return left[close], right[close]


def copy_groups(points: ArrayLike, tolerance: float) -> Ints:
    """Group the rows of ``points`` that a chain of Euclidean steps of at most ``tolerance`` joins.

    Rows that no such chain joins are never grouped. To keep the time near-linear, each row is compared with a few of
    its neighbours only, so two dense clouds that barely touch can stay apart.
    """
    given = np.ascontiguousarray(np.asarray(points, np.float64) + 0.0)  # Adding 0 turns −0 into 0.
    if given.ndim != 2 or not given.shape[1] or not np.isfinite(given).all() or not tolerance >= 0:
        raise ValueError("points must be a table of finite numbers, and tolerance a number from 0 up")
    equal = number_groups(given.view(f"V{given.shape[1] * 8}").ravel())
    distinct = given[first_rows(equal)]
    if len(distinct) < 2 or tolerance == 0:
        return equal
    coordinates, rng = _principal_coordinates(distinct), np.random.default_rng(0)
    groups = rows = asking = among = np.arange(len(distinct))
    while len(asking):
        left, right = _close_pairs(distinct, coordinates, asking, among, tolerance)
        groups = _linked(len(rows), np.r_[rows, left], np.r_[first_rows(groups)[groups], right])
        # The rows of a crowd see only one another. Thinning each group to a quarter lets them see further.
        among = rng.permutation(among)
        among = among[np.argsort(groups[among], kind="stable")]
        rank = np.arange(len(among)) - first_rows(groups[among])[groups[among]]
        crowded = np.bincount(groups[among])[groups[among]] >= _NEIGHBORS
        kept = ~crowded | (rank % 4 == 0)
        asking, among = among[crowded & kept], among[kept]
    return groups[equal]


def split_if_few(groups: Ints) -> Ints:
    """Cut each group into five runs of consecutive rows if there are too few to hold out, as for one trajectory."""
    if groups.max(initial=0) + 1 >= MIN_GROUPS:
        return groups
    runs = np.empty_like(groups)
    for group, size in enumerate(np.bincount(groups)):
        runs[groups == group] = group * RUNS + np.arange(size) * RUNS // size
    return number_groups(runs)


def typical_weight(weights: Floats) -> float:
    """The weight of a fully trusted row. Neither a few heavy rows nor many light ones move it."""
    return float(np.quantile(weights, 0.9))


def validation_weights(groups: Ints, weights: Floats) -> Floats:
    """Each row's share in a held-out score: a group counts once, and less if its rows are lighter than is typical."""
    return np.minimum(weights / typical_weight(weights), 1) / np.bincount(groups)[groups]
