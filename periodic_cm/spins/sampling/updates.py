"""Compiled Monte Carlo updates for H = −Σ s_i s_j, and exact draws of the gauge theory.

The three chains share one signature. Each advances the flat configuration ``spins`` in place, copies it into the next
row of ``out`` after about ``steps`` updates, and returns how many sites it visited. The number of updates never depends
on the state: stopping after a fixed number of flipped spins would favour large clusters.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ...core.compiled import Floats, kernel
from ..configurations import Spins

Sites = NDArray[np.uint32]


@kernel
def _jitter(steps: int, rng: Generator) -> int:
    # When nearly every update flips one spin, a fixed count would conserve the product of all spins.
    return steps + (rng.random() < 0.5)


@kernel
def _copy(spins: Spins, row: Spins) -> None:
    for site in range(len(spins)):
        row[site] = spins[site]


@kernel
def wolff(spins: Spins, neighbors: Sites, beta: float, steps: int, out: Spins, rng: Generator) -> int:
    """An update flips one cluster, grown through aligned neighbours with probability 1 − exp(−2β)."""
    bond = -np.expm1(-2.0 * beta)
    queue = np.empty(len(spins) + 1, np.uint32)
    visited = 0
    for row in range(len(out)):
        for _ in range(_jitter(steps, rng)):
            seed = int(rng.random() * len(spins))
            sign = spins[seed]
            spins[seed] = -sign
            queue[0] = seed
            head, tail = 0, 1
            while head < tail:
                site = queue[head]
                head += 1
                for k in range(neighbors.shape[1]):
                    # Written without a branch, which the processor would mispredict half of the time.
                    other = neighbors[site, k]
                    joins = (rng.random() < bond) & (spins[other] == sign)
                    spins[other] -= 2 * sign * joins
                    queue[tail] = other
                    tail += joins
            visited += tail
        _copy(spins, out[row])
    return visited


@kernel
def metropolis(spins: Spins, neighbors: Sites, beta: float, steps: int, out: Spins, rng: Generator) -> int:
    """An update flips one random spin with probability min(1, exp(−β ΔE))."""
    z = neighbors.shape[1]
    acceptance = np.empty(2 * z + 1)
    for alignment in range(-z, z + 1):
        acceptance[alignment + z] = np.exp(-2.0 * beta * max(alignment, 0))
    for row in range(len(out)):
        for _ in range(_jitter(steps, rng)):
            site = int(rng.random() * len(spins))
            field = 0
            for k in range(z):
                field += spins[neighbors[site, k]]
            spins[site] *= 1 - 2 * (rng.random() < acceptance[spins[site] * field + z])
        _copy(spins, out[row])
    return steps * len(out)


@kernel
def _total_weight(counts: Sites, weights: Floats, first: int) -> float:
    total = 0.0
    for unlike in range(len(weights)):
        total += counts[first + unlike] * weights[unlike]
    return total


@kernel
def kawasaki(spins: Spins, neighbors: Sites, beta: float, steps: int, out: Spins, rng: Generator) -> int:
    """An update exchanges an up spin and a down spin at any distance.

    Each of the two is proposed with weight exp(−β ΔE / 2), so that effort goes to the domain walls. Detailed balance
    then asks for the acceptance Z / Z′, the total weights of the up spins before and after. To draw a site in constant
    time, sites are kept in bins by their spin and their number of unlike neighbours.
    """
    n, z = neighbors.shape
    up = z + 1
    weights = np.empty(up)
    for unlike in range(up):
        weights[unlike] = np.exp(-2.0 * min(beta, 20.0) * (z - unlike))  # the cap keeps the weights above underflow
    members = np.empty((2 * up, n), np.uint32)
    counts = np.zeros(2 * up, np.uint32)
    bins = np.empty(n, np.uint32)
    places = np.empty(n, np.uint32)

    def insert(site: int, target: int) -> None:
        bins[site] = target
        places[site] = counts[bins[site]]
        members[bins[site], places[site]] = site
        counts[bins[site]] += 1

    def move(site: int, target: int) -> None:
        source = bins[site]
        counts[source] -= 1
        last = members[source, counts[source]]
        members[source, places[site]] = last
        places[last] = places[site]
        insert(site, target)

    def flip(site: int) -> None:
        spins[site] = -spins[site]
        move(site, 2 * z + 1 - bins[site])
        for k in range(z):
            other = neighbors[site, k]
            move(other, bins[other] - spins[site] * spins[other])

    def draw(first: int, total: float) -> int:
        threshold, chosen, cumulative = rng.random() * total, first, 0.0
        for unlike in range(z):
            cumulative += counts[first + unlike] * weights[unlike]
            chosen += cumulative <= threshold
        while chosen > first and counts[chosen] == 0:  # reached only through rounding
            chosen -= 1
        return members[chosen, int(rng.random() * counts[chosen])]

    for site in range(n):
        unlike = 0
        for k in range(z):
            unlike += spins[neighbors[site, k]] != spins[site]
        insert(site, up * (spins[site] > 0) + unlike)
    for row in range(len(out)):
        for _ in range(steps):
            before = _total_weight(counts, weights, up)
            lowered = draw(up, before)
            flip(lowered)
            raised = draw(0, _total_weight(counts, weights, 0))
            flip(raised)
            if rng.random() * _total_weight(counts, weights, up) > before:
                flip(raised)
                flip(lowered)
        _copy(spins, out[row])
    return 2 * steps * len(out)


@kernel
def _draw_plaquettes(plaquettes: Spins, frustration: float, rng: Generator) -> None:
    for _ in range(200):  # on a torus the product of all plaquettes is +1; at least half of the draws pass
        product = 1
        for x in range(plaquettes.shape[0]):
            for y in range(plaquettes.shape[1]):
                plaquettes[x, y] = 1 - 2 * (rng.random() < frustration)
                product *= plaquettes[x, y]
        if product > 0:
            break


@kernel
def impose_plaquettes(links: Spins, frustration: float, rng: Generator) -> None:
    """Turn random links (samples × 2 × Lx × Ly) into exact draws of the gauge theory.

    Plaquettes are independent but for their product, and each is −1 with probability ``frustration``. Given them,
    Lx Ly + 1 links are free and keep their random values, and the rest follow.
    """
    width, height = links.shape[2:]
    plaquettes = np.empty((width, height), np.int8)
    for row in range(len(links)):
        _draw_plaquettes(plaquettes, frustration, rng)
        along_x, along_y = links[row, 0], links[row, 1]
        for y in range(height):
            above = (y + 1) % height
            for x in range(width):
                known = plaquettes[x, y] * along_x[x, y] * along_y[x, y]
                if x + 1 < width:
                    along_y[x + 1, y] = known * along_x[x, above]
                elif above:
                    along_x[x, above] = known * along_y[0, y]
