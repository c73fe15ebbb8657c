"""What `OrderParameterSVC` asks of its two methods."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray
from sklearn import config_context
from sklearn.svm import SVC

from ...core.compiled import Floats
from ..configurations import Site, Spins

Encoded = NDArray[Any]  # one row per sample, in the method's own form


class Polynomial(Protocol):
    """A fitted decision function."""

    intercept: float

    def evaluate(self, data: Encoded) -> Floats:
        """The decision function less its intercept."""

    def pair_coefficients(self) -> Floats:
        """The coefficient of each translation-averaged pair, laid out like one sample of `pair_sums`."""

    def largest_terms(self, n: int | None, degree: int | None) -> list[tuple[tuple[Site, ...], float]]:
        """The sites and coefficients of the ``n`` largest terms, of one degree or of any, largest first."""


class Machine(Protocol):
    """A way to train."""

    @property
    def width(self) -> int:
        """The items of memory that encoding one sample takes."""

    def check_size(self, n_samples: int) -> None:
        """Refuse a training set that would not fit in memory."""

    def encode(self, spins: Spins) -> Encoded: ...

    def spread(self, data: Encoded) -> float:
        """The samples' total variance in feature space, which sets the scale of C."""

    def solve(self, data: Encoded, signs: Floats, penalties: Sequence[float]) -> Iterator[Polynomial]:
        """The soft-margin SVM (Eq. 1 of the paper) for each C in turn. The penalties rise."""


def thinned(data: Encoded) -> Encoded:
    """At most 1000 evenly spaced rows."""
    return data[:: 1 + len(data) // 1000].copy()


def solve_dual(gram: Floats, signs: Floats, C: float, weights: Floats | None = None) -> SVC:
    """Run libsvm on a kernel matrix, without the two passes over it that check values and scale an unused γ."""
    with config_context(assume_finite=True):
        return SVC(kernel="precomputed", C=C, gamma=1.0).fit(gram, signs, sample_weight=weights)
