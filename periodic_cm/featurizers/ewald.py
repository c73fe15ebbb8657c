"""The Ewald sum matrix as a matminer featurizer."""

from typing import Any, ClassVar

from matminer.featurizers.base import BaseFeaturizer

from ..core.options import check_choice, check_range
from ..descriptors.matrices.ewald import ewald_matrices
from ..descriptors.matrices.storage import Matrices
from ..geometry.batch import Batch
from .citations import FABER_2015
from .matrix import MatrixFeaturizerMixin


class EwaldSumMatrix(MatrixFeaturizerMixin, BaseFeaturizer):
    """The electrostatic energy between the lattices of each two nuclei, in a neutralising background.

    From Faber et al., Int. J. Quantum Chem. 115, 1094 (2015), Eqs. 17 to 22.

    Features:
        ewald sum matrix i-j - The entry for the i-th and j-th sorted sites; zero past the last site.
        ewald sum matrix eig k - With ``output="eigenvalues"``, the k-th largest in magnitude.

    The options are those of :class:`MatrixFeaturizerMixin`, and these.

    Args:
        form: ``"interaction"``: one triangle sums to the Ewald energy, and nothing depends on the screening
            parameter. ``"paper"``: the constant of Eq. 20 as printed, at the screening parameter of Eq. 22.
        diagonal: ``"ewald"``: the energy of a site with its own images. ``"atomic"``: 0.5 Z^2.4.
        accuracy: Terms smaller than this, relative to the first, are left out of both sums.
    """

    _name = "ewald sum matrix"
    _costs = 800, 60
    _presets: ClassVar[dict[str, dict[str, Any]]] = {
        "faber2015": {"form": "paper"},
        "dscribe": {"length_unit": "angstrom"},
    }

    def __init__(
        self,
        output: str = "sorted",
        *,
        form: str = "interaction",
        diagonal: str = "ewald",
        accuracy: float = 1e-8,
        cell: str = "primitive",
        max_sites: int | None = None,
        length_unit: str = "bohr",
        disorder: str = "error",
        noise: float = 1.0,
        random_state: Any = None,
        sparse: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            output,
            cell=cell,
            max_sites=max_sites,
            length_unit=length_unit,
            disorder=disorder,
            noise=noise,
            random_state=random_state,
            sparse=sparse,
            n_jobs=n_jobs,
        )
        self.form = form
        self.diagonal = diagonal
        self.accuracy = accuracy

    def _check_options(self) -> None:
        super()._check_options()
        check_choice("form", self.form, ("interaction", "paper"))
        check_choice("diagonal", self.diagonal, ("ewald", "atomic"))
        check_range("accuracy", self.accuracy, 1e-16, 0.1)

    def _matrices(self, batch: Batch, unit: float, with_derivatives: bool) -> Matrices:
        paper_form, atomic_diagonal = self.form == "paper", self.diagonal == "atomic"
        return ewald_matrices(batch, unit, float(self.accuracy), paper_form, atomic_diagonal, with_derivatives)

    def citations(self) -> list[str]:
        """The papers to cite, as BibTeX."""
        return [FABER_2015]
