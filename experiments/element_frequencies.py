"""Fig. 2 of the paper: how many of the 3938 crystals contain each element."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from .common.data import crystals
from .common.run import start
from .common.style import subplots


def main(argv: Sequence[str] | None = None) -> None:
    run = start(__doc__, argv)
    counts = Counter(element for structure in crystals(run.quick).structures for element in set(structure.species))
    rows = sorted((element.Z, element.symbol, count) for element, count in counts.items())
    table = pd.DataFrame(rows, columns=["z", "element", "crystals"])
    run.save_table("element_frequencies", table)

    figure, panels = subplots(2, size=(10, 5), sharey=True)
    half = (len(table) + 1) // 2
    for axes, part in zip(panels, (table[:half], table[half:]), strict=True):
        axes.bar_label(axes.bar(part.element, part.crystals), fontsize=7)
        axes.set(ylabel="Number of crystals", xlim=(-0.7, half - 0.3))
        axes.tick_params(axis="x", labelsize=9)
    panels[1].set_xlabel("Element, by atomic number")
    run.save_figure("element_frequencies", figure)


if __name__ == "__main__":
    main()
