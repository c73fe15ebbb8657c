"""``transform`` from 1 to 100,000 rows of 2 to 20 sites."""

from collections.abc import Iterator
from functools import partial

from periodic_cm import EnvironmentFingerprint

from .inputs import MATRICES, crystals, dscribe_calls, mixed_sizes, our_input
from .timing import Row, beside, fastest


def run(quick: bool) -> Iterator[Row]:
    counts = [1, 10, 100] if quick else [1, 10, 100, 1000, 10_000, 100_000]
    structures = crystals(mixed_sizes(counts[-1]))
    featurizers = {name: kind(max_sites=20) for name, kind in MATRICES.items()}
    for name, ours in (featurizers | {"Fingerprint": EnvironmentFingerprint()}).items():
        entries = our_input(name, structures)
        for count in counts:
            call, job = partial(ours.transform, entries[:count]), f"{name}, {count:,} row(s)"
            peer = None
            if count <= 100 and name not in ("Extended", "Fingerprint"):
                peer = fastest(dscribe_calls(name, structures[:count], jobs=1 + (count == 100)), True, budget=0.2)
            yield beside(job, call, peer, budget=0.3)
