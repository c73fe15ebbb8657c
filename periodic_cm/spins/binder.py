"""The critical temperature from Binder cumulants of an order parameter."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def binder_cumulants(squared: ArrayLike, temperatures: ArrayLike) -> pd.Series:
    """U = 1 − ⟨q²⟩ / (3 ⟨q⟩²) at each temperature, for samples q of a squared order parameter such as m².

    A quadratic model's ``order_parameter`` is such a q. Its scale and sign do not matter.
    """
    values = pd.Series(np.asarray(squared, float), index=pd.Index(np.asarray(temperatures, float), name="temperature"))
    return (1 - (values**2).groupby(level=0).mean() / (3 * values.groupby(level=0).mean() ** 2)).rename("binder")


def binder_crossing(first: pd.Series, second: pd.Series) -> float:
    """The temperature at which two lattice sizes' `binder_cumulants` cross, by linear interpolation.

    Far from the transition the curves coincide and noise makes them cross too. The crossing returned is the one that
    best divides the temperatures at which one curve is higher from those at which the other is.
    """
    gap = (first - second).dropna().sort_index()
    values, temperatures = gap.to_numpy(), gap.index.to_numpy(float)
    crossings = np.flatnonzero((values[:-1] > 0) != (values[1:] > 0))
    if not len(crossings):
        raise ValueError(
            f"The cumulants do not cross at the {len(gap)} temperatures that they share. "
            "Sample both sizes at the same temperatures, on both sides of the transition"
        )
    below = np.cumsum(values)[crossings]
    k = crossings[np.argmax(np.abs(2 * below - values.sum()))]
    return float(temperatures[k] + (temperatures[k + 1] - temperatures[k]) * values[k] / (values[k] - values[k + 1]))
