"""Where structures lie in the space that the learners have found, and which training rows are near."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import ThreadpoolController

from ...core.compiled import Floats, Ints

_controller = cache(ThreadpoolController)


def nearest_places(queries: Floats, places: Floats, k: int) -> tuple[Floats, Ints]:
    """The distances to each query's ``k`` nearest places, and their positions, nearest first."""
    if not len(queries):
        return np.empty((0, k)), np.empty((0, k), np.int64)
    # A pool of OpenMP threads would hang in a forked worker.
    with _controller().limit(limits=1, user_api="openmp"):
        return NearestNeighbors(algorithm="brute").fit(places).kneighbors(queries, k)  # type: ignore[no-any-return]


@dataclass
class Index:
    """A *summary* is a mean over sites of what a learner says of each. Its place is (summary − center) @ projection.

    Attributes:
        rows: The rounded summaries of the training structures.
        references: Those of the samples from which a query's remoteness is measured, if they are not ``rows``.
    """

    center: Floats
    projection: Floats
    rows: NDArray[np.integer]
    references: NDArray[np.integer] | None

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def places(self, summaries: NDArray[Any]) -> Floats:
        """Coordinates in which distance measures dissimilarity."""
        return (summaries - self.center) @ self.projection

    def rounded(self, summaries: Floats) -> NDArray[np.integer]:
        """Summaries as they are stored."""
        largest = np.iinfo(self.rows.dtype).max
        return np.rint(np.clip(summaries, -largest, largest)).astype(self.rows.dtype)

    @cached_property
    def row_places(self) -> Floats:
        """Where the training structures lie."""
        return self.places(self.rows)

    @cached_property
    def reference_places(self) -> Floats:
        """Where the reference samples lie."""
        return self.row_places if self.references is None else self.places(self.references)
