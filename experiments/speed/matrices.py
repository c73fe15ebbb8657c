"""The four matrices through ``transform`` on the paper's data."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from periodic_cm import CoulombMatrix, ExtendedCoulombMatrix
from periodic_cm.datasets import load_mp3938, load_qm7

from .inputs import MATMINER, MATRICES, as_atoms, dscribe_calls, matminer
from .timing import Row, beside, fastest


def run(quick: bool) -> Iterator[Row]:
    crystals = list(load_mp3938().structure[: 100 if quick else None])
    molecules = list(load_qm7().structure[: 100 if quick else None])
    dscribe_calls("Sine", crystals[:4])["DScribe, 2 jobs"]()  # Start its workers.
    for name in ("Sine", "Ewald"):
        calls = dscribe_calls(name, crystals)
        if name in MATMINER:
            featurizer, entries = matminer(name, crystals)
            calls["matminer"] = partial(featurizer.transform, entries)
        peer = fastest(calls)
        for cell in ("given", "primitive"):
            ours = MATRICES[name](cell=cell).fit(crystals)
            yield beside(f'{name}, cell="{cell}"', partial(ours.transform, crystals), peer, budget=1)
    extended = ExtendedCoulombMatrix().fit(crystals)
    yield beside("Extended", partial(extended.transform, crystals), None, budget=1)
    atoms = as_atoms("Coulomb", molecules)
    for output in ("sorted", "eigenvalues"):
        peer = fastest(dscribe_calls("Coulomb", molecules, output))
        coulomb = CoulombMatrix(output).fit(atoms)
        yield beside(f"Coulomb on QM7, {output}", partial(coulomb.transform, atoms), peer)
    frame = pd.DataFrame({"structure": crystals})
    for name, kind in MATRICES.items():
        ours = kind().fit(crystals)
        call = partial(ours.featurize_dataframe, frame, "structure", pbar=False)
        yield beside(f"{name}, featurize_dataframe", call, None)
