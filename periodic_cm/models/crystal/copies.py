"""Finding structures that are copies or near-copies of one another, such as supercells and frames of a trajectory."""

import numpy as np

from ...core.compiled import Floats, Ints
from ...descriptors.sites.elements import ELEMENTS
from ...descriptors.sites.features import LABELS
from ..groups import RUNS, copy_groups, number_groups, split_if_few
from .sites import GROUP_OF, STEP, Sites, elements_of

# Distances between signatures: of one crystal saved with fewer digits; with its atoms displaced by 0.01 Å; and with
# them displaced by 0.05 Å or its cell strained by 1%.
SAME, CLOSE, NEAR = 0.01, 0.1, 0.5

# Sums over many neighbours, which small displacements change only at second order.
_COLUMNS = np.flatnonzero(np.isin(GROUP_OF, ["radial", "angular"]) | np.isin(LABELS, ["density", "Ewald potential"]))
# Isomers agree in those sums. They differ in which elements are bonded, and in how unevenly their sites are crowded.
_PARTNERS, _CROWDING = [LABELS.index("bonded melting point")], [LABELS.index("density"), LABELS.index("packing")]
_ELEMENT_CODES = np.sin(np.arange(1.0, ELEMENTS + 1)[:, None] ** 2 * np.arange(1, 5))


def signatures(sites: Sites) -> Floats:
    """A point for each row. Rows of different compositions are far apart, and otherwise near if their geometry is."""
    geometry = np.hstack([sites.features[:, _COLUMNS] * STEP, sites.features[:, _PARTNERS] * (2 * STEP)])
    crowding = sites.features[:, _CROWDING] * STEP
    # The constant keeps the root from magnifying a small displacement in a symmetric crystal.
    unevenness = np.sqrt(sites.means((crowding - sites.means(crowding)[sites.owners]) ** 2) + 0.01)
    # Weighing each site by its element tells which element sits where.
    codes = _ELEMENT_CODES[elements_of(sites.features)]
    means = 3000 * sites.means(codes), sites.means(geometry), sites.means(geometry * codes[:, :1])
    return np.hstack([*means, 20 * unevenness])


def validation_groups(groups: Ints) -> Ints:
    """Groups that can be held out: one that holds most of the rows is cut into runs of consecutive rows."""
    groups = split_if_few(groups)
    sizes = np.bincount(groups)
    if 2 * sizes.max() <= len(groups):
        return groups
    runs, largest = groups.copy(), groups == sizes.argmax()
    runs[largest] = len(sizes) + np.arange(sizes.max()) * RUNS // sizes.max()
    return number_groups(runs)


def near_copies(sites: Sites, tolerance: float = NEAR) -> Ints:
    """Number the groups of rows that are copies or near-copies."""
    return copy_groups(signatures(sites), tolerance)
