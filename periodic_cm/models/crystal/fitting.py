"""The fit: choosing the learners, training them, and blending and calibrating them on held-out samples."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from ...core.compiled import Floats, Ints
from ...descriptors.sites.elements import ELEMENTS
from ...descriptors.sites.scale import scaled
from . import fingerprint, forest
from .blending import blend_shares
from .columns import Column
from .graphs import build_graphs
from .kernel import learner as kernels
from .network import training as networks
from .network.checkpoint import Checkpoint
from .novelty import BondLengths, fit_bond_lengths, unseen_errors
from .predictor import Predictor, blend
from .preparation import Problem, prepare
from .similarity import Index, nearest_places
from .sites import Mask, elements_of
from .training_set import TrainingSet
from .uncertainty import NEIGHBORS, NORMAL_WIDTHS, TERMS, ErrorModel, calibrate, fit_difficulty

LEARNERS = "auto", "kernel", "network", "blend"
# With fewer rows, the networks add too little to the kernel to be worth their time.
NETWORK_ROWS = 80
_REFERENCES, _LARGE_GROUP = 10_000, 50
_STRAIN_ROWS, _STRAIN = 64, 0.03


@dataclass
class Settings:
    """The estimator's options that concern the training itself."""

    learner: str
    n_metrics: int
    n_steps: int
    n_epochs: int | None
    seed: int
    n_jobs: int | None
    pbar: bool | None
    title: str
    checkpoint: Checkpoint | None


class Unseen(NamedTuple):
    """Some of the user's samples, their predictions by learners that never saw them, and how much each counts."""

    samples: Ints
    predictions: Floats
    shares: Floats


class Fit(NamedTuple):
    """The result, and the labels found wild.

    ``held_out`` has the blend's predictions. In a small table, ``crossed`` adds the other rows, with the predictions
    of the learners on the fingerprint, which can leave out each group in turn.
    """

    predictor: Predictor
    held_out: Unseen
    crossed: Unseen
    wild: Mask


class _Trained(NamedTuple):
    """A learner, and its members' predictions of the held-out samples and, if it can make them, of every sample."""

    learner: Any
    held_out: Floats
    crossed: Floats | None


class _HeldOut(NamedTuple):
    """The held-out samples' positions, how much each counts, their blended predictions, and the members' variance."""

    samples: Ints
    shares: Floats
    predictions: Floats
    disagreement: Floats


def _choose_learners(data: TrainingSet, learner: str) -> tuple[bool, bool]:
    samples, sites = kernels.kernel_size(data)
    fits = samples <= kernels.MAX_SAMPLES and sites <= kernels.MAX_SITES
    if learner == "auto":
        return fits, not fits or samples >= NETWORK_ROWS
    if learner != "network" and not fits:
        raise ValueError(
            f"the kernel takes up to {kernels.MAX_SAMPLES:,} labelled rows with {kernels.MAX_SITES:,} distinct sites, "
            f"and these are {samples:,} with {sites:,}: use learner='auto'"
        )
    return learner != "network", learner != "kernel"


def _index(learner: Any, data: TrainingSet, summaries: np.ndarray, rng: np.random.Generator) -> tuple[Index, Ints]:
    """The index of the user's rows, and which samples are its references."""
    rows, samples = int(data.origins.max()) + 1, data.graphs.samples(data.per_site).means(summaries)
    if isinstance(learner, kernels.Kernels):
        index = Index(learner.metrics[0].center, learner.projection(), np.empty(0, np.int16), None)
    else:
        projection = np.eye(samples.shape[1]) / (np.sqrt(samples.var(axis=0).sum()) + 1)
        index = Index(samples.mean(axis=0), projection, np.empty(0, np.int8), None)
    index.rows = index.rounded(data.graphs.means(summaries)[:rows])
    references = np.sort(rng.permutation(np.flatnonzero(data.labelled))[:_REFERENCES])
    if data.per_site or not np.array_equal(references, np.arange(rows)):
        index.references = index.rounded(samples[references])
    return index, references


