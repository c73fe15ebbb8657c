"""The tables of the docs pages, each of which stands between ``<!-- table: NAME -->`` and ``<!-- end -->``."""

import re
from collections.abc import Callable, Iterable


def rewrite_tables(page: str, lines_of: Callable[[str], Iterable[Iterable[str]]]) -> str:
    """Return the page with each table made anew. ``lines_of(NAME)`` gives its headings, its rule and its rows."""

    def table(marked: re.Match[str]) -> str:
        lines = (f"| {' | '.join(cells)} |" for cells in lines_of(marked[1]))
        return "\n".join([f"<!-- table: {marked[1]} -->", *lines, "<!-- end -->"])

    return re.sub(r"<!-- table: (\w+) -->.*?<!-- end -->", table, page, flags=re.DOTALL)
