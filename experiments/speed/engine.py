"""The site network's forward and backward pass in numba and BLAS, beside the same network in PyTorch.

Both take the same weights and batch on one thread, and their gradients are checked to agree. The optimiser's step is
matrix algebra in either, and is left out.
"""

import sys
from collections.abc import Iterator
from functools import partial
from importlib.metadata import files
from importlib.util import find_spec
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from periodic_cm import CrystalRegressor
from periodic_cm.models.crystal.network import architecture, messages
from periodic_cm.models.crystal.network.architecture import Inputs, Tape
from periodic_cm.models.crystal.network.optimizer import Arrays

from ..common.data import crystals
from .commands import measure
from .timing import Row, compare


def our_gradients(weights: Arrays, inputs: Inputs) -> Arrays:
    """Of half the sum of the sites' squared outputs."""
    tape: Tape = []
    outputs, states = architecture.forward(weights, inputs, tape)
    return architecture.backward(weights, inputs, tape, states, outputs)


class TorchNetwork:
    """The network of ``architecture.forward``, as gathers, dense products and ``index_add``."""

    def __init__(self, weights: Arrays, inputs: Inputs) -> None:
        import torch

        firsts, indices, fractions, harmonics = inputs.bonds
        self.torch, self.rows, self.blocks = torch, inputs.rows, architecture.count_blocks(weights)
        self.weights = {name: torch.tensor(array, requires_grad=True) for name, array in weights.items()}
        self.features, self.elements, self.shares, self.owners = map(torch.tensor, inputs[:4])
        self.near = torch.tensor(np.repeat(np.arange(len(firsts) - 1), np.diff(firsts)))
        self.far, self.harmonics = torch.tensor(indices[:, 0].astype(np.int64)), torch.tensor(harmonics)
        # Each bond's Gaussians in length and in stretch, interpolated as our tables are.
        knots = architecture._BASIS.reshape(messages.KNOTS, 2, -1)
        self.lengths, self.stretches = (
            torch.tensor(knots[indices[:, 1 + k], 0] + fractions[:, k, None] * knots[indices[:, 1 + k], 1])
            for k in range(2)
        )

    def swish(self, x: Any) -> Any:
        t = (x / 3).clamp(-1, 1)
        return x * (0.5 + t * (0.75 - 0.25 * t * t))

    def sums(self, owners: Any, values: Any, count: int) -> Any:
        return values.new_zeros(count, *values.shape[1:]).index_add(0, owners, values)

    def messages(self, normalized: Any, b: int) -> list[Any]:
        w, sites = self.weights, len(normalized)
        own, other = (normalized @ w[f"ends {b}"]).chunk(2, dim=1)
        x = own.index_select(0, self.near) + other.index_select(0, self.far) + self.lengths @ w[f"shifts {b}"]
        sent = self.swish(x) * (self.stretches @ (float(architecture._FILTER_SCALE) * w[f"filters {b}"]))
        moments = self.sums(self.near, self.harmonics[:, 1:, None] * sent[:, None, : messages.ANGULAR], sites)
        soft = messages._SOFT
        norms = [(degree.square().sum(1) + soft**2).sqrt() - soft for degree in moments.split([3, 5, 7], dim=1)]
        return [self.sums(self.near, self.harmonics[:, :1] * sent, sites), *norms]

    def gradients(self) -> dict[str, Any]:
        w = self.weights
        states = self.features @ w["input"] + w["elements"].index_select(0, self.elements)
        for b in range(self.blocks):
            normalized = states * (states.square().mean(1, keepdim=True) + 1).rsqrt()
            values = self.torch.cat([normalized, *self.messages(normalized, b)], 1) @ w[f"hidden {b}"] + w[f"bias {b}"]
            if b == self.blocks - 1:
                context = self.sums(self.owners, self.shares[:, None] * normalized, self.rows)
                values = values + (context @ w["context"]).index_select(0, self.owners)
            states = states + self.swish(values) @ w[f"update {b}"]
        loss = (states @ w["readout"] + w["offset"]).square().sum() / 2
        return dict(zip(w, self.torch.autograd.grad(loss, list(w.values())), strict=True))


def installed_megabytes(*packages: str) -> float:
    return sum(file.size or 0 for package in packages for file in files(package) or ()) / 1e6


def step_rows(quick: bool) -> Iterator[Row]:
    import torch

    torch.set_num_threads(1)
    data = crystals(quick)
    model = CrystalRegressor(learner="network", n_epochs=1, pbar=False)
    rows = np.random.default_rng(0).permutation(len(data.y))[:256]
    described = model.describe(data.take(rows))
    networks: Any = model.fit(described, data.y[rows]).predictor_.learners[0]
    weights = networks.members[0]
    for count in (32,) if quick else (32, 256):
        inputs = networks.inputs(described.graphs, np.arange(count))[0]
        peer, ours = TorchNetwork(weights, inputs), our_gradients(weights, inputs)
        for name, gradient in peer.gradients().items():
            np.testing.assert_allclose(gradient.numpy(), ours[name], atol=1e-3 * np.abs(ours[name]).max(), err_msg=name)
        job = f"Gradients of {count} crystals, {len(inputs.features):,} distinct sites"
        yield compare(job, partial(our_gradients, weights, inputs), {"PyTorch": peer.gradients})


def run(quick: bool) -> Iterator[Row]:
    if find_spec("torch") is None:
        raise SystemExit('PyTorch is missing: run "make speed", or pip install ".[bench]"')
    with threadpool_limits(1):
        yield from step_rows(quick)
    ours, peer = (
        measure(sys.executable, "-c", f"import {n}", repeats=1 if quick else 3)[0] for n in ("numba", "torch")
    )
    size, peer_size = installed_megabytes("numba", "llvmlite"), installed_megabytes("torch")
    yield Row("import numba; MB on disk, with llvmlite", ours, size, "import torch", peer, peer_size)
