"""Downloading crystals from the Materials Project through its own client."""

import logging
import os
import re
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..core.blocks import blocks
from .structures.entries import Entry
from .structures.sites import ELEMENTS
from .text import InputError, excerpt

logger = logging.getLogger(__name__)

COLUMNS = ["material_id", "formula", "structure", "formation_energy_per_atom", "e_above_hull"]
PAGE_SIZE = 1000
IDS_PER_REQUEST = 100  # keeps the address under servers' usual limit
HEARTBEAT_TIMEOUT = 30  # seconds
MAX_SYMBOLS = 20  # The server takes 60 characters in a list of elements. The rest of a longer list is applied here.

_ENERGIES = ["formation_energy_per_atom", "energy_above_hull"]


class DownloadError(OSError):
    """The Materials Project refused a request, or its answer was incomplete."""


def _symbols(names: str | Sequence[str] | None) -> list[str] | None:
    words = re.findall(r"[^\s,;-]+", names if isinstance(names, str) else " ".join(map(str, names or ())))
    if unknown := [word for word in words if word.title() not in ELEMENTS]:
        raise InputError(f"{excerpt(unknown[0])} is not an element; separate symbols with commas, as in Li,Fe,O")
    return list(dict.fromkeys(ELEMENTS[word.title()] for word in words)) or None


def _key(api_key: str | None) -> str:
    from pymatgen.core import SETTINGS

    key = str(api_key or os.environ.get("MP_API_KEY") or SETTINGS.get("PMG_MAPI_KEY") or "").strip()
    if not re.fullmatch("[!-~]{32}", key):
        raise InputError("set MP_API_KEY to your 32-character key from https://materialsproject.org/api")
    return key


def _search(summary: Any, fields: list[str], **filters: Any) -> list[dict[str, Any]]:
    """Return every matching document. The client itself loses records silently when a page comes back short."""
    from emmet.core.mpid import AlphaID

    totals: list[int] = []

    def note_total(response: Any, **_: Any) -> None:
        if response.status_code == 200 and not totals:
            totals.append(response.json()["meta"]["total_doc"])

    summary.session.hooks["response"] = [note_total]
    wanted, unwanted = (filters.pop(name, None) or [] for name in ("elements", "exclude_elements"))
    filters |= {"elements": wanted[:MAX_SYMBOLS] or None, "exclude_elements": unwanted[:MAX_SYMBOLS] or None}
    # Without a filter the client fetches a whole table from S3; without an order, pages may overlap.
    documents = summary.search(
        deprecated=False, fields=[*fields, "elements"], chunk_size=PAGE_SIZE, _sort_fields="material_id", **filters
    )
    distinct = {document["material_id"]: document for document in documents}
    if len(distinct) != totals[0]:
        raise DownloadError(f"the download is incomplete: {len(distinct)} of {totals[0]} materials came; try again")
    return [
        document | {"material_id": AlphaID(name).string}  # The server writes mp-149 as mp-aaaaaaft.
        for name, document in sorted(distinct.items())
        if set(wanted) <= set(document["elements"]) and set(unwanted).isdisjoint(document["elements"])
    ]


def _has_energies(document: dict[str, Any]) -> bool:
    return all(document.get(name) is not None for name in _ENERGIES)


def _download(
    search: Callable[..., list[dict[str, Any]]], filters: dict[str, Any], count: int | None, seed: int
) -> tuple[list[dict[str, Any]], int]:
    """Return the documents that have both energies, and how many matches lack one."""
    fields = ["material_id", *_ENERGIES]
    matches = search([*fields, "structure"] if count is None else fields, **filters)
    usable = list(filter(_has_energies, matches))
    if count is None:
        return usable, len(matches) - len(usable)
    if count > len(usable):
        logger.warning("only %d materials match, fewer than the %d asked for", len(usable), count)
    ids = [usable[at]["material_id"] for at in np.sort(np.random.default_rng(seed).permutation(len(usable))[:count])]
    sample = []
    for block in blocks(len(ids), IDS_PER_REQUEST):
        sample += search([*fields, "structure"], material_ids=ids[block])
    if len(sample) != len(ids) or not all(map(_has_energies, sample)):
        raise DownloadError(f"the download is incomplete: {len(sample)} of {len(ids)} materials came; try again")
    return sample, len(matches) - len(usable)


