"""Rough versions of relaxed crystals, such as a user would have before running DFT.

A *guess* is a crystal's elements in the geometry of another training crystal of the same structure type. A crystal
that has no such donor, and some that have, get a strained and rattled copy too.
"""

import logging
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.compiled import Floats, Ints
from ...descriptors.sites.elements import ELECTRONEGATIVITY
from ...descriptors.sites.features import LABELS
from ...geometry.batch import Batch
from .graphs import Graphs
from .sites import GROUP_OF, STEP, elements_of

DONORS = 2
_CANDIDATES = 24
# Å: the tolerance of the symmetry search. Larger cells than this many sites seldom share a structure type.
_SYMMETRY_TOLERANCE, _LARGEST = 0.05, 200
# Two crystals of one symmetry are of one type if each element's bond orders and coordination are this close, in rms.
SAME_TYPE = 0.55
_SHAPE = np.flatnonzero((GROUP_OF == "angular") | np.isin(LABELS, ["coordination"]))
# The ranges of a rattled copy's displacements along each axis, as a share of the scale of its bonds, and its strain.
RATTLE, STRAIN = (0.005, 0.07), 0.04
# A rattled copy has no equivalent sites, so it is dear. One of this many sites is made for half of the crystals.
_RATTLED_SITES = 16


def _ranked(numbers: Ints, table: Floats) -> Ints:
    """The distinct atomic numbers, by rising electronegativity."""
    distinct = np.unique(numbers)
    return distinct[np.argsort(table[distinct - 1, ELECTRONEGATIVITY], kind="stable")]


def _symmetry_key(lattice: Floats, positions: Floats, ranks: Ints) -> Any:
    """The space group, and the site symmetry of each element's orbits; or None."""
    import moyopy  # Only this kind of training needs it.

    logging.getLogger("moyo").setLevel(logging.ERROR)  # It warns of every supercell.
    cell = moyopy.Cell(lattice.tolist(), np.linalg.solve(lattice.T, positions.T).T.tolist(), ranks.tolist())
    try:
        found = moyopy.MoyoDataset(cell, symprec=_SYMMETRY_TOLERANCE)
    except ValueError:
        return None
    symbols, (orbits, counts) = found.site_symmetry_symbols, np.unique(found.orbits, return_counts=True)
    counts //= np.gcd.reduce(counts)
    return found.number, tuple(sorted((int(ranks[i]), symbols[i], int(n)) for i, n in zip(orbits, counts, strict=True)))


def _shape(graphs: Graphs, row: int, elements: Ints) -> Floats:
    sites = slice(graphs.offsets[row], graphs.offsets[row + 1])
    weights = (elements_of(graphs.features[sites]) + 1 == elements[:, None]) * graphs.weights[sites]
    return (weights @ graphs.features[sites][:, _SHAPE] / weights.sum(axis=1, keepdims=True)).ravel() * STEP


def substituted(batch: Batch, graphs: Graphs, table: Floats, rng: np.random.Generator) -> tuple[Batch, Ints]:
    """Guesses, and the row that each is a guess of."""
    usable = batch.periodic & (batch.sizes <= _LARGEST)
    usable[np.searchsorted(batch.offsets, list(batch.mixtures), side="right") - 1] = False
    families, elements, ranks = defaultdict(list), {}, {}
    for row in np.flatnonzero(usable).tolist():
        sites = slice(batch.offsets[row], batch.offsets[row + 1])
        numbers = batch.charges[sites].astype(np.int64)
        elements[row] = _ranked(numbers, table)
        ranks[row] = (numbers[:, None] == elements[row]).argmax(axis=1)
        families[_symmetry_key(batch.lattices[row], batch.positions[sites], ranks[row])].append(row)
    pairs = []
    for rows in (np.array(rows) for key, rows in families.items() if key is not None and len(rows) > 1):
        shapes = np.array([_shape(graphs, row, elements[row]) for row in rows.tolist()])
        for own, row in enumerate(rows.tolist()):
            others = rng.choice(len(rows), min(len(rows), _CANDIDATES), replace=False)
            alike = rows[others[np.sqrt(((shapes[others] - shapes[own]) ** 2).mean(axis=1)) < SAME_TYPE]].tolist()
            donors = [donor for donor in alike if (elements[donor] != elements[row]).any()]
            pairs += [(row, donor) for donor in donors[:DONORS]]
    origins, donors_rows = np.array(pairs, np.int64).reshape(-1, 2).T
    charges = np.concatenate([np.empty(0), *(elements[row][ranks[donor]] for row, donor in pairs)])
    return replace(batch.take(donors_rows), charges=charges), origins


def rattled(batch: Batch, lengths: Floats, rng: np.random.Generator) -> Batch:
    """Copies with a random strain and random displacements. ``lengths`` is each row's typical bond length."""
    strains = rng.normal(size=(len(batch), 3, 3)) * rng.uniform(0, STRAIN, (len(batch), 1, 1))
    maps = np.eye(3) + (strains + strains.mT) / 2 * batch.periodic[:, None, None]
    sizes = np.repeat(lengths * RATTLE[0] * (RATTLE[1] / RATTLE[0]) ** rng.random(len(batch)), batch.sizes)
    moved = batch.positions + sizes[:, None] * rng.normal(size=batch.positions.shape)
    positions = np.einsum("sx,sxy->sy", moved, np.repeat(maps, batch.sizes, axis=0))
    return replace(batch, lattices=batch.lattices @ maps, positions=positions)


def rough_versions(batch: Batch, graphs: Graphs, table: Floats, rng: np.random.Generator) -> tuple[Batch, Ints]:
    """Guesses and rattled copies, and the row that each stands for."""
    guesses, origins = substituted(batch, graphs, table, rng)
    chances = np.where(np.isin(np.arange(len(batch)), origins), 0.5, 1) * _RATTLED_SITES / batch.sizes
    rows = np.flatnonzero(rng.random(len(batch)) < np.maximum(chances, 500 / len(batch)))
    # Bonds to hydrogen are short, so each row's atoms move in proportion to its shortest bonds.
    nearest = 2.3 * np.exp(graphs.features[:, LABELS.index("nearest distance")] * STEP / 3)
    lengths = np.minimum.reduceat(nearest, graphs.offsets[:-1]) * np.exp(graphs.log_scales)
    copies = rattled(batch.take(rows), 1.15 * lengths[rows], rng)
    return Batch.concatenate([guesses, copies]), np.r_[origins, rows]
