"""Site environments, pooled over a structure, as a matminer featurizer."""

from typing import Any

import numpy as np
from matminer.featurizers.base import BaseFeaturizer
from pymatgen.core import Structure

from ..core.compiled import Floats
from ..descriptors.sites.features import SITE_COST, within_limits
from ..descriptors.sites.moments import MOMENT_LABELS, environment_moments
from ..geometry.batch import Batch
from ..geometry.objects import read_batch
from .batching import BatchFeaturizerMixin, Progress, check_output_size
from .citations import FABER_2015


class EnvironmentFingerprint(BatchFeaturizerMixin, BaseFeaturizer):
    """The first and second moments, over a structure's sites, of what surrounds each site.

    It extends the extended Coulomb and Ewald matrices of Faber et al., Int. J. Quantum Chem. 115, 1094 (2015), from
    nuclear charge to element properties. The features do not depend on the cell, the order of the sites or the
    orientation, and are continuous in the positions. Crystals and molecules of any size get the same columns, so
    ``fit`` is not needed.

    Features:
        environment mean x - The mean over sites of the site feature x.
        environment std x - Its standard deviation, for 34 of the features.
        environment mean x * y - The mean of the product of two of those, each first bounded by 2 tanh(x / 2).

    Args:
        disorder: ``"error"`` rejects partial occupancy; ``"average"`` weights each element of a site by its occupancy.
        n_jobs: Threads; ``None`` means all usable cores.
    """

    def __init__(self, disorder: str = "error", n_jobs: int | None = None) -> None:
        self.disorder = disorder
        self.n_jobs = n_jobs

    def _load_kernels(self) -> None:
        environment_moments(self._read([Structure(3 * np.eye(3), ["H"], [[0, 0, 0]])]))

    def _read(self, entries: list[Any]) -> Batch:
        return within_limits(read_batch(entries, self.disorder, n_jobs=self.n_jobs))

    def _compute(self, batch: Batch, progress: Progress) -> Floats:
        width = len(MOMENT_LABELS)
        check_output_size(len(batch) * width)
        features = np.empty((len(batch), width))

        def fill(part: Batch, rows: slice) -> None:
            if len(part.charges):
                features[rows] = environment_moments(part)

        batch.map_parts(fill, self.n_jobs, SITE_COST, progress=progress)
        return features

    def feature_labels(self) -> list[str]:
        """Return the columns' names."""
        return [f"environment {label}" for label in MOMENT_LABELS]

    def citations(self) -> list[str]:
        """The papers to cite, as BibTeX."""
        return [FABER_2015]
