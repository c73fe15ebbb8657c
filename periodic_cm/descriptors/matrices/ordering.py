"""The canonical order of sites, and the canonical variant of a matrix.

Sorting by row norm leaves symmetric sites tied, and rounding then decides their order. Here the order grows one site
at a time, and all partial orders that are tied so far are carried along. The next site is the one of largest norm,
then of largest diagonal entry, then of largest entry with the first site, with the second, and so on, where values
within a tolerance of the best count as tied. The orders that survive to the end give the same matrix up to that
tolerance; a fixed linear function of the entries picks one of them. No step looks at the input's order, so the result
does not depend on it.
"""

import math

import numpy as np

from ...core.compiled import Floats, Ints, kernel

# Squared norms tie within this share of the row's squared off-diagonal norm; the diagonal carries no rounding.
NORM_TOLERANCE = 5e-3
# Entries tie within this share of their size plus twice their row's typical size.
ENTRY_TOLERANCE = 1e-2

_index = np.uint64  # An unsigned index spares the check for negative ones.

# Columns of the table of rows.
_NORM, _NORM_REACH, _TYPICAL = range(3)

# Weights with no rational relations, so that different matrices get different scores.
_WEIGHTS = 0.5 + np.sqrt(np.arange(2, 1023) * math.pi) % 1


@kernel
def _describe_rows(matrices: Floats, square: bool) -> Floats:
    """For each variant and row: its squared norm, the largest squared norm that it ties with, its typical entry."""
    variants, n, columns = matrices.shape
    rows = np.empty((variants, n, 3))
    for v in range(variants):
        for i in range(n):
            diagonal = i if square else 0
            rest = 0.0
            for j in range(columns):
                rest += matrices[v, i, j] ** 2 if j != diagonal else 0.0
            norm = rest + matrices[v, i, diagonal] ** 2
            rows[v, i, _NORM], rows[v, i, _NORM_REACH] = norm, norm * (1 + 1e-11) + NORM_TOLERANCE * rest
            rows[v, i, _TYPICAL] = math.sqrt(rest / columns)
    return rows


@kernel
def _keep_largest(matrices: Floats, rows: Floats, tied: Ints, count: int, columns: Ints, length: int) -> int:
    """Keep the candidates (variant, site, parent) that tie for largest in each of ``columns[parent, :length]``."""
    for step in range(length):
        if count == 1:
            break
        best, lowest_reach = -math.inf, math.inf
        for c in range(count):
            v, site, parent = _index(tied[c, 0]), _index(tied[c, 1]), _index(tied[c, 2])
            value = matrices[v, site, _index(columns[parent, step])]
            best = max(best, value)
            lowest_reach = min(lowest_reach, _reach(value, rows[v, site, _TYPICAL]))
        if lowest_reach >= best:
            continue
        kept = 0
        for c in range(count):
            v, site, parent = tied[c, 0], tied[c, 1], tied[c, 2]
            tied[kept, 0], tied[kept, 1], tied[kept, 2] = v, site, parent
            kept += _reach(matrices[v, site, columns[parent, step]], rows[v, site, _TYPICAL]) >= best
        count = kept
    return count


@kernel
def _keep_heaviest(matrices: Floats, tied: Ints, count: int) -> int:
    """Keep the candidates of largest diagonal entry, which rounded positions do not disturb."""
    best, kept = 0.0, 0
    for c in range(count):
        v, site, parent = tied[c, 0], tied[c, 1], tied[c, 2]
        size = abs(matrices[v, site, site])
        if size > best * (1 + 1e-9):
            best, kept = size, 0
        tied[kept, 0], tied[kept, 1], tied[kept, 2] = v, site, parent
        kept += size >= best * (1 - 1e-9)
    return kept


@kernel
def _reach(value: float, typical: float) -> float:
    return value + ENTRY_TOLERANCE * (abs(value) + 2 * typical)


@kernel
def _row_score(matrices: Floats, v: int, site: int, columns: Ints, parent: int, length: int) -> float:
    """One row's share of the linear function that picks among tied orders."""
    score = 0.0
    for j in range(length):
        score += (
            _WEIGHTS[(31 * length + j) & 511] * matrices[_index(v), _index(site), _index(columns[_index(parent), j])]
        )
    return score


@kernel
def _outlook(matrices: Floats, rows: Floats, v: int, site: int, orders: Ints, parent: int, placed: int) -> float:
    """A sum over all sites of their relation to this one and the first few: equal for equivalent candidates."""
    total = 0.0
    for u in range(matrices.shape[1]):
        mix = 0.0
        for j in range(min(placed, 3)):
            mix += _WEIGHTS[j] * matrices[v, orders[parent, j], u]
        total += matrices[v, site, u] ** 2 * (mix + rows[v, u, _TYPICAL])
    return total


