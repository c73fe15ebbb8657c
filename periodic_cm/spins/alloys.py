"""A binary alloy's supercell as an array of spins.

Distances here are taken in a box with the supercell's edge lengths and right angles, where periodic searches are cheap.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pymatgen.core import Element
from pymatgen.core.periodic_table import get_el_sp
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..core.compiled import Floats, Ints
from ..core.errors import StructureError
from ..featurizers.columns import as_entries, describe_errors
from ..geometry.batch import Batch
from ..geometry.objects import is_structure, read_batch
from .configurations import Spins

TOLERANCE = 0.2  # how far an atom may be from its ideal site, as a fraction of the distance between neighbours
_GRID = 24  # offsets are ordered on this grid, so that noise cannot reorder sites at halves, thirds or quarters
_BELOW_ORIGIN = 0.05  # of a cell: a site that noise has moved this far below 0 is not wrapped round to 1


class AlloySpins(TransformerMixin, BaseEstimator):
    """Turn supercells of a binary alloy into arrays of ±1, for `SpinCorrelations` and `OrderParameterSVC`.

    ``fit`` finds the smallest cell that tiles the first structure along its own axes, ignoring which element is where.
    Each structure then becomes an array of the shape ``repeats_``, with a first axis of sublattices if that cell has
    several sites. Site order, strain, a shift of origin and small displacements do not matter.

    Args:
        species: The elements that become +1 and −1. Others are ignored, such as the oxygen of a mixed oxide. ``None``:
            the structures must hold two elements, and the heavier is +1.

    Attributes:
        species_: The symbols of +1 and −1.
        repeats_: The number of cells along each axis.
        offsets_: Each sublattice's fractional position in one cell.
    """

    def __init__(self, species: Sequence[str] | None = None) -> None:
        self.species = species

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the two species and the parent lattice from pymatgen Structures or ``ase.Atoms``."""
        self._learn(_read(X), X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Spins:
        """``fit`` and ``transform``, reading the structures once."""
        batch = _read(X)
        self._learn(batch, X)
        return self._convert(batch, X)

    def transform(self, X: Any) -> Spins:
        """Return one configuration for each structure."""
        check_is_fitted(self)
        return self._convert(_read(X), X)

    def _learn(self, batch: Batch, X: Any) -> None:
        present = [Element.from_Z(int(z)).symbol for z in np.unique(batch.charges)[::-1]]
        if self.species is None and len(present) != 2:
            raise StructureError(
                f"A binary alloy has two elements, but these structures hold {', '.join(present)}. "
                "Name the two that become +1 and −1, as in species=('Au', 'Cu')."
            )
        named = present if self.species is None else self.species
        species = () if isinstance(named, str) else tuple(get_el_sp(name).symbol for name in named)
        if len(species) != 2 or species[0] == species[1]:
            raise ValueError(f"species must be two different elements, such as ('Au', 'Cu'), not {self.species!r}")
        if set(species) - set(present) and set(present) - set(species):
            raise StructureError(f"species={self.species!r}, but the structures hold {', '.join(present)}. Name those.")
        try:
            fractions, lengths, _ = _alloy_sites(batch, 0, species)
            self.repeats_, self.offsets_, self._reach = _parent_lattice(fractions, lengths)
        except StructureError as error:
            raise StructureError(describe_errors({0: str(error)}, X)) from None
        self.species_, self._cell = species, lengths / self.repeats_

    def _convert(self, batch: Batch, X: Any) -> Spins:
        spins = np.empty((len(batch), len(self.offsets_), *self.repeats_), np.int8)
        for row, out in enumerate(spins):
            try:
                fractions, _, signs = _alloy_sites(batch, row, self.species_)
                if len(signs) != out.size:
                    raise StructureError(
                        f"it has {len(signs)} sites of {' and '.join(self.species_)}, but the lattice has {out.size}. "
                        "Use supercells of one size, without vacancies or further elements."
                    )
                out.flat[self._places(fractions * self.repeats_)] = signs
            except StructureError as error:
                raise StructureError(describe_errors({row: str(error)}, X)) from None
        return spins if len(self.offsets_) > 1 else spins[:, 0]

    def _places(self, positions: Floats) -> Ints:
        """The flat index of each atom's site, from positions in units of one cell."""
        tree = KDTree(_wrap(self.offsets_, self._cell), boxsize=self._cell)
        # The origin may have moved. Try it as it is, then with the first atom on each sublattice.
        for shift in [np.zeros(3), *_nearest_image(positions[0] - self.offsets_)]:
            for _ in range(2):
                sublattices = tree.query(_wrap(positions - shift, self._cell))[1]
                cells = positions - shift - self.offsets_[sublattices]
                residuals = _nearest_image(cells)
                shift = shift + residuals.mean(axis=0)
            index = (sublattices, *np.rint(cells).astype(int).T)
            places = np.ravel_multi_index(index, (len(self.offsets_), *self.repeats_), mode="wrap")
            if np.linalg.norm(residuals * self._cell, axis=1).max() <= self._reach and np.bincount(places).max() == 1:
                return np.asarray(places)
        raise StructureError(
            f"its atoms are not within {self._reach:.2f} Å of the sites of a {' × '.join(map(str, self.repeats_))} "
            "supercell like the first one fitted. Use one supercell throughout, and positions nearer the ideal ones."
        )


def spins_from_alloy(structures: Any, species: Sequence[str] | None = None) -> Spins:
    """The array of ±1 for one supercell of a binary alloy, or a stack of them for several. See `AlloySpins`."""
    if is_structure(structures):
        return AlloySpins(species).fit_transform([structures])[0]
    return AlloySpins(species).fit_transform(structures)


def _read(X: Any) -> Batch:
    batch = read_batch(as_entries(X), "average", need_lattice=True)
    rows = np.searchsorted(batch.offsets, list(batch.mixtures), side="right") - 1
    errors = dict.fromkeys(rows.tolist(), "it has partial occupancies. Put one element on each site.") | batch.errors
    if errors:
        raise StructureError(describe_errors(errors, X))
    if not len(batch):
        raise ValueError("There are no structures: the input is empty.")
    return batch


def _alloy_sites(batch: Batch, row: int, species: tuple[str, ...]) -> tuple[Floats, Floats, Spins]:
    """One structure's fractional coordinates, edge lengths and spins, for the sites of the two species."""
    part = batch.part(row, row + 1)
    up, down = (part.charges == Element(symbol).Z for symbol in species)
    if not (up | down).any():
        raise StructureError(f"it holds neither {' nor '.join(species)}. Drop it, or name other species.")
    fractions = part.positions[up | down] @ np.linalg.inv(part.lattices[0])
    return fractions, np.linalg.norm(part.lattices[0], axis=1), np.where(up, 1, -1)[up | down].astype(np.int8)


def _nearest_image(fractions: Floats) -> Floats:
    return fractions - np.rint(fractions)


def _wrap(fractions: Floats, box: Floats) -> Floats:
    return (fractions % 1 * box) % box  # the second wrap catches −1e-17 % 1, which is 1


def _parent_lattice(fractions: Floats, lengths: Floats) -> tuple[tuple[int, ...], Floats, float]:
    """The cells along each axis, the sites' offsets in one cell, and how far atoms may stray from them, in Å."""
    points = _wrap(fractions, lengths)
    spacing = min(np.median(KDTree(points, boxsize=lengths).query(points, [2])[0]), lengths.min())
    # Displacements shorten the nearest distances, and two atoms can stray in opposite directions.
    spread = 2.2 * TOLERANCE * spacing

    def tiles(axis: int, count: int) -> bool:
        """Whether folding the axis ``count`` times piles the atoms up in stacks of that many."""
        folds = np.where(np.arange(3) == axis, count, 1)
        folded = _wrap(fractions * folds, lengths / folds)
        tree = KDTree(folded, boxsize=lengths / folds)
        return all(
            (tree.query_ball_point(some, spread, return_length=True) == count).all() for some in (folded[:8], folded)
        )

    repeats = []
    for axis, length in enumerate(lengths):
        counts = range(int(length / (0.9 * spacing)), 1, -1)
        repeats.append(next((count for count in counts if len(points) % count == 0 and tiles(axis, count)), 1))
    if max(repeats) == 1:
        raise StructureError(
            "no smaller cell tiles it, so it is not a supercell of a lattice. Make a supercell, with no vacancies and "
            f"with atoms within {TOLERANCE:.0%} of the neighbour distance from their ideal sites."
        )
    cell, left, offsets = lengths / repeats, fractions * repeats, []
    while len(left):
        shifts = _nearest_image(left - left[0])
        stack = np.linalg.norm(shifts * cell, axis=1) <= spread * 1.2
        offsets.append((left[0] + shifts[stack].mean(axis=0) + _BELOW_ORIGIN) % 1 - _BELOW_ORIGIN)
        left = left[~stack]
    order = np.lexsort(np.rint(np.array(offsets) * _GRID).T[::-1])
    return tuple(repeats), np.array(offsets)[order], float(spread * 0.6)
