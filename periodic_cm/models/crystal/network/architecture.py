"""One network: its weights, its forward pass and its backward pass.

A site's state starts as a linear map of its features plus a vector for its element. Each block passes messages along
the bonds and adds a two-layer function of the state and the messages. The last block also sees the structure's mean
state. A site's outputs are linear in its final state.
"""

from typing import NamedTuple

import numpy as np

from ....core.compiled import Ints
from ....descriptors.sites.bonds import Singles
from ....descriptors.sites.elements import ELEMENTS
from .layers import activate, add_from, aligned, normalize, normalize_backward, product, sum_by
from .messages import ANGULAR, DEGREES, KNOTS, Bonds, sum_messages, sum_messages_backward
from .optimizer import Arrays

GAUSSIANS = 12
_FILTER_SCALE = np.float32(0.3)


def _knot_basis() -> Singles:
    """Normalised Gaussians at each knot, and their steps to the next: tables from them are smooth."""
    places = np.arange(KNOTS + 1)[:, None] / (KNOTS - 1) * (GAUSSIANS - 1)
    values = np.exp(-np.minimum((places - np.arange(GAUSSIANS)) ** 2 / 2, 20))
    values /= values.sum(axis=1, keepdims=True)
    return np.stack([values[:-1], np.diff(values, axis=0)], axis=1).reshape(-1, GAUSSIANS).astype(np.float32)


_BASIS = _knot_basis()


class Inputs(NamedTuple):
    """The distinct sites of some structures. ``owners`` numbers each site's structure, from 0 to ``rows``."""

    features: Singles
    elements: Ints
    shares: Singles
    owners: Ints
    rows: int
    bonds: Bonds


class _Block(NamedTuple):
    """What one block's backward pass needs. ``joined`` is the normalised state, then the messages."""

    joined: Singles
    factors: Singles
    ends: Singles
    shifts: Singles
    filters: Singles
    moments: Singles
    derivatives: Singles
    hidden: Singles
    context: Singles | None


Tape = list[_Block]


def weight_shapes(features: int, outputs: int, width: int, channels: int, blocks: int) -> dict[str, tuple[int, int]]:
    """The name and shape of each array of weights."""
    shapes = {"input": (features, width), "elements": (ELEMENTS, width), "context": (width, width)}
    for b in range(blocks):
        shapes |= {
            f"ends {b}": (width, 2 * channels),
            f"shifts {b}": (GAUSSIANS, channels),
            f"filters {b}": (GAUSSIANS, channels),
            f"hidden {b}": (width + channels + DEGREES * ANGULAR, width),
            f"bias {b}": (1, width),
            f"update {b}": (width, width),
        }
    return shapes | {"readout": (width, outputs), "offset": (1, outputs)}


def random_weights(shapes: dict[str, tuple[int, int]], rng: np.random.Generator) -> Arrays:
    """Weights to start from. An element's vector starts at zero, and stays there if training never meets it."""
    gains = {"input": 0.7, "context": 0.3, "ends": 1, "shifts": 1, "filters": 2, "hidden": 1, "update": 0.5}
    gains["readout"] = 0.1
    return {
        name: (gains.get(name.split()[0], 0) / np.sqrt(shape[0]) * rng.normal(size=shape)).astype(np.float32)
        for name, shape in shapes.items()
    }


def count_blocks(weights: Arrays) -> int:
    """The number of blocks."""
    return sum(name.startswith("ends") for name in weights)


def forward(weights: Arrays, inputs: Inputs, tape: Tape | None = None) -> tuple[Singles, Singles]:
    """Return each site's outputs and final state. ``tape``, if given, receives what ``backward`` needs."""
    states, blocks = inputs.features @ weights["input"], count_blocks(weights)
    states += weights["elements"][inputs.elements]
    width = states.shape[1]
    for b in range(blocks):
        joined = aligned(len(states), len(weights[f"hidden {b}"]))
        factors = normalize(states, joined)
        ends = product(joined[:, :width], weights[f"ends {b}"])
        shifts = product(_BASIS, weights[f"shifts {b}"]).reshape(KNOTS, -1)
        filters = product(_BASIS, _FILTER_SCALE * weights[f"filters {b}"]).reshape(KNOTS, -1)
        moments = sum_messages(inputs.bonds, ends, shifts, filters, joined)
        biases, context = weights[f"bias {b}"].repeat(inputs.rows, axis=0), None
        if b == blocks - 1:
            context = sum_by(inputs.owners, inputs.shares, joined, inputs.rows, width)
            biases += context @ weights["context"]
        values = joined @ weights[f"hidden {b}"]
        hidden = activate(values, biases, inputs.owners)
        states += hidden @ weights[f"update {b}"]
        if tape is not None:
            tape.append(_Block(joined, factors, ends, shifts, filters, moments, values, hidden, context))
    return states @ weights["readout"] + weights["offset"], states


def backward(weights: Arrays, inputs: Inputs, tape: Tape, states: Singles, by_outputs: Singles) -> Arrays:
    """Turn a loss's derivative by the sites' outputs into its derivative by each array of weights."""
    by = {"readout": states.T @ by_outputs, "offset": by_outputs.sum(axis=0, keepdims=True)}
    by_states, width, ones = np.dot(by_outputs, weights["readout"].T), states.shape[1], np.ones_like(inputs.shares)
    for b, block in reversed(list(enumerate(tape))):
        by[f"update {b}"] = block.hidden.T @ by_states
        by_values = by_states @ weights[f"update {b}"].T
        by_values *= block.derivatives
        by_biases = sum_by(inputs.owners, ones, by_values, inputs.rows, width)
        by[f"bias {b}"], by[f"hidden {b}"] = by_biases.sum(axis=0, keepdims=True), block.joined.T @ by_values
        by_joined = by_values @ weights[f"hidden {b}"].T
        by_ends, by_shifts, by_filters = sum_messages_backward(
            inputs.bonds, block.ends, block.shifts, block.filters, block.joined, block.moments, by_joined
        )
        by[f"shifts {b}"] = _BASIS.T @ by_shifts.reshape(len(_BASIS), -1)
        by[f"filters {b}"] = _FILTER_SCALE * _BASIS.T @ by_filters.reshape(len(_BASIS), -1)
        by[f"ends {b}"] = block.joined[:, :width].T @ by_ends
        by_normalized = by_ends @ weights[f"ends {b}"].T
        if block.context is not None:
            by["context"] = block.context.T @ by_biases
            add_from(inputs.owners, inputs.shares, by_biases @ weights["context"].T, by_normalized)
        normalize_backward(block.joined, block.factors, by_joined, by_normalized, by_states)
    by["input"] = inputs.features.T @ by_states
    return by | {"elements": sum_by(inputs.elements, ones, by_states, ELEMENTS, width)}
