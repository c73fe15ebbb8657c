"""Extremely randomised trees on the fingerprint, for classes. Their mistakes differ from the smooth learners'.

A crystal close to a split goes down both branches in part, so the votes change continuously with the structure.
"""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import ExtraTreeClassifier

from ...core.compiled import Floats, Ints, kernel
from ...core.threads import thread_map
from .fingerprint import fingerprints
from .graphs import Graphs
from .sites import Mask
from .training_set import TrainingSet

TREES = 200
# Each tree sees this share of the groups, and predicts the others.
_BAG = 0.75
# Points and thresholds are in steps of this many standard deviations. A split is blurred over this many steps.
_POINT_STEP, _BLUR = 2.0**-7, 24
# Rough seconds of one core for a row in a tree.
_ROW_SECONDS = 6e-6

Shorts = NDArray[np.int16]


@kernel
def _votes(points: Floats, roots: Ints, columns: Shorts, thresholds: Shorts, jumps: Ints, classes: int) -> Floats:
    votes = np.zeros((len(points), classes))
    nodes, shares = np.empty(len(columns), np.int64), np.empty(len(columns))
    for root in roots:
        for row in range(len(points)):
            nodes[0], shares[0], waiting = root, 1.0, 1
            while waiting:
                waiting -= 1
                node, share = nodes[waiting], shares[waiting]
                while jumps[node]:
                    right = 0.5 + (points[row, columns[node]] - thresholds[node]) / _BLUR
                    if 0 < right < 1:
                        nodes[waiting], shares[waiting] = node + jumps[node], share * right
                        waiting, share = waiting + 1, share * (1 - right)
                    node += jumps[node] if right >= 1 else 1
                votes[row, columns[node]] += share
    return votes / len(roots)


@dataclass
class Forest:
    """A row's point is ``(fingerprint - center) * unit``, with its further columns last.

    Attributes:
        used: Which site features enter the fingerprint.
        roots: Each tree's first node.
        columns, thresholds: Each node's split. A leaf's column is its class.
        jumps: How far on each node's right child is, or 0 for a leaf. The left child is the next node.
        marks: (classes, outputs): the labels of a member of each class.
    """

    name: ClassVar[str] = "forest"
    used: Mask
    center: Floats
    unit: Floats
    roots: Ints
    columns: Shorts
    thresholds: Shorts
    jumps: Ints
    marks: Floats

    def site_values(self, graphs: Graphs, n_jobs: int | None) -> tuple[Floats, None]:
        """(1, sites, outputs): each site has its row's outputs."""
        points = (fingerprints(graphs, self.used) - self.center) * self.unit
        votes = _votes(points, self.roots, self.columns, self.thresholds, self.jumps, len(self.marks))
        return (votes @ self.marks)[None, graphs.owners], None


def forest_seconds(data: TrainingSet) -> float:
    """The rough seconds of one core that the forest takes."""
    return TREES * _ROW_SECONDS * len(data.graphs)


def train_forest(
    data: TrainingSet, seed: int, n_jobs: int | None, progress: Callable[[float], object]
) -> tuple[Forest, Floats]:
    """Return the model, and (1, rows, outputs): the prediction of each row by the trees that never saw its group."""
    points, count = fingerprints(data.graphs, data.used), data.graphs.columns.shape[1]
    center, unit = points.mean(axis=0), 1 / _POINT_STEP / (points.std(axis=0) + 0.02)
    points, own = (points - center) * unit, points.shape[1] - count
    # The further columns are repeated until a quarter of the splits that are tried are theirs.
    offered = np.r_[np.arange(own), np.resize(np.arange(own, own + count), count and max(count, own // 3))]
    table = np.asfortranarray(np.rint(np.clip(points[:, offered], -32767, 32767)), np.float32)
    classes = np.nan_to_num(data.memberships(data.labels)).argmax(axis=1)

    labelled, votes, lock = data.labelled, np.ones((len(points), data.classes)), Lock()
    groups = np.unique(data.groups[labelled])

    def grow(rng: np.random.Generator) -> tuple[Shorts, Shorts, Ints]:
        bag = labelled & np.isin(data.groups, rng.permutation(groups)[: max(1, int(_BAG * len(groups)))])
        model = ExtraTreeClassifier(random_state=rng.integers(2**31))
        tree = model.fit(table, classes, data.weights * bag, check_input=False).tree_
        split = tree.children_right > 0
        winners = model.classes_[(tree.value[:, 0] + 1e-9 * rng.random(tree.value[:, 0].shape)).argmax(axis=1)]
        nodes = (
            np.where(split, offered[tree.feature], winners).astype(np.int16),
            np.rint(split * tree.threshold).astype(np.int16),
            split * (tree.children_right - np.arange(len(split))),
        )
        found = _votes(points[~bag], np.zeros(1, np.int64), *nodes, data.classes)
        with lock:
            votes[~bag] += np.rint(found * 2**20)  # Whole numbers add up the same in any order of the threads.
        return nodes

    streams = np.random.default_rng(seed).spawn(TREES)
    trees = thread_map(grow, streams, n_jobs, lambda _: progress(forest_seconds(data) / TREES))
    columns, thresholds, jumps = map(np.concatenate, zip(*trees, strict=True))
    roots = np.cumsum([0, *(len(tree[0]) for tree in trees[:-1])])
    forest = Forest(data.used, center, unit, roots, columns, thresholds, jumps, data.marks)
    return forest, (votes / votes.sum(axis=1, keepdims=True) @ data.marks)[None]
