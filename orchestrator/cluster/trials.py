"""Runs trials as Ray tasks."""

import logging
import os
import threading
from dataclasses import replace
from functools import cache

import ray

from orchestrator.cluster.settings import Needs
from orchestrator.errors import UserError
from orchestrator.objective.evaluator import Evaluator
from orchestrator.objective.process import kill_when_we_die
from orchestrator.trial import Outcome, Trial

log = logging.getLogger("addbo")


def check_fit(needs: Needs, parallel: int) -> None:
    """Refuses a trial that no node can hold, for which Ray would wait for ever."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    amounts = needs.amounts()
    room = sum(
        min((int(node.get(k, 0) / v + 1e-9) for k, v in amounts.items()), default=parallel)
        for node in nodes
    )
    wanted = ", ".join(f"{amount:g} {name}" for name, amount in amounts.items())
    if not room:
        most = ", ".join(f"{max(node.get(name, 0) for node in nodes):g} {name}" for name in amounts)
        raise UserError(f"a trial needs {wanted}, but no node has more than {most}")
    if room < parallel:
        log.warning(
            "only %d of %d parallel trials fit at %s each; lower trial.cpus to run more at once",
            *(room, parallel, wanted),
        )


@cache
def _take_children_along() -> None:
    """Ray clears a worker's process group, but not when the raylet has died too."""
    if os.getpgrp() == os.getpid():
        kill_when_we_die([-os.getpid()])


@ray.remote(max_retries=0)  # a crash of the user's code is a result, not a reason to try again
def run_trial(evaluator: Evaluator, trial: Trial) -> Outcome:
    _take_children_along()
    return evaluator(trial, threading.Event())


class RayTrials:
    def __init__(self, evaluator: Evaluator, needs: Needs) -> None:
        self.evaluator = replace(evaluator, capture=True)
        self.task = run_trial.options(
            name="trial", num_cpus=needs.cpus, num_gpus=needs.gpus, resources=needs.resources
        )

    def __call__(self, trial: Trial, stop: threading.Event) -> Outcome:
        reference = self.task.remote(self.evaluator, trial)
        while not ray.wait([reference], timeout=0.2)[0]:
            if stop.is_set():
                ray.cancel(reference, force=True)
                return Outcome(error="stopped")
        try:
            return ray.get(reference)
        except ray.exceptions.OutOfMemoryError:
            return Outcome(error="its node ran out of memory")
        except ray.exceptions.WorkerCrashedError:
            return Outcome(error="its process crashed or was killed")
