"""The extended Coulomb matrix as a matminer featurizer."""

from typing import Any, ClassVar

from matminer.featurizers.base import BaseFeaturizer

from ..core.options import check_choice, check_count
from ..descriptors.matrices.extended import extended_matrices
from ..descriptors.matrices.storage import Matrices
from ..geometry.batch import Batch
from .citations import FABER_2015
from .matrix import MatrixFeaturizerMixin


class ExtendedCoulombMatrix(MatrixFeaturizerMixin, BaseFeaturizer):
    """A short-ranged interaction between the sites of a cell and those around them.

    From Faber et al., Int. J. Quantum Chem. 115, 1094 (2015), Sec. III.3: Zi Zj exp(-r), and 0.5 Zi^2.4 for a site
    with itself. The matrix is rectangular, so ``output="eigenvalues"`` gives its singular values.

    Features:
        extended coulomb matrix site i self - The self term of the i-th sorted site; zero past the last site.
        extended coulomb matrix site i neighbor k - That site's k-th largest entry.
        extended coulomb matrix i-j cell c - With ``layout="cells"``, for site i and its c-th nearest image of site j.

    The options are those of :class:`MatrixFeaturizerMixin`, and these.

    Args:
        layout: ``"neighbors"``: a row is the self term and the site's largest entries. ``"cells"``: the paper's
            M × NM matrix, whose c-th block pairs each site with its c-th nearest image of every site.
        n_neighbors: The entries in a row besides the self term.
        n_cells: The number of blocks, N.
    """

    _name = "extended coulomb matrix"
    _costs = 2000, 10
    _presets: ClassVar[dict[str, dict[str, Any]]] = {"faber2015": {"layout": "cells"}}

    def __init__(
        self,
        output: str = "sorted",
        *,
        layout: str = "neighbors",
        n_neighbors: int = 26,
        n_cells: int = 7,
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
        self.layout = layout
        self.n_neighbors = n_neighbors
        self.n_cells = n_cells

    def _check_options(self) -> None:
        super()._check_options()
        check_choice("layout", self.layout, ("neighbors", "cells"))
        check_count("n_neighbors", self.n_neighbors, 1000)
        check_count("n_cells", self.n_cells, 1000)

    def _shape(self) -> tuple[int, int]:
        return (int(self.n_cells), 0) if self.layout == "cells" else (0, int(self.n_neighbors) + 1)

    def _matrices(self, batch: Batch, unit: float, with_derivatives: bool) -> Matrices:
        return extended_matrices(batch, unit, *self._shape(), with_derivatives)

    def citations(self) -> list[str]:
        """The papers to cite, as BibTeX."""
        return [FABER_2015]
