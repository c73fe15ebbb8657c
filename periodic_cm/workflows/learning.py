"""Fitting any of the models to labelled rows, on features that are computed once."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..models.crystal.copies import near_copies
from ..models.crystal.description import Description
from ..models.groups import number_groups
from .answers import answers
from .elements import row_elements
from .labelled import Labelled
from .representations import ENVIRONMENT, first_step, make_model

logger = logging.getLogger(__name__)

_MANY_ROWS = 5000


@dataclass
class Features:
    """Usable rows with their features.

    Attributes:
        described: The site features. For a matrix model they serve only to find copies and to judge the labels.
        places: Each row's position in ``described``, or -1 for a cell that only a matrix takes.
        matrix: A matrix model's features.
    """

    rows: Labelled
    described: Description
    places: np.ndarray
    matrix: np.ndarray | None

    def take(self, chosen: np.ndarray) -> "Features":
        """Return some rows, given by position."""
        places = self.places[chosen]
        renumbered = np.where(places < 0, -1, np.cumsum(places >= 0) - 1)
        matrix = None if self.matrix is None else self.matrix[chosen]
        return Features(self.rows.take(chosen), self.described.take(places[places >= 0]), renumbered, matrix)

    def copies(self, tolerance: float | None = None) -> np.ndarray:
        """Number the groups of copies and near-copies, or of structures whose signatures agree to a tolerance."""
        groups, described = -1 - np.arange(len(self.places)), self.described
        if len(described):
            found = described.copy_groups() if tolerance is None else near_copies(described.graphs, tolerance)
            groups[self.places >= 0] = found
        return number_groups(groups)


def compute_features(model: Any, rows: Labelled) -> Features:
    """Compute the features of usable rows. This fits a pipeline's featurizer, which learns only the largest cell."""
    batch, frame, reader = rows.data.batch, rows.data.frame, first_step(model)
    if len(rows) >= _MANY_ROWS:
        logger.info("Computing the features of %s structures.", f"{len(rows):,}")
    if reader is model:
        ids = frame["id"].where(frame["id"].notna(), frame["source"])
        return Features(rows, model.describe(batch, rows.further, ids), np.arange(len(rows)), None)
    matrix, describer = reader.fit_transform(batch), make_model(ENVIRONMENT, reader.disorder)
    taken = ~np.isin(np.arange(len(rows)), list(describer.bad_rows(batch)))
    return Features(rows, describer.describe(batch.take(taken)), np.where(taken, np.cumsum(taken) - 1, -1), matrix)


def fit_model(model: Any, data: Features, groups: np.ndarray | None = None, checkpoint: Path | None = None) -> Any:
    """Return a fitted copy of the model that computed the features. Its ``metadata_`` names targets and elements."""
    rows = data.rows
    metadata: dict[str, Any] = {"targets": rows.roles.targets}
    if data.matrix is None:
        fitted = clone(model).fit(data.described, rows.y, rows.weights, groups, checkpoint)
    else:
        name, regressor = model.steps[-1]
        groups = data.copies() if groups is None else groups
        fitted = Pipeline([model.steps[0], (name, clone(regressor).fit(data.matrix, rows.y, rows.weights, groups))])
        metadata["elements"] = sorted(set().union(*row_elements(rows.data.batch.take(rows.weights > 0))))
    fitted.metadata_ = metadata
    return fitted


def apply_model(fitted: Any, data: Features) -> pd.DataFrame:
    """Return a fitted model's ``answers``."""
    return answers(fitted, data.described if data.matrix is None else data.rows.data.batch, data.matrix)
