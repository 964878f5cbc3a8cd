"""Trials that test a result rather than seek one. A check is replayed against its trials."""

from collections.abc import Sequence
from typing import Any

from orchestrator.optimizers.checks.bench import Bench, Wanted
from orchestrator.optimizers.checks.confirm import Confirmation, confirm
from orchestrator.optimizers.checks.simplify import Simplification, simplify
from orchestrator.problem import Problem
from orchestrator.space.space import Params
from orchestrator.trial import Trial

Check = dict[str, Any]  # as stored: its `kind`, its `name`, and what it was given at its start


def replay(
    problem: Problem, trials: Sequence[Trial], check: Check
) -> "Confirmation | Simplification | list[Params]":
    """Its result or, until there is one, the parameters that can be run now."""
    bench = Bench(problem, [trial for trial in trials if trial.check == check["name"]])
    try:
        return confirm(bench, check) if check["kind"] == "confirm" else simplify(bench, check)
    except Wanted as wanted:
        return wanted.params