def _distances_outside_group(places: Floats, groups: Ints, references: Floats, reference_groups: Ints) -> Floats:
    """The distances from each place to the nearest references of other groups."""
    sizes = np.bincount(reference_groups)
    # Looking past a large group's own members would take a long list of neighbours for each of them.
    kept = ~(np.isin(reference_groups, groups) & (sizes[reference_groups] > _LARGE_GROUP))
    if kept.any():
        references, reference_groups = references[kept], reference_groups[kept]
    k = min(NEIGHBORS + min(sizes.max(), _LARGE_GROUP), len(references))
    distances, positions = nearest_places(places, references, k)
    distances = np.where(reference_groups[positions] == groups[:, None], distances.max(initial=0), distances)
    return np.sort(distances, axis=1)[:, :NEIGHBORS]


def _bond_lengths(
    problem: Problem, data: TrainingSet, predictor: Predictor, held: _HeldOut, settings: Settings
) -> BondLengths | None:
    """Learn the usual bond lengths, and measure the outputs' response to strain on some held-out rows."""
    rows = np.unique(data.rows[data.held_out])
    if len(rows) < 5 or problem.unrelaxed:
        return None
    rng, others = np.random.default_rng(settings.seed), np.setdiff1d(np.arange(len(data.graphs)), rows)
    model = fit_bond_lengths(data.graphs.take(rng.permutation(others)[:5000]), rng)
    strains, rows = model.strains(data.graphs.take(rows)), rng.permutation(rows)[:_STRAIN_ROWS]
    rows = rows[: max(1, np.searchsorted(problem.batch.sizes[rows].cumsum(), 3000))]
    results = []
    for factor in np.exp([-_STRAIN, _STRAIN]):
        graphs = build_graphs(scaled(problem.batch.take(rows), np.full(len(rows), factor)), problem.table, False, 1)
        graphs.columns = data.graphs.columns[rows]
        results.append(graphs.means(predictor.outputs(graphs, settings.n_jobs).sites))
    model.sensitivity = np.sqrt(np.mean((results[1] - results[0]) ** 2, axis=0)) / (2 * _STRAIN)
    misses = np.abs(data.labels[held.samples] - held.predictions)
    model.set_usual(strains, np.nansum(misses, axis=0) / np.maximum(np.isfinite(misses).sum(axis=0), 1))
    return model


def _train(data: TrainingSet, settings: Settings) -> tuple[list[_Trained], Mask]:
    """The learners, in the predictor's order, and the labels that the kernel found wild."""
    with_kernel, with_network = _choose_learners(data, settings.learner)
    with_fingerprint = settings.learner == "auto" and with_kernel and data.few
    with_forest = settings.learner == "auto" and data.classes > 0
    plan = networks.plan(data, settings.n_epochs, with_kernel + with_fingerprint)
    total = with_kernel * settings.n_metrics * kernels.kernel_seconds(data, settings.n_steps)
    total += with_network * networks.MEMBERS * plan.seconds + with_forest * forest.forest_seconds(data)
    trained: list[_Trained] = []
    wild = np.zeros(data.labels.shape, bool)
    hidden, shape = None if settings.pbar is None else not settings.pbar, "{l_bar}{bar}| {elapsed}, {remaining} left"
    with tqdm(total=total, desc=settings.title, disable=hidden, bar_format=shape, smoothing=0.02) as bar:

        def progress(work: float) -> None:
            bar.total = max(bar.total + min(work, 0), bar.n + 1e-9)  # Work that a checkpoint spared has no rate.
            bar.update(np.clip(work, 0, bar.total - bar.n))

        def crossed(learner: Any, predictions: Floats) -> _Trained:
            return _Trained(learner, predictions[:, data.held_out], predictions.mean(axis=0))

        if with_network:  # First, because only its part can be resumed.
            result = networks.train_networks(data, plan, settings.seed, settings.n_jobs, progress, settings.checkpoint)
            trained.append(_Trained(*result, None))
        if with_kernel:
            learner, found, wild = kernels.train_kernels(
                data, settings.n_metrics, settings.n_steps, settings.seed, settings.n_jobs, progress
            )
            trained.insert(0, crossed(learner, found))
        if with_fingerprint:
            tame = replace(data, labels=np.where(wild, np.nan, data.labels))
            trained.append(crossed(*fingerprint.train_fingerprint(tame)))
        if with_forest:
            trained.append(crossed(*forest.train_forest(data, settings.seed, settings.n_jobs, progress)))
        progress(total)
    return trained, wild


