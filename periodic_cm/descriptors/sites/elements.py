"""The element properties that take the place of nuclear charge, from the Magpie tables that matminer ships."""

from functools import cache
from importlib.resources import files

import numpy as np

from ...core.compiled import Floats

ELEMENTS = 118
_LAST_TABULATED = 103

# Each property's Magpie table. The first SHARED of them are also averaged over neighbours.
_TABLES = {
    "electronegativity": "Electronegativity",
    "covalent radius": "CovalentRadius",
    "Mendeleev number": "MendeleevNumber",
    "group": "Column",
    "period": "Row",
    "melting point": "MeltingT",
    "ionization energy": "FirstIonizationEnergy",
    "elemental volume": "GSvolume_pa",
    "p electrons": "NpValence",
    "d electrons": "NdValence",
    "p holes": "NpUnfilled",
    "d holes": "NdUnfilled",
    "elemental energy": "GSenergy_pa",
    "electron affinity": "ElectronAffinity",
    "s electrons": "NsValence",
    "f electrons": "NfValence",
    "f holes": "NfUnfilled",
    "polarizability": "Polarizability",
    "boiling point": "BoilingT",
    "elemental band gap": "GSbandgap",
    "elemental moment": "GSmagmom",
    "nonmetal": "IsNonmetal",
}
_LOGARITHMIC = ("ionization energy", "elemental volume", "polarizability", "elemental band gap")
# Pauling's scale leaves out these noble gases; the values are Allen's.
_NOBLE_ELECTRONEGATIVITIES = {2: 4.16, 10: 4.79, 18: 3.24, 86: 2.60}

PROPERTIES = tuple(_TABLES)
SHARED = 14
# Columns after the standardised properties, in their own units: Å, Pauling's, and electrons.
RADIUS, ELECTRONEGATIVITY, ANION_CHARGE, VALENCE = range(len(PROPERTIES), len(PROPERTIES) + 4)


def _read(table: str) -> Floats:
    lines = files("matminer.utils").joinpath(f"data_files/magpie_elementdata/{table}.table").read_text().splitlines()
    values = np.full(ELEMENTS, np.nan)
    values[:_LAST_TABULATED] = [np.nan if line[:1].isalpha() else float(line) for line in lines[:_LAST_TABULATED]]
    if table == "Electronegativity":
        values[[z - 1 for z in _NOBLE_ELECTRONEGATIVITIES]] = list(_NOBLE_ELECTRONEGATIVITIES.values())
    for gap in np.flatnonzero(np.isnan(values)):
        # Past radon, the element 32 places back is the one above in the periodic table.
        values[gap] = values[gap - 32] if gap >= 86 else values[gap - 1]
    return values


@cache
def element_table() -> Floats:
    """One row for each element from Z = 1: the standardised ``PROPERTIES``, then the four named columns."""
    raw = {name: _read(table) for name, table in _TABLES.items()}
    columns = np.column_stack([np.log1p(raw[name]) if name in _LOGARITHMIC else raw[name] for name in PROPERTIES])
    known = columns[:_LAST_TABULATED]
    anion_charge = np.minimum(raw["p holes"], 4)
    anion_charge[0] = 1
    valence = raw["s electrons"] + raw["p electrons"] + raw["d electrons"] * (raw["group"] < 12)
    valence[(raw["f electrons"] > 0) & (raw["group"] == 3)] = 3
    units = [raw["covalent radius"] / 100, raw["electronegativity"], anion_charge, valence]
    table = np.column_stack([(columns - known.mean(axis=0)) / known.std(axis=0), *units])
    table.flags.writeable = False
    return table
