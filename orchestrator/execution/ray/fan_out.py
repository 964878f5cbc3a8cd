"""Runs an optimiser's fits, scores and acquisitions as Ray tasks.

They book no CPU, so they never wait behind a trial. Something else must then bound them, or Ray
would start a worker for each. On one node that is a share of the node's own resource, which lets
Ray pass a worker from task to task. On several nodes that would pin them, so we keep a window.
"""

import math
import sys
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import ray

from orchestrator.gp.runtime import one_thread


@lru_cache(64)
def _task(function: Callable[[Any, Any], Any], booked: tuple[str, float] | None) -> Any:
    """It is pure, so it is safe to retry."""
    if function.__module__.partition(".")[0] != "orchestrator":  # workers may lack a user's module
        ray.cloudpickle.register_pickle_by_value(sys.modules[function.__module__])

    def apply(shared: Any, items: Sequence[Any]) -> list[Any]:
        with one_thread():
            return [function(shared, item) for item in items]

    options: Any = {"name": function.__name__, "num_cpus": 0, "max_retries": 10}
    options |= {"resources": dict([booked])} if booked else {"scheduling_strategy": "SPREAD"}
    return ray.remote(**options)(apply)


class RayFanOut:
    """One task for every `pack` items. What they share goes into the object store once."""

    def __init__(self, pack: int = 1, sharers: int = 1) -> None:
        self.pack, self.sharers = pack, sharers  # the studies of a sweep share the CPUs
        self._window, self._stale = 1.0, 0.0
        self._booked: tuple[str, float] | None = None

    def _look_at_cluster(self) -> None:
        nodes = [node for node in ray.nodes() if node["Alive"]]
        cpus = max(int(sum(node["Resources"].get("CPU", 0) for node in nodes)), 1)
        own, share = f"node:{nodes[0]['NodeManagerAddress']}", 1 / (cpus + 0.5)
        ours = self.sharers > 1 or ray.available_resources().get(own, 0) >= share  # not a user's
        if len(nodes) == 1 and ours:
            self._window, self._booked = math.inf, (own, share)
        else:
            self._window, self._booked = max(cpus // self.sharers, 1), None
        self._stale = time.monotonic() + 2

    def __call__(
        self, function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]
    ) -> list[Any]:
        if time.monotonic() > self._stale:
            self._look_at_cluster()
        task, stored = _task(function, self._booked), ray.put(shared)
        started: list[Any] = []
        running: list[Any] = []
        for first in range(0, len(items), self.pack):
            if len(running) >= self._window:
                _, running = ray.wait(running, fetch_local=False)
            started.append(task.remote(stored, items[first : first + self.pack]))
            running.append(started[-1])
        try:
            return [result for results in ray.get(started) for result in results]
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
