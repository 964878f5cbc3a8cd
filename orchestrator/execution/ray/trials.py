"""Runs trials as Ray tasks, and brings their files back from other nodes."""

import threading
from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import ray

from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.processes.process import TrialFailure
from orchestrator.execution.ray.calls import call
from orchestrator.execution.settings import Needs
from orchestrator.execution.workloads.layout import Work
from orchestrator.storage import archive
from orchestrator.trial import Outcome, Trial


@dataclass(frozen=True)
class _Delivery:
    """What a trial's task sends back."""

    outcome: Outcome
    node: str
    files: bytes | None  # an archive, if the trial ran on another node than the study's


def _run(work: Work, evaluator: Evaluator, trial: Trial, home: str) -> _Delivery:
    """Runs in a worker. `home` is the study's node."""
    context = ray.get_runtime_context()
    node = context.get_node_id()
    never = threading.Event()  # a task is stopped by ending its process
    if context.runtime_env.get("working_dir"):  # Ray has put the user's files here
        evaluator = replace(evaluator, root=Path.cwd())

    files = None
    if node == home or trial.is_probe:  # no files need to travel
        outcome = work(evaluator, trial, never)
    else:
        with TemporaryDirectory() as scratch:
            evaluator = replace(evaluator, study=Path(scratch))
            outcome = work(evaluator, trial, never)
            files = archive.pack(Path(scratch))
    outcome = replace(outcome, worker=f"{outcome.worker}@{node[:8]}")
    return _Delivery(outcome, node, files)


class RayTrials:
    """Is called as an `Evaluator` is, and has a Ray task do that work with the evaluator."""

    def __init__(self, work: Work, evaluator: Evaluator, needs: Needs, parallel: int) -> None:
        self.work = work
        self.evaluator = replace(evaluator, capture=True)
        self.needs = needs
        self.home = ray.get_runtime_context().get_node_id()
        self.recent: deque[str] = deque(maxlen=parallel)  # the nodes of the last trials

    def __call__(self, trial: Trial, stop: threading.Event) -> Outcome:
        arguments = self.work, self.evaluator, trial, self.home
        try:
            delivery: _Delivery = call(self.needs, stop, _run, *arguments)
        except TrialFailure as failure:
            return Outcome(error=str(failure))
        self.recent.append(delivery.node)
        if delivery.files and self.evaluator.study:
            archive.unpack(delivery.files, self.evaluator.study)
        return delivery.outcome
