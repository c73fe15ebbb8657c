"""docs/speed.md, made from the text in page.md and the CSV files. A section that has no CSV file is left out."""

import re
from pathlib import Path

from ..common.run import RESULTS, ROOT
from .plots import PLOTS
from .tables import load, markdown

_NOTICE = "<!-- Made from experiments/speed/page.md by: python -m experiments.speed --page -->\n\n"


def _filled(text: str) -> str:
    if not (marker := re.search(r"<!-- times: (\w+) -->", text)):
        return text
    if not (rows := load(section := marker[1])):
        return ""
    if section not in PLOTS:
        return text.replace(marker[0], markdown(rows))
    path = f"../results/speed_{section}"
    return text.replace(marker[0], f"![A plot of the times]({path}.png)\n\n[All times and memory]({path}.csv)")


def page_text() -> str:
    """Each section with its table or, if that is long, with a link to its plot."""
    sections = re.split(r"(?m)^(?=## )", Path(__file__).with_suffix(".md").read_text(encoding="utf-8"))
    title, rest = "".join(map(_filled, sections)).rstrip().split("\n\n", 1)
    return f"{title}\n\n{_NOTICE}{rest}\n"


def update_page() -> None:
    """Write the page and its plots."""
    for section, plot in PLOTS.items():
        if rows := load(section):
            plot(rows).savefig(RESULTS / f"speed_{section}.png", dpi=110)
    (ROOT / "docs/speed.md").write_text(page_text(), encoding="utf-8")
