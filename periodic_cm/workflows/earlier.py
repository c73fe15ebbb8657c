"""Giving a table of features the columns, and the meaning, of an earlier one."""

import json
import os
import re
from bisect import bisect_left
from copy import copy
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..core.limits import MAX_MATRIX_SITES
from ..io.frames import dataset_of
from ..io.sources import iter_entries
from ..io.tables.records import columns_and_record
from ..io.tables.rows import table_rows
from ..io.text import InputError, excerpt, suffix

_CHECKED_ROWS, _CHECKED_COLUMNS = 200, 1000
_NEUTRAL = ("disorder", "max_sites", "n_jobs", "sparse")  # options that change no value


def padded(featurizer: Any, sites: int) -> Any:
    """Return a copy with room for that many sites."""
    return copy(featurizer).set_params(max_sites=sites)


def learns_width(featurizer: Any) -> bool:
    """Tell whether the largest cell is to decide the number of columns."""
    return getattr(featurizer, "max_sites", 0) is None


def record_of(featurizer: Any) -> str:
    """Return the options that differ from their defaults and change the values, as JSON; or nothing."""
    defaults = type(featurizer)().get_params()
    options = {
        name: value if isinstance(value, str | int | float | None) else repr(value)
        for name, value in featurizer.get_params().items()
        if name not in _NEUTRAL and value != defaults[name]
    }
    return json.dumps(options) if options else ""


def _agrees(featurizer: Any, earlier: Path) -> bool | None:
    """Tell whether a printed table's first rows have the values that their structures get now, if those are at hand."""
    if suffix(earlier) != ".csv":
        return None
    rows = {row.cells.get("source"): row.cells for row in islice(table_rows(earlier, ["source"]), _CHECKED_ROWS)}
    files = dict.fromkeys(re.sub(r"(?::[0-9]+)?(?:#[^#/]*)?$", "", source or "") for source in rows)
    entries = [entry.parsed() for entry in islice(iter_entries(filter(os.path.isfile, files)), _CHECKED_ROWS)]
    batch, frame = dataset_of(entries)
    labels = featurizer.feature_labels()[:_CHECKED_COLUMNS]
    matches = []
    for at, (source, formula) in enumerate(zip(frame["source"], frame["formula"], strict=True)):
        if (row := rows.get(source)) and row.get("formula") == formula and not row.get("error"):
            now = featurizer.featurize_batch(batch.part(at, at + 1))[0][0, : len(labels)]
            if np.isfinite(now).all():
                matches.append(np.allclose(now, np.array([row.get(name) for name in labels], float), 1e-4, 1e-4))
    return all(matches) if matches else None


def matching(featurizer: Any, earlier: Path) -> Any:
    """Return the featurizer with the width that gives an earlier output's columns. Other options are refused."""
    columns, record = columns_and_record(earlier)
    if learns_width(featurizer):
        # Labels keep their places as the width grows. Doubling first avoids listing millions of them.
        def known(sites: int) -> bool:
            return padded(featurizer, sites).feature_labels()[-1] in columns

        bound = next((2**n for n in range(MAX_MATRIX_SITES.bit_length()) if not known(2**n)), MAX_MATRIX_SITES)
        featurizer = padded(featurizer, max(1, bisect_left(range(1, bound + 1), True, key=lambda n: not known(n))))
    labels = featurizer.feature_labels()
    kind, ours = " ".join(labels[0].split()[:2]), set(labels)
    if labels != [name for name in columns if name in ours or name.startswith(kind + " ")]:
        raise InputError(
            f"{earlier} has other feature columns than this run's, which start with {excerpt(labels[0])}; "
            "use the featurizer and options of that run"
        )
    agrees = None if record else _agrees(featurizer, earlier)
    if agrees is False:
        raise InputError(
            f"{earlier} has other values for its own structures than this run gives: it was written with other options "
            "than this run's, such as --cell or --vector; use those, or --max-sites in place of --like"
        )
    if not agrees and json.loads(record or "{}") != json.loads(record_of(featurizer) or "{}"):
        raise InputError(
            f"{earlier} was written with the options {record or 'at their defaults'}, but this run has them "
            f"{record_of(featurizer) or 'at their defaults'}; use those of that run (output is --vector)"
        )
    return featurizer
