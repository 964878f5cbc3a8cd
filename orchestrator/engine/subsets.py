"""Reads some trials on the workloads that they have, which may not be all of today's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from orchestrator.optimizers.history import History
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.problem.parts import combined
from orchestrator.trial import Outcome, Status, Trial


def measuring(trials: Sequence[Trial]) -> list[Trial]:
    """Those of the search that ended without a failure."""
    ended = Status.DONE, Status.STOPPED
    return [trial for trial in trials if trial.status in ended and not trial.check]


def recombined(goal: Goal, trial: Trial) -> Trial:
    """The trial, as that goal judges its parts."""
    status, outcome, _ = combined(goal, trial.parts)
    return with_result(trial, status, outcome)


def with_result(trial: Trial, status: Status, outcome: Outcome) -> Trial:
    return replace(
        trial,
        status=status,
        value=outcome.value,
        metrics=outcome.metrics,
        error=outcome.error,
        repeats=outcome.repeats,
    )


def on_shared(problem: Problem, trials: Sequence[Trial]) -> tuple[Problem, list[Trial]]:
    """The problem with only the workloads that the fullest trial has, and the trials under it.

    They must be `measuring` ones. If one is whole, or there are no workloads, nothing changes.
    """
    workloads = problem.workloads
    if workloads is None or any(trial.status == Status.DONE for trial in trials):
        return problem, list(trials)
    run = ([name for name in workloads.names if name in trial.parts] for trial in trials)
    names = max(run, key=len, default=None)
    if not names:
        return problem, list(trials)
    goal = replace(problem.goal, workloads=replace(workloads, names=tuple(names)))
    return replace(problem, goal=goal), [recombined(goal, trial) for trial in trials]


def history_of(problem: Problem, trials: Sequence[Trial]) -> History:
    """One in which just those trials count. Their ids there are their places in the list."""
    renumbered = [
        replace(trial, id=place, iteration=place, outdated=False, imported=False)
        for place, trial in enumerate(trials)
    ]
    return History(problem, renumbered)


def with_forecasts(problem: Problem, trials: Sequence[Trial]) -> list[Trial]:
    """For teaching: the `measuring` trials as if all were done, with forecasts for the stopped."""
    problem, trials = on_shared(problem, measuring(trials))
    history = history_of(problem, trials)
    losses = history.races.with_forecasts(history, history.scores()).losses
    found = []
    for trial, row in zip(trials, losses, strict=True):
        if trial.status == Status.DONE:
            found.append(trial)
        elif not np.isnan(row[0]):
            found.append(_as_done(problem.goal, trial, row))
    return found


def _as_done(goal: Goal, trial: Trial, losses: np.ndarray) -> Trial:
    """Beside the objectives, it has the losses that are known to break a limit."""
    pairs = zip(goal.outcomes.items(), losses.tolist(), strict=True)
    values = {name: outcome.value(loss) for (name, outcome), loss in pairs if not np.isnan(loss)}
    breaks_limit = len(values) > len(goal.objectives)
    value = None if goal.several else values.pop(goal.objectives[0].name)
    feasible = False if breaks_limit else None
    return replace(trial, status=Status.DONE, value=value, metrics=values, feasible=feasible)
