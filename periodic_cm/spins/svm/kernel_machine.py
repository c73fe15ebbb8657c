"""The paper's method: an SVM with the kernel (x·x′/N + coef0)^degree, and its expansion into products of spins."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, repeat

import numpy as np

from ...core.blocks import blocks, blocks_holding
from ...core.compiled import Floats, Ints
from ...core.threads import thread_count, thread_map
from ..configurations import Lattice, Site, Spins
from ..correlations.bits import Words, fill_kernel, pack, unpack
from ..correlations.products import pair_sums
from ..limits import check_memory
from .machine import solve_dual, thinned

MAX_TERMS = 50_000_000
MAX_LISTED_TERMS = 2_000_000
_MAX_SOLVERS = 4  # at once; each has a cache of 200 MB


@dataclass
class KernelMachine:
    lattice: Lattice
    degree: int
    coef0: float
    max_gb: float
    n_jobs: int | None

    @property
    def width(self) -> int:
        return self.lattice.n_spins

    def check_size(self, n_samples: int) -> None:
        way_out = "Use method='correlations', which needs no such matrix, or fewer samples, or raise max_gb."
        check_memory(8 * n_samples**2, self.max_gb, f"The kernel matrix of {n_samples:,} samples", way_out)

    def encode(self, spins: Spins) -> Words:
        return pack(spins.reshape(len(spins), -1))

    def by_distance(self) -> Floats:
        """The kernel of two configurations that differ in 0, 1, ..., N spins."""
        n = self.lattice.n_spins
        return ((n - 2 * np.arange(n + 1)) / n + self.coef0) ** self.degree

    def gram(self, data: Words) -> Floats:
        columns, table, out = np.ascontiguousarray(data.T), self.by_distance(), np.empty((len(data), len(data)))
        tasks = blocks_holding(len(data), data.size, 2**25)
        thread_map(lambda block: fill_kernel(data[block], columns, table, out[block]), tasks, self.n_jobs)
        return out

    def spread(self, data: Words) -> float:
        gram = self.gram(thinned(data))
        return float(gram[0, 0] - gram.mean())

    def solve(self, data: Words, signs: Floats, penalties: Sequence[float]) -> Iterator["KernelPolynomial"]:
        gram = self.gram(data)

        def solve_one(C: float) -> KernelPolynomial:
            svc = solve_dual(gram, signs, C)
            return KernelPolynomial(self, data[svc.support_], svc.dual_coef_[0], float(svc.intercept_[0]))

        for wave in blocks(len(penalties), min(thread_count(self.n_jobs), _MAX_SOLVERS)):
            for index, model in enumerate(thread_map(solve_one, penalties[wave], self.n_jobs), wave.start):
                if np.abs(model.dual).max() < penalties[index]:  # the margin is hard, so a larger C changes nothing
                    yield from repeat(model, len(penalties) - index)
                    return
                yield model

    def order_weights(self) -> Floats:
        """The w_k for which K(x, x′) = Σ_k w_k e_k, where e_k sums all products of k of the z_i = x_i x′_i.

        Since z_i² = 1, (Σ z) e_k = (k + 1) e_(k+1) + (N − k + 1) e_(k−1).
        """
        n = self.lattice.n_spins
        orders = np.arange(min(self.degree, n) + 1)
        step = (np.diag(orders[1:], -1) + np.diag(n - orders[:-1], 1)) / n + self.coef0 * np.eye(len(orders))
        return np.linalg.matrix_power(step, self.degree)[:, 0]


@dataclass
class KernelPolynomial:
    """d(x) = Σ_i dual_i K(support_i, x) + intercept. The duals sum to zero, so the sum has no constant term."""

    machine: KernelMachine
    support: Words
    dual: Floats
    intercept: float

    def evaluate(self, data: Words) -> Floats:
        columns, table = np.ascontiguousarray(self.support.T), self.machine.by_distance()

        def evaluate_block(block: slice) -> Floats:
            values = np.empty((block.stop - block.start, len(self.dual)))
            fill_kernel(data[block], columns, table, values)
            return values @ self.dual

        return np.concatenate(
            thread_map(evaluate_block, blocks_holding(len(data), len(self.dual)), self.machine.n_jobs)
        )

    def pair_coefficients(self) -> Floats:
        lattice, weights = self.machine.lattice, self.machine.order_weights()
        first, second = np.triu_indices(lattice.n_sublattices)
        total = np.zeros((len(first), *lattice.sides))
        for block in blocks_holding(len(self.dual), total.size):
            total += np.tensordot(self.dual[block], pair_sums(unpack(self.support[block], lattice.n_spins), lattice), 1)
        total[first == second] /= 2  # within a sublattice the sums hold each pair at Δ and again at −Δ
        return total * (weights[2] if len(weights) > 2 else 0.0)

    def largest_terms(self, n: int | None, degree: int | None) -> list[tuple[tuple[Site, ...], float]]:
        lattice, weights = self.machine.lattice, self.machine.order_weights()
        orders = [order for order in range(1, len(weights)) if weights[order] and degree in (None, order)]
        count = sum(math.comb(lattice.n_spins, order) for order in orders)
        if count > MAX_TERMS:
            raise ValueError(
                f"A kernel of degree {self.machine.degree} on {lattice.n_spins} spins has over {MAX_TERMS:,} terms, "
                "too many to rank. Use coefficient_map(), or method='correlations', which merges translated terms"
            )
        n = count if n is None else min(n, count)
        if n > MAX_LISTED_TERMS:
            raise ValueError(f"{n:,} terms are too many to list. Ask for the largest {MAX_LISTED_TERMS:,} or fewer")
        found: list[tuple[list[int], float]] = []
        for order in orders:
            products, moments = self._largest_moments(order, n)
            found += zip(products.tolist(), (weights[order] * moments).tolist(), strict=True)
        found.sort(key=lambda term: -abs(term[1]))
        sites = list(np.ndindex(lattice.shape))
        return [(tuple(sites[index] for index in indices), coefficient) for indices, coefficient in found[:n]]

    def _largest_moments(self, order: int, n: int) -> tuple[Ints, Floats]:
        """The ``n`` largest Σ_i dual_i Π_(j in S) support_ij over all sets S of ``order`` sites, and those sets."""
        n_spins = self.machine.lattice.n_spins
        spins = np.ascontiguousarray(unpack(self.support, n_spins).T)
        weighted = spins * self.dual
        # A set is a head and a later, last site, so a block of heads takes one matrix product.
        all_heads = combinations(range(n_spins - 1), order - 1)
        best_sets, best = np.empty((0, order), np.int64), np.empty(0)
        while chunk := list(islice(all_heads, max(1, max(2**21, n) // max(spins.shape)))):
            heads = np.array(chunk, np.int64).reshape(len(chunk), order - 1)
            after = heads.max(axis=1, initial=-1) + 1
            start = after.min()
            moments = spins[heads].prod(axis=1, dtype=np.int8).astype(float) @ weighted[start:].T
            floor = np.abs(best).min() if len(best) == n else 0.0
            head, last = np.nonzero((np.arange(start, n_spins) >= after[:, None]) & (np.abs(moments) >= floor))
            best_sets = np.concatenate([best_sets, np.column_stack([heads[head], start + last])])
            best = np.concatenate([best, moments[head, last]])
            if len(best) > n:
                keep = np.argpartition(-np.abs(best), n - 1)[:n]
                best_sets, best = best_sets[keep], best[keep]
        return best_sets, best
