"""Other libraries' featurizers, as their own documentation sets them up."""

import warnings
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from matminer.featurizers import composition, structure
from matminer.featurizers.base import MultipleFeaturizer
from matminer.utils.caching import get_all_nearest_neighbors
from pymatgen.analysis.local_env import VoronoiNN
from sklearn.preprocessing import normalize


def _serial(make: Callable[[], Any]) -> Callable[[], Any]:
    """matminer forks a process for every ten entries, which costs its quicker featurizers more than it saves."""

    @wraps(make)
    def make_serial() -> Any:
        with warnings.catch_warnings(action="ignore"):
            featurizer = make()
        featurizer.set_n_jobs(1)
        return featurizer

    return make_serial


coulomb = _serial(structure.CoulombMatrix)
sine = _serial(structure.SineCoulombMatrix)


@_serial
def orbital_field() -> Any:
    """With the period, as in matminer's own example on these crystals. Without it the error is much higher."""
    return structure.OrbitalFieldMatrix(period_tag=True)


@_serial
def bag_of_bonds() -> Any:
    return structure.BagofBonds(structure.CoulombMatrix(flatten=False))


@_serial
def magpie() -> Any:
    return structure.StructureComposition(composition.ElementProperty.from_preset("magpie"))


class SharedPackingEfficiency(structure.MaximumPackingEfficiency):
    """matminer's column, read from the tessellation that the rest of Ward's set shares.

    matminer tessellates again for every site, which takes about 40% of the whole set's time.
    """

    def featurize(self, strc: Any) -> list[float]:
        sites = get_all_nearest_neighbors(VoronoiNN(weight="area"), strc)
        radii = np.array([min(neighbor["poly_info"]["face_dist"] for neighbor in site) for site in sites])
        return [4 / 3 * np.pi * np.sum(radii**3) / strc.volume]


@_serial
def ward() -> Any:
    """The Voronoi and composition features of Ward et al., Phys. Rev. B 96, 024104 (2017)."""
    return MultipleFeaturizer(
        [
            structure.SiteStatsFingerprint.from_preset("CoordinationNumber_ward-prb-2017"),
            structure.StructuralHeterogeneity(),
            structure.ChemicalOrdering(),
            SharedPackingEfficiency(),
            structure.SiteStatsFingerprint.from_preset("LocalPropertyDifference_ward-prb-2017"),
            structure.StructureComposition(composition.Stoichiometry()),
            magpie(),
            structure.StructureComposition(composition.ValenceOrbital(props=["frac"])),
            structure.StructureComposition(composition.IonProperty(fast=True)),
        ]
    )


@cache
def has_dscribe() -> bool:
    if not (found := find_spec("dscribe") is not None):
        print('DScribe is not installed, so SOAP is left out. It comes with pip install ".[bench]".')
    return found


class Soap:
    """DScribe's SOAP: the mean of the sites' normalised power spectra or, for an extensive target, their sum.

    The full spectrum grows with the square of the number of elements. Past a few elements it is therefore compressed,
    as in Darby et al., npj Comput. Mater. 8, 166 (2022), and has fewer radial functions.
    """

    FEW_ELEMENTS = 6

    def __init__(self, extensive: bool) -> None:
        self.extensive = extensive

    def fit(self, structures: list[Any]) -> None:
        species = sorted({element.Z for each in structures for element in each.composition})
        few, periodic = len(species) <= self.FEW_ELEMENTS, hasattr(structures[0], "lattice")
        self.descriptor = import_module("dscribe.descriptors").SOAP(
            r_cut=5.0 if periodic else 3.0,
            n_max=6 if few else 4,
            l_max=4,
            sigma=0.5 if periodic else 0.3,
            species=species,
            periodic=periodic,
            compression={"mode": "off" if few else "mu1nu1"},
        )

    def set_n_jobs(self, n_jobs: int) -> None:
        """One structure takes one thread."""

    def feature_labels(self) -> list[str]:
        return [str(column) for column in range(self.descriptor.get_number_of_features())]

    def featurize(self, each: Any) -> Any:
        spectra = normalize(self.descriptor.create(each.to_ase_atoms()))
        return spectra.sum(axis=0) if self.extensive else spectra.mean(axis=0)


class DScribe:
    """One of DScribe's matrices, sorted by row norm, with the methods of a matminer featurizer that we call."""

    MATRICES = ("SineMatrix", "EwaldSumMatrix")

    def __init__(self, matrix: str, max_sites: int) -> None:
        self.descriptor = getattr(import_module("dscribe.descriptors"), matrix)(max_sites, permutation="sorted_l2")

    def fit(self, structures: list[Any]) -> None:
        """The padding is fixed already."""

    def feature_labels(self) -> list[str]:
        return [str(column) for column in range(self.descriptor.get_number_of_features())]

    def featurize(self, crystal: Any) -> Any:
        return self.descriptor.create(crystal.to_ase_atoms())
