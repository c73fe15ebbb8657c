"""Signs that a query is unlike the training data in ways that held-out samples cannot show."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ...core.compiled import Floats
from ...descriptors.sites.bonds import Singles
from ...descriptors.sites.elements import PROPERTIES
from ...descriptors.sites.features import LABELS
from .sites import GROUP_OF, STEP, Mask, Sites

# An unseen element's error, in spreads of the target, at a root-mean-square distance of 1 from the seen ones.
UNSEEN_ERROR = 1.3

_STRETCH = LABELS.index("bond stretch")
_WITH_LENGTHS = ("nearest distance", "least stretch", "bond stretch", "overlap", "density", "packing")
# The features that do not change, or hardly, when a structure is scaled.
SCALE_FREE = np.flatnonzero(
    np.isin(GROUP_OF, ["element", "angular", "bonding", "composition", "second shell", "shape", "bonded elements"])
    & ~np.isin([label.removeprefix("bonded ") for label in LABELS], _WITH_LENGTHS)
    & ~np.char.startswith(LABELS, "closest")
)
# A structure whose mean bond is off has single bonds that are off by more.
_UNEVEN = 1.4
_HIDDEN, _SITES = 768, 20_000


def unseen_errors(seen: Mask, table: Floats) -> Floats:
    """For each element, the error of a label that it brings to a structure made of it. It is 0 for a seen one."""
    properties = table[:, : len(PROPERTIES)] / np.sqrt(len(PROPERTIES))
    distances = np.sort(cdist(properties, properties[seen]), axis=1)[:, :2].mean(axis=1)
    # The spread of a table of few elements says little of how much elements differ.
    narrowness = 1 + 8 / seen.sum() + 40 / seen.sum() ** 2
    # An anion sets the bonding of a whole crystal, so it costs more than a metal at the same distance.
    anionic = 1 + np.maximum(table[:, PROPERTIES.index("electronegativity")], 0) / 4
    return ~seen * UNSEEN_ERROR * distances**2 * narrowness * anionic


@dataclass
class BondLengths:
    """Predicts each site's bond lengths from its scale-free features, by ridge regression on random hidden units.

    Attributes:
        center, hidden: The units are ``(features - center) @ hidden``, as they are and cut off below zero.
        coefficients: For a constant, the features and the units.
        usual: The strain up to which the held-out structures vouch for the model.
        sensitivity: The root-mean-square change of each output with the strain.
    """

    center: Singles
    hidden: Singles
    coefficients: Floats
    usual: float
    sensitivity: Floats

    def design(self, features: Singles) -> Singles:
        """The regression's columns."""
        centered = np.clip((features[:, SCALE_FREE] - self.center) * np.float32(STEP), -8, 8)
        with_ones = np.column_stack([np.ones(len(centered), np.float32), centered])
        return np.hstack([with_ones, np.maximum(with_ones @ self.hidden, 0)])

    def strains(self, sites: Sites) -> Floats:
        """The logarithm of each row's bond lengths over those that training showed for such sites."""
        expected = self.design(sites.features) @ self.coefficients
        return np.clip(sites.means((_log_stretches(sites.features) - expected)[:, None])[:, 0], -10, 10)

    def variances(self, strains: Floats) -> Floats:
        """(rows, outputs): what strains add to the variance. They add nothing while they are usual."""
        return np.outer(np.maximum(strains**2 - self.usual**2, 0), (_UNEVEN * self.sensitivity) ** 2)

    def set_usual(self, strains: Floats, errors: Floats) -> None:
        """Set ``usual`` from the held-out structures' strains, and the mean held-out error of each output."""
        wide = max(float(np.quantile(np.abs(strains), 0.9)), 1e-3)
        # If the errors are far below what such strains cause, the model has learned strain, as from dynamics frames.
        learned = np.clip(np.log2(np.min(self.sensitivity * wide / (5 * errors + 1e-12)) + 1e-12), 0, 1)
        self.usual = 0.7 * wide * (1 + float(learned))


def _log_stretches(features: Singles) -> Floats:
    return features[:, _STRETCH].astype(float) * STEP / 6


def fit_bond_lengths(sites: Sites, rng: np.random.Generator) -> BondLengths:
    """Fit the regression, and leave ``usual`` and ``sensitivity`` to the caller."""
    chosen = rng.permutation(len(sites.weights))[:_SITES]
    features, weights = sites.features[chosen], np.sqrt(sites.weights[chosen], dtype=np.float32)
    hidden = rng.normal(size=(1 + len(SCALE_FREE), min(_HIDDEN, len(chosen)))) / np.sqrt(len(SCALE_FREE))
    hidden[0] = rng.normal(0, 0.5, hidden.shape[1])
    model = BondLengths(features[:, SCALE_FREE].mean(axis=0), hidden.astype(np.float32), np.empty(0), 1.0, np.empty(0))
    design, y = model.design(features) * weights[:, None], _log_stretches(features) * weights
    ridge = np.r_[1e-6, np.full(design.shape[1] - 1, 0.5)]
    model.coefficients = np.linalg.solve(design.T @ design + np.diag(ridge), y @ design)
    return model
