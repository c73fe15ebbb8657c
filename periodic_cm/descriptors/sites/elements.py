"""The element properties that take the place of nuclear charge. ``elements.csv`` holds them, with their source."""

import csv
from functools import cache
from importlib.resources import files

import numpy as np

from ...core.compiled import Floats

ELEMENTS = 118
_LAST_TABULATED = 103

_LINES = files(__package__).joinpath("elements.csv").read_text().splitlines()
_HEADER, *_ROWS = csv.reader(line for line in _LINES if not line.startswith("#"))
_LOGARITHMIC = ("ionization energy", "elemental volume", "polarizability", "elemental band gap")

PROPERTIES = tuple(_HEADER[1:])
SHARED = 14  # The first so many properties are also averaged over neighbours.
# Columns after the standardised properties, in their own units: Å, Pauling's, and electrons.
RADIUS, ELECTRONEGATIVITY, ANION_CHARGE, VALENCE = range(len(PROPERTIES), len(PROPERTIES) + 4)


@cache
def element_table() -> Floats:
    """One row for each element from Z = 1: the standardised ``PROPERTIES``, then the four named columns."""
    raw = {name: np.array([float(row[column]) for row in _ROWS]) for column, name in enumerate(PROPERTIES, 1)}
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
