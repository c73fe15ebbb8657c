"""A few trained networks, and what they say of each site."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from ....core.compiled import Floats, Ints
from ....core.threads import thread_map
from ....descriptors.sites.bonds import Singles
from ..graphs import Graphs
from ..sites import STEP, elements_of, members, row_spans
from .architecture import Inputs, forward
from .layers import standardize
from .messages import gather_bonds
from .optimizer import Arrays

# The states of this many sites stay in the processor's cache.
_SITES_AT_ONCE = 768


@dataclass
class Networks:
    """Networks that share their inputs, ``(features - center) * unit`` with the further columns last.

    ``axes`` maps the first network's final states to the few numbers that sum up a site, in steps of one. With
    ``marks``, the (classes, outputs) labels of a member of each class, a row's first outputs are the classes' logits.
    """

    name: ClassVar[str] = "network"
    center: Singles
    unit: Singles
    members: list[Arrays]
    axes: Singles
    marks: Floats | None = None

    def inputs(self, graphs: Graphs, rows: Ints) -> tuple[Inputs, Ints]:
        """Gather some rows. Also return their sites' positions in ``graphs``."""
        sites, offsets = members(graphs.offsets, rows)
        owners, count = np.repeat(np.arange(len(rows)), np.diff(offsets)), graphs.features.shape[1]
        features = standardize(graphs.features, sites, self.center[:count], self.unit[:count])
        if graphs.columns.shape[1]:
            columns = (graphs.columns[rows] / STEP - self.center[count:]) * self.unit[count:]
            features = np.hstack([features, columns.astype(np.float32)[owners]])
        bonds = gather_bonds(sites, graphs.bond_offsets, graphs.bond_steps, graphs.bonds)
        elements, shares = elements_of(graphs.features[sites, :1]), graphs.weights[sites].astype(np.float32)
        return Inputs(features, elements, shares, owners, len(rows), bonds), sites

    def summaries(self, graphs: Graphs, n_jobs: int | None) -> Singles:
        """What sums up each site."""
        return replace(self, members=self.members[:1]).site_values(graphs, n_jobs)[1]

    def site_values(self, graphs: Graphs, n_jobs: int | None) -> tuple[Floats, Singles]:
        """(members, sites, outputs): each network's outputs. Also return each site's summary."""
        values = np.empty((len(self.members), len(graphs.weights), self.members[0]["offset"].size))
        summaries = np.empty((len(graphs.weights), self.axes.shape[1]), np.float32)

        def fill(span: tuple[int, int]) -> None:
            inputs, sites = self.inputs(graphs, np.arange(*span))
            for member, weights in enumerate(self.members):
                values[member, sites], states = forward(weights, inputs)
                if member == 0:
                    summaries[sites] = states @ self.axes

        thread_map(fill, row_spans(graphs.offsets, _SITES_AT_ONCE), n_jobs)
        if self.marks is not None:
            values = self.labels_of(np.array([graphs.means(member) for member in values]))[:, graphs.owners]
        return values, summaries

    def labels_of(self, outputs: Floats) -> Floats:
        """The expected labels of rows with these outputs."""
        if self.marks is None:
            return outputs
        return np.asarray(softmax(outputs[..., : len(self.marks)], axis=-1) @ self.marks)
