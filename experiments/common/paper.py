"""The methods of Faber et al. 2015: the ``faber2015`` presets with the settings of its Table 1."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

import periodic_cm
from periodic_cm.datasets import KCAL_MOL_PER_EV
from periodic_cm.featurizers.registry import featurizer_class
from periodic_cm.paper import EXPERIMENTS, N_TRAIN

from .curves import key
from .data import Dataset, Floats, Ints, crystals, molecules
from .methods import Method
from .scoring import Errors
from .style import series

PAPER = "faber2015"
TABLE_1 = "Table 1 KRR"
# eV/atom, from the paper's Section V.
TRAINING_ERROR_BOUND = 5e-3
_SHORT_NAMES = {"Sine": "sine", "Ewald": "ewald", "Extended": "extended", "QM7": "coulomb"}
REPORTED = {name: EXPERIMENTS[short] for name, short in _SHORT_NAMES.items()}


def paper_method(name: str) -> Method:
    reported = REPORTED[name]
    featurizer = featurizer_class(_SHORT_NAMES[name]).from_preset(PAPER)
    return Method(PAPER, name, TABLE_1, periodic_cm.KRR(sigma=reported.sigma, alpha=reported.alpha), [featurizer])


def crystal_methods() -> list[Method]:
    return [paper_method(name) for name, reported in REPORTED.items() if reported.dataset == "mp3938"]


def paper_cases(quick: bool) -> Iterator[tuple[Method, Dataset, Floats]]:
    """Each method, its data, and the divisor that turns each target into eV/atom."""
    for method in crystal_methods():
        yield method, crystals(quick), np.ones(len(crystals(quick).y))
    yield paper_method("QM7"), molecules(quick), molecules(quick).sites.astype(float)


def molecule_summary(data: Dataset) -> Callable[[Errors, Ints, Ints], dict[str, float]]:
    """Models learn a molecule's whole energy. Each error is divided by its molecule's atoms before averaging."""
    return lambda errors, train, test: {
        "test_mae": np.mean(errors.test / data.sites[test]),
        "train_mae": np.mean(errors.train / data.sites[train]),
        "test_mae_kcal_mol": errors.test.mean() * KCAL_MOL_PER_EV,
    }


def draw_reported(axes: Any, table: pd.DataFrame) -> Line2D:
    """Mark the paper's figures in the colours of ``draw_curves``. Returns the legend's entry."""
    style: dict[str, Any] = {"marker": "*", "markersize": 12, "linestyle": "", "markeredgecolor": "black"}
    for index, name in enumerate(table.representation.unique()):
        if name in REPORTED:
            # Beside the curve's end, which would otherwise hide under the star.
            axes.plot(1.2 * N_TRAIN, REPORTED[name].mae, color=series(index)["color"], **style)
    return key(f"Reported at {N_TRAIN}", color="white", **style)
