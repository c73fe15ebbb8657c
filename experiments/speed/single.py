"""``featurize`` on one structure, for each matrix, size and output."""

from collections.abc import Iterator
from functools import partial

from .inputs import MATMINER, MATRICES, as_atoms, crystals, dscribe, matminer, our_input
from .timing import Call, Row, beside, fastest

OUTPUTS = "sorted", "eigenvalues", "unsorted", "random", "matrix"


def _peers(name: str, n: int, output: str) -> dict[str, Call]:
    structures, calls = crystals([n]), {}
    if name in MATMINER and output in ("eigenvalues", "matrix") and n <= 20:  # It loops over pairs in Python.
        featurizer, entries = matminer(name, structures, flatten=output != "matrix")
        calls["matminer"] = partial(featurizer.featurize, entries[0])
    if name != "Extended":
        calls["DScribe"] = partial(dscribe(name, n, output).create, as_atoms(name, structures)[0])
    return dict(calls)


def run(quick: bool) -> Iterator[Row]:
    for name, kind in MATRICES.items():
        for n in (2, 20) if quick else (2, 20, 200, 2000):
            entry = our_input(name, crystals([n]))[0]
            for output in OUTPUTS[: {20: 5, 2000: 1 if name == "Ewald" else 2}.get(n, 2)]:
                calls = _peers(name, n, output)
                peer = fastest(calls, with_memory=(name, n) != ("Ewald", 2000), budget=0.1) if calls else None
                call = partial(kind(output, max_sites=n).featurize, entry)
                call()
                yield beside(f"{name}, {n} sites, {output}", call, peer, budget=0.1)
