"""Training the site networks.

The learning rate falls linearly to zero. For most of the run the held-out rows take no part; the mean of the weights
over the last steps of that stage predicts them, for calibration. Then they join, so that no row is wasted.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ....core.compiled import Floats, Ints
from ....descriptors.sites.bonds import Singles
from ..calibration import sharpness
from ..sites import GROUP_OF, STEP, offsets_of
from ..training_set import TrainingSet, run_jobs
from .architecture import Tape, backward, forward, random_weights, weight_shapes
from .checkpoint import Checkpoint
from .layers import sum_by
from .learner import Networks
from .optimizer import Arrays, update

MEMBERS, WIDTH, CHANNELS, BLOCKS = 2, 128, 128, 3
RATE, WARM_UP = 0.004, 0.03
# The weights decay by this many e-folds over any run.
RUN_DECAY = 0.7
# Noisy labels need more. A short trial's held-out error, over that of a constant guess, tells the noise; at the first
# value and above, each epoch at the peak rate adds the second. Below, that falls with the fourth power.
NOISY_ERROR, MOST_DECAY, _TRIAL_STEPS = 0.21, 0.3, 700
# Shares of the run: before the held-out rows join, and over which the weights that predict them are averaged.
HELD_OUT_STAGE, AVERAGED = 0.8, 0.05
# The loss is the absolute error, rounded off within this many spreads. For classes it is the cross-entropy.
ROUNDING = 0.01
# A label this many spreads away pulls half as hard.
FAR = 10.0
SUMMARY = 32

# Rough seconds of one core for a site and for an optimiser step; and the time that each row is worth.
_SITE_SECONDS, _STEP_SECONDS, ROW_SECONDS = 1.6e-5, 4e-3, 0.013
# The fewest epochs; the most for a thousand rows or fewer, and for many rows; and the most that noisy labels repay.
FEWEST_EPOCHS, MOST_EPOCHS, NOISY_EPOCHS = 25, (200, 70), 35
# Classes are learned sooner than numbers, and a longer run only makes the networks too sure of themselves.
CLASS_EPOCHS, CLASS_DECAY = 10, 0.15
_BATCH_SITES = 2500
# Each input's weight at the start. Networks that begin with the elements generalise best.
_GAINS = {"element": 1.0, "nearby elements": 0.12, "radial": 0.12}
_OTHER_GAIN = 0.4
_RATES = {"elements": 4.0, "shifts": 3.0, "filters": 3.0}
_MATRICES = "input", "context", "ends", "hidden", "update"


class Plan(NamedTuple):
    """The length of a run, and the rough seconds of one core that it takes for each network.

    A length that is not ``fixed`` by the user is cut short if the labels prove noisy.
    """

    epochs: int
    batch_rows: int
    seconds: float
    held_out_stage: float = HELD_OUT_STAGE
    fixed: bool = True


def plan(data: TrainingSet, epochs: int | None, partners: int) -> Plan:
    """Choose the batch size and, if ``epochs`` is None, as many epochs as the number of rows is worth.

    Each of the ``partners``, the other learners in the blend, takes a quarter of that time from the networks.
    """
    rows, sites = int(data.origins.max()) + 1, len(data.graphs.weights) / len(data.graphs)
    batch_rows = int(max(1, min(np.clip(np.sqrt(rows), 16, 256), _BATCH_SITES / sites)))
    row_seconds = sites * _SITE_SECONDS + _STEP_SECONDS / batch_rows
    if epochs is None and data.classes:
        epochs = CLASS_EPOCHS
    if epochs is None:
        most = np.clip(MOST_EPOCHS[0] * np.sqrt(1000 / rows), *MOST_EPOCHS[::-1])
        chosen = int(np.clip(ROW_SECONDS * (1 - partners / 4) / row_seconds, FEWEST_EPOCHS, most))
        return Plan(chosen, batch_rows, chosen * rows * row_seconds, fixed=False)
    return Plan(epochs, batch_rows, epochs * rows * row_seconds)


def loss_derivative(data: TrainingSet, samples: Ints, predictions: Singles) -> Floats:
    """The derivative of the batch's mean loss by the predictions of some samples."""
    labels, (floor, ceiling) = data.labels[samples], data.bounds
    errors = predictions - labels
    # Past a bound that the label sits on, the prediction will be cut back to it, and is right.
    errors[np.isnan(labels) | ((labels <= floor) & (errors < 0)) | ((labels >= ceiling) & (errors > 0))] = 0
    pulls = errors / np.hypot(errors, ROUNDING) / (1 + np.abs(errors) / FAR)
    if data.classes:
        pulls[:, : data.classes] = softmax(predictions[:, : data.classes], axis=1) - data.memberships(labels)
    return pulls * data.emphasis * (data.weights[samples, None] / len(samples))


