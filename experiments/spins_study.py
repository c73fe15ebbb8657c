"""What the experiments on the Ising and conserved models share: a sweep over C and sample count, and its plots."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from periodic_cm.spins import OrderParameterSVC

from .common.run import Run
from .common.style import series

TC = 2 / np.log(1 + np.sqrt(2))
TEMPERATURES = np.linspace(1.6, 2.9, 14).round(1)
METHODS = ("kernel", "correlations")
TEST_SEED = 100

Sampler = Callable[..., pd.DataFrame]
Spins = NDArray[np.int8]
Closeness = Callable[[OrderParameterSVC, Spins], float]


def draw(sampler: Sampler, size: int, n_samples: int, seed: int) -> Spins:
    """Configurations in rounds of one per temperature, so that the first rounds are a smaller, balanced set."""
    spins = np.stack(sampler(size, TEMPERATURES, n_samples, seed).spins)
    return spins.reshape(len(TEMPERATURES), n_samples, size, size).swapaxes(0, 1).reshape(spins.shape)


def temperatures_of(spins: Spins) -> NDArray[np.float64]:
    return np.resize(TEMPERATURES, len(spins))


def train(spins: Spins, C: float | str, method: str) -> OrderParameterSVC:
    return OrderParameterSVC(C=C, method=method).fit(spins, temperatures_of(spins) < TC)


def score(chains: Spins, test: Spins, closeness: Closeness, penalties: list[float | str], method: str) -> list[Any]:
    rows = []
    for C in penalties:
        model = train(chains, C, method)
        accuracy = model.score(test, temperatures_of(test) < TC)
        rows.append(
            {"C": model.C_, "simplest": C == "simplest", "accuracy": accuracy, "closeness": closeness(model, test)}
        )
    return rows


@dataclass
class Study:
    """One model's training sets, each from its own chains, and a test set from further chains."""

    run: Run
    training: list[Spins]
    test: Spins

    @classmethod
    def sample(cls, run: Run, sampler: Sampler) -> "Study":
        size, n_train, n_test, n_sets = (8, 10, 10, 1) if run.quick else (32, 300, 500, 3)
        training = [run.call(draw, sampler=sampler, size=size, n_samples=n_train, seed=seed) for seed in range(n_sets)]
        return cls(run, training, run.call(draw, sampler=sampler, size=size, n_samples=n_test, seed=TEST_SEED))

    def sweep(self, closeness: Closeness) -> pd.DataFrame:
        """Test accuracy and closeness to the physical order parameter, for each method, sample count and C."""
        counts = (140,) if self.run.quick else (140, 840, 4200)
        penalties = [*(10.0**power for power in range(-3, 3, 2 if self.run.quick else 1)), "simplest"]
        shared = {"test": self.test, "closeness": closeness, "penalties": penalties}
        tables = []
        for method, count, (seed, chains) in product(METHODS, counts, enumerate(self.training)):
            rows = self.run.call(score, chains=chains[:count], method=method, **shared)
            tables.append(pd.DataFrame([{"method": method, "n_train": count, "seed": seed, **row} for row in rows]))
        return pd.concat(tables, ignore_index=True)

    def plot_decisions(self, axes: Axes, model: OrderParameterSVC) -> None:
        values = pd.Series(model.decision_function(self.test)).groupby(temperatures_of(self.test))
        axes.errorbar(TEMPERATURES, values.mean(), values.std(), label="Mean ± s.d.", **series(0))
        axes.axhline(0, color="grey", linewidth=0.6)
        axes.axvline(TC, color="black", linestyle=":", label="Label split")
        axes.set(title=f"Kernel, simplest C = {model.C_:g}", xlabel="Temperature T/J", ylabel="Decision function")
        axes.legend(loc="upper right", handlelength=1.2)


def plot_sweep(axes: Axes, table: pd.DataFrame, column: str, label: str, legend: bool = False) -> None:
    """One line for each method and sample count, averaged over the training sets."""
    for index, (count, rows) in enumerate(table[~table.simplest].groupby("n_train")):
        for method, line, face in zip(METHODS, ("--", "-"), ("white", None), strict=True):
            curve = rows[rows.method == method].groupby("C")[column].mean()
            axes.plot(curve, linestyle=line, markerfacecolor=face, label=f"{method}, {count}", **series(index))
    axes.set(xscale="log", xlabel="C (larger is weaker regularisation)", ylabel=label)
    if legend:
        axes.legend(title="Method, samples")


def plot_map(axes: Axes, model: OrderParameterSVC) -> None:
    model.plot_coefficient_map(axes).set_title(f"{model.method.capitalize()}, C = {model.C_:g}")
