"""How well a model does on a user's table, by cross-validation."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.base import clone
from sklearn.model_selection import GroupKFold
from tqdm import tqdm

from ..atomic import atomic_path
from ..geometry.batch import Batch
from ..io.sources import Inputs, Layout, PathLike
from ..io.tables.writers import table_writer
from ..io.text import InputError
from .parity import PLOT_FORMATS, draw_parity
from .representations import ENVIRONMENT, first_step, make_featurizer, make_model
from .rows import result_table, text_columns
from .summary import Summary
from .training import MIN_ROWS, training_rows

_NUMBERS = ["target", "prediction", "std", "baseline"]
_SAME_FINGERPRINT = 3e-3  # rounding to a CIF's four decimals moves 98% of real crystals by less


@dataclass
class Evaluation:
    """Each row's held-out ``prediction`` and ``std``, and the median of its training rows as ``baseline``."""

    rows: pd.DataFrame
    summary: Summary

    @property
    def scores(self) -> pd.DataFrame:
        """The mean absolute error, root-mean-square error and R² of ``prediction`` and of ``baseline``."""
        usable = self.rows[self.rows["error"].isna()]
        errors = usable[["prediction", "baseline"]].sub(usable["target"], axis=0)
        squared = (errors**2).mean()
        r2 = 1 - squared / (usable["target"].var(ddof=0) or np.nan)
        return pd.DataFrame({"mae": errors.abs().mean(), "rmse": np.sqrt(squared), "r2": r2})


def _crystal_numbers(batch: Batch, disorder: str) -> np.ndarray:
    """Number the distinct crystals. Copies and supercells of one share a number."""
    features = make_featurizer(ENVIRONMENT, disorder=disorder).featurize_batch(batch)[0]
    numbers, known = np.arange(len(features)), np.flatnonzero(np.isfinite(features).all(axis=1))
    tree = KDTree(features[known])
    for row in known:
        if numbers[row] == row:
            numbers[known[tree.query_ball_point(features[row], _SAME_FINGERPRINT, p=np.inf)]] = row
    return np.unique(numbers, return_inverse=True)[1]


def evaluate_table(
    table: PathLike,
    target: str | None,
    *,
    structures: Inputs | None = None,
    model: str = ENVIRONMENT,
    folds: int = 5,
    plot: PathLike | None = None,
    output: PathLike | None = None,
    disorder: str = "error",
    extensive: bool = False,
    seed: int = 0,
    layout: Layout | None = None,
    progress: bool = False,
) -> Evaluation:
    """Cross-validate a model on a table, beside predicting the median.

    Args:
        folds: The number of random folds. Everything that a model learns is learned inside each, and copies of
            one crystal share a fold.
        plot: Where to draw a parity plot: ``.png``, ``.pdf`` or ``.svg``.
        output: Where to write each row's held-out prediction.

    The other arguments are those of ``train_model``.
    """
    estimator = make_model(model, disorder, extensive, seed)
    plot_path, table_path = (None if name is None else Path(name).expanduser() for name in (plot, output))
    if plot_path and plot_path.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"cannot tell the format of {plot_path}; end its name in {', '.join(PLOT_FORMATS)}")
    splitter = GroupKFold(folds, shuffle=True, random_state=seed)
    with ExitStack() as stack:
        canvas = plot_path and stack.enter_context(atomic_path(plot_path))
        write = table_path and stack.enter_context(table_writer(table_path))
        outputs, min_rows = [plot_path, table_path], max(folds, 2 * MIN_ROWS)
        (batch, frame), summary = training_rows(table, target, structures, layout, estimator, outputs, min_rows)
        target, frame = target or frame.columns[-1], frame.rename(columns={frame.columns[-1]: "target"})
        usable = np.flatnonzero(frame["error"].isna())
        X, y = batch.take(usable), frame["target"].to_numpy()[usable]
        if (reader := first_step(estimator)) is not estimator:
            reader.set_params(max_sites=clone(reader).fit(X).max_sites_)  # room for every fold's test cells
        crystals = _crystal_numbers(X, disorder)
        if (distinct := crystals.max() + 1) < min_rows:
            raise InputError(f"{table}: the rows hold {distinct} different crystals; at least {min_rows} are needed")

        splits = splitter.split(y, groups=crystals)
        results = np.full((len(frame), 3), np.nan)
        for train, test in tqdm(splits, "folds", folds, leave=False, disable=None if progress else True):
            mean, std = clone(estimator).fit(X.take(train), y[train]).predict(X.take(test), return_std=True)
            results[usable[test]] = np.column_stack([mean, std, np.full(len(test), np.median(y[train]))])
        frame[_NUMBERS[1:]] = results
        evaluation = Evaluation(frame[["source", "id", "formula", *_NUMBERS, "error"]], summary)

        if write:
            write([result_table(text_columns(frame), _NUMBERS, frame[_NUMBERS].to_numpy(), frame["id"].notna().any())])
        if canvas and plot_path:
            mae = evaluation.scores["mae"]
            title = f"{model}, {folds}-fold: MAE {mae['prediction']:.3g} (median: {mae['baseline']:.3g})"
            figure = draw_parity(y, results[usable, 0], results[usable, 1], target, title)
            figure.savefig(canvas, format=plot_path.suffix[1:].lower(), dpi=200)
    return evaluation
