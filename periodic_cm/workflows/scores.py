"""The scores of held-out predictions."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from .answers import probability_column, suffixes
from .representations import CLASSES, NUMBERS
from .summary import Summary


def _number_scores(rows: pd.DataFrame, suffix: str) -> pd.DataFrame:
    rows = rows[rows[f"target{suffix}"].notna()]
    truth, guesses = rows[f"target{suffix}"], rows[[f"prediction{suffix}", f"baseline{suffix}"]]
    errors = guesses.sub(truth, axis=0)
    squared = (errors**2).mean()
    r2 = 1 - squared / (truth.var(ddof=0) or np.nan)
    rank = pd.concat([truth, guesses], axis=1).corr("spearman").iloc[0, 1]
    inside = truth.between(rows[f"low{suffix}"], rows[f"high{suffix}"]).mean()
    scores = {"mae": errors.abs().mean(), "rmse": np.sqrt(squared), "r2": r2}
    return pd.DataFrame(scores).assign(spearman=[rank, np.nan], coverage=[inside, np.nan], count=len(rows))


def _class_scores(rows: pd.DataFrame) -> pd.DataFrame:
    truth = rows["target"]
    right, classes = rows[["prediction", "baseline"]].eq(truth, axis=0), truth.unique()
    areas = [roc_auc_score(truth == label, rows[probability_column(label)]) for label in classes if len(classes) > 1]
    scores = {"accuracy": right.mean(), "balanced_accuracy": right.groupby(truth).mean().mean()}
    return pd.DataFrame(scores).assign(auc=[np.mean(areas) if areas else np.nan, 0.5], count=len(rows))


@dataclass
class Evaluation:
    """Held-out predictions and their scores.

    Attributes:
        rows: For each row or site, the ``target``, the ``prediction`` and its ``std``, the constant guess of its
            training rows as ``baseline``, ``low`` and ``high`` of a 90% interval, and its ``fold``. With several
            targets, ``_NAME`` follows these names. Classes have ``p_CLASS`` in place of the error bars.
        method: How rows were held out, in words.
        wild: The index labels of the rows with wild labels, which the scores leave out.
        unweighted: Those of the rows of weight 0, which they leave out too.
    """

    rows: pd.DataFrame
    summary: Summary
    targets: list[str] = field(default_factory=lambda: ["target"])
    kind: str = NUMBERS
    method: str = ""
    wild: list[int] = field(default_factory=list)
    unweighted: list[int] = field(default_factory=list)

    def scored(self, with_wild: bool = False) -> pd.DataFrame:
        """Return the rows that count in the scores."""
        left_out = self.rows.index.isin(self.unweighted + ([] if with_wild else self.wild))
        return self.rows[self.rows["error"].isna() & ~left_out].reset_index(drop=True)

    def scores_of(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return the ``scores`` of some rows."""
        if self.kind == CLASSES:
            return _class_scores(rows)
        return pd.concat([_number_scores(rows, suffix) for suffix in suffixes(self.targets)])

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each target's ``prediction`` and one for its ``baseline``, with the ``count`` of values.

        Numbers get ``mae``, ``rmse``, ``r2``, the rank correlation ``spearman`` and the ``coverage`` of the 90%
        intervals. Classes get ``accuracy``, ``balanced_accuracy`` and ``auc``, a mean over each against the rest.
        """
        return self.scores_of(self.scored())

    @property
    def confusion(self) -> pd.DataFrame:
        """For classes: how many rows of each true class (the index) were given each class (the columns)."""
        rows = self.scored()
        classes = sorted({*rows["target"], *rows["prediction"]})
        return pd.crosstab(rows["target"], rows["prediction"]).reindex(index=classes, columns=classes, fill_value=0)
