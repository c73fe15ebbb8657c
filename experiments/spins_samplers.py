"""The samplers' averages beside exact enumeration at L = 4, and beside Onsager's solution at L = 32."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ellipk, softmax
from scipy.stats import sem

from periodic_cm.spins import sample_conserved, sample_gauge, sample_ising

from .common.run import start
from .spins_study import TC, Spins

Observables = dict[str, NDArray[np.float64]]


def observe(model: str, spins: Spins) -> Observables:
    """Quantities per site. For the gauge theory, ``spins`` holds the plaquettes."""
    mean = spins.mean(axis=(1, 2))
    if model == "gauge":
        return {"energy": -mean}
    energy = -(spins * (np.roll(spins, 1, 1) + np.roll(spins, 1, 2))).mean(axis=(1, 2))
    return {"energy": energy} if model == "conserved" else {"energy": energy, "m2": mean**2}


def sampled(model: str, *arguments: Any) -> Spins:
    if model == "gauge":
        along_x, along_y = np.stack(sample_gauge(*arguments).spins, axis=1)
        return along_x * np.roll(along_x, -1, 2) * along_y * np.roll(along_y, -1, 1)
    table = sample_conserved(*arguments) if model == "conserved" else sample_ising(*arguments, method=model)
    return np.stack(table.spins)


def enumerated(model: str, temperature: float) -> dict[str, float]:
    """Averages over all states at L = 4. Every set of plaquettes with the product +1 has equally many link states."""
    states = np.array(list(product((1, -1), repeat=16)), np.int8).reshape(-1, 4, 4)
    if model == "conserved":
        states = states[states.sum(axis=(1, 2)) == 0]
    elif model == "gauge":
        states = states[states.prod(axis=(1, 2)) == 1]
    values = observe(model, states)
    weights = softmax(-16 * values["energy"] / temperature)
    return {name: weights @ value for name, value in values.items()}


def onsager_energy(temperature: float) -> float:
    tanh = np.tanh(2 / temperature)
    modulus = 2 * tanh / np.cosh(2 / temperature)
    return float(-(1 + 2 / np.pi * (2 * tanh**2 - 1) * ellipk(modulus**2)) / tanh)


def compare(model: str, size: int, temperature: float, n_samples: int, seed: int) -> list[dict[str, Any]]:
    """``z`` is the deviation in standard errors, which are those of independent samples."""
    values = observe(model, sampled(model, size, temperature, n_samples, seed))
    exact = enumerated(model, temperature) if size == 4 else {"energy": onsager_energy(temperature)}
    rows = []
    for name, truth in exact.items():
        mean, error = values[name].mean(), sem(values[name])
        rows.append({"quantity": name, "exact": truth, "mean": mean, "error": error, "z": (mean - truth) / error})
    return rows


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    temperatures, small, large = ([3.0], 1000, 50) if run.quick else ([2.0, TC, 3.0], 200_000, 5000)
    cases = [
        *product(("wolff", "metropolis", "conserved", "gauge"), [4], temperatures, [small]),
        *product(("wolff", "metropolis"), [32], [value for value in temperatures if value != TC], [large]),
    ]
    names = ("model", "size", "temperature", "n_samples")
    table = run.rows("Samplers", compare, [dict(zip(names, case, strict=True), seed=k) for k, case in enumerate(cases)])
    run.save_table("spins_samplers", table)
    print(f"The largest of {len(table)} deviations is {table.z.abs().max():.2f} standard errors.")


if __name__ == "__main__":
    main()
