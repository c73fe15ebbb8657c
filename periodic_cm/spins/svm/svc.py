"""A support vector classifier whose decision function can be read as an order parameter."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from ...core.blocks import blocks_holding
from ...core.compiled import Floats
from ...core.options import check_choice, check_count, check_range
from ..configurations import Lattice, read_configurations, row_name, term_label
from ..correlations.products import MAX_DEGREE, Window, make_basis, pair_map
from .kernel_machine import KernelMachine
from .linear_machine import LinearMachine
from .machine import Machine
from .selection import simplest_penalty, validation_curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class OrderParameterSVC(ClassifierMixin, BaseEstimator):
    """Tell two phases apart, and write the rule as explicit products of spins.

    Follows Ponte and Melko, Phys. Rev. B 96, 205146 (2017). ``X`` is a column, list or array of configurations of one
    shape, holding ±1 or 0 and 1. The decision function is positive for ``classes_[1]``.

    Args:
        degree: The most spins in one product.
        C: The penalty on margin violations; small values regularise strongly. ``"simplest"`` takes the smallest C whose
            accuracy on held-out training samples is within ``tolerance`` of the best.
        method: ``"kernel"``: the paper's SVM with the kernel (x·x′/N + coef0)^degree. ``"correlations"``: the linear
            SVM on `SpinCorrelations`, which assumes a periodic lattice and needs far fewer samples and less time.
        window: For ``"correlations"``, as in `SpinCorrelations`.
        coef0: For ``"kernel"``. At 0 the terms have ``degree``, ``degree`` − 2, ... spins; above 0, any number.
        tolerance: The accuracy that ``C="simplest"`` may give up, for equal classes. It shrinks in proportion to the
            rarer class's share.
        sublattices: Whether a configuration's first axis lists sublattices, as in `SpinCorrelations`.
        max_gb: The largest kernel or feature matrix to allocate.
        random_state: Seeds the validation folds.
        n_jobs: Threads; ``None`` means all usable cores.

    Attributes:
        classes_: The two labels, sorted.
        C_: The penalty used.
        validation_: For ``C="simplest"``, a DataFrame of each ``C`` tried and its ``accuracy``; otherwise ``None``.
        intercept_: The decision function's constant term.
    """

    def __init__(
        self,
        degree: int = 2,
        C: float | str = "simplest",
        method: str = "kernel",
        *,
        window: Window = None,
        coef0: float = 0.0,
        tolerance: float = 0.025,
        sublattices: bool | str = "auto",
        max_gb: float = 8.0,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.degree = degree
        self.C = C
        self.method = method
        self.window = window
        self.coef0 = coef0
        self.tolerance = tolerance
        self.sublattices = sublattices
        self.max_gb = max_gb
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_options(self) -> None:
        check_choice("method", self.method, ("kernel", "correlations"))
        check_count("degree", self.degree, MAX_DEGREE)
        if self.C != "simplest":
            check_range("C, unless it is 'simplest',", self.C, 1e-15, 1e15)
        check_range("coef0", self.coef0, 0, 10)
        check_range("tolerance", self.tolerance, 0, 1)
        check_range("max_gb", self.max_gb, 0, np.inf)

    def _make_machine(self, lattice: Lattice) -> Machine:
        if self.method == "kernel":
            return KernelMachine(lattice, int(self.degree), float(self.coef0), self.max_gb, self.n_jobs)
        return LinearMachine(make_basis(lattice, self.degree, self.window), self.max_gb, self.n_jobs)

    def fit(self, X: Any, y: Any) -> Self:
        """Train on configurations ``X`` and their two phases ``y``."""
        self._check_options()
        spins = read_configurations(X)
        classes, signs = _read_labels(y, len(spins))
        lattice = Lattice.of(spins.shape[1:], self.sublattices)
        machine = self._make_machine(lattice)
        machine.check_size(len(spins))
        data = machine.encode(spins)
        del spins
        curve = validation_curve(machine, data, signs, self.random_state) if self.C == "simplest" else None
        C = float(self.C) if curve is None else simplest_penalty(curve, self.tolerance, signs)
        self._polynomial = next(machine.solve(data, signs, [C]))
        self._machine, self._lattice = machine, lattice
        self.classes_, self.C_, self.validation_, self.intercept_ = classes, C, curve, self._polynomial.intercept
        return self

    def order_parameter(self, X: Any) -> Floats:
        """The decision function without its constant term: the sum of all `terms`. Random spins average to 0."""
        check_is_fitted(self)
        spins = read_configurations(X, self._lattice.shape)
        parts = blocks_holding(len(spins), self._machine.width, 2**26)
        return np.concatenate([self._polynomial.evaluate(self._machine.encode(spins[part])) for part in parts])

    def decision_function(self, X: Any) -> Floats:
        """The decision function d(x), which is ±1 on the margin."""
        return self.order_parameter(X) + self.intercept_

    def predict(self, X: Any) -> NDArray[Any]:
        """The phase of each configuration."""
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. It takes any labels that `fit` does, such as the temperatures 0 and inf."""
        predicted = self.predict(X)
        labels = _label_column(y, len(predicted))
        known = np.isin(labels, self.classes_)
        if not known.all():
            row = int(known.argmin())
            raise ValueError(f"{row_name(y, row)}: the label {labels[row]} is not one of {self.classes_.tolist()}")
        return float(np.average(predicted == labels, weights=sample_weight))

    def coefficient_map(self) -> Floats:
        """The map C(Δ) in d(x) = Σ_Δ C(Δ) ⟨s(r) s(r + Δ)⟩_r + ..., with the shape of the lattice.

        Index it as ``C[dx, dy]``; negative displacements work too, and C(0) = 0. With sublattices it is
        ``C[a, b, dx, dy]``. For the kernel method it is the part of the pair terms that is the same at every site.
        """
        check_is_fitted(self)
        return pair_map(self._polynomial.pair_coefficients(), self._lattice)

    def terms(self, n: int | None = 50, degree: int | None = None) -> pd.DataFrame:
        """The ``n`` terms of the decision function with the largest coefficients; ``None`` lists all.

        The columns are ``term`` (text), ``sites`` (indices into a configuration), ``degree`` and ``coefficient``. For
        the correlations method, a term stands for its average over all translations. ``degree`` keeps only the
        products of that many spins.
        """
        check_is_fitted(self)
        if n is not None:
            check_count("n", n, 10**9)
        if degree is not None:
            check_count("degree", degree, MAX_DEGREE)
        largest = self._polynomial.largest_terms(n, degree)
        rows = [(term_label(sites), sites, len(sites), value) for sites, value in largest]
        return pd.DataFrame(rows, columns=["term", "sites", "degree", "coefficient"])

    def plot_coefficient_map(self, ax: "Axes | None" = None, sublattices: tuple[int, int] = (0, 0)) -> "Axes":
        """Draw `coefficient_map` for one pair of sublattices. A 3-D lattice is cut at Δz = 0."""
        from .plots import plot_map

        values = self.coefficient_map()
        return plot_map(values[sublattices] if values.ndim > self._lattice.ndim else values, ax)

    def plot_terms(self, n: int = 20, ax: "Axes | None" = None, degree: int | None = None) -> "Axes":
        """Draw the ``n`` largest `terms` as bars."""
        from .plots import plot_terms

        return plot_terms(self.terms(n, degree), ax)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.three_d_array = True
        return tags


def _label_column(y: Any, n_samples: int) -> NDArray[Any]:
    labels: NDArray[Any] = column_or_1d(y, warn=True)
    if len(labels) != n_samples:
        raise ValueError(f"There are {n_samples} configurations but {len(labels)} labels. Give one label for each")
    missing = np.flatnonzero(pd.isna(labels))
    if len(missing):
        raise ValueError(f"{row_name(y, missing[0])}: the label is missing. Label that row or drop it")
    return labels


def _read_labels(y: Any, n_samples: int) -> tuple[NDArray[Any], Floats]:
    """The two classes, and −1 or +1 for each sample."""
    classes, index = np.unique(_label_column(y, n_samples), return_inverse=True)
    if len(classes) != 2:
        found = f"only one class, {classes.tolist()[0]!r}" if len(classes) == 1 else f"{len(classes)} classes"
        raise ValueError(f"y has {found}, but two are needed. Label two phases, as in y = df.temperature < 2.27")
    return classes, 2.0 * index - 1
