"""Targets as users have them, and the standardised labels that the learners see."""

from typing import NamedTuple

import numpy as np

from ...core.compiled import Floats, Ints
from ..groups import first_rows

# A least or greatest value is a bound if this share of the distinct structures, and this many, sit on it.
BOUND_SHARE, BOUND_ROWS = 0.05, 5
# Beyond this ratio of the two tails' lengths, the logarithm and the reciprocal are tried.
SKEWED = 2.0
TRANSFORMS = "auto", "none", "log"


class Target(NamedTuple):
    """A label is (t − center) / spread, where t is the value or a transform of u = sign × (value − origin).

    Attributes:
        power: 1 for no transform, 0 for t = ln u, and −1 for t = −1 / u.
        limit: The largest u that a transformed label is turned back into.
        floor, ceiling: Values that many rows sit on, and that predictions do not cross; or infinity.
    """

    center: float
    spread: float
    power: int = 1
    sign: int = 1
    origin: float = 0.0
    limit: float = 1.0
    floor: float = -np.inf
    ceiling: float = np.inf

    def transform(self, values: Floats) -> Floats:
        """t, which rises with the value."""
        if self.power == 1:
            return values
        u = np.maximum(self.sign * (values - self.origin), 1e-12 * self.limit)
        return self.sign * (np.log(u) if self.power == 0 else -1 / u)

    def encode(self, values: Floats) -> Floats:
        """The labels of some values."""
        return (self.transform(values) - self.center) / (self.spread or 1)

    def _u(self, labels: Floats) -> Floats:
        t = self.sign * (self.center + self.spread * labels)
        return np.exp(np.minimum(t, np.log(self.limit))) if self.power == 0 else -1 / np.minimum(t, -1 / self.limit)

    def decode(self, labels: Floats) -> Floats:
        """The values of some labels."""
        values = self.center + self.spread * labels if self.power == 1 else self.origin + self.sign * self._u(labels)
        return np.clip(values, self.floor, self.ceiling)

    def derivative(self, labels: Floats) -> Floats:
        """The change of the value for each unit of the label, bounds aside."""
        return self.spread * (np.ones_like(labels) if self.power == 1 else self._u(labels) ** (1 - self.power))

    def label_bounds(self) -> tuple[float, float]:
        """The labels of the floor and the ceiling."""
        low, high = (float(self.encode(np.array(x))) if np.isfinite(x) else x for x in (self.floor, self.ceiling))
        return low, high


def _standardized(target: Target, values: Floats) -> Target:
    # Repeats count once in the spread, or a set of mostly metals would make every band gap an outlier.
    t = target.transform(values)
    center = float(np.median(t))
    return target._replace(center=center, spread=float(np.sqrt(np.mean((np.unique(t) - center) ** 2))))


def candidate_targets(values: Floats, groups: Ints, plain: bool, transform: str = "auto") -> list[Target]:
    """Ways to standardise known values: without a transform, then with those that may suit a skewed target.

    ``plain`` rules out transforms and bounds, and ``transform`` is one of ``TRANSFORMS``.
    """
    target, distinct = Target(0.0, 1.0), values[first_rows(groups)]
    for name, bound in () if plain else (("floor", values.min()), ("ceiling", values.max())):
        if (distinct == bound).sum() >= max(BOUND_ROWS, BOUND_SHARE * len(distinct)):
            target = target._replace(**{name: float(bound)})  # type: ignore[arg-type]
    if transform == "log":
        return [
            _standardized(target._replace(power=0, limit=float(3 * values.max()), floor=max(target.floor, 0.0)), values)
        ]
    candidates, (low, middle, high) = [target], np.quantile(np.unique(values), [0.01, 0.5, 0.99])
    sign = 1 if high - middle > middle - low else -1
    if (
        not plain
        and transform == "auto"
        and max(high - middle, middle - low) > SKEWED * min(high - middle, middle - low)
    ):
        signed = sign * values
        start = 0.0 if signed.min() > 0 else 2 * signed.min() - sign * middle
        shape = target._replace(sign=sign, origin=float(sign * start), limit=float(3 * (signed.max() - start)))
        candidates += [shape._replace(power=power) for power in (0, -1)]
    return [_standardized(candidate, values) for candidate in candidates]


class ElementFit(NamedTuple):
    """The part of targets per atom that is linear in the composition, such as the atoms' own energies.

    Attributes:
        values: (ELEMENTS, targets).
        known: (ELEMENTS, rank): an orthonormal basis of the compositions whose part the training rows determine.
    """

    values: Floats
    known: Floats

    def doubt(self, fractions: Floats) -> Floats:
        """(rows, targets): the rough error of the linear part, for compositions outside those that are known."""
        outside = np.linalg.norm(fractions - fractions @ self.known @ self.known.T, axis=1)
        seen = np.abs(self.known).max(axis=1) > 1e-9
        return np.outer(outside * (outside > 1e-6), np.sqrt(np.mean(self.values[seen] ** 2, axis=0)))


def _basis(fractions: Floats) -> Floats:
    squares, axes = np.linalg.eigh(fractions.T @ fractions)
    return axes[:, squares > 1e-11 * squares.max()]


def _least_absolute(design: Floats, y: Floats) -> Floats:
    """Least absolute deviations by reweighting. Each pass solves for a correction, so huge offsets cost no digits."""
    solution, weights = np.zeros(design.shape[1]), np.ones(len(y))
    for _ in range(40):
        weighted = design.T * weights
        solution += np.linalg.solve(weighted @ design, weighted @ (y - design @ solution))
        sizes = np.abs(y - design @ solution)
        weights = 1 / np.maximum(sizes / (np.quantile(sizes, 0.75) + 1e-9 * sizes.max() + 1e-300), 0.3)
    return solution


def fit_elements(fractions: Floats, per_atom: Floats) -> ElementFit:
    """Fit each target, where it is known, with a loss that wild labels cannot move."""
    columns = []
    for y in per_atom.T:
        rows, middle = np.isfinite(y), np.nanmedian(y)
        basis = _basis(fractions[rows])
        columns.append(middle + basis @ _least_absolute(fractions[rows] @ basis, y[rows] - middle))
    return ElementFit(np.column_stack(columns), _basis(fractions[np.isfinite(per_atom).any(axis=1)]))