@dataclass
class _Run:
    """One network in training. A checkpoint holds its last four fields."""

    data: TrainingSet
    networks: Networks
    plan: Plan
    seed: tuple[int, int]
    epoch_decay: float
    weights: Arrays
    average: Arrays = field(default_factory=dict)
    moments: Arrays = field(default_factory=dict)
    count: int = 0

    def _epochs(self) -> Iterator[list[Ints]]:
        """Each epoch's batches. A row that has rough versions is stood for by one of them, or by itself."""
        data, rng = self.data, np.random.default_rng(self.seed)
        versions, offsets = np.argsort(data.origins, kind="stable"), offsets_of(np.bincount(data.origins))
        origins = data.origins[data.rows]
        held_out = np.unique(origins[data.labelled & data.held_out])
        others = np.setdiff1d(origins[data.labelled], held_out)
        for epoch in range(self.plan.epochs):
            late = epoch >= self._held_out_epochs
            rows = rng.permutation(np.r_[others, held_out, held_out] if late else others)
            rows = versions[offsets[rows] + rng.integers(np.diff(offsets)[rows])]
            yield np.array_split(rows, max(1, len(rows) // self.plan.batch_rows))

    @property
    def _held_out_epochs(self) -> int:
        return int(np.ceil(self.plan.held_out_stage * self.plan.epochs))

    def steps(self) -> Iterator[float]:
        """Train from step ``count`` on, yielding the seconds that each step is worth; first, negated, those skipped."""
        sizes = [len(batches) for batches in self._epochs()]
        total, stage = sum(sizes), sum(sizes[: self._held_out_epochs])
        first_averaged = stage - max(1, int(AVERAGED * total))
        decay = RUN_DECAY / max(RATE * total / 2, 5) + self.epoch_decay / (RATE * max(sizes[0], 50))
        yield -self.plan.seconds * self.count / total
        for step, rows in enumerate(rows for batches in self._epochs() for rows in batches):
            if step < self.count:
                continue
            rate = RATE * min((step + 1) / (WARM_UP * total), (1 - step / total) / (1 - WARM_UP), 1)
            self._step(rows, rate, decay)
            if first_averaged <= step < stage:
                for name, value in self.weights.items():
                    mean = self.average.setdefault(name, value.copy())
                    mean += (value - mean) / (step - first_averaged + 1)
            yield self.plan.seconds / total

    def _step(self, rows: Ints, rate: float, decay: float) -> None:
        inputs, sites = self.networks.inputs(self.data.graphs, rows)
        tape: Tape = []
        outputs, states = forward(self.weights, inputs, tape)
        if self.data.per_site:
            by_outputs = loss_derivative(self.data, sites, outputs)
        else:
            means = sum_by(inputs.owners, inputs.shares, outputs, len(rows), outputs.shape[1])
            by_outputs = loss_derivative(self.data, rows, means)[inputs.owners] * inputs.shares[:, None]
        self.count += 1
        stride = 4 if self.data.few else 2  # On small batches, the optimiser costs more than both passes.
        for name, gradient in backward(self.weights, inputs, tape, states, by_outputs.astype(np.float32)).items():
            kind = name.split()[0]
            rotate, own_rate = kind in _MATRICES, rate * _RATES.get(kind, 1)
            own_decay = decay * rate / own_rate if rotate or kind == "elements" else 0.0
            update(self.weights[name], gradient, self.moments, name, self.count, own_rate, own_decay, stride * rotate)


def _untrained(data: TrainingSet, rng: np.random.Generator) -> Networks:
    graphs = data.graphs
    sample = graphs.features[rng.permutation(len(graphs.features))[:20_000]].astype(float)
    gains = np.array([_GAINS.get(group, _OTHER_GAIN) for group in GROUP_OF.tolist()]) * data.used
    # The floor keeps a feature that barely varies in training from swamping the others in a query.
    unit = gains / (sample.std(axis=0) + 0.05 / STEP)
    count = graphs.columns.shape[1]
    center = np.r_[sample.mean(axis=0), graphs.columns.mean(axis=0) / STEP]
    unit = np.r_[unit, np.full(count, STEP * min(2, 4 / np.sqrt(max(count, 1))))]
    return Networks(center.astype(np.float32), unit.astype(np.float32), [], np.eye(WIDTH, dtype=np.float32))


def _summary_axes(networks: Networks, data: TrainingSet, rng: np.random.Generator, n_jobs: int | None) -> Floats:
    """The principal axes of the samples' states, scaled so that eight bits hold the coordinates."""
    graphs = data.graphs.take(rng.permutation(len(data.graphs))[:2000])
    states = graphs.samples(data.per_site).means(networks.site_values(graphs, n_jobs)[1])
    axes = np.linalg.eigh(np.cov(states.T, bias=True))[1][:, ::-1][:, :SUMMARY]
    return axes * 100 / (np.abs(states @ axes).max() + 1e-9)


def _relative_error(data: TrainingSet, predictions: Floats) -> float:
    """The held-out samples' error over that of a constant guess."""
    labels, known = np.nan_to_num(data.labels[data.held_out]), np.isfinite(data.labels[data.held_out]) * data.emphasis
    errors = np.minimum(np.abs(np.clip(predictions, *data.bounds) - labels), 1)
    return float((errors * known).sum() / ((np.minimum(np.abs(labels), 2) * known).sum() + 1e-9))


def _temper(networks: Networks, data: TrainingSet, outputs: Floats) -> float:
    """Make the networks give probabilities, calibrated on their held-out ``outputs``. Return the logits' factor."""
    known = data.labelled[data.held_out]
    samples = np.flatnonzero(data.held_out)[known]
    factor = sharpness(outputs[:, known, : data.classes], data.memberships(data.labels[samples]), data.shares(samples))
    for weights in networks.members:
        weights["readout"] *= factor
        weights["offset"] *= factor
    networks.marks = data.marks
    return factor


def train_networks(
    data: TrainingSet,
    how_long: Plan,
    seed: int,
    n_jobs: int | None,
    progress: Callable[[float], object],
    checkpoint: Checkpoint | None,
) -> tuple[Networks, Floats]:
    """Return the networks, and (members, samples, outputs): their predictions of the held-out samples."""
    # After one large block has been freed, glibc keeps freed memory for reuse, which saves a fifth of each step.
    np.empty(31 * 2**20, np.uint8)
    rng = np.random.default_rng(seed)
    networks = _untrained(data, rng)
    shapes = weight_shapes(len(networks.center), data.labels.shape[1], WIDTH, CHANNELS, BLOCKS)
    held_out = data.graphs.take(np.unique(data.rows[data.held_out]))

    def predict_held_out(runs: list[_Run]) -> Floats:
        values = replace(networks, members=[run.average for run in runs]).site_values(held_out, n_jobs)[0]
        return np.array([held_out.samples(data.per_site).means(member) for member in values])

    def decay_by_trial() -> float:
        epochs = int(np.clip(_TRIAL_STEPS * how_long.batch_rows / (data.origins.max() + 1), 2, 10))
        short = Plan(min(epochs, how_long.epochs // 3 + 1), how_long.batch_rows, 0, 1)
        trial = _Run(data, networks, short, (seed, MEMBERS), 0, random_weights(shapes, rng))
        run_jobs([trial.steps()], n_jobs, progress)
        return MOST_DECAY * min(_relative_error(data, predict_held_out([trial])[0]) / NOISY_ERROR, 1) ** 4

    decay = CLASS_DECAY if data.classes else decay_by_trial()
    if decay > MOST_DECAY / 2 and not how_long.fixed:
        how_long = how_long._replace(epochs=min(how_long.epochs, max(NOISY_EPOCHS, how_long.epochs // 3)))
    runs = [_Run(data, networks, how_long, (seed, m), decay, random_weights(shapes, rng)) for m in range(MEMBERS)]
    if checkpoint:
        checkpoint.resume(
            runs, (data.labels, data.weights, data.held_out, data.graphs.features, seed, how_long, shapes)
        )

    def pause(seconds: float) -> None:
        progress(seconds)
        if checkpoint:
            checkpoint.save_if_due(runs)

    run_jobs([run.steps() for run in runs], n_jobs, pause)
    networks.members = [run.weights for run in runs]
    networks.axes = _summary_axes(networks, data, rng, n_jobs).astype(np.float32)
    predictions = predict_held_out(runs)
    if data.classes:
        predictions *= _temper(networks, data, predictions)
    return networks, networks.labels_of(predictions)
