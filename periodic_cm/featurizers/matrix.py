"""What the four matrix featurizers share. Each supplies its options and its matrices, and nothing else."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pymatgen.core import Structure
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from ..core.compiled import Floats, Ints
from ..core.limits import MAX_MATRIX_SITES
from ..core.options import check_choice, check_count, check_range
from ..descriptors.matrices.gradients import matrix_gradient, spectrum_gradient, vector_gradient
from ..descriptors.matrices.layout import AS_GIVEN, CANONICAL, NOISY, arrange, vector_length
from ..descriptors.matrices.spectra import write_spectra
from ..descriptors.matrices.storage import BOHRS_PER_ANGSTROM, Matrices
from ..geometry.batch import Batch
from ..geometry.objects import read_batch
from ..geometry.primitive import primitive_cells
from .batching import BatchFeaturizerMixin, Progress, check_output_size
from .columns import as_entries, is_dask
from .partitions import largest_structures, transform_partitions

MAX_MATRIX_ENTRIES = 2 * MAX_MATRIX_SITES**2

_RULES = {"sorted": CANONICAL, "eigenvalues": AS_GIVEN, "unsorted": AS_GIVEN, "random": NOISY, "matrix": AS_GIVEN}
_UNITS = {"bohr": BOHRS_PER_ANGSTROM, "angstrom": 1.0}
_NO_FEATURES = np.empty((0, 0))
_SMALLER_OUTPUT = "Use output='eigenvalues' or sparse=True, a smaller max_sites, or fewer rows at a time."


class MatrixFeaturizerMixin(BatchFeaturizerMixin):
    """Cell reduction, site ordering, padding and gradients around one representation's ``_matrices``.

    Args:
        output: ``"sorted"``: the lower triangle, with sites in a canonical order of falling row norm.
            ``"eigenvalues"``: by falling magnitude. ``"unsorted"``: sites as given. ``"random"``: sorted by row norm
            plus noise. ``"matrix"``: one column of arrays.
        cell: ``"primitive"``: the reduced primitive cell, so that a crystal has one vector however it was saved.
            ``"given"``: the cell as passed.
        max_sites: The number of sites that vectors are padded to. ``None``: the most that ``fit`` sees.
        length_unit: ``"bohr"`` or ``"angstrom"``.
        disorder: ``"error"`` rejects partial occupancy; ``"average"`` weights Z by occupancy.
        noise: For ``output="random"``, the standard deviation of the noise on the row norms.
        random_state: Seeds that noise. With a number, a structure always gets the same vector.
        sparse: Make ``transform`` return a SciPy CSR array, which does not store the padding.
        n_jobs: Threads; ``None`` means all usable cores.
    """

    _name: ClassVar[str]
    _presets: ClassVar[dict[str, dict[str, Any]]]
    _needs_lattice: ClassVar[bool] = True
    _has_variants: ClassVar[bool] = False  # Whether a crystal can have several matrices, of which one is chosen.
    _costs: ClassVar[tuple[float, float]]  # Rough nanoseconds per site and per pair of sites.

    def __init__(
        self,
        output: str = "sorted",
        *,
        cell: str = "primitive",
        max_sites: int | None = None,
        length_unit: str = "bohr",
        disorder: str = "error",
        noise: float = 1.0,
        random_state: Any = None,
        sparse: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.output = output
        self.cell = cell
        self.max_sites = max_sites
        self.length_unit = length_unit
        self.disorder = disorder
        self.noise = noise
        self.random_state = random_state
        self.sparse = sparse
        self.n_jobs = n_jobs

    @classmethod
    def from_preset(cls, preset: str, **options: Any) -> Self:
        """Return the featurizer with the conventions of ``"faber2015"``, ``"matminer"`` or ``"dscribe"``."""
        check_choice(f"{cls.__name__}'s preset", preset, cls._presets)
        options = {"cell": "given"} | cls._presets[preset] | options
        return cls(**options)

    def _matrices(self, batch: Batch, unit: float, with_derivatives: bool) -> Matrices:
        raise NotImplementedError

    def _shape(self) -> tuple[int, int]:
        """``Matrices.blocks`` and ``Matrices.width``."""
        return 1, 0

    def _check_options(self) -> None:
        check_choice("output", self.output, _RULES)
        check_choice("cell", self.cell, ("primitive", "given"))
        check_choice("length_unit", self.length_unit, _UNITS)
        if self.max_sites is not None:
            check_count("max_sites", self.max_sites, MAX_MATRIX_SITES)
        if self.output == "random":
            check_range("noise", self.noise, 0, 1e100)
        if self.sparse and self.output == "matrix":
            raise ValueError("sparse=True needs vectors, but output is 'matrix'")

    def _cells(self, entries: list[Any] | Batch) -> tuple[Batch, Ints | None]:
        """The cells to describe and, if they were reduced, which of their sites each input site became."""
        self._check_options()
        batch = read_batch(entries, self.disorder, need_lattice=self._needs_lattice, n_jobs=self.n_jobs)
        targets = None
        if self.cell == "primitive" and np.count_nonzero(batch.lattices):
            if isinstance(entries, Batch):  # Reduction works in place, and these arrays are the caller's.
                batch = batch.take(np.arange(len(batch)))
            batch, targets = primitive_cells(batch, self.n_jobs)
        blocks = self._shape()[0]
        limit = MAX_MATRIX_SITES if blocks <= 2 else int((MAX_MATRIX_ENTRIES / blocks) ** 0.5)
        return self._at_most(batch, limit, "the limit of {}. Use a smaller cell, or EnvironmentFingerprint."), targets

    def _at_most(self, batch: Batch, limit: int, advice: str) -> Batch:
        if len(batch.charges) <= limit:
            return batch
        sizes = batch.sizes
        rows = np.flatnonzero(sizes > limit).tolist()
        return batch.rejecting({r: f"its cell has {sizes[r]} sites, more than {advice.format(limit)}" for r in rows})

    def _within_max_sites(self, batch: Batch) -> Batch:
        if self.output == "matrix" and self.max_sites is None:
            return batch
        return self._at_most(batch, self._padded_sites(), "max_sites={}. Raise max_sites, or fit on all structures.")

    def _read(self, entries: list[Any]) -> Batch:
        return self._within_max_sites(self._cells(entries)[0])

    def _padded_sites(self) -> int:
        if self.max_sites is not None:
            return int(self.max_sites)
        if not hasattr(self, "max_sites_"):
            raise NotFittedError(f"{type(self).__name__} needs the vectors' length: call fit, or pass max_sites.")
        return self.max_sites_

    def _length(self, sites: Any) -> Any:
        """The number of features that ``sites`` sites fill."""
        blocks, width = self._shape()
        if self.output == "eigenvalues":
            return np.minimum(sites, width) if width else sites
        return vector_length(sites, blocks, width)

    def _needs_fit(self) -> bool:
        return self.output != "matrix" and self.max_sites is None

    def _learn(self, batch: Batch, column: Any) -> None:
        if self._needs_fit() and not len(batch.charges):
            self._raise_errors(batch, column)
            raise ValueError("fit needs at least one structure. Or pass max_sites, which makes fit unnecessary.")
        self.max_sites_ = int(self.max_sites or batch.sizes.max(initial=0))

    def fit(self, X: Any, y: Any = None, **fit_kwargs: Any) -> Self:
        """Learn ``max_sites_``, the largest number of sites. Bad rows are left for featurizing to report."""
        if is_dask(X) and self.max_sites is None:
            X = largest_structures(self, X)
        self._learn(self._cells(as_entries(X) if self.max_sites is None else [])[0], X)
        self._load_kernels()
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_kwargs: Any) -> Any:
        """``fit`` and ``transform``, reading the structures once."""
        if is_dask(X):
            return self.fit(X).transform(X)
        batch = self._cells(as_entries(X))[0]
        self._learn(batch, X)
        return self._transform(self._within_max_sites(batch), X)

    def transform(self, X: Any) -> Any:
        """Return the features of all structures as one array. A bad row raises."""
        if is_dask(X):
            return transform_partitions(self, X)
        return self._transform(self._read(as_entries(X)), X)

    def _transform(self, batch: Batch, column: Any) -> Any:
        self._raise_errors(batch, column)
        return self._sparse_vectors(batch) if self.sparse else self._compute(batch, None)

    def _load_kernels(self) -> None:
        batch = self._cells([Structure(np.eye(3), ["H"], [[0, 0, 0]])])[0]
        self._fill(batch, np.empty((1, self._length(1)), object if self.output == "matrix" else float), 0)

    def _seed(self) -> int:
        state = self.random_state
        if isinstance(state, (int, np.integer)):
            return int(state) % 2**31
        return int(2**31 * (state if isinstance(state, np.random.Generator) else check_random_state(state)).random())

    def _arranged(
        self, batch: Batch, rule: int, seed: int = 0, features: Floats = _NO_FEATURES, with_derivatives: bool = False
    ) -> tuple[Matrices, Ints, Ints]:
        """The matrices, where each row's chosen variant starts, and the order of the sites."""
        matrices = self._matrices(batch, _UNITS[self.length_unit], with_derivatives)
        noise = float(self.noise) if rule == NOISY else 0.0
        chosen, orders = arrange(matrices, batch.offsets, rule, noise, seed, features)
        return matrices, chosen, orders

    def _fill(self, batch: Batch, features: NDArray[Any], seed: int) -> None:
        if self.output not in ("eigenvalues", "matrix"):
            self._arranged(batch, _RULES[self.output], seed, features)
            return
        matrices = self._matrices(batch, _UNITS[self.length_unit], False)
        chosen = matrices.starts[:-1]
        if self._has_variants:
            chosen = arrange(matrices, batch.offsets, AS_GIVEN, 0.0, 0, _NO_FEATURES)[0]
        if self.output == "eigenvalues":
            write_spectra(matrices, chosen, batch.offsets, features)
        else:
            offsets = batch.offsets.tolist()
            for row, start in enumerate(chosen.tolist()):
                features[row, 0] = matrices.at(start, offsets[row + 1] - offsets[row]).copy()

    def _compute(self, batch: Batch, progress: Progress) -> NDArray[Any]:
        features: NDArray[Any]
        if self.output == "matrix":
            blocks, width = self._shape()
            if len(batch.lattices) > 1:  # The limit on sites covers one.
                check_output_size(int(batch.sizes @ (batch.sizes * blocks + width)))
            features = np.empty((len(batch.lattices), 1), object)
        else:
            rows, length = len(batch.lattices), int(self._length(self._padded_sites()))
            check_output_size(rows * length, _SMALLER_OUTPUT)
            features = np.zeros((rows, length))
        seed = self._seed() if self.output == "random" else 0
        if len(features) == 1 and progress is None:  # Handing out one row costs as much as a small molecule.
            self._fill(batch, features, seed)
        else:
            batch.map_parts(lambda p, rows: self._fill(p, features[rows], seed), self.n_jobs, *self._costs, progress)
        return features

    def _sparse_vectors(self, batch: Batch) -> sparse.csr_array:
        check_output_size(int(self._length(batch.sizes).sum()))
        length = int(self._length(self._padded_sites()))
        seed = self._seed() if self.output == "random" else 0

        def compress(part: Batch, _: slice) -> sparse.csr_array:
            features = np.zeros((len(part), self._length(part.sizes.max(initial=0))))
            self._fill(part, features, seed)
            filled = np.arange(features.shape[1]) < self._length(part.sizes)[:, None]
            columns = np.broadcast_to(np.arange(features.shape[1], dtype=np.int32), filled.shape)[filled]
            starts = np.concatenate(([0], np.cumsum(self._length(part.sizes))), dtype=np.int32)
            return sparse.csr_array((features[filled], columns, starts), shape=(len(part), length))

        return sparse.vstack(batch.map_parts(compress, self.n_jobs, *self._costs), format="csr")

    def matrix(self, structure: Any) -> Floats:
        """Return the plain matrix. Rows follow the input's sites; in a reduced cell, their first appearance."""
        batch = self._cells([structure])[0]
        self._raise_error_of_one(batch.errors)
        matrices, chosen, order = self._arranged(batch, AS_GIVEN)
        return matrices.at(chosen[0], len(order))

    def gradient(self, structure: Any) -> Floats:
        """Return the derivative of ``featurize`` by each site's position, per Å, at a fixed lattice and site order.

        Returns:
            (sites, 3, features), with sites in the input's order; (sites, 3, rows, columns) for ``output="matrix"``.
        """
        batch, targets = self._cells([structure])
        batch = self._within_max_sites(batch)
        self._raise_error_of_one(batch.errors)
        n, (blocks, width) = len(batch.charges), self._shape()
        copies = 1 if targets is None else len(targets) // n
        length = n * (n * blocks + width) if self.output == "matrix" else int(self._length(self._padded_sites()))
        check_output_size(copies * n * 3 * length, "Use output='eigenvalues' or a smaller cell.")
        seed = self._seed() if self.output == "random" else 0
        matrices, chosen, order = self._arranged(batch, _RULES[self.output], seed, with_derivatives=True)
        gradient: Floats = np.zeros((n, 3, length))
        derivatives = matrices.derivatives[chosen[0] :]
        if self.output == "matrix":
            matrix_gradient(derivatives, gradient)
            gradient = gradient.reshape(n, 3, n, -1)
        elif self.output == "eigenvalues":
            spectrum_gradient(matrices.at(chosen[0], n), derivatives, blocks == 1, gradient)
        else:
            vector_gradient(derivatives, order, blocks, width, gradient)
        # A site of the primitive cell is the mean of its copies.
        return gradient if copies == 1 else gradient[targets] / copies

    def augment(self, X: Any, n_orderings: int = 8) -> Floats:
        """Return ``n_orderings`` consecutive rows for each structure, each sorted with its own noise.

        Train on them with ``numpy.repeat(y, n_orderings)``, after splitting off any test structures.
        """
        if self.output != "random":
            raise ValueError(f"augment needs output='random', not {self.output!r}")
        check_count("n_orderings", n_orderings, 100_000)
        batch = self._read(as_entries(X))
        self._raise_errors(batch, X)
        length = self._length(self._padded_sites())
        check_output_size(len(batch) * n_orderings * length)
        features = np.empty((len(batch), n_orderings, length))
        seeds = np.random.default_rng(self._seed()).integers(2**31 - 1, size=n_orderings).tolist()

        def fill(part: Batch, rows: slice) -> None:
            m, vectors = self._matrices(part, _UNITS[self.length_unit], False), np.zeros((len(part), length))
            for k, seed in enumerate(seeds):
                arrange(m, part.offsets, NOISY, float(self.noise), seed, vectors)
                features[rows, k] = vectors

        batch.map_parts(fill, self.n_jobs, *self._costs)
        return features.reshape(-1, length)

    def _precheck_errors(self, entries: list[Any]) -> dict[int, str]:
        # Before fit, any number of sites up to the limit passes.
        return (self._read(entries) if self.__sklearn_is_fitted__() else self._cells(entries)[0]).errors

    def feature_labels(self) -> list[str]:
        """Return the columns' names. A name keeps its meaning and its position when ``max_sites`` grows."""
        self._check_options()
        name, (blocks, width) = self._name, self._shape()
        if self.output == "matrix":
            return [name]
        n = self._padded_sites()
        if self.output == "eigenvalues":
            return [f"{name} {'eig' if blocks == 1 else 'singular value'} {k}" for k in range(self._length(n))]
        if width:
            return [f"{name} site {i} " + (f"neighbor {k}" if k else "self") for i in range(n) for k in range(width)]
        cells = [f" cell {c}" for c in range(blocks)] if blocks > 1 else [""]
        return [f"{name} {i}-{j}{cell}" for i in range(n) for j in range(i + 1) for cell in cells]
