"""One vector for a structure: the first and second moments of its site features."""

import math

import numpy as np

from ..geometry.batch import Batch
from ..geometry.compiled import Floats, Ints, kernel
from .environment import LABELS, row_means, site_environments
from .environment_elements import element_table

# Means lose which element sits in which surroundings. Products of these features keep it.
_PAIRED = (
    *("electronegativity", "covalent radius", "Mendeleev number", "period", "melting point", "ionization energy"),
    *("elemental volume", "elemental energy", "electron affinity"),
    *("s electrons", "p electrons", "d electrons", "p holes", "d holes"),
    *("closest electronegativity", "closest covalent radius", "closest elemental energy", "closest p electrons"),
    *("nearest distance", "bond stretch", "coordination", "overlap", "bond order q2"),
    *("bond polarity", "oxidation", "spare valence", "bonded oxidation", "Ewald potential"),
)
_COLUMNS = np.array([LABELS.index(label) for label in _PAIRED], np.int64)

MOMENT_LABELS = (
    *(f"mean {label}" for label in LABELS),
    *(f"std {label}" for label in _PAIRED),
    *(f"mean {first} * {second}" for i, first in enumerate(_PAIRED) for second in _PAIRED[: i + 1]),
)


@kernel
def _second_moments(offsets: Ints, weights: Floats, values: Floats, means: Floats) -> Floats:
    """Each row's standard deviations, then the lower triangle of its mean products."""
    width = values.shape[1]
    moments = np.zeros((len(means), width + width * (width + 1) // 2))
    for row in range(len(means)):
        out = moments[row]
        for site in range(offsets[row], offsets[row + 1]):
            value, first = values[site], width
            for a in range(width):
                out[a] += weights[site] * (value[a] - means[row, a]) ** 2
                weighted = weights[site] * value[a]
                for b in range(a + 1):
                    out[np.uint64(first + b)] += weighted * value[b]
                first += a + 1
        for a in range(width):
            out[a] = math.sqrt(out[a])
    return moments


def environment_moments(batch: Batch) -> Floats:
    """(rows, len(MOMENT_LABELS)). The batch must have a site."""
    sites = site_environments(batch, element_table())
    means = row_means(sites.offsets, sites.weights, sites.features)
    paired = sites.features.take(_COLUMNS, axis=1), means.take(_COLUMNS, axis=1)
    return np.hstack([means, _second_moments(sites.offsets, sites.weights, *paired)])
