"""Reads another study's trials as parameters and outcomes."""

import logging
from dataclasses import replace

from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import UserError
from orchestrator.exchange.found import Found, LeftOut, Row, sift
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.problem.parts import combined, workloads_of
from orchestrator.problem.results import judge
from orchestrator.trial import Outcome, Part, Status, Trial

log = logging.getLogger("addbo")


def from_study(source: Snapshot, problem: Problem) -> Found:
    """Finds a study's results for that problem."""
    direction = source.goal.objectives[0].direction
    if direction != problem.goal.objectives[0].direction and not source.goal.several:
        log.warning("warm_start: that study's direction is %s", direction)

    _check_shares_workloads(source, problem)
    read = _by_workload if problem.workloads else _outcome
    rows = []
    for trial in source.trials:
        values = source.problem.view(trial)
        flat = {axis: value for axis, value in values.items() if axis in problem.space.axes}
        rows.append(Row(f"trial {trial.id}", flat, read(trial, source.goal, problem.goal.measured)))
    return sift(rows, source.space.names, problem.space)


def _check_shares_workloads(source: Snapshot, problem: Problem) -> None:
    theirs = source.workloads.names if source.workloads else ()
    if problem.workloads and problem.workloads.places.keys().isdisjoint(theirs):
        raise UserError("it has none of this study's workloads. Give it as `related` instead")


def why_left_out(trial: Trial) -> LeftOut | None:
    """None for a trial of the search that has measured the study's objective, or failed to."""
    if trial.status in (Status.PENDING, Status.STOPPED):
        return LeftOut(f"it is {trial.status}")
    return _why_it_does_not_count(trial)


def _why_it_does_not_count(trial: Trial) -> LeftOut | None:
    if trial.outdated:
        return LeftOut("it measured an earlier objective")
    if trial.check:
        return LeftOut("it is a rerun by confirm or simplify")
    return None


def _outcome(trial: Trial, theirs: Goal, ours: Goal) -> Outcome | LeftOut:
    return why_left_out(trial) or _judged(trial, theirs, ours)


def _by_workload(trial: Trial, theirs: Goal, ours: Goal) -> Outcome | LeftOut:
    """A stopped trial brings the parts that it has."""
    if trial.status == Status.PENDING:
        return LeftOut("it is pending")
    if left_out := _why_it_does_not_count(trial):
        return left_out
    if trial.error and combined(theirs, trial.parts).status != Status.FAILED:
        return Outcome(error=trial.error)  # which was no workload's
    parts = {}
    for name in filter(trial.parts.__contains__, workloads_of(ours).names):
        judged = _judged(trial.parts[name], theirs, ours)
        if isinstance(judged, LeftOut):
            return judged
        parts[name] = judged
    return Outcome(parts=parts) if parts else LeftOut("it ran none of this study's workloads")


def _judged(trial: Trial | Part, theirs: Goal, ours: Goal) -> Outcome | LeftOut:
    if not _needs_judging(trial, theirs, ours):
        return Outcome(trial.value, trial.error, trial.metrics, attributes=trial.attributes)

    results = dict(trial.metrics)
    if trial.value is not None:
        results[theirs.objectives[0].name] = trial.value
    outcome = judge(ours, results)
    if outcome.error is not None:
        return LeftOut(outcome.error)
    return replace(outcome, attributes=trial.attributes)


def _needs_judging(trial: Trial | Part, theirs: Goal, ours: Goal) -> bool:
    """Whether our goal must pick its outcomes from the trial's metrics, and not take its value."""
    their_metric = theirs.objectives[0].metric
    wants_other_metric = ours.objectives[0].metric not in (None, their_metric)
    if wants_other_metric and (trial.metrics or their_metric):
        return True
    return trial.error is None and (theirs.several or not ours.plain)
