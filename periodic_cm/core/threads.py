"""Threads for compiled kernels.

numba's own thread pools can clash with ``fork`` and with callers' threads. Serial kernels in a Python pool that lives
for one call have neither problem.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

_usable_cores = cache(cpu_count)


def thread_count(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``: ``None`` and -1 mean all usable cores, -2 all but one, and so on."""
    if n_jobs is None:
        return _usable_cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    return int(n_jobs) if n_jobs > 0 else max(1, _usable_cores() + 1 + int(n_jobs))


class _BlasLimit:
    """Holds BLAS to one thread while any pool runs. The setting is process-wide, so overlapping pools are counted."""

    def __init__(self) -> None:
        self.controller: ThreadpoolController | None = None
        self.limiter: Any = None
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.pools = 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.lock:
            if self.pools == 0:
                self.controller = self.controller or ThreadpoolController()
                self.limiter = self.controller.limit(limits=1, user_api="blas")
            self.pools += 1
        try:
            yield
        finally:
            with self.lock:
                self.pools -= 1
                if self.pools == 0:
                    self.limiter.restore_original_limits()


_blas = _BlasLimit()
# Also for a run of small steps in one thread: numpy's and scipy's BLAS each have a pool, and the two hinder each other.
one_blas_thread = _blas.held
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas.reset)


def thread_map(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    n_jobs: int | None,
    done: Callable[[Task], object] | None = None,
) -> list[Result]:
    """Return ``function(task)`` for each task, in order. ``done(task)`` is called in the caller's thread."""

    def collect(results: Iterator[Result]) -> list[Result]:
        collected = []
        for task, result in zip(tasks, results, strict=True):
            collected.append(result)
            if done is not None:
                done(task)
        return collected

    threads = min(thread_count(n_jobs), len(tasks))
    if threads <= 1:
        return collect(map(function, tasks))
    with one_blas_thread():
        pool = ThreadPoolExecutor(threads)
        try:
            return collect(pool.map(function, tasks))
        finally:
            pool.shutdown(cancel_futures=True)
