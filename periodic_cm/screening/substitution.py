"""Candidates made by replacing the elements of prototypes."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..core.blocks import blocks_holding
from ..core.compiled import Ints
from ..geometry.batch import Batch, Mixture
from .compositions import SYMBOLS, atomic_fractions

MAX_COMBINATIONS = 100_000_000
BLOCK_SITES = 100_000

_NUMBERS = {symbol.lower(): z for z, symbol in enumerate(SYMBOLS, 1)}


def _number(symbol: str, option: str) -> int:
    if symbol.lower() not in _NUMBERS:
        raise ValueError(f"{symbol[:20]!r} in the substitution {option[:80]!r} is not the symbol of an element")
    return _NUMBERS[symbol.lower()]


def parse_substitutions(options: str | Iterable[str]) -> dict[int, list[int]]:
    """Read options such as ``"Sr=Ca,Ba"`` as atomic numbers. Options for one element add up, and repeats count once."""
    rules: dict[int, list[int]] = {}
    for option in [options] if isinstance(options, str) else options:
        sides = [re.findall(r"[^\s,;]+", side) for side in option.split("=")]
        if len(sides) != 2 or len(sides[0]) != 1 or not sides[1]:
            raise ValueError(f"a substitution names one element and its replacements, as Sr=Ca,Ba; not {option[:80]!r}")
        old, new = _number(sides[0][0], option), [_number(symbol, option) for symbol in sides[1]]
        rules[old] = list(dict.fromkeys(rules.get(old, []) + new))
    return rules


def _replaced(mixture: Mixture, replacements: dict[int, int]) -> Mixture:
    occupancies: dict[int, float] = {}
    for old, occupancy in mixture:
        new = replacements.get(old, old)
        occupancies[new] = occupancies.get(new, 0.0) + occupancy
    return tuple(occupancies.items())


class Substitutions:
    """Every combination of replacements on each prototype, as a sequence whose rows are made on demand.

    All replacements happen at once, so ``Sr=Ti`` with ``Ti=Sr`` swaps the two. An element stays only where it is among
    its own replacements. A prototype that is a bad row, or holds none of the elements, gives one row: itself. Rows run
    through the prototypes in order, the last option changing fastest. Cells and positions are the prototypes'.

    Args:
        prototypes: The structures.
        sources: A label for each prototype. A candidate's is that label and its replacements: ``a.cif Sr=Ca Ti=Zr``.
        options: Texts such as ``"Sr=Ca,Ba"``.
    """

    def __init__(self, prototypes: Batch, sources: Sequence[str], options: str | Iterable[str]) -> None:
        if len(sources) != len(prototypes):
            raise ValueError(f"there are {len(sources)} sources for {len(prototypes)} prototypes")
        self._prototypes, self._sources = prototypes, np.array(sources, object)
        self._rules = parse_substitutions(options)
        self._holds = atomic_fractions(prototypes)[:, [z - 1 for z in self._rules]].toarray() > 0
        if absent := [SYMBOLS[z - 1] for z, held in zip(self._rules, self._holds.T, strict=True) if not held.any()]:
            raise ValueError(f"no prototype holds {', '.join(absent)}: name the element to replace first, as Sr=Ca,Ba")
        self._choices = np.where(self._holds, np.array([len(new) for new in self._rules.values()], int), 1)
        counts = [math.prod(row) for row in self._choices.tolist()]  # Python's integers cannot overflow.
        if sum(counts) > MAX_COMBINATIONS:
            raise ValueError(
                f"the substitutions give {sum(counts):,} combinations, above the limit of {MAX_COMBINATIONS:,}: "
                "list fewer elements, or screen the prototypes in several runs"
            )
        self._starts = np.cumsum([0, *counts])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def parents(self, rows: Ints) -> Ints:
        """The positions of some candidates' prototypes."""
        return np.searchsorted(self._starts, rows, side="right") - 1

    def block(self, start: int, stop: int) -> tuple[Batch, list[str]]:
        """Make the candidates ``start:stop``, and their sources."""
        rows = np.arange(*slice(start, stop).indices(len(self)))
        parents = self.parents(rows)
        batch, remainders = self._prototypes.take(parents), rows - self._starts[parents]
        owners, original = np.repeat(np.arange(len(rows)), batch.sizes), batch.charges.copy()
        labels, chosen = np.full(len(rows), "", object), {}
        for rule, (old, new) in reversed(list(enumerate(self._rules.items()))):
            remainders, picks = np.divmod(remainders, self._choices[parents, rule])
            chosen[old], sites = np.array(new)[picks], original == old
            batch.charges[sites] = chosen[old][owners[sites]]
            texts = np.array(["", *(f" {SYMBOLS[old - 1]}={SYMBOLS[z - 1]}" for z in new)], object)
            labels = texts[(picks + 1) * self._holds[parents, rule]] + labels
        for site, mixture in list(batch.mixtures.items()):
            mixture = _replaced(mixture, {old: int(new[owners[site]]) for old, new in chosen.items()})
            batch.mixtures[site], batch.charges[site] = mixture, sum(z * occupancy for z, occupancy in mixture)
            if len(mixture) == 1 and math.isclose(mixture[0][1], 1):
                batch.charges[site] = batch.mixtures.pop(site)[0][0]
        return batch, (self._sources[parents] + labels).tolist()

    def ranges(self, sites: int = BLOCK_SITES) -> list[tuple[int, int]]:
        """Cut the candidates into ranges for ``block``, each with at most ``sites`` sites or else one row."""
        largest = int(self._prototypes.sizes.max(initial=1))
        return [(part.start, part.stop) for part in blocks_holding(len(self), largest, sites)]

    def blocks(self, sites: int = BLOCK_SITES) -> Iterator[tuple[Batch, list[str]]]:
        """Make all the candidates and their sources, a block at a time."""
        return (self.block(start, stop) for start, stop in self.ranges(sites))
