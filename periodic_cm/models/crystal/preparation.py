"""From a user's labelled graphs to a training set: groups, held-out rows, wild labels, transforms, rough versions."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...core.compiled import Floats, Ints
from ...core.threads import thread_map
from ...geometry.batch import Batch
from ..groups import merge_groups, typical_weight
from ..robust import suspect_rows
from .copies import near_copies, validation_groups
from .graphs import Graphs, build_graphs, concatenate
from .guesses import rough_versions
from .kernel.learner import cross_predict, examples
from .sites import Mask
from .targets import ElementFit, Target, candidate_targets, fit_elements
from .training_set import TrainingSet

# The share of the groups that serve for calibration, and the limits on the number of their rows.
HELD_OUT_SHARE, HELD_OUT_ROWS = 0.15, (50, 1000)
# The quick model that judges wild labels and transforms sees this many samples and sites.
_TRIAL_SAMPLES, _TRIAL_SITES, _TRIAL_STEPS = 1200, 12_000, 40
# The weight in the loss of the relaxed scale, which an unrelaxed model learns beside its targets.
_SCALE_EMPHASIS = 0.05


@dataclass
class Problem:
    """What the user gave.

    Attributes:
        values: (samples, targets), NaN where unknown; for classes, 0 or 1 in a column for each.
        weights, groups: For each row.
    """

    batch: Batch
    graphs: Graphs
    table: Floats
    values: Floats
    weights: Floats
    groups: Ints
    used: Mask
    per_site: bool
    extensive: bool
    unrelaxed: bool
    classes: bool
    transform: str = "auto"


class Prepared(NamedTuple):
    """The training set, what turns its labels back into values, and which of the user's labels were left out."""

    data: TrainingSet
    targets: list[Target]
    element_fit: ElementFit | None
    wild: Mask


