"""The sine matrix as a matminer featurizer."""

from typing import Any, ClassVar

from matminer.featurizers.base import BaseFeaturizer

from ..descriptors.matrices.sine import sine_matrices
from ..descriptors.matrices.storage import Matrices
from ..geometry.batch import Batch
from .citations import FABER_2015
from .matrix import MatrixFeaturizerMixin


class SineMatrix(MatrixFeaturizerMixin, BaseFeaturizer):
    """A periodic stand-in for the Coulomb matrix that needs only one cell.

    From Faber et al., Int. J. Quantum Chem. 115, 1094 (2015), Eqs. 23 and 24: Zi Zj / |Σk bk sin²(π Δfk)| off the
    diagonal, for lattice vectors bk and differences Δfk in fractional coordinates, and 0.5 Zi^2.4 on it.

    Features:
        sine matrix i-j - The entry for the i-th and j-th sorted sites; zero past the last site.
        sine matrix eig k - With ``output="eigenvalues"``, the k-th largest in magnitude.

    The options are those of :class:`MatrixFeaturizerMixin`.
    """

    _name = "sine matrix"
    _has_variants = True
    _costs = 300, 30
    _presets: ClassVar[dict[str, dict[str, Any]]] = {
        "faber2015": {},
        "matminer": {"output": "eigenvalues"},
        "dscribe": {"length_unit": "angstrom"},
    }

    def _matrices(self, batch: Batch, unit: float, with_derivatives: bool) -> Matrices:
        return sine_matrices(batch, unit, self.cell == "primitive", with_derivatives)

    def citations(self) -> list[str]:
        """The papers to cite, as BibTeX."""
        return [FABER_2015]
