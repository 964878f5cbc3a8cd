"""What a config's `task` stands for: a problem, how to evaluate it, and what is known of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.execution.commands.command import Command
from orchestrator.execution.function import Function
from orchestrator.problem.workloads import Workloads


@dataclass(frozen=True, kw_only=True)
class Task:
    """Each built-in task returns one, and a study.yaml's own `task` is read into one."""

    space: Mapping[str, Any]
    objective: Function | Command | None  # None leaves the evaluation to `ask` and `tell`
    direction: str = "minimize"
    metric: str | None = None
    cost: str | None = None  # the metric that says what a trial cost
    constraints: Sequence[str] = ()
    objectives: Mapping[str, Any] | None = None
    outcome_constraints: Sequence[str] = ()
    workloads: Workloads | None = None
    optimum: float | None = None  # the best possible value
    solution: Mapping[str, Any] | None = None  # parameters that reach it
    groups: Sequence[Sequence[str]] | None = None  # the true partition
