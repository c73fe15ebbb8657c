"""Copies and near-copies in a table of features whose units and meaning are unknown.

No tolerance suits every table, and a sorted matrix jumps when a small displacement reorders its sites. So near-copies
are told by contrast: they are far closer to one another than to any other row.
"""

from hashlib import blake2b
from typing import Any

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage

from ...core.compiled import Floats, Ints
from ..groups import merge_groups, number_groups

# How many times farther the nearest outsider must be: by the features alone, and by the features and labels together.
CONTRAST, CONTRAST_WITH_LABELS = 10.0, 2.0
# A typical difference of labels counts as this many typical distances.
LABEL_WEIGHT = 10.0
# Exactly equal labels, as the orderings of one structure have, shrink a distance by this factor.
SAME_LABEL = 0.25
# Other isolated clusters are families of materials, to be learned from within. Copies are linked within a few typical
# distances, their labels scatter by less than this share of a typical difference, and only with an overwhelming
# contrast of their features can they be more than a tenth of the rows.
MAX_LINK, MAX_SCATTER, MAX_SHARE, OVERWHELMING = 3.0, 0.15, 0.1, 100.0
_SAMPLE_ROWS = 300


def equal_rows(X: Any, y: Floats) -> Ints:
    """Group the rows that have the same features and the same targets."""

    def digest(row: int) -> bytes:
        span = slice(X.indptr[row], X.indptr[row + 1]) if sparse.issparse(X) else row
        parts = (X.indices[span], X.data[span]) if sparse.issparse(X) else (X[span],)
        return blake2b(b"".join(part.tobytes() for part in (*parts, y[row])), digest_size=16).digest()

    return number_groups([digest(row) for row in range(len(y))])


def _isolated(condensed: Floats, contrast: float, contrast_if_large: float, longest: float) -> Ints:
    """The largest single-linkage clusters whose longest link is ``contrast`` times shorter than the link out."""
    merges = linkage(condensed, "single").tolist()
    n_rows = len(merges) + 1
    labels, outside = [-1] * (2 * n_rows - 1), [0.0] * (2 * n_rows - 1)
    for node in range(2 * n_rows - 2, n_rows - 1, -1):
        left, right, inside, size = merges[node - n_rows]
        needed = contrast if size <= max(2, MAX_SHARE * n_rows) else contrast_if_large
        if labels[node] < 0 and (inside == 0 or (inside < longest and outside[node] > needed * inside)):
            labels[node] = node
        for child in (int(left), int(right)):
            labels[child], outside[child] = labels[node], inside
    return np.array([row if labels[row] < 0 else labels[row] for row in range(n_rows)])


def _if_labels_agree(clusters: Ints, labels: Floats) -> Ints:
    """Dissolve the clusters whose labels scatter. Medians, and sparing pairs, keep a wild label with its twins."""
    for cluster in np.flatnonzero(np.bincount(clusters) > 2):
        rows = np.flatnonzero(clusters == cluster)
        deviations = np.abs(labels[:, rows] - np.median(labels[:, rows], axis=1, keepdims=True))
        if np.median(deviations, axis=1).mean() > MAX_SCATTER:
            clusters[rows] = rows
    return clusters


def _typical(differences: Floats) -> float:
    return float(np.median(differences[differences > 0])) if differences.any() else 1.0


def near_copies(distances: Floats, targets: Floats, squared: bool) -> Ints:
    """Group near-copies, given the lower triangle of the rows' distances, which may be ``squared``."""
    n_rows = len(targets)
    if n_rows < 2:
        return np.arange(n_rows)
    # Read backwards, the lower triangle is SciPy's condensed form for the rows in reverse.
    condensed = np.concatenate([distances[row, :row][::-1] for row in range(n_rows - 1, 0, -1)])
    if squared:
        np.sqrt(condensed, out=condensed)
    step = 1 + n_rows // _SAMPLE_ROWS
    typical = _typical(condensed[:: step**2])
    labels = np.array([y / _typical(np.abs(y[::step, None] - y[::step])) for y in targets.reshape(n_rows, -1)[::-1].T])
    by_features = _if_labels_agree(_isolated(condensed, CONTRAST, OVERWHELMING, MAX_LINK * typical), labels)
    labels *= LABEL_WEIGHT * typical / len(labels)
    start = 0
    for row in range(1, n_rows):
        pairs = condensed[start : start + n_rows - row]
        differences = np.abs(labels[:, row:] - labels[:, row - 1 : row]).sum(axis=0)
        pairs[:] = np.where(differences > 0, pairs + differences, pairs * SAME_LABEL)
        start += n_rows - row
    with_labels = _isolated(condensed, CONTRAST_WITH_LABELS, np.inf, MAX_LINK * typical)
    return merge_groups(by_features[::-1], with_labels[::-1])
