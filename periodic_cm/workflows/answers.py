"""What any fitted model says of some structures, as one kind of table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..descriptors.sites.elements import element_table
from ..geometry.batch import Batch
from ..io.tables.writers import printable
from ..models.crystal.novelty import unseen_errors
from ..screening.compositions import SYMBOLS, atomic_fractions
from .elements import row_elements, site_symbols

_HALF_WIDTH = 1.645  # of the 90% interval of a normal distribution
# A matrix knows an element only by its atomic number, so an unseen one costs more than in the environment model.
# With this factor the intervals held over 80% for each of 14 elements that were left out of bundled crystals in turn.
_UNSEEN_FACTOR = 3
_ESTIMATES = "prediction", "std", "low", "high"


def metadata_of(model: Any) -> dict[str, Any]:
    """Return what a model's file said about it."""
    metadata = getattr(model, "metadata_", None)
    return metadata if isinstance(metadata, dict) else {}


def suffixes(targets: Sequence[Any]) -> list[str]:
    """Return what each target adds to the names of its columns: nothing, if it is the only one."""
    return [""] if len(targets) == 1 else [f"_{printable(str(name))}" for name in targets]


def probability_column(label: Any) -> str:
    """Name the column of a class's probability."""
    return f"p_{printable(str(label))}"


def _suffixes_of(model: Any) -> list[str]:
    if hasattr(model, "predictor_"):
        count = model.predictor_.n_targets
    else:
        count = np.size(getattr(model[-1] if hasattr(model, "steps") else model, "intercept_", 0))
    names = getattr(model, "target_names_", None) or metadata_of(model).get("targets")
    return suffixes(names if isinstance(names, list) and len(set(map(str, names))) == count else range(count))


def leading_columns(model: Any) -> list[str]:
    """Name the columns of ``answers`` that are no real numbers, apart from ``note``."""
    return ["prediction"] if hasattr(model, "classes_") else ["site", "element"] * getattr(model, "per_site", False)


def number_columns(model: Any) -> list[str]:
    """Name the columns of the probabilities, or of the predictions and their error bars."""
    if hasattr(model, "classes_"):
        return list(map(probability_column, model.classes_))
    return [name + suffix for suffix in _suffixes_of(model) for name in _ESTIMATES[:2]]


def site_rows(batch: Batch) -> pd.DataFrame:
    """Return ``site``, counted from 1, and ``element`` for each site. The index is the position of its structure."""
    owners = np.repeat(np.arange(len(batch)), batch.sizes)
    numbers = pd.array(np.arange(len(owners)) - batch.offsets[owners] + 1, "Int64")
    return pd.DataFrame({"site": numbers, "element": np.array(site_symbols(batch), object)}, owners)


def _unseen(elements: list[str], batch: Batch) -> tuple[np.ndarray, list[str]]:
    """Return the error that elements outside training add to each row, in spreads of the target, and its note."""
    seen = np.array([symbol in elements for symbol in SYMBOLS])
    unseen = ([symbol for symbol in own if symbol not in elements] for own in row_elements(batch))
    notes = [f"{', '.join(u)} {'was' if len(u) == 1 else 'were'} not in the training data" if u else "" for u in unseen]
    return _UNSEEN_FACTOR * np.sqrt(atomic_fractions(batch) @ unseen_errors(seen, element_table()) ** 2), notes


def _estimates(model: Any, X: Any, batch: Batch, features: Any) -> tuple[list[Any], list[str]]:
    if not len(batch):
        return [np.empty(0)] * len(_ESTIMATES), []
    if hasattr(model, "assess"):
        *estimates, notes = model.assess(X)
        return list(map(np.concatenate, estimates)) if getattr(model, "per_site", False) else estimates, notes
    mean, std = model.predict(X, return_std=True) if features is None else model[-1].predict(features, return_std=True)
    notes, elements = [""] * len(batch), metadata_of(model).get("elements")
    if isinstance(elements, list) and any(symbol in elements for symbol in SYMBOLS):
        (errors, notes), krr = _unseen(elements, batch), model[-1]
        std = np.hypot(std, np.multiply.outer(errors, krr.y_fit_[krr.weights_ > 0].std(axis=0)))
    return [mean, std, mean - _HALF_WIDTH * std, mean + _HALF_WIDTH * std], notes


def answers(model: Any, X: Any, features: Any = None) -> pd.DataFrame:
    """Return the leading columns, the numbers, ``low`` and ``high`` of 90% intervals, and ``note``.

    Args:
        model: A regressor, a classifier or a pipeline.
        X: A batch or a description without bad rows. The result's index holds positions in it.
        features: What a pipeline's featurizer makes of X, if that is known.
    """
    batch = X if isinstance(X, Batch) else X.batch
    if hasattr(model, "classes_"):
        probabilities, notes = model.assess(X) if len(batch) else (np.empty((0, len(model.classes_))), [])
        table = pd.DataFrame(probabilities, columns=number_columns(model))
        table.insert(0, "prediction", model.classes_.astype(str).astype(object)[probabilities.argmax(axis=1)])
    else:
        (estimates, notes), endings = _estimates(model, X, batch, features), _suffixes_of(model)
        table = site_rows(batch) if getattr(model, "per_site", False) else pd.DataFrame(index=range(len(batch)))
        for name, values in zip(_ESTIMATES, estimates, strict=True):
            table[[name + suffix for suffix in endings]] = np.reshape(values, (len(table), len(endings)))
    return table.assign(note=np.array(notes, object)[table.index])


def with_every_row(table: pd.DataFrame, rows: np.ndarray, count: int) -> pd.DataFrame:
    """Move the answers for some ``rows`` to their places among ``count``. Each other structure gets an empty row."""
    return pd.DataFrame(index=range(count)).join(table.set_axis(rows[table.index])).sort_index(kind="stable")
