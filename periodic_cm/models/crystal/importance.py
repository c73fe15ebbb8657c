"""How much each input matters to a model, by shuffling it."""

from dataclasses import replace

import numpy as np

from ...descriptors.sites.bonds import LOG_LENGTH
from ...descriptors.sites.features import GROUPS
from .graphs import Graphs
from .predictor import Predictor
from .sites import GROUP_OF


def group_importances(
    model: Predictor, graphs: Graphs, rng: np.random.Generator, n_jobs: int | None
) -> dict[str, float]:
    """The mean absolute change of the outputs when an input is shuffled, over their mean absolute deviation."""

    def outputs(changed: Graphs) -> np.ndarray:
        return model.outputs(changed, n_jobs).samples[:, : model.n_targets]

    def shuffled(name: str, columns: object) -> Graphs:
        table = getattr(graphs, name).copy()
        table[:, columns] = table[rng.permutation(len(table))][:, columns]
        return replace(graphs, **{name: table})

    inputs: dict[str, tuple[str, object]] = {group: ("features", group == GROUP_OF) for group in GROUPS}
    if any(learner.name == "network" for learner in model.learners):
        inputs["bond lengths"] = "bonds", slice(LOG_LENGTH, None)
    stops = np.cumsum([column.width for column in model.columns]).tolist()
    for column, stop in zip(model.columns, stops, strict=True):
        name = f"column {column.name}" if column.name in inputs else column.name
        inputs[name] = "columns", slice(stop - column.width, stop)
    plain = outputs(graphs)
    deviation = np.abs(plain - np.median(plain, axis=0)).mean(axis=0) + 1e-12
    return {name: float(np.mean(np.abs(outputs(shuffled(*how)) - plain) / deviation)) for name, how in inputs.items()}
