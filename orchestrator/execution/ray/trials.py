"""Runs trials as Ray tasks, and brings their files back from other nodes."""

import threading
from collections import deque
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import ray

from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.processes.process import TrialFailure
from orchestrator.execution.ray.calls import call
from orchestrator.execution.settings import Needs
from orchestrator.storage import archive
from orchestrator.trial import Outcome, Trial


def _run(evaluator: Evaluator, trial: Trial, home: str) -> tuple[Outcome, bytes | None, str]:
    context, never = ray.get_runtime_context(), threading.Event()
    if context.runtime_env.get("working_dir"):  # Ray has put the user's files here
        evaluator = replace(evaluator, root=Path.cwd())
    if context.get_node_id() == home or trial.is_probe:  # no files need to travel
        outcome, files = evaluator(trial, never), None
    else:
        with TemporaryDirectory() as scratch:
            outcome = replace(evaluator, study=Path(scratch))(trial, never)
            files = archive.pack(Path(scratch))
    return (
        replace(outcome, worker=f"{outcome.worker}@{context.get_node_id()[:8]}"),
        files,
        context.get_node_id(),
    )


class RayTrials:
    def __init__(self, evaluator: Evaluator, needs: Needs, parallel: int) -> None:
        self.recent: deque[str] = deque(maxlen=parallel)  # the nodes of the last trials
        self.evaluator, self.needs = replace(evaluator, capture=True), needs
        self.home = ray.get_runtime_context().get_node_id()

    def __call__(self, trial: Trial, stop: threading.Event) -> Outcome:
        try:
            outcome, files, node = call(self.needs, stop, _run, self.evaluator, trial, self.home)
        except TrialFailure as failure:
            return Outcome(error=str(failure))
        self.recent.append(node)
        if files and self.evaluator.study:
            archive.unpack(files, self.evaluator.study)
        return outcome
