"""Table 1 of the paper: test error over a grid of σ and λ around its settings, on the first standard split.

The paper took its settings from such maps. Nothing in this project is chosen from them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.patches import Rectangle

from periodic_cm import KRR

from .common.data import Dataset, Floats
from .common.paper import paper_cases
from .common.run import start
from .common.style import COLORS, subplots


def grid_error(features: Floats, data: Dataset, per: Floats, sigma: float, alpha: float) -> dict[str, float]:
    train, test = data.split(0)
    model = KRR(sigma=sigma, alpha=alpha).fit(features[train], data.y[train])
    # By Eq. 8 a training row's residual is λ times its coefficient.
    residuals = alpha * model.dual_coef_
    return {
        "test_mae": np.mean(np.abs(model.predict(features[test]) - data.y[test]) / per[test]),
        "train_mae": np.mean(np.abs(residuals) / per[train]),
    }


def draw_map(axes: Any, rows: pd.DataFrame) -> None:
    errors = rows.pivot(index="alpha", columns="sigma", values="test_mae")
    shades = LogNorm(errors.min(axis=None), 1.5 * errors.min(axis=None))
    image = axes.imshow(errors, origin="lower", aspect="auto", norm=shades, cmap="viridis_r")
    for (row, column), error in np.ndenumerate(errors):
        color = "black" if shades(error) < 0.45 else "white"
        axes.text(column, row, f"{error:#.3g}", ha="center", va="center", fontsize=8, color=color)
    paper = rows[rows.table_1].iloc[0]
    corner = (errors.columns.get_loc(paper.sigma) - 0.5, errors.index.get_loc(paper.alpha) - 0.5)
    axes.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor=COLORS[1], linewidth=3))
    axes.set_xticks(range(errors.shape[1]), [f"{sigma / 1000:g}" for sigma in errors.columns])
    axes.set_yticks(range(errors.shape[0]), [f"$10^{{{np.log10(alpha):.0f}}}$" for alpha in errors.index])
    axes.set(xlabel="σ / 1000 (atomic units)", ylabel="λ")
    ticks = np.linspace(shades.vmin, shades.vmax, 4)  # type: ignore[arg-type]
    axes.figure.colorbar(image, label="Test MAE (eV/atom)", extend="max", ticks=ticks, format="%#.2g").minorticks_off()


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    widths, ridges = (range(-1, 2), range(-1, 2)) if run.quick else (range(-2, 3), range(-2, 4))
    tables = []
    for method, data, per in paper_cases(run.quick):
        sigma, alpha = method.model.sigma, method.model.alpha
        shared = {"features": method.features(run, data), "data": data, "per": per}
        tasks = [shared | {"sigma": sigma * 2.0**i, "alpha": alpha * 10.0**j} for i in widths for j in ridges]
        rows = run.rows(method.representation, grid_error, tasks)
        rows.insert(0, "representation", method.representation)
        tables.append(rows.assign(table_1=(rows.sigma == sigma) & (rows.alpha == alpha)))
    run.save_table("hyperparameters", pd.concat(tables))

    figure, panels = subplots(2, 2, size=(10, 7.2))
    for axes, rows in zip(panels.flat, tables, strict=True):
        draw_map(axes, rows)
        axes.set_title(rows.representation[0])
    figure.suptitle("The framed cell is the paper's setting", fontsize=10)
    run.save_figure("hyperparameters", figure)


if __name__ == "__main__":
    main()
