"""Column names as people write them."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from ..text import InputError, excerpt, listing

# Usual column names, best first, as `fold` writes them.
STRUCTURE_NAMES = ("structure", "cif", "poscar", "final structure", "cif file", "file", "filename", "file name", "path")
ID_NAMES = ("id", "material id", "mbid", "mpid", "jid", "mp id", "sample id", "sample", "name", "label", "index")


@lru_cache(maxsize=4096)
def fold(name: object) -> str:
    """Return a column name without the differences that people do not mean: case, spaces, underscores."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def is_usual(name: str) -> bool:
    """Tell whether this is a usual name for a column of structures or ids."""
    return fold(name) in STRUCTURE_NAMES + ID_NAMES


def usual_column(columns: Iterable[str], names: Iterable[str]) -> str | None:
    """Return the column with the best of the usual names."""
    folded = {fold(column): column for column in reversed(list(columns))}
    return next((folded[name] for name in names if name in folded), None)


def find_column(columns: Iterable[str], name: str) -> str:
    """Return the one column that ``name`` means."""
    columns = list(columns)
    matches = [column for column in columns if column == name] or [c for c in columns if fold(c) == fold(name)]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} columns are called {excerpt(name)}; rename all but one")
    if not matches:
        raise InputError(f"there is no column {excerpt(name)}; the columns are {listing(columns)}")
    return matches[0]
