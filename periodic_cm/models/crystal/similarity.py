"""Where structures lie in the space that the learners have found, and which training rows are near."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.blocks import blocks
from ...core.compiled import Floats, Ints

_PAIRS_AT_ONCE = 2**19


def nearest_places(queries: Floats, places: Floats, k: int) -> tuple[Floats, Ints]:
    """The distances to each query's ``k`` nearest places, and their positions, nearest first."""
    # Setting up scikit-learn's search would take as long as all the rest of one crystal's prediction.
    squares = np.einsum("ij,ij->i", places, places)
    distances, positions = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
    for part in blocks(len(queries), max(8, _PAIRS_AT_ONCE // len(places))):
        scores = -2 * queries[part] @ places.T
        scores += squares
        chosen = np.argpartition(scores, k - 1)[:, :k]
        found = np.linalg.norm(places[chosen] - queries[part, None], axis=2)
        order = np.lexsort((chosen, found))
        distances[part], positions[part] = np.take_along_axis(found, order, 1), np.take_along_axis(chosen, order, 1)
    return distances, positions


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
