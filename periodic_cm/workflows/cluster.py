"""Running chunks on a Dask cluster. Workers get text and return numbers, so they need no shared disk."""

import logging
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

Name = TypeVar("Name")


@dataclass(frozen=True)
class Cluster:
    """A running scheduler's address, or a number of worker processes to start on this machine."""

    scheduler: str | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        if (self.scheduler is None) == (self.workers is None):
            raise ValueError("give either a scheduler's address or a number of workers")
        if self.workers is not None and self.workers < 1:
            raise ValueError(f"the number of workers must be at least 1, not {self.workers}")


def use_one_thread(model: Any) -> None:
    """Set a model, and each of its steps, to the one thread that a worker has."""
    model.set_params(**{name: 1 for name in model.get_params() if name.endswith("n_jobs")})


def local_cluster(workers: int) -> Any:
    """Start single-threaded worker processes that listen on this machine only, with no dashboard."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        security=True,  # throwaway TLS keys: otherwise any user of this machine could run code in the workers
        dashboard_address="127.0.0.1:0",  # the scheduler serves its health there even without a dashboard
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    )


@contextmanager
def map_on_cluster(
    cluster: Cluster, function: Callable[[Any, Any], bytes], job: Any, tasks: Iterable[tuple[Name, Any]]
) -> Iterator[Iterator[tuple[Name, bytes]]]:
    """Yield a stream of each task's name and ``function(job, chunk)``, as they finish, with only a few in flight."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise ImportError("a cluster needs the dask extra: in the checkout, pip install '.[dask]'") from error

    def results(client: Any) -> Iterator[tuple[Name, bytes]]:
        # A task, unlike scattered data, can be run again when the worker that held its result dies.
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about a large model in the graph
            shared = client.submit(pickle.loads, pickle.dumps(job), pure=False)
        names: dict[str, Name] = {}
        running = as_completed(loop=client.loop)

        def finished() -> tuple[Name, bytes]:
            future = next(running)
            try:
                return names.pop(future.key), future.result()
            except KilledWorker as error:
                raise OSError("workers keep dying, perhaps for lack of memory; run again to resume") from error

        for name, chunk in tasks:
            # As bytes, so that Dask does not search a user's text for the keys of tasks.
            future = client.submit(_run, function, shared, pickle.dumps(chunk), pure=False)
            names[future.key] = name
            running.add(future)
            while len(names) > 2 * max(1, sum(client.nthreads().values())):
                yield finished()
        while names:
            yield finished()

    with ExitStack() as stack:
        address = cluster.scheduler or stack.enter_context(local_cluster(cluster.workers or 1))
        yield results(stack.enter_context(Client(address, set_as_default=False)))


def _run(function: Callable[[Any, Any], bytes], job: Any, chunk: bytes) -> bytes:
    return function(job, pickle.loads(chunk))
