"""The bundled models' predictions as a matminer featurizer."""

from collections.abc import Sequence
from copy import copy
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matminer.featurizers.base import BaseFeaturizer
from pymatgen.core import Structure

from ..core.compiled import Floats
from ..core.options import check_choice
from ..descriptors.sites.features import within_limits
from ..featurizers.batching import BatchFeaturizerMixin, Progress
from ..featurizers.citations import FABER_2015
from ..geometry.batch import Batch
from ..geometry.objects import read_batch
from ..models.crystal.sites import row_spans
from .loading import BUNDLED, load_model, model_path

JAIN_2013 = (
    "@article{jain2013, author={Jain, Anubhav and others}, title={Commentary: The Materials Project: A materials "
    "genome approach to accelerating materials innovation}, journal={APL Materials}, volume={1}, pages={011002}, "
    "year={2013}, doi={10.1063/1.4812323}}"
)
_SITES_AT_ONCE = 20_000


@cache
def _loaded(path: Path) -> Any:
    return load_model(path)


class PredictedProperties(BatchFeaturizerMixin, BaseFeaturizer):
    """What the bundled models predict for a crystal once it is relaxed. The crystal itself may be a rough guess.

    The models were trained on the Materials Project, so they have seen the labels of most of its crystals. ``fit`` is
    not needed.

    Features:
        predicted formation_energy - In eV/atom.
        predicted band_gap - The PBE gap, in eV.
        predicted bulk_modulus, predicted shear_modulus - Voigt–Reuss–Hill averages, in GPa.
        predicted x std - With ``std``, the error bar that follows each property x.

    Args:
        properties: The names of the models.
        std: Also give the error bars.
        disorder: ``"error"`` rejects partial occupancy; ``"average"`` weights each element of a site by its occupancy.
        n_jobs: Threads; ``None`` means all usable cores.
    """

    def __init__(
        self, properties: Sequence[str] = BUNDLED, std: bool = False, disorder: str = "error", n_jobs: int | None = None
    ) -> None:
        self.properties = properties
        self.std = std
        self.disorder = disorder
        self.n_jobs = n_jobs

    def _names(self) -> list[str]:
        names = [self.properties] if isinstance(self.properties, str) else list(self.properties)
        for name in names:
            check_choice("each name in properties", name, BUNDLED)
        if not names or len(set(names)) < len(names):
            raise ValueError(f"properties must name one or more of {list(BUNDLED)}, each once, not {names}")
        return names

    def _load_kernels(self) -> None:
        self._compute(self._read([Structure(3 * np.eye(3), ["H"], [[0, 0, 0]])]), None)

    def _read(self, entries: list[Any]) -> Batch:
        return within_limits(read_batch(entries, self.disorder, need_lattice=True, n_jobs=self.n_jobs))

    def _compute(self, batch: Batch, progress: Progress) -> Floats:
        models = [copy(_loaded(model_path(name))) for name in self._names()]
        for model in models:
            model.disorder, model.n_jobs = self.disorder, self.n_jobs
        features = np.full((len(batch), len(self.feature_labels())), np.nan)
        for start, stop in row_spans(batch.offsets, _SITES_AT_ONCE):
            if good := [row for row in range(start, stop) if row not in batch.errors]:
                described = models[0].describe(batch.take(good))
                found = [model.predict(described, return_std=bool(self.std)) for model in models]
                features[good] = np.reshape(found, (-1, len(good))).T
            if progress is not None:
                progress(stop - start)
        return features

    def feature_labels(self) -> list[str]:
        """Return the columns' names."""
        return [f"predicted {name}{ending}" for name in self._names() for ending in ("", " std")[: 1 + bool(self.std)]]

    def citations(self) -> list[str]:
        """The papers to cite, as BibTeX."""
        return [FABER_2015, JAIN_2013]
