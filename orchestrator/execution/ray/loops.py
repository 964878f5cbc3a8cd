"""Runs a sweep's loops side by side: on this node, where the studies are, and on no CPU."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.execution.ray.capacity import check_fit, nodes, room
from orchestrator.execution.ray.internals import can_grow
from orchestrator.execution.settings import Needs

_PER_CPU = 8  # loops on this node at most
_MEMORY = 400 * 2**20  # bytes for each: a process of about 150 MB, and its model


def side_by_side(
    loop: Callable[[Any, int], str | None], items: Sequence[Any], needs: Needs, parallel: int
) -> Iterator[tuple[Any, str | None]]:
    """Yields each item with its error, if any. `loop` is also told how many run at once."""
    here = ray.get_runtime_context().get_node_id()
    pinned = NodeAffinitySchedulingStrategy(here, soft=False)
    options: Any = {"name": "study", "num_cpus": 0, "max_retries": 0, "scheduling_strategy": pinned}
    task, waiting = ray.remote(**options)(loop), list(items)
    by_memory = int(nodes()[here]["memory"] // _MEMORY)  # which knows a container's
    most = max(min(_PER_CPU * (os.cpu_count() or 1), by_memory), 1)
    running: dict[Any, Any] = {}
    if can_grow():
        check_fit(needs, parallel * min(most, len(items)))
    try:
        while waiting or running:
            # Waiting trials are the demand that an autoscaler sees.
            fitting = math.inf if can_grow() else room(needs) / parallel
            window = max(math.ceil(min(fitting, most, len(items))), 1)
            while waiting and len(running) < window:
                item = waiting.pop(0)
                running[task.remote(item, window)] = item
            for reference in ray.wait(list(running), timeout=1)[0]:
                try:
                    error = ray.get(reference)
                except ray.exceptions.RayError as problem:
                    error = str(problem).strip().splitlines()[-1]
                yield running.pop(reference), error
    finally:
        for reference in running:
            ray.cancel(reference, force=True)
