"""Translation-averaged products of spins: every pair by FFT, or every monomial that fits in a window."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import combinations, product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from ...core.blocks import blocks_holding
from ...core.compiled import Floats
from ...core.options import check_count
from ...core.threads import thread_map
from ..configurations import Lattice, Site, Spins, term_label
from .bits import Sums, pack, sum_products

Window = int | tuple[int, ...] | None

DEFAULT_WINDOW = 3
MAX_DEGREE = 16
MAX_PRODUCTS = 2_000_000
_BLOCK = 2**18
_EXACT_IN_FLOAT32 = 2**17  # cells up to which a single-precision FFT rounds to the right integer


def pair_sums(spins: Spins, lattice: Lattice) -> NDArray[Any]:
    """Σ_r s(a, r) s(b, r + Δ) for all sublattices a ≤ b, in the order of ``triu_indices``: samples × pairs × sides."""
    dtype = np.float32 if lattice.n_cells <= _EXACT_IN_FLOAT32 else np.float64
    axes = tuple(range(2, 2 + lattice.ndim))
    waves = fft.rfftn(spins.reshape(len(spins), -1, *lattice.sides).astype(dtype), axes=axes)
    if lattice.n_sublattices == 1:
        waves *= waves.conj()
    else:
        first, second = np.triu_indices(lattice.n_sublattices)
        waves = waves[:, first].conj() * waves[:, second]
    sums = fft.irfftn(waves, lattice.sides, axes=axes, overwrite_x=True)
    return np.rint(sums, out=sums)


def opposite(array: NDArray[Any], ndim: int) -> NDArray[Any]:
    """The array at −Δ, where Δ indexes its last ``ndim`` axes."""
    axes = tuple(range(-ndim, 0))
    return np.roll(np.flip(array, axes), 1, axes)


def pair_map(upper: Floats, lattice: Lattice) -> Floats:
    """Spread coefficients of `pair_sums` evenly over the two names of each pair, (a, b, Δ) and (b, a, −Δ)."""
    count = lattice.n_sublattices
    full = np.zeros((count, count, *lattice.sides))
    full[np.triu_indices(count)] = upper
    full = (full + opposite(full, lattice.ndim).swapaxes(0, 1)) / 2
    full[(range(count), range(count), *[0] * lattice.ndim)] = 0  # s² = 1 is a constant
    return full if len(lattice.shape) > lattice.ndim else full[0, 0]


class Basis(ABC):
    """A list of products of spins, no two of which are translations of each other."""

    lattice: Lattice
    scales: Floats  # what each average is multiplied by for the SVM
    _cost: int  # items of temporary memory per sample

    @property
    @abstractmethod
    def terms(self) -> list[tuple[Site, ...]]:
        """The sites of each product."""

    @abstractmethod
    def _fill(self, spins: Spins, out: Sums) -> None: ...

    @abstractmethod
    def pair_coefficients(self, coefficients: Floats) -> Floats:
        """The coefficients of the two-spin terms, laid out like one sample of `pair_sums`."""

    def __len__(self) -> int:
        return len(self.scales)

    @cached_property
    def labels(self) -> list[str]:
        return [term_label(sites) for sites in self.terms]

    def sums(self, spins: Spins, n_jobs: int | None) -> Sums:
        """Each product, summed over all translations: samples × terms."""
        out = np.empty((len(spins), len(self)), np.int32)
        thread_map(
            lambda block: self._fill(spins[block], out[block]), blocks_holding(len(spins), self._cost, _BLOCK), n_jobs
        )
        return out

    def averages(self, spins: Spins, n_jobs: int | None, progress: Callable[[int], object] | None) -> Floats:
        """Each product, averaged over all translations. ``progress`` is called with counts of finished samples."""
        out = np.empty((len(spins), len(self)))

        def fill(block: slice) -> None:
            sums = np.empty(out[block].shape, np.int32)
            self._fill(spins[block], sums)
            np.divide(sums, self.lattice.n_cells, out=out[block])

        done = None if progress is None else lambda block: progress(block.stop - block.start)
        thread_map(fill, blocks_holding(len(spins), self._cost, _BLOCK), n_jobs, done)
        return out


class PairBasis(Basis):
    """Each sublattice's mean, then the pairs at every distance, nearest first."""

    def __init__(self, lattice: Lattice) -> None:
        self.lattice = lattice
        self._cost = math.comb(lattice.n_sublattices + 1, 2) * lattice.n_cells
        if self._cost > 10 * MAX_PRODUCTS:
            raise ValueError(f"The shape {lattice.shape} has over {10 * MAX_PRODUCTS:,} pairs. Set a window")
        first, second = np.triu_indices(lattice.n_sublattices)
        own = np.arange(lattice.n_cells)
        mirror = opposite(own.reshape(lattice.sides), lattice.ndim).ravel()
        # Within a sublattice, Δ and −Δ name one pair and Δ = 0 names none.
        pair, cell = np.nonzero((first != second)[:, None] | ((own <= mirror) & (own > 0)))
        sides = np.array(lattice.sides)
        shifts = np.column_stack(np.unravel_index(cell, lattice.sides))
        shifts -= sides * (shifts > sides // 2)
        order = np.argsort((shifts**2).sum(axis=1), kind="stable")
        pair, cell = pair[order], cell[order]
        self._pairs = np.column_stack([first[pair], second[pair], shifts[order]])
        self._columns = pair * lattice.n_cells + cell
        # These scales make the features' dot product the translation average of (x·x′/N)², so that C means the same
        # for both methods.
        names = np.where((first == second)[pair] & (cell == mirror[cell]), 1.0, 2.0)
        weights = np.concatenate([np.ones(lattice.n_sublattices), names])
        self.scales = np.sqrt(weights * lattice.n_cells) / lattice.n_spins

    @cached_property
    def terms(self) -> list[tuple[Site, ...]]:
        site, origin = self.lattice.site, [0] * self.lattice.ndim
        means: list[tuple[Site, ...]] = [(site(a, origin),) for a in range(self.lattice.n_sublattices)]
        return means + [(site(a, origin), site(b, shift)) for a, b, *shift in self._pairs.tolist()]

    def _fill(self, spins: Spins, out: Sums) -> None:
        count = self.lattice.n_sublattices
        out[:, :count] = spins.reshape(len(spins), count, -1).sum(axis=2, dtype=np.int32)
        out[:, count:] = pair_sums(spins, self.lattice).reshape(len(spins), -1).take(self._columns, axis=1)

    def pair_coefficients(self, coefficients: Floats) -> Floats:
        upper = np.zeros(self._cost)
        upper[self._columns] = coefficients[self.lattice.n_sublattices :]
        return upper.reshape(-1, *self.lattice.sides)


class WindowBasis(Basis):
    """Every product of up to ``degree`` spins that fits in a window, by rising degree."""

    def __init__(self, lattice: Lattice, degree: int, window: tuple[int, ...]) -> None:
        self.lattice, self._window = lattice, window
        n_sites = lattice.n_sublattices * math.prod(window)
        degree = min(degree, n_sites)
        if any(sum(math.comb(n_sites, k + 1) for k in range(top + 1)) > MAX_PRODUCTS for top in range(degree)):
            raise ValueError(
                f"A window of {' × '.join(map(str, window))} cells holds {n_sites} spins, which have over "
                f"{MAX_PRODUCTS:,} products up to degree {degree}: too many for memory. Lower window or degree"
            )
        self._sites = np.array(list(product(range(lattice.n_sublattices), *map(range, window))))
        by_degree = [self._distinct_products(order) for order in range(1, degree + 1)]
        width = max(4, degree)
        padded = [np.pad(rows, ((0, 0), (0, width - rows.shape[1])), constant_values=n_sites) for rows in by_degree]
        self._products = np.concatenate(padded)
        self.scales = np.ones(len(self._products))
        self._cost = max(len(self), n_sites * lattice.n_cells // 8)

    def _distinct_products(self, order: int) -> NDArray[np.int64]:
        """One product of ``order`` window sites for each class under the lattice's translations."""
        sublattices, cells = self._sites[:, 0], self._sites[:, 1:]
        rows: NDArray[Any] = np.fromiter(combinations(range(len(cells)), order), np.dtype((np.int64, (order,))))
        rows = rows[~cells[rows].min(axis=1).any(axis=1)]  # pushed against the window's lower faces
        if all(2 * width - 1 <= side for width, side in zip(self._window, self.lattice.sides, strict=True)):
            return rows
        # On a small lattice, products also meet round the boundary. Name each by its least view from one of its sites.
        least = np.full(rows.shape, self.lattice.n_spins)
        for anchor in range(order):
            shifts = np.moveaxis(cells[rows] - cells[rows[:, anchor, None]], 2, 0)
            cell = np.ravel_multi_index(tuple(shifts), self.lattice.sides, mode="wrap")
            view = np.sort(sublattices[rows] * self.lattice.n_cells + cell, axis=1)
            lower = (view - least)[np.arange(len(rows)), (view != least).argmax(axis=1)] < 0
            least[lower] = view[lower]
        compact_first = np.argsort(cells[rows].max(axis=1).sum(axis=1), kind="stable")
        return rows[np.sort(compact_first[np.unique(least[compact_first], axis=0, return_index=True)[1]])]

    @cached_property
    def terms(self) -> list[tuple[Site, ...]]:
        sites = [self.lattice.site(sublattice, cell) for sublattice, *cell in self._sites.tolist()]
        return [tuple(sites[index] for index in row if index < len(sites)) for row in self._products.tolist()]

    def _fill(self, spins: Spins, out: Sums) -> None:
        lattice = self.lattice
        axes = tuple(range(2, 2 + lattice.ndim))
        wrapped = spins.reshape(len(spins), -1, *lattice.sides)
        for axis, width in zip(axes, self._window, strict=True):
            wrapped = np.concatenate([wrapped, wrapped[(slice(None),) * axis + (slice(width - 1),)]], axis)
        shifted = sliding_window_view(wrapped, lattice.sides, axes)  # type: ignore[call-overload]
        planes = pack(shifted.reshape(len(spins), len(self._sites), lattice.n_cells))
        sum_products(np.concatenate([planes, np.zeros_like(planes[:, :1])], 1), self._products, lattice.n_cells, out)

    def pair_coefficients(self, coefficients: Floats) -> Floats:
        count = self.lattice.n_sublattices
        pairs = (self._products < len(self._sites)).sum(axis=1) == 2
        first, second = self._sites[self._products[pairs, 0]], self._sites[self._products[pairs, 1]]
        full = np.zeros((count, count, *self.lattice.sides))
        full[(first[:, 0], second[:, 0], *(second - first)[:, 1:].T)] = coefficients[pairs]
        return full[np.triu_indices(count)]


def make_basis(lattice: Lattice, degree: int, window: Window) -> Basis:
    """The basis for these options. Without a window, pairs span the lattice and higher degrees span three cells."""
    check_count("degree", degree, MAX_DEGREE)
    if window is None and degree == 2:
        return _pair_basis(lattice)
    if window is None:
        window = DEFAULT_WINDOW
    widths = tuple(window) if isinstance(window, tuple | list) else (window,) * lattice.ndim
    if len(widths) != lattice.ndim:
        raise ValueError(f"window={window!r} must have one length for each of the lattice's {lattice.ndim} axes")
    for width in widths:
        check_count("window", width, MAX_PRODUCTS)
    return _window_basis(lattice, int(degree), tuple(map(min, map(int, widths), lattice.sides)))


_pair_basis = lru_cache(maxsize=4)(PairBasis)
_window_basis = lru_cache(maxsize=4)(WindowBasis)
