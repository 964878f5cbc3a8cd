"""Refuses an objective that cannot run the workloads."""

from contextlib import chdir
from pathlib import Path

from orchestrator.errors import UserError
from orchestrator.execution.commands.command import Command
from orchestrator.execution.commands.division import Division
from orchestrator.execution.definition.callables import Definition
from orchestrator.execution.function import Function, is_given_workload


def check_objective(objective: Function | Command, root: Path, at_once: int) -> None:
    """One that cannot see the workload would measure the same thing under each name."""
    if isinstance(objective, Command):
        Division(objective).check(at_once)
        return
    with chdir(Path.cwd()):
        function = objective.load(root)
    if not (is_given_workload(function) or Definition(function).may_use("current_trial")):
        raise UserError(
            "the function cannot tell the workloads apart. Give it a second argument, as in "
            "`def run(params, trial)`, and read `trial.workload`"
        )
