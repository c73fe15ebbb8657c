"""Seeded samplers for the three models of Ponte and Melko (2017). Couplings and Boltzmann's constant are 1."""

import math
from itertools import permutations
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.random import Generator, RandomState
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils import check_random_state

from ...core.blocks import blocks_holding
from ...core.compiled import Floats
from ...core.options import check_choice, check_count, check_range
from ..configurations import Spins
from ..limits import check_memory
from . import updates
from .chains import Chain, Update, neighbor_table, run_to_end

Size = int | tuple[int, ...]
Seed = int | Generator | RandomState | None

MAX_SITES = 2**24
MAX_GB = 16.0
_ROW_BYTES = 150  # an array view and its place in the table


def sample_ising(
    size: Size,
    temperatures: ArrayLike,
    n_samples: int,
    random_state: Seed = None,
    *,
    method: str = "wolff",
    spacing: float = 4.0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Sample the ferromagnetic Ising model on a periodic lattice.

    Each temperature has its own chain. A pilot run equilibrates it and measures its autocorrelation time.

    Args:
        size: L for an L × L lattice, or the lengths of one to three axes.
        temperatures: One temperature or several. 0 gives ground states and ``inf`` random spins.
        n_samples: Samples per temperature.
        random_state: The seed. The samples do not depend on ``n_jobs``.
        method: ``"wolff"`` (clusters) or ``"metropolis"`` (single spins, far slower near the transition).
        spacing: The distance between samples, in autocorrelation times.
        n_jobs: Threads; all usable cores by default.

    Returns:
        A DataFrame with the columns ``spins`` (int8 arrays of ±1) and ``temperature``.
    """
    check_choice("method", method, ("wolff", "metropolis"))
    draw = _Draw(_lattice_shape(size), temperatures, n_samples, random_state)
    update = updates.wolff if method == "wolff" else updates.metropolis
    draw.run_chains(update, np.ones(draw.shape, np.int8), spacing, n_jobs)
    for temperature, samples in draw.parts():
        if temperature == np.inf:
            samples[:] = _random_signs(samples.shape, draw.rng)
        _flip_at_random(samples, draw.rng)
    return draw.table()


def sample_conserved(
    size: Size,
    temperatures: ArrayLike,
    n_samples: int,
    random_state: Seed = None,
    *,
    spacing: float = 4.0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Sample the Ising model at zero magnetisation by Kawasaki exchanges between distant spins.

    The ordered phase is a stripe, which a chain hardly moves or turns, so each sample also gets a random symmetry of
    the lattice. The sides must be equal and even. Arguments and result are as for `sample_ising`.
    """
    shape = _lattice_shape(size)
    if shape[0] % 2 or len(set(shape)) > 1:
        raise ValueError(f"The conserved model needs equal, even sides, so that half of the spins are up; got {size!r}")
    draw = _Draw(shape, temperatures, n_samples, random_state)
    stripe = np.ones(shape, np.int8)
    stripe[: shape[0] // 2] = -1
    draw.run_chains(updates.kawasaki, stripe, spacing, n_jobs)
    for temperature, samples in draw.parts():
        if temperature == np.inf:
            samples[:] = draw.rng.permuted(samples.reshape(len(samples), -1), axis=1).reshape(samples.shape)
        _move_at_random(samples, draw.rng)
        _flip_at_random(samples, draw.rng)
    return draw.table()


def sample_gauge(size: Size, temperatures: ArrayLike, n_samples: int, random_state: Seed = None) -> pd.DataFrame:
    """Sample the two-dimensional Ising gauge theory, H = −Σ plaquettes, exactly: no chain is needed.

    A sample ``s`` has the shape 2 × L × L. ``s[0, x, y]`` links (x, y) to (x + 1, y) and ``s[1, x, y]`` links it to
    (x, y + 1), so a plaquette is ``s[0, x, y] s[0, x, y + 1] s[1, x, y] s[1, x + 1, y]``. Temperature 0 is uniform
    over the ground states of all four topological sectors. Arguments and result are as for `sample_ising`.
    """
    shape = _lattice_shape(size)
    if len(shape) != 2:
        raise ValueError(f"The gauge theory is two-dimensional: size must be L or (Lx, Ly), not {size!r}")
    draw = _Draw((2, *shape), temperatures, n_samples, random_state)
    for temperature, samples in draw.parts():
        samples[:] = _random_signs(samples.shape, draw.rng)
        updates.impose_plaquettes(samples, float(expit(-2 / temperature)) if temperature else 0.0, draw.rng)
    return draw.table()


class _Draw:
    """The checked arguments of one call, and the array of temperatures × samples that it fills."""

    def __init__(self, shape: tuple[int, ...], temperatures: ArrayLike, n_samples: int, random_state: Seed) -> None:
        check_count("n_samples", n_samples, 10**9)
        self.shape = shape
        self.temperatures = _read_temperatures(temperatures)
        rows = len(self.temperatures) * int(n_samples)
        check_memory(rows * (math.prod(shape) + _ROW_BYTES), MAX_GB, f"{rows:,} samples", "Draw them in several calls.")
        self.samples = np.empty((len(self.temperatures), n_samples, *shape), np.int8)
        source = random_state if isinstance(random_state, Generator) else check_random_state(random_state)
        self.rng = Generator(np.random.SFC64(int.from_bytes(source.bytes(16), "little")))

    def run_chains(self, update: Update, ground_state: Spins, spacing: float, n_jobs: int | None) -> None:
        """Sample every finite, positive temperature, and leave the ground state at the others."""
        check_range("spacing", spacing, 0.01, 1000)
        self.samples[:] = ground_state
        neighbors = neighbor_table(self.shape)
        jobs = [
            Chain(update, ground_state.copy(), neighbors, 1 / temperature, self.rng.spawn(1)[0]).sample(out, spacing)
            for temperature, out in zip(self.temperatures.tolist(), self.samples, strict=True)
            if 0 < temperature < np.inf
        ]
        run_to_end(jobs, n_jobs)

    def parts(self) -> list[tuple[float, Spins]]:
        """The samples in blocks of bounded size, each with its temperature."""
        return [
            (float(temperature), samples[block])
            for temperature, samples in zip(self.temperatures, self.samples, strict=True)
            for block in blocks_holding(len(samples), math.prod(self.shape))
        ]

    def table(self) -> pd.DataFrame:
        flat = self.samples.reshape(-1, *self.shape)
        spins = np.fromiter(flat, dtype=object, count=len(flat))
        return pd.DataFrame({"spins": spins, "temperature": np.repeat(self.temperatures, self.samples.shape[1])})


def _lattice_shape(size: Size) -> tuple[int, ...]:
    sides = tuple(size) if isinstance(size, tuple | list) else (size, size)
    if not 1 <= len(sides) <= 3 or not all(isinstance(side, Integral) and side >= 2 for side in sides):
        raise ValueError(f"size must be a whole number of at least 2, or a tuple of up to three of them, not {size!r}")
    shape = tuple(map(int, sides))
    if math.prod(shape) > MAX_SITES:
        raise ValueError(f"size {size!r} has more than the limit of {MAX_SITES:,} sites")
    return shape


def _read_temperatures(temperatures: ArrayLike) -> Floats:
    message = f"temperatures must be one or more numbers from 0 to inf, not {temperatures!r}"
    try:
        values = np.array(temperatures, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        raise ValueError(message) from None
    if values.ndim > 1 or not values.size or not (values >= 0).all():
        raise ValueError(message)
    return values


def _random_signs(shape: tuple[int, ...], rng: Generator) -> Spins:
    return 2 * rng.integers(2, size=shape, dtype=np.int8) - 1


def _flip_at_random(samples: Spins, rng: Generator) -> None:
    samples *= _random_signs((len(samples),) + (1,) * (samples.ndim - 1), rng)


def _move_at_random(samples: Spins, rng: Generator) -> None:
    """Translate, reflect and rotate each sample of a lattice with equal sides."""
    n, side, axes = len(samples), samples.shape[1], range(1, samples.ndim)
    for axis in axes:
        index = (rng.integers(side, size=(n, 1)) + _random_signs((n, 1), rng) * np.arange(side)) % side
        samples[:] = np.take_along_axis(samples, np.expand_dims(index, tuple(set(axes) - {axis})), axis)
    orders = list(permutations(axes))
    choices = rng.integers(len(orders), size=n)
    for choice, order in enumerate(orders):
        samples[choices == choice] = samples[choices == choice].transpose(0, *order)
