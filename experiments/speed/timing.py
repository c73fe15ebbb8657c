"""Timing of one job beside its peers."""

import gc
import time
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import dataclass

Call = Callable[[], object]


@dataclass
class Row:
    """One line of the speed table. Memory is in MB."""

    job: str
    seconds: float
    memory: float | None = None
    peer: str = ""
    peer_seconds: float | None = None
    peer_memory: float | None = None

    @property
    def ratio(self) -> float | None:
        return None if self.peer_seconds is None else self.peer_seconds / self.seconds


def best_time(call: Call, budget: float = 0.5) -> float:
    """The shortest warm run within about ``budget`` seconds. A call that takes over 3 s is run once."""
    gc.collect()
    times: list[float] = []
    while not times or (times[0] < 3 and (len(times) < 2 or sum(times[1:]) < budget) and len(times) < 2000):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_memory(call: Call) -> float:
    """The peak of what one call allocates through Python and numpy, in MB."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def fastest(peers: Mapping[str, Call], with_memory: bool = False, budget: float = 0.5) -> Row:
    """Time each peer's call, and return the fastest as a row named after it."""
    seconds, name = min((best_time(call, budget), name) for name, call in peers.items())
    return Row(name, seconds, peak_memory(peers[name]) if with_memory else None)


def beside(job: str, ours: Call, peer: Row | None, budget: float = 0.5) -> Row:
    """Time our call, and its memory, beside a peer that has been timed already."""
    row = Row(job, best_time(ours, budget), peak_memory(ours))
    if peer is not None:
        row.peer, row.peer_seconds, row.peer_memory = peer.job, peer.seconds, peer.memory
    return row


def compare(job: str, ours: Call, peers: Mapping[str, Call]) -> Row:
    """Time our call beside the fastest of the peers' calls."""
    row = Row(job, best_time(ours))
    if peers:
        peer = fastest(peers)
        row.peer, row.peer_seconds = peer.job, peer.seconds
    return row