def _held_out(groups: Ints, known: Mask, rng: np.random.Generator) -> Mask:
    """Whole groups of samples, with enough labels of each output. At least half of its groups are left."""
    count = groups.max() + 1
    order, chosen = rng.permutation(count), np.zeros(count, bool)
    for column in known.T:
        candidates = order[np.bincount(groups, column, count)[order] > 0]
        wanted = int(np.clip(HELD_OUT_SHARE * len(candidates), *HELD_OUT_ROWS))
        chosen[candidates[: min(wanted, len(candidates) // (2 if len(candidates) < 4 else 3))]] = True
    return chosen[groups]


def _trial_samples(data: TrainingSet, first: Mask, known: Mask, rng: np.random.Generator) -> Ints:
    order = rng.permutation(np.flatnonzero(known))
    order = order[np.argsort(~first[order], kind="stable")][: _TRIAL_SAMPLES + min(first.sum(), _TRIAL_SAMPLES)]
    sizes = np.diff(data.samples.offsets)[order].cumsum()
    return order[: max(2, np.searchsorted(sizes, _TRIAL_SITES))]


def _trial(data: TrainingSet, samples: Ints, labels: Floats, steps: int) -> tuple[Floats, Mask]:
    given = examples(data, samples)._replace(labels=labels[:, None], emphasis=np.ones(1))
    solution = cross_predict(given, data.used, steps, 0)
    return solution.predictions[:, 0], solution.wild[:, 0]


def _wild_labels(data: TrainingSet, values: Floats, rng: np.random.Generator) -> Mask:
    """The labels that lie far out, past a gap, and that similar structures do not bear out."""
    known, suspects = np.isfinite(values), np.zeros(len(values), bool)
    suspects[known] = suspect_rows(values[known])
    if suspects.any():
        samples, ordinary = _trial_samples(data, suspects, known, rng), known & ~suspects
        target = candidate_targets(values[ordinary], data.groups[ordinary], plain=True)[0]
        suspects[samples] &= _trial(data, samples, target.encode(values[samples]), 0)[1]
    return suspects


def _best_target(
    data: TrainingSet, values: Floats, problem: Problem, rng: np.random.Generator, n_jobs: int | None
) -> Target:
    """The transform with which a quick model has the least error, if it wins by more than chance would explain."""
    known = np.isfinite(values)
    candidates = candidate_targets(values[known], data.groups[known], problem.extensive, problem.transform)
    if len(candidates) == 1 or known.sum() < 30:
        return candidates[0]
    samples = _trial_samples(data, np.zeros_like(known), known, rng)
    # On few rows a learned metric would flatter whichever transform it can fit best.
    y, steps = values[samples], _TRIAL_STEPS * (len(samples) >= 300)
    errors = np.array(
        thread_map(lambda t: abs(t.decode(_trial(data, samples, t.encode(y), steps)[0]) - y), candidates, n_jobs)
    )
    gains = errors[0] - errors
    return candidates[int(np.argmax(gains.mean(axis=1) - 2 * gains.std(axis=1) / np.sqrt(len(y))))]


def _with_rough_versions(
    data: TrainingSet, problem: Problem, rng: np.random.Generator, n_jobs: int | None
) -> tuple[TrainingSet, Target]:
    """Add the rough versions, and one more output: the factor from each row's common scale to the relaxed volume."""
    rough, origins = rough_versions(problem.batch, data.graphs, problem.table, rng)
    columns = data.graphs.columns[origins]
    graphs = concatenate([data.graphs, replace(build_graphs(rough, problem.table, True, n_jobs), columns=columns)])
    origins = np.r_[data.origins, origins]
    volumes = np.abs(np.linalg.det(np.concatenate([problem.batch.lattices, rough.lattices]))) / graphs.atoms
    ratios = np.divide(volumes[origins], volumes, out=np.ones(len(origins)), where=volumes > 0)
    scales = graphs.log_scales + np.log(ratios) / 3
    target = candidate_targets(scales, origins, plain=True)[0]
    labels = np.column_stack([data.labels[origins], target.encode(scales)])
    labels[~data.labelled[origins]] = np.nan
    extended = TrainingSet(
        *(graphs, False, labels, data.weights[origins], data.groups[origins], data.held_out[origins], origins),
        *(np.column_stack([data.bounds, [-np.inf, np.inf]]), np.r_[data.emphasis, _SCALE_EMPHASIS]),
        *(data.classes, data.used),
    )
    return extended, target


def prepare(problem: Problem, rng: np.random.Generator, n_jobs: int | None) -> Prepared:
    """Make the training set."""
    graphs, outputs = problem.graphs, problem.values.shape[1]
    rows = graphs.owners if problem.per_site else np.arange(len(graphs))
    groups = validation_groups(merge_groups(problem.groups, near_copies(graphs)))[rows]
    weights = (problem.weights / typical_weight(problem.weights[problem.weights > 0]))[rows]
    values, element_fit = np.where(weights[:, None] > 0, problem.values, np.nan), None
    if problem.extensive:
        values, fractions = values / graphs.atoms[:, None], graphs.fractions()
        element_fit = fit_elements(fractions, values)
        values -= fractions @ element_fit.values
    data = TrainingSet(
        *(graphs, problem.per_site, values, weights, groups, np.zeros(len(rows), bool), np.arange(len(graphs))),
        *(np.empty(0), np.ones(outputs), outputs * problem.classes, problem.used),
    )
    wild = np.zeros(values.shape, bool)
    if problem.classes:
        targets = [Target(float(share), 0.5, floor=0.0, ceiling=1.0) for share in np.nanmean(values, axis=0)]
    else:
        wild = np.column_stack([_wild_labels(data, column, rng) for column in values.T])
        values[wild] = np.nan
        targets = [_best_target(data, column, problem, rng, n_jobs) for column in values.T]
    data.labels = np.column_stack([target.encode(column) for target, column in zip(targets, values.T, strict=True)])
    data.bounds = np.array([target.label_bounds() for target in targets]).T
    data.held_out = _held_out(groups, np.isfinite(values), rng)
    if problem.unrelaxed:
        data, scale = _with_rough_versions(data, problem, rng, n_jobs)
        targets.append(scale)
    return Prepared(data, targets, element_fit, wild)
