"""Runs the user's code as a Ray task: once if it crashes, again if its node is lost."""

import logging
import math
import os
import threading
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.errors import UserError
from orchestrator.execution.process import TrialFailure, kill_when_we_die
from orchestrator.execution.ray.internals import scalable_nodes
from orchestrator.execution.settings import Needs
from orchestrator.gp.runtime import as_in_environment

_ATTEMPTS = 5  # more lost nodes than this suggest that the trial takes them down
log = logging.getLogger("addbo")


def _fit(needs: Needs, node: Mapping[str, float]) -> float:
    counts = (int(node.get(name, 0) / amount + 1e-9) for name, amount in needs.amounts().items())
    return min(counts, default=math.inf)


def _nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def room(needs: Needs) -> float:
    """How many such tasks the cluster can run at once."""
    return sum(_fit(needs, node) for node in _nodes())


def check_fit(needs: Needs, parallel: int) -> None:
    """Refuses a task that no node can hold, for which Ray would wait for ever."""
    amounts, fitting = needs.amounts(), room(needs)
    wanted = ", ".join(f"{amount:g} {name}" for name, amount in amounts.items())
    if fitting >= parallel:
        return
    if any(_fit(needs, node) for node in scalable_nodes()):
        log.warning("waiting for the autoscaler to add room for trials of %s", wanted)
    elif fitting:
        advice = "lower trial.cpus to run more at once"
        log.warning("only %d of %d trials fit at %s each; %s", fitting, parallel, wanted, advice)
    else:
        most = ", ".join(f"{max(n.get(name, 0) for n in _nodes()):g} {name}" for name in amounts)
        raise UserError(f"a trial needs {wanted}, but no node has more than {most}")


@cache
def _take_children_along() -> None:
    """Ray clears a worker's process group, but not when the raylet has died too."""
    if os.getpgrp() == os.getpid():
        kill_when_we_die([-os.getpid()])


@ray.remote(num_cpus=0, max_retries=0)
def _relayed(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return function(*arguments, **options)
    except UserError as error:
        return error


def _on_node(node: str, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    if ray.get_runtime_context().get_node_id() == node:
        return function(*arguments, **options)
    task = _relayed.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False))
    # Waiting in `ray.get` would lend the trial's CPUs to another.
    if isinstance(
        answer := task.remote(function, *arguments, **options).future().result(), UserError
    ):
        raise answer
    return answer


def relay_here() -> Callable[..., Any]:
    """With it, a task on any node can call a function on this one."""
    return partial(_on_node, ray.get_runtime_context().get_node_id())


@ray.remote(max_retries=0)
def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    _take_children_along()
    with as_in_environment():
        return function(*arguments)


def call(needs: Needs, stop: threading.Event, function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result. Raises `TrialFailure` if its process dies, or once `stop` is set."""
    task = _call.options(
        name="trial", num_cpus=needs.cpus, num_gpus=needs.gpus, resources=needs.resources
    )
    for _ in range(_ATTEMPTS):
        reference = task.remote(function, *arguments)
        while not ray.wait([reference], timeout=0.2)[0]:
            if stop.is_set():
                ray.cancel(reference, force=True)
                raise TrialFailure("stopped")
        try:
            return ray.get(reference)
        except (ray.exceptions.NodeDiedError, ray.exceptions.ObjectLostError):
            log.warning("a node was lost, so its trial starts again")
        except ray.exceptions.OutOfMemoryError:
            raise TrialFailure("its node ran out of memory") from None
        except ray.exceptions.WorkerCrashedError:
            raise TrialFailure("its process crashed or was killed") from None
    raise TrialFailure(f"its node was lost {_ATTEMPTS} times")
