"""``EnvironmentFingerprint`` through each interface, beside matminer's Magpie features."""

from collections.abc import Iterator
from functools import partial

from periodic_cm import EnvironmentFingerprint

from ..common.peers import magpie
from .inputs import crystals, mixed_sizes
from .interfaces import every_interface
from .timing import Row, beside, fastest


def run(quick: bool) -> Iterator[Row]:
    ours, theirs = EnvironmentFingerprint().fit([]), magpie()
    for n in (2, 20) if quick else (2, 20, 200, 2000):
        crystal = crystals([n])[0]
        peer = fastest({"Magpie": partial(theirs.featurize, crystal)}, True, budget=0.1) if n <= 20 else None
        yield beside(f"featurize, {n} sites", partial(ours.featurize, crystal), peer, budget=0.1)
    structures = crystals(mixed_sizes(50 if quick else 1000))
    peer = fastest({"Magpie": partial(theirs.transform, structures)}, with_memory=True)
    for interface, call in every_interface(EnvironmentFingerprint, structures).items():
        yield beside(f"{interface}, {len(structures)} rows", call, peer, budget=0.2)
