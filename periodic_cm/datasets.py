"""The bundled data sets and their standard splits. Sources and licences are in ``docs/data.md``."""

import gzip
import json
import warnings
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pymatgen.core import Composition, Element, Molecule, Structure

from .io.materials_project import fetch_materials_project

__all__ = ["KCAL_MOL_PER_EV", "fetch_materials_project", "load_mp3938", "load_qm7", "standard_split"]

KCAL_MOL_PER_EV = 23.060547830619


def _records(name: str) -> list[dict[str, Any]]:
    packed = files("periodic_cm.data").joinpath(name).read_bytes()
    return [json.loads(line) for line in gzip.decompress(packed).splitlines()]


def _site_compositions() -> dict[int, Composition]:
    # Compositions are immutable, so sites can share them; making one per site is most of the loading time.
    return {element.Z: Composition({element: 1}) for element in map(Element.from_Z, range(1, 104))}


def load_mp3938() -> pd.DataFrame:
    """Load the 3938 Materials Project crystals of Faber et al. 2015 (CC BY 4.0).

    Returns:
        Columns ``material_id``, ``formula``, ``structure``, ``formation_energy_per_atom`` and ``e_above_hull``.
        Energies are in eV/atom and are those of the paper's time.
    """
    sites = _site_compositions()
    rows = []
    for record in _records("mp3938.jsonl.gz"):
        structure = Structure(record["lattice"], [sites[z] for z in record["numbers"]], record["frac_coords"])
        with warnings.catch_warnings(action="ignore"):  # Noble gases have no electronegativity to sort a formula by.
            formula = structure.reduced_formula
        rows.append(record | {"formula": formula, "structure": structure})
    return pd.DataFrame(rows)[["material_id", "formula", "structure", "formation_energy_per_atom", "e_above_hull"]]


def load_qm7() -> pd.DataFrame:
    """Load 7101 of QM7's 7165 molecules, with PBE0/def2-TZVP atomization energies (MIT licence).

    Returns:
        Columns ``id``, ``formula``, ``structure`` (a ``Molecule``), ``atomization_energy_kcal_mol`` (per molecule)
        and ``atomization_energy_per_atom`` (eV/atom).
    """
    sites = _site_compositions()
    rows = []
    for record in _records("qm7.jsonl.gz"):
        molecule = Molecule([sites[z] for z in record["numbers"]], record["positions"])
        energy = record["atomization_energy_kcal_mol"]
        rows.append(
            {
                "id": record["id"],
                "formula": molecule.composition.hill_formula.replace(" ", ""),
                "structure": molecule,
                "atomization_energy_kcal_mol": energy,
                "atomization_energy_per_atom": energy / KCAL_MOL_PER_EV / len(molecule),
            }
        )
    return pd.DataFrame(rows)


def standard_split(n_rows: int, seed: int, n_train: int = 3000) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the training and test positions of one split. Seeds 0 to 4 are the five standard splits.

    Learning curves train on the first rows of the training part and keep the test part.
    """
    order = np.random.default_rng(seed).permutation(n_rows)
    return order[:n_train], order[n_train:]
