"""Fig. 1 of the paper: the sine matrix's two-point potential (Eq. 24) on a two-dimensional lattice."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from ase import Atoms
from matplotlib.colors import LogNorm

from periodic_cm import SineMatrix

from .common.data import Floats
from .common.run import start
from .common.style import COLORS, subplots

LATTICE = np.array([[1.0, 0.0], [0.4, 0.9]]) * 3
CELLS = 3
TICKS = (0.3, 1, 3, 10)


def potential(fractions: Floats) -> Floats:
    """Φ in 1/Å between an atom at the origin and one at each point: the off-diagonal entry for two protons."""
    # Φ scales as 1/length. In a larger cell the points nearest the origin do not count as overlapping atoms.
    scale = 10
    cell = np.eye(3) * scale
    cell[:2, :2] = LATTICE * scale
    pairs = [Atoms("H2", scaled_positions=[(0, 0, 0), (*point, 0)], cell=cell, pbc=True) for point in fractions]
    featurizer = SineMatrix(output="matrix", cell="given", length_unit="angstrom")
    return scale * np.array([matrix[0, 1] for (matrix,) in featurizer.featurize_many(pairs, pbar=False)])


def grid(steps: Floats) -> Floats:
    return np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1)


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    steps = 10 if run.quick else 40
    fractions = grid((np.arange(steps) + 0.5) / steps).reshape(-1, 2)
    values = potential(fractions)
    run.save_table("sine_potential", pd.DataFrame(fractions @ LATTICE, columns=["x", "y"]).assign(potential=values))

    figure, axes = subplots(size=(7.2, 4.2))
    x, y = np.moveaxis(grid((np.arange(CELLS * steps) + 0.5) / steps - 1) @ LATTICE, -1, 0)
    tiled = np.tile(values.reshape(steps, steps), (CELLS, CELLS))
    mesh = axes.pcolormesh(x, y, tiled, shading="gouraud", norm=LogNorm(vmax=10))
    atoms = grid(np.arange(-1, CELLS, dtype=float)).reshape(-1, 2) @ LATTICE
    axes.scatter(*atoms.T, color=COLORS[1], edgecolor="black", zorder=3, label="The fixed atom and its images")
    for vector in LATTICE:
        axes.annotate("", vector, (0, 0), arrowprops={"arrowstyle": "-|>", "color": "white", "linewidth": 2})
    axes.set(xlabel="x (Å)", ylabel="y (Å)", aspect="equal")
    figure.colorbar(
        mesh, label="Sine potential Φ (1/Å)", extend="max", shrink=0.8, ticks=TICKS, format="%g"
    ).minorticks_off()
    figure.legend(loc="outside upper center")
    run.save_figure("sine_potential", figure)


if __name__ == "__main__":
    main()
