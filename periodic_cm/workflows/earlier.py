"""Giving a table of features the columns, and the meaning, of an earlier one."""

import json
from bisect import bisect_left
from copy import copy
from pathlib import Path
from typing import Any

from ..core.limits import MAX_MATRIX_SITES
from ..io.tables.records import columns_and_record
from ..io.text import InputError, excerpt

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
    if json.loads(record or "{}") != json.loads(record_of(featurizer) or "{}"):
        raise InputError(
            f"{earlier} was written with the options {record or 'at their defaults'}, but this run has them "
            f"{record_of(featurizer) or 'at their defaults'}; use those of that run (output is --vector)"
        )
    return featurizer