def _error_model(
    data: TrainingSet, model: Predictor, held: _HeldOut, fitted: Floats, places: Floats, references: Ints
) -> ErrorModel:
    """Calibrate each output. ``fitted`` and ``places`` are every sample's, and ``references`` the index's samples."""
    at, rows = held.samples, data.rows[held.samples]
    distances = _distances_outside_group(
        places[at], data.groups[at], model.index.reference_places, data.groups[references]
    )
    added = np.zeros_like(held.predictions)
    if model.bond_lengths is not None:
        distinct, inverse = np.unique(rows, return_inverse=True)
        added = model.bond_lengths.variances(model.strains(data.graphs.take(distinct)))[inverse]
    parts = []
    for k, (labels, bounds) in enumerate(zip(data.labels.T, data.bounds.T, strict=True)):
        others, known = np.flatnonzero(np.isfinite(labels) & ~data.held_out), np.isfinite(labels[at])
        misses = labels[others] - np.clip(fitted[others, k], *bounds)
        difficulty = fit_difficulty(fitted[others, k], places[others], misses)
        if not known.any():  # Nothing could be held out, so the error bar is the target's spread.
            parts.append((difficulty, np.eye(TERMS)[0], np.array([NORMAL_WIDTHS] * 2)))
            continue
        evidence = held.predictions[known, k], held.disagreement[known, k], places[at[known]], distances[known]
        given = labels[at[known]], held.shares[known], added[known, k]
        parts.append((difficulty, *calibrate(evidence, difficulty, *given, bounds)))
    return ErrorModel(*map(np.array, zip(*parts, strict=True)))


def _with_other_rows(held_out: Unseen, trained: list[_Trained], data: TrainingSet, rows: int) -> Unseen:
    # The site kernel's metric has seen those rows, so its predictions of them are too good.
    honest = [each.crossed for each in trained[1:] if each.crossed is not None]
    if not (data.few and honest):
        return held_out
    predictions, samples = np.mean(honest, axis=0), np.flatnonzero(data.labelled[:rows])
    predictions[held_out.samples] = held_out.predictions
    return Unseen(samples, predictions[samples], data.shares(samples))


def fit(problem: Problem, columns: list[Column], settings: Settings) -> Fit:
    """Train, blend and calibrate."""
    rng = np.random.default_rng(settings.seed)
    data, targets, element_fit, wild = prepare(problem, rng, settings.n_jobs)
    trained, found_wild = _train(data, settings)
    learners, fitted = [each.learner for each in trained], trained[0].crossed
    wild |= found_wild[: len(wild), : wild.shape[1]]
    data = replace(data, labels=np.where(found_wild, np.nan, data.labels))
    samples, kept = data.graphs.samples(data.per_site), data.labelled[data.held_out]
    at, members = np.flatnonzero(data.held_out)[kept], [each.held_out[:, kept] for each in trained]
    shares = data.shares(at)
    blended = blend_shares([each.name for each in learners], members, data, at, shares)
    held = _HeldOut(at, shares, *blend(members, blended))
    if fitted is None:
        values, summaries = learners[0].site_values(data.graphs, settings.n_jobs)
        fitted = samples.means(values.mean(axis=0))
    else:
        summaries = learners[0].summaries(data.graphs, settings.n_jobs)
    index, references = _index(learners[0], data, summaries, rng)
    seen = np.zeros(ELEMENTS, bool)
    seen[elements_of(data.graphs.features[np.isin(data.graphs.owners, data.rows[data.labelled]), :1])] = True
    model = Predictor(
        *(problem.table, problem.unrelaxed, problem.per_site, columns, learners, blended, targets, element_fit),
        *(index, ErrorModel(*np.empty((3, 0))), seen, unseen_errors(seen, problem.table), None),
    )
    model.bond_lengths = _bond_lengths(problem, data, model, held, settings)
    model.errors = _error_model(data, model, held, fitted, index.places(samples.means(summaries)), references)
    if settings.checkpoint:
        settings.checkpoint.remove()
    own = at < len(problem.values)  # The user's samples, without their rough versions.
    held_out = Unseen(at[own], held.predictions[own], shares[own])
    return Fit(model, held_out, _with_other_rows(held_out, trained, data, len(problem.values)), wild)
