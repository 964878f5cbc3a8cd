"""Stores what a trial with workloads had measured when its run was cut off."""

from dataclasses import replace
from pathlib import Path

from orchestrator.engine.engine import Engine
from orchestrator.execution.commands.command import TEARDOWN, Command
from orchestrator.execution.commands.division import Division
from orchestrator.execution.evaluator import Evaluator, teardown_trouble
from orchestrator.execution.folders import empty
from orchestrator.execution.processes.process import Journal
from orchestrator.execution.workloads.course import mark_stored
from orchestrator.trial import Outcome, Trial


def salvage_parts(engine: Engine, evaluator: Evaluator, trial: Trial) -> Outcome | None:
    """Gives the trial's outcome, if its parts decide it."""
    folder, command = evaluator.folder(trial), evaluator.objective
    if not (folder and isinstance(command, Command)):
        return None
    journal = Journal.of(folder)
    if journal.stale or journal.problem:  # so the parts may not be this setting's
        engine.discard_parts(trial.id)
        empty(folder)
        return None
    _store_ended(engine, evaluator, trial, folder)
    if engine.goes_on(trial.id):
        return None
    trouble = teardown_trouble(Division(command).shared, folder)
    return Outcome(attributes={TEARDOWN: trouble} if trouble else {})


def _store_ended(engine: Engine, evaluator: Evaluator, trial: Trial, folder: Path) -> None:
    for workload in evaluator.workloads:
        if outcome := evaluator.salvage(replace(trial, workload=workload)):
            engine.keep_part(trial.id, workload, outcome)
            mark_stored(folder, workload)
