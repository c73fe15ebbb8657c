"""``gradient`` beside DScribe's numerical derivatives."""

from collections.abc import Iterator
from functools import partial

from .inputs import MATRICES, as_atoms, crystals, dscribe, our_input
from .timing import Row, beside, fastest

SIZES = {"Coulomb": (2, 20, 200), "Sine": (2, 20), "Ewald": (2, 20), "Extended": (2, 20)}


def run(quick: bool) -> Iterator[Row]:
    for name, kind in MATRICES.items():
        for n in SIZES[name][: 1 if quick else None]:
            structures, peer = crystals([n]), None
            for output in ("sorted", "eigenvalues")[: 2 if n == 20 else 1]:
                if name != "Extended":
                    derivatives = dscribe(name, n, output).derivatives
                    call = partial(derivatives, as_atoms(name, structures)[0], return_descriptor=False)
                    peer = fastest({"DScribe": call}, with_memory=True, budget=0.2)
                ours = partial(kind(output, max_sites=n).gradient, our_input(name, structures)[0])
                ours()
                yield beside(f"{name}, {n} sites, {output}", ours, peer, budget=0.2)
