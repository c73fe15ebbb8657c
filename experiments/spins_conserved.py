"""The conserved Ising model: strong regularisation finds the cosine form; weak keeps the accuracy and loses it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from periodic_cm.spins import OrderParameterSVC, sample_conserved

from .common.run import start
from .common.style import series, subplots
from .spins_study import Spins, Study, plot_map, plot_sweep, train


def cosine_form(size: int) -> NDArray[np.float64]:
    """cos(2πΔx/L) + cos(2πΔy/L): the pair coefficients of the structure factor at the longest waves."""
    wave = np.cos(2 * np.pi * np.arange(size) / size)
    return np.add.outer(wave, wave)


def closeness(model: OrderParameterSVC, test: Spins) -> float:
    """The correlation of the coefficient map with the cosine form. Δ = 0 is not a pair, and is left out."""
    return float(np.corrcoef(model.coefficient_map().ravel()[1:], cosine_form(test.shape[1]).ravel()[1:])[0, 1])


def plot_against_cosine(axes: Axes, models: Sequence[OrderParameterSVC]) -> None:
    for index, model in enumerate(models):
        values = model.coefficient_map()
        form, values = cosine_form(len(values)).ravel()[1:], values.ravel()[1:]
        label = f"{model.method}, C = {model.C_:g}"
        axes.scatter(form, values / values.std(), s=8, linewidths=0, zorder=-index, label=label, **series(index))
    axes.set(xlabel="cos(2πΔx/L) + cos(2πΔy/L)", ylabel="C(Δx, Δy) / its standard deviation")
    axes.legend(loc="upper left", markerscale=2)


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    study = Study.sample(run, sample_conserved)
    sweep = study.sweep(closeness)
    run.save_table("spins_conserved", sweep)

    figure, panels = subplots(2, 3, size=(12, 6.8))
    models = train(study.training[0], "simplest", "kernel"), train(study.training[0], 100, "correlations")
    plot_sweep(panels[0, 0], sweep, "accuracy", "Test accuracy")
    plot_sweep(panels[0, 1], sweep, "closeness", "Correlation with the cosine form", legend=True)
    study.plot_decisions(panels[0, 2], models[0])
    for axes, model in zip(panels[1, :2], models, strict=True):
        plot_map(axes, model)
    plot_against_cosine(panels[1, 2], models)
    run.save_figure("spins_conserved", figure)


if __name__ == "__main__":
    main()
