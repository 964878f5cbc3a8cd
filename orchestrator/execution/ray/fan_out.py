"""Runs an optimiser's fits, scores and acquisitions as Ray tasks.

They book no CPU, so they never wait behind a trial. Something else must then bound them, or Ray
would start a worker for each. On one node that is a share of the node's own resource, which lets
Ray pass a worker from task to task. On several nodes we keep a window, and use only nodes that
have CPUs. Under an autoscaler those are the nodes of the study's trials, so that others can go.
"""

import math
import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import cycle
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.execution.ray.capacity import await_cpus, room
from orchestrator.execution.ray.internals import can_grow
from orchestrator.execution.settings import Needs
from orchestrator.models.runtime import one_thread


@cache
def _stay_loaded() -> Any:
    """A cluster ends its spare workers after a second, and the next would import Numba again.

    It spares one that owns a reference, until the job ends. Such a node can still be scaled down.
    """
    reference = ray.remote(num_cpus=0)(lambda: None).remote()
    ray.cancel(reference)
    return reference


@lru_cache(64)
def _task(function: Callable[[Any, Any], Any], booked: tuple[str, float] | None) -> Any:
    """It is pure, so it is safe to retry."""
    if function.__module__.partition(".")[0] != "orchestrator":  # workers may lack a user's module
        ray.cloudpickle.register_pickle_by_value(sys.modules[function.__module__])

    def apply(shared: Any, items: Sequence[Any]) -> list[Any]:
        if not booked:
            _stay_loaded()
        with one_thread():
            return [function(shared, item) for item in items]

    options: Any = {"name": function.__name__, "num_cpus": 0, "max_retries": 10}
    options |= {"resources": dict([booked])} if booked else {}
    return ray.remote(**options)(apply)


class RayFanOut:
    """One task for every `pack` items. What they share goes into the object store once."""

    def __init__(self, pack: int = 1, sharers: int = 1, recent: Collection[str] = ()) -> None:
        self.recent = recent  # the nodes of the study's last trials
        self._places: Iterator[dict[str, Any]] = cycle([{}])  # options of tasks, by turns
        self.pack, self.sharers = pack, sharers  # the studies of a sweep share the CPUs
        self._window, self._stale = 1.0, 0.0
        self._booked: tuple[str, float] | None = None

    def _look_at_cluster(self) -> None:
        if (grows := can_grow()) and not room(Needs()):
            await_cpus()
        nodes = [node for node in ray.nodes() if node["Alive"]]
        cpus = max(int(sum(node["Resources"].get("CPU", 0) for node in nodes)), 1)
        own, share = f"node:{nodes[0]['NodeManagerAddress']}", 1 / (cpus + 0.5)
        ours = self.sharers > 1 or ray.available_resources().get(own, 0) >= share  # not a user's
        if len(nodes) == 1 and ours:
            self._window, self._booked, self._places = math.inf, (own, share), cycle([{}])
        else:
            used = [node["NodeID"] for node in nodes if node["Resources"].get("CPU")]
            if grows:
                used = [node for node in used if node in list(self.recent)] or used[:1]
            near = (NodeAffinitySchedulingStrategy(node, soft=True) for node in used)
            self._places = cycle([{"scheduling_strategy": own} for own in near] or [{}])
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
            placed = task.options(**place) if (place := next(self._places)) else task
            started.append(placed.remote(stored, items[first : first + self.pack]))
            running.append(started[-1])
        try:
            return [result for results in ray.get(started) for result in results]
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
