"""Structures whose site features have been computed, for use in several fits and predictions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...core.compiled import Floats, Ints
from ...geometry.batch import Batch
from .copies import near_copies
from .graphs import Graphs


@dataclass
class Description:
    """What an estimator's ``describe`` returns. Its other methods take it in place of ``X``.

    Attributes:
        columns: The further columns, if there are any.
        ids: Each row's label: the index of ``X``, or else its position.
        table, unrelaxed: The element properties and the option that the features were computed with.
    """

    batch: Batch
    graphs: Graphs
    columns: pd.DataFrame | None
    ids: pd.Index
    table: Floats
    unrelaxed: bool

    def __len__(self) -> int:
        return len(self.batch)

    def take(self, rows: ArrayLike) -> "Description":
        """A copy of some rows, given by position or by a mask."""
        at = np.arange(len(self))[np.asarray(rows) if np.size(rows) else slice(0)]
        columns = None if self.columns is None else self.columns.iloc[at]
        return Description(self.batch.take(at), self.graphs.take(at), columns, self.ids[at], self.table, self.unrelaxed)

    def copy_groups(self) -> Ints:
        """A number for each row, which copies, supercells and near-copies of one structure share."""
        return near_copies(self.graphs)
