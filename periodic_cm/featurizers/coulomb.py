"""The Coulomb matrix as a matminer featurizer."""

from typing import Any, ClassVar

from matminer.featurizers.base import BaseFeaturizer

from ..descriptors.matrices.coulomb import coulomb_matrices
from ..descriptors.matrices.storage import Matrices
from ..geometry.batch import Batch
from .citations import FABER_2015, RUPP_2012
from .matrix import MatrixFeaturizerMixin


class CoulombMatrix(MatrixFeaturizerMixin, BaseFeaturizer):
    """The Coulomb repulsion between the nuclei of a molecule.

    From Rupp et al., Phys. Rev. Lett. 108, 058301 (2012): Zi Zj / |ri - rj| off the diagonal and 0.5 Zi^2.4 on it.
    In a crystal, the distance is that to the nearest periodic image.

    Features:
        coulomb matrix i-j - The entry for the i-th and j-th sorted sites; zero past the last site.
        coulomb matrix eig k - With ``output="eigenvalues"``, the k-th largest in magnitude.

    The options are those of :class:`MatrixFeaturizerMixin`.
    """

    _name = "coulomb matrix"
    _needs_lattice = False
    _costs = 150, 10
    _presets: ClassVar[dict[str, dict[str, Any]]] = {
        "faber2015": {},
        "matminer": {"output": "eigenvalues"},
        "dscribe": {"length_unit": "angstrom"},
    }

    def _matrices(self, batch: Batch, unit: float, with_derivatives: bool) -> Matrices:
        return coulomb_matrices(batch, unit, with_derivatives)

    def citations(self) -> list[str]:
        """The papers to cite, as BibTeX."""
        return [RUPP_2012, FABER_2015]
