"""The JSON of pymatgen, JARVIS and OPTIMADE, read as plain data: ``@module`` and ``@class`` are never imported."""

import json
import re
from typing import Any

import numpy as np

from ..text import InputError
from .sites import PERIODIC, Occupants, Parsed, build, element, whole

# What Python prints and JSON spells otherwise: strings, numpy's wrappers, tuples and constants.
_PYTHON = re.compile(
    r""""(?:[^"\\]|\\.)*+"|'((?:[^'\\]|\\.)*+)'|\b(?:np\.\w++|array)\(([^()]*+)\)|[()]|,\)|\b[A-Za-z]++"""
)
_IN_JSON = {"(": "[", ")": "]", ",)": "]", "True": "true", "False": "false", "None": "null", "nan": "NaN"}


def load_json(text: str) -> Any:
    """Decode JSON into lists, dictionaries, text and numbers."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error}") from None


def _as_json(match: re.Match[str]) -> str:
    if match[1] is not None:
        return json.dumps(match[1])
    return _PYTHON.sub(_as_json, match[2]) if match[2] is not None else _IN_JSON.get(match[0], match[0])


def is_structure(value: object) -> bool:
    """Tell whether decoded JSON is a structure or a molecule."""
    if not isinstance(value, dict):
        return False
    is_optimade = isinstance(value.get("attributes"), dict) and "species_at_sites" in value["attributes"]
    return isinstance(value.get("sites"), list) or "lattice_mat" in value or is_optimade


def _occupants(site: dict[str, Any]) -> Occupants:
    if (site.get("properties") or {}).get("implicit_hydrogens"):
        raise InputError("the structure has hydrogens without positions (implicit_hydrogens); add them as sites")
    # Parquet fills absent keys with None.
    return tuple((element(s["element"]), 1.0 if s.get("occu") is None else float(s["occu"])) for s in site["species"])


def _from_pymatgen(data: dict[str, Any]) -> Parsed:
    sites, extras = list(map(_occupants, data["sites"])), [site.get("properties") or {} for site in data["sites"]]
    names = list({name: None for extra in extras for name in extra})[:100]
    arrays = {name: np.fromiter((extra.get(name) for extra in extras), object) for name in names}
    properties = (data.get("properties") or {}) | arrays
    if data.get("lattice") is None and "Structure" not in str(data.get("@class")):
        return build(sites, [site["xyz"] for site in data["sites"]], None, False, properties=properties)
    matrix, pbc = data["lattice"]["matrix"], data["lattice"].get("pbc") or PERIODIC
    return build(sites, [site["abc"] for site in data["sites"]], matrix, True, pbc, properties)


def _from_optimade(entry: dict[str, Any]) -> Parsed:
    data = entry["attributes"]
    if features := {"assemblies", "implicit_atoms", "site_attachments"} & set(data.get("structure_features") or ()):
        raise InputError(f"the structure has {min(features)}, whose atoms have no single position; list them as sites")
    species = {}
    for kind in data.get("species") or ():
        shares = zip(kind["chemical_symbols"], kind["concentration"], strict=True)
        species[kind["name"]] = tuple((element(name), float(share)) for name, share in shares if name != "vacancy")
    sites = [species.get(name) or whole(name) for name in data["species_at_sites"]]
    lattice = [[0] * 3 if None in vector else vector for vector in data.get("lattice_vectors") or ()] or None
    scalars = {name: value for name, value in data.items() if not isinstance(value, list | dict)}
    pbc = data.get("dimension_types") or PERIODIC
    return build(sites, data["cartesian_site_positions"], lattice, False, pbc, {"id": entry.get("id")} | scalars)


def parse_json(content: str | dict[str, Any]) -> Parsed:
    """Read a structure's dictionary: decoded, as JSON, or as Python prints it, which is what ``to_csv`` saves."""
    if isinstance(content, str) and re.match(r"\s*\{\s*'", content):
        content = _PYTHON.sub(_as_json, content)
    data = load_json(content) if isinstance(content, str) else content
    if not is_structure(data):
        raise InputError("the JSON is not a structure of pymatgen, JARVIS or OPTIMADE: it has no list of 'sites'")
    try:
        if "lattice_mat" in data:
            return build(list(map(whole, data["elements"])), data["coords"], data["lattice_mat"], not data["cartesian"])
        return _from_pymatgen(data) if "sites" in data else _from_optimade(data)
    except KeyError as error:
        raise InputError(f"the JSON lacks {error}; write it again, as with pymatgen's Structure.to('a.json')") from None
