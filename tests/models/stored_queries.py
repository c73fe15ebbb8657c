"""The structures whose predictions each stored model file holds. They must never change."""

import numpy as np
import pandas as pd
from pymatgen.core import Lattice, Molecule, Structure

ORDERED = [
    Structure([[0, 2.82, 2.82], [2.82, 0, 2.82], [2.82, 2.82, 0]], ["Na", "Cl"], [[0, 0, 0], [0.5, 0.5, 0.5]]),
    Structure(
        Lattice.cubic(3.905),
        ["Sr", "Ti", "O", "O", "O"],
        [[0, 0, 0], [0.5, 0.5, 0.5], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]],
    ),
    Structure(
        Lattice.from_parameters(4.1, 4.7, 5.3, 81, 97, 104),
        ["Li", "Fe", "S", "F"],
        [[0.02, 0.05, 0.1], [0.51, 0.43, 0.58], [0.12, 0.55, 0.31], [0.63, 0.08, 0.84]],
    ),
]
DISORDERED = [
    Structure(Lattice.cubic(2.9), [{"Fe": 0.7, "Ni": 0.3}, "Al"], [[0, 0, 0], [0.5, 0.5, 0.5]]),
    Structure(Lattice.cubic(4.1), [{"Cs": 0.8}, {"Cl": 0.5, "Br": 0.3}], [[0, 0, 0], [0.5, 0.5, 0.5]]),
]
MOLECULES = [
    Molecule(["O", "H", "H"], [[0, 0, 0.117], [0, 0.757, -0.469], [0, -0.757, -0.469]]),
    Molecule(["H", "C", "N"], [[0, 0, -1.06], [0, 0, 0], [0, 0, 1.156]]),
]
QUERIES = {"ordered": ORDERED, "disordered": DISORDERED, "molecules": MOLECULES}


def answers(model):
    """All that a model of crystals says of the queries, as flat arrays by name."""
    X = pd.DataFrame({"structure": pd.Series([*ORDERED, *DISORDERED, *MOLECULES], dtype=object), "T": 30, "phase": "b"})
    found = {"embedding": model.embed(X)}
    if hasattr(model, "classes_"):
        found["probabilities"] = model.predict_proba(X)
    else:
        found |= dict(zip(("mean", "std", "low", "high"), model.assess(X), strict=False))
        found |= {"scale": model.predict_scale(X)} if model.unrelaxed else {}
    return {name: np.concatenate(list(map(np.ravel, rows))) for name, rows in found.items()}
