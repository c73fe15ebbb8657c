"""Choosing a diverse batch of structures to compute next."""

import numpy as np

from ...core.compiled import Floats, Ints

GOALS = "min", "max", "explore"
# The optimism of the choice, in standard deviations.
OPTIMISM = 1.0


def choose(means: Floats, deviations: Floats, places: Floats, groups: Ints, n: int, goal: str) -> Ints:
    """Greedy upper confidence bounds. Each choice takes the doubt out of its neighbours, and rules out its copies."""
    sign, deviations = {"min": -1, "max": 1, "explore": 0}[goal], deviations.copy()
    # Choices see one another within a tenth of the candidates' mean square distance, or a half when exploring.
    reach = (1.0 if goal == "explore" else 0.2) * places.var(axis=0).sum() + 1e-30
    free, chosen = np.ones(len(means), bool), []
    for _ in range(n):
        best = int(np.argmax(np.where(free, sign * means + OPTIMISM * deviations, -np.inf)))
        chosen.append(best)
        free &= groups != groups[best]
        deviations *= np.sqrt(-np.expm1(-((places - places[best]) ** 2).sum(axis=1) / reach))
    return np.array(chosen, np.int64)
