"""``SiteEnvironment`` beside DScribe's SOAP and matminer's ``CrystalNNFingerprint``, for one site on one thread."""

from collections.abc import Iterator
from typing import Any

from matminer.featurizers.site import CrystalNNFingerprint
from pymatgen.core import Structure
from threadpoolctl import threadpool_limits

from periodic_cm import SiteEnvironment

from .inputs import as_atoms, crystals, mixed_sizes
from .timing import Row, best_time


def _site_by_site(featurizer: Any, structures: list[Any]) -> float:
    seconds = best_time(lambda: [featurizer.featurize(s, idx) for s in structures for idx in range(len(s))])
    return seconds / sum(map(len, structures))


def _two_elements(sizes: list[int]) -> list[Structure]:
    """SOAP's cost grows with the number of elements, and ours does not."""
    return [Structure(s.lattice, (["Si", "O", "O"] * len(s))[: len(s)], s.frac_coords) for s in crystals(sizes)]


def _rows(name: str, structures: list[Any]) -> Iterator[Row]:
    from dscribe.descriptors import SOAP

    ours, atoms, sites = SiteEnvironment(n_jobs=1), as_atoms("SOAP", structures), sum(map(len, structures))
    soap = SOAP(species=["O", "Si"], periodic=True, r_cut=5.0, n_max=8, l_max=6)
    at_once = best_time(lambda: ours.featurize_sites(structures)) / sites
    soap_seconds = best_time(lambda: soap.create(atoms)) / sites
    yield Row(f"featurize_sites, {name}", at_once, peer="DScribe SOAP", peer_seconds=soap_seconds)
    peer = _site_by_site(CrystalNNFingerprint.from_preset("ops"), structures[:3])
    yield Row(f"featurize, {name}", _site_by_site(ours, structures), None, "CrystalNNFingerprint", peer)


def run(quick: bool) -> Iterator[Row]:
    # More structures than featurize remembers, so that a repeated run computes them again.
    count = 8 if quick else 100
    with threadpool_limits(1):
        yield from _rows("2 to 20 sites", _two_elements(mixed_sizes(count)))
        yield from _rows("100 sites", _two_elements([100] * 8))
