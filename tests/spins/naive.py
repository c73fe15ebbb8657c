"""Slow, obvious references."""

from itertools import combinations, product

import numpy as np


def random_spins(n, shape, seed=0):
    return np.random.default_rng(seed).choice(np.array([-1, 1], np.int8), (n, *shape))


def two_phases(n, shape, seed=0):
    """Overlapping classes: random spins, and spins that lean one way or the other."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2 == 0
    lean = (0.2 * y * rng.choice([-1, 1], n)).reshape(-1, *[1] * len(shape))
    return np.where(rng.random((n, *shape)) < 0.5 + lean, 1, -1).astype(np.int8), y


def all_states(shape):
    n = np.prod(shape)
    return (1 - 2 * (np.arange(2**n)[:, None] >> np.arange(n) & 1)).reshape(-1, *shape)


def state_numbers(spins):
    """Each configuration's position in `all_states`."""
    flat = spins.reshape(len(spins), -1)
    return (flat < 0) @ 2 ** np.arange(flat.shape[1])


def ising_energy(spins):
    return -sum((spins * np.roll(spins, 1, axis)).reshape(len(spins), -1).sum(1) for axis in range(1, spins.ndim))


def plaquettes(links):
    along_x, along_y = links[:, 0], links[:, 1]
    return along_x * np.roll(along_x, -1, 2) * along_y * np.roll(along_y, -1, 1)


def translations(sites, sides):
    """Every translated copy of a product. The last ``len(sides)`` indices of a site are periodic."""
    n = len(sides)
    return [
        [(*site[:-n], *((i + d) % side for i, d, side in zip(site[-n:], shift, sides, strict=True))) for site in sites]
        for shift in product(*map(range, sides))
    ]


def orbit(sites, sides):
    return frozenset(map(frozenset, translations(sites, sides)))


def monomial(spins, sites):
    return np.prod([spins[(slice(None), *site)] for site in sites], axis=0)


def average(spins, sites, sides):
    return np.mean([monomial(spins, copy) for copy in translations(sites, sides)], axis=0)


def orbits_in_box(box, degree, sides):
    sites = list(np.ndindex(box))
    return {orbit(chosen, sides) for k in range(1, degree + 1) for chosen in combinations(sites, k)}


def parse(label):
    return [tuple(map(int, factor[2:-1].split(","))) for factor in label.split()]
