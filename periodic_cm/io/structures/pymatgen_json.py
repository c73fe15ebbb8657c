"""pymatgen's JSON, read as plain data: ``@module`` and ``@class`` are never imported."""

import json
from typing import Any

from ..text import InputError
from .sites import Occupants, Parsed, build, check_site_count, element


def load_json(text: str) -> Any:
    """Decode JSON into lists, dictionaries, text and numbers."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error}") from None


def is_structure(value: object) -> bool:
    """Tell whether decoded JSON is a structure or a molecule."""
    return isinstance(value, dict) and isinstance(value.get("sites"), list)


def _occupants(site: dict[str, Any]) -> Occupants:
    if (site.get("properties") or {}).get("implicit_hydrogens"):
        raise InputError("the structure has hydrogens without positions (implicit_hydrogens); add them as sites")
    # Parquet fills absent keys with None.
    return tuple((element(s["element"]), 1.0 if s.get("occu") is None else float(s["occu"])) for s in site["species"])


def parse_json(content: str | dict[str, Any]) -> Parsed:
    """Read ``Structure.as_dict()`` or ``Molecule.as_dict()``, as text or decoded."""
    data = load_json(content) if isinstance(content, str) else content
    if not is_structure(data):
        raise InputError("the JSON is not a pymatgen Structure or Molecule: it has no list of 'sites'")
    check_site_count(len(data["sites"]))
    try:
        sites = [_occupants(site) for site in data["sites"]]
        lattice = data.get("lattice")
        if lattice is None and "Structure" not in str(data.get("@class")):
            return build(sites, [site["xyz"] for site in data["sites"]], None, cartesian=True)
        matrix, pbc = data["lattice"]["matrix"], data["lattice"].get("pbc") or (True, True, True)
        return build(sites, [site["abc"] for site in data["sites"]], matrix, cartesian=False, pbc=pbc)
    except KeyError as error:
        raise InputError(f"the JSON lacks {error}; write it with pymatgen's Structure.to('name.json')") from None
