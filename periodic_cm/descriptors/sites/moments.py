"""Site features pooled: their moments over a structure, and their mean over the elements of a mixed site."""

import math

import numpy as np

from ...core.compiled import Floats, Ints, kernel
from ...geometry.batch import Batch
from .elements import element_table
from .features import LABELS, row_means, site_environments

# Means lose which element sits in which surroundings. Products of these features keep it.
_PAIRED = (
    *("electronegativity", "covalent radius", "Mendeleev number", "group", "period", "nonmetal", "melting point"),
    *("ionization energy", "electron affinity", "s electrons", "p electrons", "d electrons", "p holes", "d holes"),
    *("elemental volume", "elemental energy", "elemental band gap", "elemental moment"),
    *("closest electronegativity", "closest elemental energy", "closest p electrons"),
    *("nearest distance", "bond stretch", "coordination", "overlap", "bond order q2"),
    *("bond polarity", "oxidation", "spare valence", "bonded oxidation", "bonded spare valence"),
    *("charge", "Ewald potential", "Ewald energy"),
)
_COLUMNS = np.array([LABELS.index(label) for label in _PAIRED], np.int64)
# A column that neutrality or symmetry holds constant must be exactly so, or a scaler inflates its rounding errors.
_DECIMALS = 9

MOMENT_LABELS = (
    *(f"mean {label}" for label in LABELS),
    *(f"std {label}" for label in _PAIRED),
    *(f"mean {first} * {second}" for i, first in enumerate(_PAIRED) for second in _PAIRED[: i + 1]),
)


@kernel
def _second_moments(offsets: Ints, weights: Floats, values: Floats, means: Floats, factors: Floats) -> Floats:
    """Each row's standard deviations, then the lower triangle of the mean products of ``factors``."""
    width = values.shape[1]
    moments = np.zeros((len(means), width + width * (width + 1) // 2))
    for row in range(len(means)):
        out = moments[row]
        for site in range(offsets[row], offsets[row + 1]):
            value, factor, first = values[site], factors[site], width
            for a in range(width):
                out[a] += weights[site] * (value[a] - means[row, a]) ** 2
                weighted = weights[site] * factor[a]
                for b in range(a + 1):
                    out[np.uint64(first + b)] += weighted * factor[b]
                first += a + 1
        for a in range(width):
            out[a] = math.sqrt(out[a])
    return moments


def site_means(batch: Batch) -> Floats:
    """(sites, len(LABELS)). A mixed site's elements count by occupancy. The batch must have a site."""
    sites = site_environments(batch, element_table())
    features = sites.features
    if batch.mixtures:
        starts = np.searchsorted(sites.sources, np.arange(len(batch.charges) + 1))
        features = row_means(starts, sites.weights / np.bincount(sites.sources, sites.weights)[sites.sources], features)
    return features.round(_DECIMALS)


def environment_moments(batch: Batch) -> Floats:
    """(rows, len(MOMENT_LABELS)). The batch must have a site."""
    sites = site_environments(batch, element_table())
    return moments(sites.offsets, sites.weights, sites.features)


def moments(offsets: Ints, weights: Floats, features: Floats) -> Floats:
    """(rows, len(MOMENT_LABELS)), from the features of each row's sites and their shares of its atoms."""
    means = row_means(offsets, weights, features)
    values = features.take(_COLUMNS, axis=1)
    factors = 2 * np.tanh(values / 2)  # Without a bound, a few extreme sites would set each product's scale.
    second = _second_moments(offsets, weights, values, means.take(_COLUMNS, axis=1), factors)
    return np.hstack([means, second]).round(_DECIMALS)
