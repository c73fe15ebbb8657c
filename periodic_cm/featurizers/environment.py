"""Site environments, pooled over a structure, as a matminer featurizer."""

from typing import Any, Self

import numpy as np
from matminer.featurizers.base import BaseFeaturizer
from pymatgen.core import Structure

from ..descriptors.environment import GROUPS, LABELS, SITE_COST, row_means, site_environments, within_limits
from ..descriptors.environment_elements import element_table
from ..geometry.batch import Batch
from ..geometry.compiled import Floats
from ..geometry.reading import read_batch
from .batching import BatchFeaturizerMixin, Progress, check_output_size
from .citations import FABER_2015

# The composition's columns come last, and are the same on all sites.
_LOCAL = len(LABELS) - len(GROUPS["composition"])


def _pooled(batch: Batch) -> Floats:
    sites = site_environments(batch, element_table())
    means = row_means(sites.offsets, sites.weights, sites.features)
    deviations = sites.features[:, :_LOCAL] - np.repeat(means[:, :_LOCAL], np.diff(sites.offsets), axis=0)
    return np.hstack([means, np.sqrt(row_means(sites.offsets, sites.weights, deviations**2))])


class EnvironmentFingerprint(BatchFeaturizerMixin, BaseFeaturizer):
    """The mean and spread, over a structure's sites, of what surrounds each site.

    It extends the extended Coulomb and Ewald matrices of Faber et al., Int. J. Quantum Chem. 115, 1094 (2015), from
    nuclear charge to element properties. The features do not depend on the cell, the order of the sites or the
    orientation, and are continuous in the positions. Crystals and molecules of any size get the same columns, so
    ``fit`` is not needed.

    Features:
        environment mean x - The mean over sites of the site feature x.
        environment std x - Its standard deviation.

    Args:
        disorder: ``"error"`` rejects partial occupancy; ``"average"`` weights each element of a site by its occupancy.
        n_jobs: Threads; ``None`` means all usable cores.
    """

    def __init__(self, disorder: str = "error", n_jobs: int | None = None) -> None:
        self.disorder = disorder
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Do nothing but load the compiled code."""
        self._load_kernels()
        return self

    def _load_kernels(self) -> None:
        _pooled(self._read([Structure(3 * np.eye(3), ["H"], [[0, 0, 0]])]))

    def _read(self, entries: list[Any]) -> Batch:
        return within_limits(read_batch(entries, self.disorder, n_jobs=self.n_jobs))

    def _compute(self, batch: Batch, progress: Progress) -> Floats:
        width = len(LABELS) + _LOCAL
        check_output_size(len(batch) * width)
        features = np.empty((len(batch), width))

        def fill(part: Batch, rows: slice) -> None:
            if len(part.charges):
                features[rows] = _pooled(part)

        batch.map_parts(fill, self.n_jobs, SITE_COST, progress=progress)
        return features

    def feature_labels(self) -> list[str]:
        """Return the columns' names."""
        return [f"environment mean {x}" for x in LABELS] + [f"environment std {x}" for x in LABELS[:_LOCAL]]

    def citations(self) -> list[str]:
        """The papers to cite, as BibTeX."""
        return [FABER_2015]
