"""Distances between zero-padded vectors, in tiles that skip the padding."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from ...core.compiled import Floats, Ints, kernel
from ...core.threads import thread_map

TILE_ROWS = 128
MAX_TILE_NUMBERS = 2**30


def _row_lengths(X: Any) -> Ints:
    """Each row's length without its trailing zeros."""
    if not sparse.issparse(X):
        return X.shape[1] - np.argmax(X[:, ::-1] != 0, axis=1)
    lengths = np.ones(X.shape[0], dtype=np.int64)
    filled = np.flatnonzero(np.diff(X.indptr))
    lengths[filled] = np.maximum.reduceat(X.indices, X.indptr[filled]) + 1
    return lengths


class Tiles:
    """The rows of a dense or CSR matrix, shortest first, in groups that are cut to their longest row.

    Attributes:
        order: the row of the matrix at each position.
        tiles: arrays of shape (columns, rows), so that compiled loops run along the rows.
    """

    def __init__(self, X: Any) -> None:
        lengths = _row_lengths(X)
        if lengths.sum() > MAX_TILE_NUMBERS:
            raise ValueError(
                f"X holds {lengths.sum():,} numbers without its padding, above the limit of {MAX_TILE_NUMBERS:,}: "
                "use fewer rows, or shorter vectors such as output='eigenvalues'"
            )
        self.order = np.argsort(lengths, kind="stable")
        self.tiles: list[Floats] = []
        self.spans: list[slice] = []
        lengths, start = lengths[self.order], 0
        while start < len(lengths):
            # One very long row must not set the width of many short ones.
            stop = min(start + TILE_ROWS, int(np.searchsorted(lengths, 2 * lengths[start] + 1024)))
            rows = X[self.order[start:stop], : lengths[stop - 1]]
            self.tiles.append(np.ascontiguousarray((rows.toarray() if sparse.issparse(rows) else rows).T))
            self.spans.append(slice(start, stop))
            start = stop

    def __len__(self) -> int:
        return len(self.order)


@kernel
def _tile_distances(a: Floats, b: Floats, squared: bool) -> Floats:
    """Manhattan or squared Euclidean distances between the columns of two tiles."""
    shared = min(len(a), len(b)) // 4 * 4
    out = np.empty((a.shape[1], b.shape[1]))
    width = b.shape[1]
    both = min(len(a), len(b))
    tail = np.zeros(width)
    for k in range(both, len(b)):
        for j in range(width):
            tail[j] += b[k, j] * b[k, j] if squared else abs(b[k, j])
    for i in range(a.shape[1]):
        own = 0.0
        for k in range(both, len(a)):
            own += a[k, i] * a[k, i] if squared else abs(a[k, i])
        for j in range(width):
            out[i, j] = own + tail[j]
        for k in range(0, shared, 4):
            p, q, r, s = a[k, i], a[k + 1, i], a[k + 2, i], a[k + 3, i]
            if squared:
                for j in range(width):
                    w, x, y, z = p - b[k, j], q - b[k + 1, j], r - b[k + 2, j], s - b[k + 3, j]
                    out[i, j] += w * w + x * x + y * y + z * z
            else:
                for j in range(width):
                    out[i, j] += abs(p - b[k, j]) + abs(q - b[k + 1, j]) + abs(r - b[k + 2, j]) + abs(s - b[k + 3, j])
        for k in range(shared, both):
            p = a[k, i]
            for j in range(width):
                w = p - b[k, j]
                out[i, j] += w * w if squared else abs(w)
    return out


def tile_distances(tile: Floats, others: Tiles, squared: bool) -> Floats:
    """Distances from the rows of one tile to all rows of ``others``."""
    return np.hstack([_tile_distances(tile, other, squared) for other in others.tiles])


def lower_triangle(rows: Tiles, squared: bool, finish: Callable[[Floats], Floats], n_jobs: int | None) -> Floats:
    """A square matrix whose lower triangle is ``finish`` of the distances among the rows, in the tiles' order."""
    matrix = np.zeros((len(rows), len(rows)))

    def fill(index: int) -> None:
        span = rows.spans[index]
        for other, columns in zip(rows.tiles[: index + 1], rows.spans, strict=False):
            matrix[span, columns] = finish(_tile_distances(rows.tiles[index], other, squared))

    thread_map(fill, range(len(rows.tiles))[::-1], n_jobs)
    return matrix
