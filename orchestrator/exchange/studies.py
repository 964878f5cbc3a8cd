"""Reads another study's trials as parameters and outcomes."""

import logging
from dataclasses import replace

from orchestrator.engine.snapshot import Snapshot
from orchestrator.exchange.found import Found, LeftOut, Row, sift
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.problem.results import judge
from orchestrator.trial import Outcome, Status, Trial

log = logging.getLogger("addbo")


def from_study(source: Snapshot, problem: Problem) -> Found:
    """Finds a study's results for that problem."""
    direction = source.goal.objectives[0].direction
    if direction != problem.goal.objectives[0].direction and not source.goal.several:
        log.warning("warm_start: that study's direction is %s", direction)

    rows = []
    for trial in source.trials:
        values = source.problem.view(trial)
        flat = {axis: value for axis, value in values.items() if axis in problem.space.axes}
        rows.append(Row(f"trial {trial.id}", flat, _outcome(trial, source.goal, problem.goal)))
    return sift(rows, source.space.names, problem.space)


def why_left_out(trial: Trial) -> LeftOut | None:
    """None for a trial of the search that has measured the study's objective, or failed to."""
    if trial.status in (Status.PENDING, Status.STOPPED):
        return LeftOut(f"it is {trial.status}")
    if trial.outdated:
        return LeftOut("it measured an earlier objective")
    if trial.check:
        return LeftOut("it is a rerun by confirm or simplify")
    return None


def _outcome(trial: Trial, theirs: Goal, ours: Goal) -> Outcome | LeftOut:
    if left_out := why_left_out(trial):
        return left_out
    if not _needs_judging(trial, theirs, ours):
        return Outcome(trial.value, trial.error, trial.metrics, attributes=trial.attributes)

    results = dict(trial.metrics)
    if trial.value is not None:
        results[theirs.objectives[0].name] = trial.value
    outcome = judge(ours, results)
    if outcome.error is not None:
        return LeftOut(outcome.error)
    return replace(outcome, attributes=trial.attributes)


def _needs_judging(trial: Trial, theirs: Goal, ours: Goal) -> bool:
    """Whether our goal must pick its outcomes from the trial's metrics, and not take its value."""
    their_metric = theirs.objectives[0].metric
    wants_other_metric = ours.objectives[0].metric not in (None, their_metric)
    if wants_other_metric and (trial.metrics or their_metric):
        return True
    return trial.error is None and (theirs.several or not ours.plain)
