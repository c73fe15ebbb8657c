"""The matminer featurizer for spin configurations."""

from collections import Counter
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matminer.featurizers.base import BaseFeaturizer
from sklearn.exceptions import NotFittedError

from ...core.compiled import Floats
from ...featurizers.batching import BatchFeaturizerMixin, Progress, check_output_size
from ...featurizers.columns import as_entries
from ..configurations import Lattice, Spins, read_rows, shape_of
from .products import Basis, Window, make_basis

PONTE_2017 = (
    "@article{ponte2017, author={Ponte, Pedro and Melko, Roger G.}, title={Kernel methods for interpretable machine "
    "learning of order parameters}, journal={Physical Review B}, volume={96}, pages={205146}, year={2017}, "
    "doi={10.1103/PhysRevB.96.205146}}"
)

_VOTERS = 101  # rows that decide the lattice's shape


@dataclass
class _Batch:
    basis: Basis
    spins: Spins
    errors: dict[int, str]


class SpinCorrelations(BatchFeaturizerMixin, BaseFeaturizer):
    """Products of spins, averaged over all translations of a periodic lattice.

    These are the features behind the polynomial kernels of Ponte and Melko (2017), with translated copies merged. An
    entry is an array of ±1, or of 0 and 1, with one to three axes. ``fit`` learns its shape, which the labels need.

    Features:
        s(0,0): The mean spin.
        s(0,0) s(1,2): The mean of s(x, y) s(x + 1, y + 2), and so on. Sites are written as indices into the array.

    Args:
        degree: The most spins in one product.
        window: The side, or sides, of the box of cells in which a product must fit. ``None``: for degree 2 the whole
            lattice, by FFT, and otherwise 3.
        sublattices: Whether the first axis lists the sites or links of one cell, and is not a direction. ``"auto"``:
            yes for four axes, and for three of which the first has length 2, as in the gauge theory.
        n_jobs: Threads; ``None`` means all usable cores.
    """

    _row_error = ValueError

    def __init__(
        self, degree: int = 2, window: Window = None, *, sublattices: bool | str = "auto", n_jobs: int | None = None
    ) -> None:
        self.degree = degree
        self.window = window
        self.sublattices = sublattices
        self.n_jobs = n_jobs

    def _basis(self, shape: tuple[int, ...]) -> Basis:
        return make_basis(Lattice.of(shape, self.sublattices), self.degree, self.window)

    def _needs_fit(self) -> bool:
        return True

    def fit(self, X: Any, y: Any = None, **fit_kwargs: Any) -> Self:
        """Learn ``shape_``, the shape of a configuration. Bad rows are left for featurizing to report."""
        shape = _usual_shape(as_entries(X))
        self._basis(shape)
        self.shape_ = shape
        return self

    def _read(self, entries: list[Any]) -> _Batch:
        shape = getattr(self, "shape_", None) or _usual_shape(entries)
        basis = self._basis(shape)
        check_output_size(len(entries) * len(basis), "Lower window or degree, or featurize fewer rows at a time.")
        return _Batch(basis, *read_rows(entries, shape))

    def _compute(self, batch: _Batch, progress: Progress) -> Floats:
        return batch.basis.averages(batch.spins, self.n_jobs, progress)

    def _load_kernels(self) -> None:
        self.featurize(np.ones(self._fitted_shape(), np.int8))

    def _fitted_shape(self) -> tuple[int, ...]:
        if not hasattr(self, "shape_"):
            raise NotFittedError("SpinCorrelations' labels depend on the lattice's shape: call fit first.")
        return self.shape_

    def featurize_dataframe(self, df: Any, col_id: Any, *args: Any, **kwargs: Any) -> Any:
        """Add the features of column ``col_id`` to a DataFrame. Before ``fit``, that column decides the shape."""
        fitted = self if hasattr(self, "shape_") else copy(self).fit(df[col_id])
        return BatchFeaturizerMixin.featurize_dataframe(fitted, df, col_id, *args, **kwargs)

    def precheck(self, x: Any) -> bool:
        """Whether an entry can be featurized."""
        try:
            shape_of(x)
        except ValueError:
            return False
        return super().precheck(x)

    def feature_labels(self) -> list[str]:
        """The products as text, such as ``s(0,0) s(0,1)``."""
        return list(self._basis(self._fitted_shape()).labels)

    def citations(self) -> list[str]:
        """BibTeX for the paper."""
        return [PONTE_2017]


def _usual_shape(entries: list[Any]) -> tuple[int, ...]:
    """The commonest shape among the first entries that have one."""
    votes: Counter[tuple[int, ...]] = Counter()
    for entry in entries:
        with suppress(ValueError):
            votes[shape_of(entry)] += 1
        if votes.total() == _VOTERS:
            break
    if not entries:
        raise ValueError("There are no configurations: the input is empty.")
    return votes.most_common(1)[0][0] if votes else shape_of(entries[0])  # the last raises, with the cause
