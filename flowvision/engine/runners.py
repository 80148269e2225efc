"""Running many small jobs on Dask: on this machine's threads, or on a cluster."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

from flowvision.engine.errors import FlowvisionError
from flowvision.engine.fingerprint import is_users_module

Function = Callable[[Any], Any]
# Starts a window of jobs, and returns the function that waits for their results.
Submit = Callable[[Sequence[Any]], Callable[[], Sequence[Any]]]

JOBS_PER_WORKER = 4
LARGEST_GROUP = 16
_pickling = threading.Lock()


class Runner:
    """Runs jobs one after another in the calling thread."""

    workers = 1
    client: Any = None

    def map(self, function: Function, jobs: Sequence[Any]) -> Iterator[Any]:
        """The results in order."""
        return map(function, jobs)

    def map_in_groups(self, function: Function, jobs: Sequence[Any]) -> Iterator[Any]:
        """Like `map`, for jobs with small results, several of which may then share a task."""
        return self.map(function, jobs)

    def close(self) -> None:
        pass

    def _in_windows(self, submit: Submit, jobs: Sequence[Any]) -> Iterator[Any]:
        """Two bounded windows are under way at a time: workers stay busy and memory stays flat."""
        size = JOBS_PER_WORKER * self.workers
        waiting: deque[Callable[[], Sequence[Any]]] = deque()
        for first in range(0, len(jobs), size):
            waiting.append(submit(jobs[first : first + size]))
            if len(waiting) > 1:
                yield from waiting.popleft()()
        while waiting:
            yield from waiting.popleft()()


class Threads(Runner):
    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._pool = ThreadPoolExecutor(workers, "flowvision")

    def map(self, function: Function, jobs: Sequence[Any]) -> Iterator[Any]:
        if len(jobs) < 2:
            yield from map(function, jobs)
            return
        import dask.threaded

        abandoned = threading.Event()

        def run(job: Any) -> Any:
            return None if abandoned.is_set() else function(job)

        def submit(window: Sequence[Any]) -> Callable[[], Sequence[Any]]:
            graph = {("job", number): (partial(run, job),) for number, job in enumerate(window)}
            return schedulers.submit(dask.threaded.get, graph, list(graph), pool=self._pool).result

        with ThreadPoolExecutor(2) as schedulers:
            try:
                yield from self._in_windows(submit, jobs)
            finally:
                abandoned.set()

    def close(self) -> None:
        self._pool.shutdown()


class Cluster(Runner):
    """A `distributed` cluster, given as a client, an address or a scheduler file."""

    def __init__(self, scheduler: Any) -> None:
        import distributed

        self._owned = ExitStack()
        if isinstance(scheduler, str | os.PathLike):
            place = os.fspath(scheduler)
            is_file = os.path.isfile(place)
            if not is_file and ":" not in place:
                raise FlowvisionError(
                    f"the scheduler '{place}' is neither a file nor an address like tcp://host:8786"
                )
            try:
                found = {"scheduler_file" if is_file else "address": place}
                scheduler = self._owned.enter_context(distributed.Client(**found, set_as_default=False))
            except (OSError, ValueError) as error:
                raise FlowvisionError(f"cannot reach the scheduler {place}: {error}") from None
        self.client = scheduler

    @property
    def workers(self) -> int:  # type: ignore[override]
        return max(int(sum(self.client.nthreads().values())), 1)

    def map(self, function: Function, jobs: Sequence[Any]) -> Iterator[Any]:
        import cloudpickle
        from distributed import KilledWorker

        # Sent once, as a task: unlike scattered data, it survives the death of a worker.
        shared = self.client.submit(cloudpickle.loads, _pickled(function), pure=False)

        def submit(window: Sequence[Any]) -> Callable[[], Sequence[Any]]:
            packed = [cloudpickle.dumps(job) for job in window]
            futures = self.client.map(
                _run_packed, [shared] * len(packed), packed, pure=False, key="flowvision"
            )
            return partial(self.client.gather, futures)

        try:
            yield from self._in_windows(submit, jobs)
        except KilledWorker as error:
            raise FlowvisionError(
                "one task killed each worker that tried it; if they ran out of memory, use a smaller --tile"
            ) from error

    def map_in_groups(self, function: Function, jobs: Sequence[Any]) -> Iterator[Any]:
        # A task costs the scheduler a few milliseconds, which is not much less than a tile's work.
        size = min(max(len(jobs) // (JOBS_PER_WORKER * self.workers), 1), LARGEST_GROUP)
        groups = [jobs[first : first + size] for first in range(0, len(jobs), size)]
        for results in self.map(partial(_run_group, function), groups):
            yield from results

    def close(self) -> None:
        self._owned.close()


def _run_group(function: Function, jobs: Sequence[Any]) -> list[Any]:
    return [function(job) for job in jobs]


def _pickled(function: Function) -> bytes:
    """Workers have the libraries but not the user's own modules, so code from those is sent along."""
    import cloudpickle

    with _pickling:
        registered = cloudpickle.list_registry_pickle_by_value()
        own = [
            module
            for name, module in list(sys.modules.items())
            if is_users_module(name) and name not in registered
        ]
        try:
            for module in own:
                cloudpickle.register_pickle_by_value(module)
            return bytes(cloudpickle.dumps(function))
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)


def _run_packed(function: Function, job: bytes) -> Any:
    import cloudpickle

    return function(cloudpickle.loads(job))


def open_runner(workers: int | None, scheduler: Any) -> Runner:
    if scheduler is not None:
        return Cluster(scheduler)
    if workers is None:
        # Follows the CPU affinity and the cgroup's quota.
        from dask.system import CPU_COUNT

        workers = CPU_COUNT
    return Threads(workers) if workers > 1 else Runner()
