"""Which elements a batch holds."""

from itertools import pairwise

from pymatgen.core import Element

from ..geometry.batch import Batch


def site_symbols(batch: Batch) -> list[str]:
    """Return each site's element, or its elements as in ``Cu/Ni``."""
    numbers = [(round(charge),) for charge in batch.charges.tolist()]
    for site, mixture in batch.mixtures.items():
        numbers[site] = tuple(number for number, _ in mixture)  # type: ignore[assignment]
    names = {each: "/".join(Element.from_Z(number).symbol for number in each) for each in set(numbers)}
    return [names[each] for each in numbers]


def row_elements(batch: Batch) -> list[list[str]]:
    """Return each row's elements, in alphabetical order."""
    symbols = site_symbols(batch)
    return [sorted(set("/".join(set(symbols[a:b])).split("/")) - {""}) for a, b in pairwise(batch.offsets.tolist())]
