"""Runs an optimiser's fits, scores and acquisitions as Ray tasks."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import ray

from orchestrator.threads import one_thread


def _apply(function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]) -> list[Any]:
    with one_thread():
        return [function(shared, item) for item in items]


@cache
def _task(name: str, spread: bool) -> Any:
    """It books no CPU, so it never waits behind a trial. It is pure, so it is safe to retry."""
    strategy = "SPREAD" if spread else "DEFAULT"
    options: Any = {"name": name, "num_cpus": 0, "max_retries": 10, "scheduling_strategy": strategy}
    return ray.remote(**options)(_apply)


class RayFanOut:
    """One task for every `pack` items. What they share goes into the object store once."""

    def __init__(self, pack: int = 1, sharers: int = 1) -> None:
        self.pack, self.sharers = pack, sharers  # the studies of a sweep share the CPUs
        self._window, self._spread, self._stale = 1, False, 0.0

    def _look_at_cluster(self) -> None:
        if time.monotonic() > self._stale:
            cpus = [node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]]
            self._window, self._spread = max(int(sum(cpus)) // self.sharers, 1), len(cpus) > 1
            self._stale = time.monotonic() + 2

    def __call__(
        self, function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]
    ) -> list[Any]:
        self._look_at_cluster()
        task, stored = _task(function.__name__, self._spread), ray.put(shared)
        started: list[Any] = []
        running: list[Any] = []
        for first in range(0, len(items), self.pack):
            if len(running) >= self._window:  # unbounded, Ray would start a worker for each
                _, running = ray.wait(running, fetch_local=False)
            started.append(task.remote(function, stored, items[first : first + self.pack]))
            running.append(started[-1])
        try:
            return [result for results in ray.get(started) for result in results]
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
