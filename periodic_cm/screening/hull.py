"""The convex hull of formation energies, over all elements at once."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from ..core.compiled import Floats
from ..descriptors.sites.elements import ELEMENTS
from ..geometry.batch import Batch
from .compositions import SYMBOLS, Compositions, atomic_fractions
from .envelope import Envelope, by_element_count, distinct_rows

MAX_ENTRIES = 2_000_000
# In eV/atom: no formation energy is this large, and an entry this close to the hull is on it.
MAX_ENERGY, ON_HULL = 100.0, 1e-9


def _checked_energies(energies: ArrayLike, fractions: sparse.csr_array) -> Floats:
    values = np.asarray(energies, float)
    if values.shape != fractions.shape[:1] or not len(values):
        raise ValueError(f"a hull needs one energy for each of its entries, not {values.size} for {fractions.shape[0]}")
    if len(bad := np.flatnonzero(~(np.abs(values) <= MAX_ENERGY))):
        raise ValueError(f"row {bad[0]} has the formation energy {values[bad[0]]:g} eV/atom: drop or correct such rows")
    return values


class Hull:
    """The lowest formation energy per atom that any mixture of a table's entries has, at each composition.

    Every element that the table holds, pure or in a compound, is at zero unless a pure entry is lower.

    Args:
        compositions: Formulas, or a batch of structures.
        energies: Their formation energies, in eV/atom.

    Attributes:
        elements: The symbols of the table's elements.
    """

    def __init__(self, compositions: Compositions, energies: ArrayLike) -> None:
        if np.size(energies) > MAX_ENTRIES:
            raise ValueError(f"the hull's table has {np.size(energies):,} rows, above the limit of {MAX_ENTRIES:,}")
        if isinstance(compositions, Batch) and compositions.errors:
            row = min(compositions.errors)
            raise ValueError(f"row {row} of the hull's table cannot be used: {compositions.errors[row]}")
        fractions = atomic_fractions(compositions)
        self._hold(fractions, _checked_energies(energies, fractions))
        self._reduced = False

    def _hold(self, fractions: sparse.csr_array, energies: Floats) -> None:
        """Keep the elements' energies, and the lowest entry of each composition if it is below them."""
        self._known, self._references = np.bincount(fractions.indices, minlength=ELEMENTS) > 0, np.zeros(ELEMENTS)
        lowest = [np.empty(0, int)]
        for rows, elements, shares in by_element_count(fractions):
            if elements.shape[1] == 1:
                np.minimum.at(self._references, elements[:, 0], energies[rows])
            else:
                order = np.argsort(energies[rows], kind="stable")
                lowest.append(rows[order[distinct_rows(np.hstack([elements, shares])[order])[0]]])
        relative, kept = energies - fractions @ self._references, np.sort(np.concatenate(lowest))
        kept = kept[relative[kept] < 0]
        self._fractions, self._energies = fractions[kept], relative[kept]
        self._envelope = Envelope(self._fractions, self._energies)
        self.elements = [SYMBOLS[column] for column in np.flatnonzero(self._known)]

    def reduce(self) -> Self:
        """Drop the entries that are above the hull. No energy changes, but many later queries are quicker."""
        if not self._reduced:
            kept = np.zeros(len(self._energies), bool)
            # A compound competes only with those of as many elements, and with the stable ones of fewer.
            for rows, elements, shares in by_element_count(self._fractions):
                kept[rows] = True
                envelope = Envelope(self._fractions[kept], self._energies[kept])
                kept[rows] = self._energies[rows] <= envelope.energies(elements, shares) + ON_HULL
            self._fractions, self._energies = self._fractions[kept], self._energies[kept]
            self._envelope, self._reduced = Envelope(self._fractions, self._energies), True
        return self

    def bad_rows(self, compositions: Compositions) -> dict[int, str]:
        """Return the reason for each composition, by position, that holds an element which the hull lacks."""
        fractions, errors = atomic_fractions(compositions), {}
        for row in np.flatnonzero(fractions @ ~self._known).tolist():
            columns = fractions.indices[fractions.indptr[row] : fractions.indptr[row + 1]]
            lacking = ", ".join(SYMBOLS[column] for column in columns if not self._known[column])
            errors[row] = f"the hull has no entry with {lacking}. Use a hull whose table has such entries."
        return errors

    def energy(self, compositions: Compositions) -> Floats:
        """Return the hull's energy at each composition, in eV/atom; NaN for a batch's bad rows."""
        fractions = atomic_fractions(compositions)
        if errors := self.bad_rows(fractions):
            raise ValueError(f"row {min(errors)}: {errors[min(errors)]}")
        energies, references = np.full(fractions.shape[0], np.nan), fractions @ self._references
        for rows, elements, shares in by_element_count(fractions):
            energies[rows] = references[rows] + self._envelope.energies(elements, shares)
        return energies

    def e_above_hull(self, compositions: Compositions, energies: ArrayLike) -> Floats:
        """Return the formation energies less the hull's, which is negative for a candidate below the hull."""
        return np.asarray(energies, float) - self.energy(compositions)

    def to_arrays(self) -> tuple[NDArray[np.int8], Floats]:
        """Return the stable entries, the pure elements first, as two arrays with a row for each.

        The first holds atomic numbers, padded with zeros. The second holds their fractions, and last the energy.
        """
        self.reduce()
        pure = sparse.eye_array(ELEMENTS, format="csr")[self._known]
        fractions = sparse.vstack([pure, self._fractions], format="csr")
        shape = fractions.shape[0], np.diff(fractions.indptr).max()
        numbers, values = np.zeros(shape, np.int8), np.zeros((shape[0], shape[1] + 1))
        for rows, elements, shares in by_element_count(fractions):
            numbers[rows, : elements.shape[1]], values[rows, : elements.shape[1]] = elements + 1, shares
        values[:, -1] = np.r_[np.zeros(pure.shape[0]), self._energies] + fractions @ self._references
        return numbers, values

    @classmethod
    def from_arrays(cls, numbers: NDArray[np.integer], values: Floats) -> Self:
        """Rebuild the hull that ``to_arrays`` described."""
        fits = numbers.ndim == 2 and numbers.size and values.shape == (len(numbers), numbers.shape[1] + 1)
        if not (fits and np.array_equal(numbers > 0, values[:, :-1] > 0) and numbers.max() <= ELEMENTS):
            raise ValueError("the arrays do not describe a hull")
        rows, places = np.nonzero(numbers > 0)
        amounts = sparse.csr_array((values[rows, places], (rows, numbers[rows, places] - 1)), (len(numbers), ELEMENTS))
        hull = cls(amounts, values[:, -1])
        hull._reduced = True
        return hull