def _explain(message: str) -> str:
    if re.search("status code 40[13]", message):
        return "the Materials Project refused the key; check MP_API_KEY at https://materialsproject.org/api"
    if re.search("too many 429|status code 429", message):
        return "the Materials Project is limiting the rate of requests (429); wait a few minutes and try again"
    if re.search("status code 4(00|14|22)", message):
        return f"the Materials Project refused the query; change the filters ({message[:300]})"
    return f"the download from the Materials Project failed; check the connection and try again ({message[:300]})"


def _frame(documents: list[dict[str, Any]]) -> pd.DataFrame:
    rows = []
    for document in documents:
        parsed = Entry("", "json", document.get("structure") or {}).parse()
        if isinstance(parsed, str):
            raise DownloadError(f"the structure of {document['material_id']} came damaged: {parsed}")
        energies = [float(document[name]) for name in _ENERGIES]
        structure = parsed.pymatgen()
        with warnings.catch_warnings(action="ignore"):  # noble gases have no electronegativity to sort a formula by
            values = [str(document["material_id"]), structure.reduced_formula, structure, *energies]
        rows.append(dict(zip(COLUMNS, values, strict=True)))
    return pd.DataFrame(rows, columns=COLUMNS)


def fetch_materials_project(
    *,
    elements: str | Sequence[str] | None = None,
    exclude_elements: str | Sequence[str] | None = None,
    min_sites: int | None = None,
    max_sites: int | None = None,
    max_e_above_hull: float | None = None,
    include_gnome: bool = False,
    count: int | None = None,
    seed: int = 0,
    api_key: str | None = None,
    endpoint: str | None = None,
) -> pd.DataFrame:
    """Download crystals and their energies. Needs the ``mp`` extra and a key.

    Args:
        elements: Each crystal holds all of these.
        exclude_elements: No crystal holds any of these.
        min_sites, max_sites: Bounds on the sites in the database's cell.
        max_e_above_hull: In eV/atom; 0 keeps stable crystals only.
        include_gnome: Also take the GNoMe crystals, if the account has them, and mark them in a column ``gnome``.
            Their licence is non-commercial.
        count: The size of a random sample of the matches; ``None`` takes all.
        seed: Seeds the sample, which is the same for one version of the database.
        api_key: By default ``MP_API_KEY``, or pymatgen's ``PMG_MAPI_KEY`` setting.
        endpoint: By default ``MP_API_ENDPOINT``, or the public service.

    Returns:
        The columns of ``load_mp3938``. ``attrs`` holds ``database_version``, the ``query`` and the number of matches
        dropped for ``missing_energies``.

    Raises:
        DownloadError: If the service refuses, or fewer materials come than it announced.
    """
    filters = {
        "elements": _symbols(elements),
        "exclude_elements": _symbols(exclude_elements),
        "num_sites": (min_sites, max_sites),
        "energy_above_hull": (None, max_e_above_hull),
    }
    if count is not None and count < 1:
        raise InputError(f"count must be at least 1, not {count}")
    if max_sites is not None and max_sites < (min_sites or 1):
        raise InputError(f"max_sites={max_sites} is below the least number of sites, {min_sites or 1}")
    key = _key(api_key)
    try:
        import requests
        from mp_api.client import MPRester
        from mp_api.client.core.utils import validate_endpoint
    except ImportError as error:
        raise ImportError("downloading needs the mp extra: in the checkout, pip install '.[mp]'") from error

    address = validate_endpoint(endpoint or os.environ.get("MP_API_ENDPOINT"))
    try:
        # The client's own first request has no timeout, and it keeps the answer for the life of the process.
        version = requests.get(address + "heartbeat", timeout=HEARTBEAT_TIMEOUT).json()["db_version"]
        with MPRester(key, endpoint=address, use_document_model=False, mute_progress_bars=True) as client:
            search = partial(_search, client.materials.summary, include_gnome=include_gnome)
            documents, dropped = _download(search, filters, count, seed)
            unrestricted = search(["material_id"], include_gnome=False, **filters) if include_gnome else []
    except DownloadError:
        raise
    except Exception as error:
        # Not chained: the client's exceptions quote the server, which may quote the key.
        raise DownloadError(_explain(f"{type(error).__name__}: {error}".replace(key, "***"))) from None
    if dropped:
        logger.warning("dropped %d matching materials that have no formation energy or energy above the hull", dropped)
    frame = _frame(documents)
    if include_gnome:
        frame["gnome"] = ~frame["material_id"].isin([document["material_id"] for document in unrestricted])
    query = {name: list(value) for name, value in filters.items() if value}
    query_options = {"include_gnome": include_gnome, "count": count, "seed": seed}
    frame.attrs.update(database_version=version, missing_energies=dropped, query=query | query_options)
    return frame
