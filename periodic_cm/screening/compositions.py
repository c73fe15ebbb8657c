"""Compositions as one sparse table of atomic fractions: a row for each, and the column Z − 1 for each element."""

from collections.abc import Iterable
from itertools import count
from typing import TypeAlias

import numpy as np
from pymatgen.core import Composition, Element
from scipy import sparse

from ..descriptors.sites.elements import ELEMENTS
from ..geometry.batch import Batch

Compositions: TypeAlias = Batch | sparse.csr_array | Iterable[str | Composition]

SYMBOLS = [Element.from_Z(z).symbol for z in range(1, ELEMENTS + 1)]


def batch_amounts(batch: Batch) -> sparse.coo_array:
    """The atoms of each element in each row's cell, counting occupancy."""
    rows, ordered = np.repeat(np.arange(len(batch)), batch.sizes), np.ones(len(batch.charges), bool)
    ordered[list(batch.mixtures)] = False
    mixed = np.reshape([(rows[site], *pair) for site, pairs in batch.mixtures.items() for pair in pairs], (-1, 3))
    places = np.r_[rows[ordered], mixed[:, 0]].astype(int), np.r_[batch.charges[ordered], mixed[:, 1]].astype(int) - 1
    return sparse.coo_array((np.r_[np.ones(ordered.sum()), mixed[:, 2]], places), (len(batch), ELEMENTS))


def _parse(formula: str | Composition, row: int) -> list[tuple[int, float]]:
    try:
        amounts = [(element.Z - 1, amount) for element, amount in Composition(formula, strict=True).items()]
    except (ValueError, TypeError, AttributeError):
        amounts = []
    if not amounts or not all(0 < amount < np.inf for _, amount in amounts):
        raise ValueError(f"row {row} has {str(formula)[:60]!r}, which is not a formula such as SrTiO3 or Ca(OH)2")
    return amounts


def formula_amounts(formulas: Iterable[str | Composition], places: Iterable[int] | None = None) -> sparse.coo_array:
    """The atoms of each element in each formula. ``places`` are the rows' numbers in errors."""
    parsed = list(map(_parse, [formulas] if isinstance(formulas, str) else formulas, places or count()))
    rows = np.repeat(np.arange(len(parsed)), np.array([len(pairs) for pairs in parsed], int))
    columns, amounts = np.reshape([pair for pairs in parsed for pair in pairs], (-1, 2)).T
    return sparse.coo_array((amounts, (rows, columns.astype(int))), (len(parsed), ELEMENTS))


def atomic_fractions(compositions: Compositions) -> sparse.csr_array:
    """The fractions of formulas, of a batch's rows, or of a sparse table of amounts. A batch's bad row is empty."""
    if isinstance(compositions, Batch):
        table = sparse.csr_array(batch_amounts(compositions))
    elif sparse.issparse(compositions):
        table = sparse.csr_array(compositions, dtype=float, copy=True)
    else:
        table = sparse.csr_array(formula_amounts(compositions))
    table.sum_duplicates()
    table.eliminate_zeros()
    table.data /= np.repeat(table.sum(axis=1), np.diff(table.indptr))
    return table