@kernel
def order_symmetric(matrices: Floats, order: Ints) -> int:
    """Write the canonical order of the sites of symmetric matrices (variants, n, n), and return the chosen variant."""
    variants, n = matrices.shape[0], matrices.shape[1]
    rows = _describe_rows(matrices, True)
    # A supercell has too many symmetries to carry. Past this many orders, the best by its outlook stands for all.
    capacity = max(variants, min(256, 1_000_000 // (n * n)), 4)
    # A partial order: the placed sites, the others by falling norm, then its variant. Two generations, with scores.
    orders, next_orders = np.empty((capacity, n + 1), np.int64), np.empty((capacity, n + 1), np.int64)
    scores, next_scores = np.zeros(capacity), np.empty(capacity)
    tied = np.empty((capacity * n + 1, 3), np.int64)
    for v in range(variants):
        for i in range(n):
            place = i
            while place > 0 and rows[v, orders[v, place - 1], _NORM] < rows[v, i, _NORM]:
                orders[v, place] = orders[v, place - 1]
                place -= 1
            orders[v, place] = i
        orders[v, n] = v
    alive = variants
    for placed in range(n):
        best = -math.inf
        for parent in range(alive):
            best = max(best, rows[orders[parent, n], orders[parent, placed], _NORM])
        count = 0
        for parent in range(alive):
            v = orders[parent, n]
            for i in range(placed, n):
                site = orders[parent, i]
                if rows[v, site, _NORM] * (1 + 2 * NORM_TOLERANCE) < best:
                    break
                tied[count, 0], tied[count, 1], tied[count, 2] = v, site, parent
                count += rows[v, site, _NORM_REACH] >= best
        if alive == count == 1:  # No tie: the site is in its place already.
            continue
        count = _keep_heaviest(matrices, tied, count)
        count = _keep_largest(matrices, rows, tied, count, orders, placed)
        if count > capacity:
            best, winner = -math.inf, 0
            for c in range(count):
                v, site, parent = tied[c, 0], tied[c, 1], tied[c, 2]
                merit = scores[parent] + _row_score(matrices, v, site, orders, parent, placed)
                merit += np.cbrt(_outlook(matrices, rows, v, site, orders, parent, placed))
                if merit > best:
                    best, winner = merit, c
            tied[0, 0], tied[0, 1], tied[0, 2], count = tied[winner, 0], tied[winner, 1], tied[winner, 2], 1
        for c in range(count):
            v, site, parent = tied[c, 0], tied[c, 1], tied[c, 2]
            # Only differences between scores matter, so a lone order needs none.
            next_scores[c] = scores[parent] + _row_score(matrices, v, site, orders, parent, placed) if count > 1 else 0
            for i in range(n + 1):
                next_orders[c, i] = orders[_index(parent), i]
            i = placed
            while i < n - 1 and orders[parent, i] != site:
                next_orders[c, i + 1] = orders[parent, i]
                i += 1
            next_orders[c, placed] = site
        orders, next_orders, scores, next_scores, alive = next_orders, orders, next_scores, scores, count
    winner = 0
    for c in range(alive):
        if scores[c] > scores[winner]:
            winner = c
    for i in range(n):
        order[i] = orders[winner, i]
    return orders[winner, n]


@kernel
def order_rows(matrices: Floats, order: Ints) -> None:
    """Write the canonical order of the rows of a matrix (1, n, width) whose columns are not sites.

    Placing a row changes no other, so each tie is settled at once.
    """
    n, width = matrices.shape[1], matrices.shape[2]
    rows = _describe_rows(matrices, False)
    columns, scores = np.empty((1, width), np.int64), np.empty(n)
    for j in range(width):
        columns[0, j] = j
    for i in range(n):
        order[i], scores[i] = i, _row_score(matrices, 0, i, columns, 0, width)
    tied = np.empty((n + 1, 3), np.int64)
    placed = 0
    for _ in range(n):  # Each pass places at least one row.
        if placed == n:
            break
        best = -math.inf
        for i in range(placed, n):
            best = max(best, rows[0, order[i], _NORM])
        count = 0
        for i in range(placed, n):
            tied[count, 0], tied[count, 1], tied[count, 2] = 0, order[i], 0
            count += rows[0, order[i], _NORM_REACH] >= best
        count = _keep_largest(matrices, rows, tied, count, columns, width)
        best = -math.inf
        for c in range(count):
            best = max(best, scores[tied[c, 1]])
        # Rows that equal the winner but for rounding errors go with it, which keeps supercells quick.
        for i in range(placed, n):
            if abs(scores[order[i]] - best) <= 1e-14 * best:
                order[placed], order[i] = order[i], order[placed]
                placed += 1


@kernel
def shuffle_by_noise(matrix: Floats, order: Ints, noise: float, seed: int) -> None:
    """Sort again by row norm plus Gaussian noise (Montavon et al. 2013).

    The noise depends on the seed and the matrix alone, so a row does not change with its batch or its thread.
    """
    n = len(order)
    keys = np.empty(n)
    total = 0.0
    for i in range(n):
        square = 0.0
        for j in range(matrix.shape[1]):
            square += matrix[order[i], j] ** 2
        keys[i] = math.sqrt(square)
        total += keys[i]
    stream = _scramble(seed + int(1e5 * math.log(1 + total)) * 7919)
    for i in range(n):
        u, v = (_scramble(stream + 2 * i) + 1) / 2**31, _scramble(stream + 2 * i + 1) / 2**31
        key, site, place = keys[i] + noise * math.sqrt(-2 * math.log(u)) * math.cos(2 * math.pi * v), order[i], i
        while place > 0 and keys[place - 1] < key:
            keys[place], order[place] = keys[place - 1], order[place - 1]
            place -= 1
        keys[place], order[place] = key, site


@kernel
def _scramble(x: int) -> int:
    """Hash an integer to 31 bits. No product overflows 64 bits, so plain Python gives the same."""
    for multiplier in (0x2C1B3C6D, 0x297A2D39, 0x45D9F3B):
        x = ((x ^ (x >> 15)) & 0x7FFFFFFF) * multiplier
    return (x ^ (x >> 23)) & 0x7FFFFFFF
