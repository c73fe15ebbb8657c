"""All that a fitted estimator knows, and what it says of new graphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pymatgen.core import Element
from scipy.special import ndtri

from ...core.compiled import Floats, Ints
from .columns import Column
from .graphs import Graphs
from .novelty import BondLengths
from .similarity import Index, nearest_places
from .sites import Mask, elements_of
from .targets import ElementFit, Target
from .uncertainty import NEIGHBORS, ErrorModel

# Strains beyond this many times the usual, and beyond this size, get a note.
_NOTED_RATIO, _NOTED_STRAIN = 2.2, 0.03


class Outputs(NamedTuple):
    """The learners' standardised outputs: the blend at each site and at each sample; the variance among the members
    at each sample; and each site's summary, by the first learner."""

    sites: Floats
    samples: Floats
    disagreement: Floats
    summaries: np.ndarray


def _blended_mean(members: Sequence[Floats], shares: Floats) -> Floats:
    return np.asarray(sum(share * each.mean(axis=0) for share, each in zip(shares, members, strict=True)))


def blend(members: list[Floats], shares: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and variance of several learners' (members, samples, outputs) arrays."""
    mean = _blended_mean(members, shares)
    # A learner without a share still shows how much is in doubt.
    return mean, np.mean([((each - mean) ** 2).mean(axis=0) for each in members], axis=0)


@dataclass
class Predictor:
    """The learners with their blend, the targets' units, and the error bars.

    Attributes:
        table, unrelaxed, per_site, columns: How structures and further columns are described.
        learners: Some of ``Kernels``, ``Networks``, ``FingerprintKernel`` and ``Forest``, in that order.
        shares: (learners, outputs): the blend.
        targets: One for each output. With ``unrelaxed`` the last is the scale of the relaxed structure.
        element_fit: What was taken from extensive targets first.
        seen: The elements of the training rows.
        unseen_errors: For each element, the error that it brings to a standardised output if it was not seen.
    """

    table: Floats
    unrelaxed: bool
    per_site: bool
    columns: list[Column]
    learners: list[Any]
    shares: Floats
    targets: list[Target]
    element_fit: ElementFit | None
    index: Index
    errors: ErrorModel
    seen: Mask
    unseen_errors: Floats
    bond_lengths: BondLengths | None

    @property
    def n_targets(self) -> int:
        """The number of outputs that the user asked for."""
        return len(self.targets) - self.unrelaxed

    def outputs(self, graphs: Graphs, n_jobs: int | None) -> Outputs:
        """Run the learners."""
        values, summaries = zip(*(learner.site_values(graphs, n_jobs) for learner in self.learners), strict=True)
        samples = graphs.samples(self.per_site)
        members = [np.array([samples.means(member) for member in each]) for each in values]
        return Outputs(_blended_mean(values, self.shares), *blend(members, self.shares), summaries[0])

    def strains(self, graphs: Graphs) -> Floats:
        """How much longer each row's bonds are than training would suggest, as a logarithm."""
        return np.zeros(len(graphs)) if self.bond_lengths is None else self.bond_lengths.strains(graphs)

    def deviations(self, graphs: Graphs, outputs: Outputs, strains: Floats) -> Floats:
        """(samples, outputs): the standard deviations of the standardised outputs."""
        places = self.index.places(graphs.samples(self.per_site).means(outputs.summaries))
        references = self.index.reference_places
        distances = nearest_places(places, references, min(NEIGHBORS, len(references)))[0]
        variances = self.errors.variances(outputs.samples, outputs.disagreement, places, distances)
        if self.bond_lengths is not None:
            variances += self.bond_lengths.variances(strains)[self._rows(graphs)]
        return np.sqrt(variances)

    def _rows(self, graphs: Graphs) -> Ints | slice:
        return graphs.owners if self.per_site else slice(None)

    def values(self, graphs: Graphs, labels: Floats) -> Floats:
        """(samples, targets): standardised outputs in the user's units."""
        values = np.column_stack([self.targets[k].decode(labels[:, k]) for k in range(self.n_targets)])
        if self.element_fit is None:
            return values
        return (values + graphs.fractions() @ self.element_fit.values) * graphs.atoms[:, None]

    def derivatives(self, graphs: Graphs, labels: Floats) -> Floats:
        """(samples, targets): the change of the values for each unit of the standardised outputs."""
        rates = np.column_stack([self.targets[k].derivative(labels[:, k]) for k in range(self.n_targets)])
        return rates if self.element_fit is None else rates * graphs.atoms[:, None]

    def estimates(self, graphs: Graphs, outputs: Outputs, strains: Floats, level: float) -> list[Floats]:
        """The values, their standard deviations, and the low and the high ends of their intervals."""
        deviations, doubt = self.deviations(graphs, outputs, strains), self.composition_doubt(graphs)
        # In the user's units, since an unseen element need not respect the range that a transform assumes.
        unseen = np.sqrt(graphs.means(self.unseen_errors[elements_of(graphs.features), None] ** 2))[self._rows(graphs)]
        doubt = np.hypot(doubt, unseen * self.derivatives(graphs, np.zeros_like(outputs.samples)))
        labels = np.clip(outputs.samples, *np.array([target.label_bounds() for target in self.targets]).T)
        (down, up), values = self.errors.reach(level), self.values(graphs, outputs.samples)
        low, high = self.values(graphs, labels - down * deviations), self.values(graphs, labels + up * deviations)
        std = np.hypot(deviations[:, : self.n_targets] * self.derivatives(graphs, labels), doubt)
        margin = doubt * ndtri((1 + level) / 2)
        floors, ceilings = np.array([(target.floor, target.ceiling) for target in self.targets[: self.n_targets]]).T
        low, high = values - np.hypot(values - low, margin), values + np.hypot(high - values, margin)
        return [values, std, np.maximum(low, floors), np.minimum(high, ceilings)]

    def site_values(self, graphs: Graphs, outputs: Outputs) -> Floats:
        """(sites, targets): values whose mean over a row is its prediction. A transform is taken as linear there."""
        owners, departures = graphs.owners, (outputs.sites - outputs.samples[graphs.owners])[:, : self.n_targets]
        values = self.values(graphs, outputs.samples)[owners]
        values += departures * self.derivatives(graphs, outputs.samples)[owners]
        if self.element_fit is not None:
            own = self.element_fit.values[elements_of(graphs.features)]
            values += (own - graphs.means(own)[owners]) * graphs.atoms[owners, None]
        return values

    def composition_doubt(self, graphs: Graphs) -> Floats | float:
        """The error, in the user's units, from elements whose part in an extensive target training did not fix."""
        return 0.0 if self.element_fit is None else self.element_fit.doubt(graphs.fractions()) * graphs.atoms[:, None]

    def notes(self, graphs: Graphs, strains: Floats) -> list[list[str]]:
        """For each row, what makes its prediction doubtful."""
        notes: list[list[str]] = [[] for _ in range(len(graphs))]
        elements = elements_of(graphs.features)
        for row in np.unique(graphs.owners[~self.seen[elements]]).tolist():
            own = np.unique(elements[graphs.offsets[row] : graphs.offsets[row + 1]])
            symbols = [Element.from_Z(z + 1).symbol for z in own[~self.seen[own]].tolist()]
            notes[row].append(f"{', '.join(symbols)} {'was' if len(symbols) == 1 else 'were'} not in the training data")
        for row in np.flatnonzero(np.atleast_2d(self.composition_doubt(graphs)).any(axis=1)).tolist():
            notes[row] = notes[row] or ["the training data hold these elements only in other, fixed ratios"]
        if self.bond_lengths is not None:
            threshold = max(_NOTED_RATIO * self.bond_lengths.usual, _NOTED_STRAIN)
            for row in np.flatnonzero(np.abs(strains) > threshold).tolist():
                change = f"{abs(np.expm1(strains[row])):.0%} {'longer' if strains[row] > 0 else 'shorter'}"
                advice = "if it is not relaxed, train with the unrelaxed option"
                notes[row].append(f"its bond lengths are {change} than training showed for such a structure ({advice})")
        return notes
