"""A study's result in words and as JSON, for every way out."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from orchestrator.analysis.answer import Answer
from orchestrator.engine.snapshot import Snapshot
from orchestrator.problem.goal import NOISE_FREE, Goal
from orchestrator.space.parameters import same, with_unit
from orchestrator.trial import Status, Trial


def results(goal: Goal, trial: Trial) -> str:
    """Like `tps=950 p99=31`."""
    return " ".join(f"{name}={value:.6g}" for name, value in goal.values(trial).items())


def limits(snapshot: Snapshot) -> list[str]:
    """With the defaults' results put in, once they are known."""
    defaults = snapshot.goal.values(snapshot.baseline)
    return [limit.describe(defaults[limit.metric]) for limit in snapshot.goal.limits]


def regret_of(snapshot: Snapshot, trial: Trial) -> float | None:
    """Its distance from the optimum, if that is known."""
    optimum, loss = snapshot.metadata.optimum, snapshot.goal.objectives[0].loss
    if optimum is None or trial.value is None:
        return None
    return loss(trial.metrics.get(NOISE_FREE, trial.value)) - loss(optimum)


def count_feasible(snapshot: Snapshot) -> int:
    return sum(bool(trial.feasible and not trial.check) for trial in snapshot.trials)


def differing(snapshot: Snapshot, trial: Trial) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its values by axis: those that are not the defaults, and those that are."""
    defaults, flat = snapshot.space.defaults, trial.flat
    alike = {axis: own for axis, own in flat.items() if same(defaults.get(axis, ...), own)}
    return {axis: own for axis, own in flat.items() if axis not in alike}, alike


def shown(snapshot: Snapshot, axis: str, value: Any) -> str:
    """A parameter's value for people."""
    if typed := snapshot.spelling.text(axis, value):
        return typed
    parameter = snapshot.space.axes.get(axis)
    short = isinstance(value, float) and not (parameter and parameter.unit)
    return f"{value:.6g}" if short else with_unit(parameter, value)


def tally(snapshot: Snapshot) -> str:
    """Like `12 done, 3 stopped, 0 failed, 0 pending`."""
    counts = Counter(trial.status for trial in snapshot.trials)
    kinds = [Status.DONE, Status.STOPPED, Status.FAILED, Status.PENDING]
    if not counts[Status.STOPPED]:
        kinds.remove(Status.STOPPED)
    parts = [", ".join(f"{counts[kind]} {kind}" for kind in kinds)]
    if checks := sum(bool(trial.check) for trial in snapshot.trials):
        parts.append(f"{checks} of them for checks")
    if outdated := sum(trial.outdated for trial in snapshot.trials):
        parts.append(f"{outdated} of them outdated")
    return "; ".join(parts)


def headline(snapshot: Snapshot) -> str:
    goal, front = snapshot.goal, Answer.of(snapshot).trials
    parts = [
        f"{(size := len(snapshot.space.names))} parameter{'s' * (size > 1)}",
        str(goal),
        tally(snapshot),
    ]
    if front and goal.several:
        parts.append(f"{len(front)} on the front")
    elif front:
        parts.append(f"best {front[0].value:.6g} in trial {front[0].id}")
    return "; ".join(parts)


def savings(snapshot: Snapshot) -> str | None:
    """What early stopping has saved, if it is on and any steps were reported."""
    curves = snapshot.curves
    if not (rule := snapshot.stopping) or not (spent := snapshot.steps()):
        return None
    stopped = [trial for trial in snapshot.trials if trial.status == Status.STOPPED]
    saved = sum(max(rule.max_step - curves.of(trial.id).last_step, 0) for trial in stopped)
    return (
        f"{spent:,.10g} steps were run. Stopping {len(stopped)} trials saved {saved:,.10g}, "
        f"or {saved / (spent + saved):.0%} of the work"
    )


def record(snapshot: Snapshot, trial: Trial) -> dict[str, Any]:
    goal = snapshot.goal
    value = {} if goal.several else {"value": trial.value}
    metrics = {"metrics": trial.metrics} if len(trial.metrics) > 1 or not goal.plain else {}
    attributes: dict[str, Any] = {"attributes": trial.attributes} if trial.attributes else {}
    attributes |= {"outside": why} if (why := snapshot.problem.outside(trial)) else {}
    params = snapshot.spelling.as_ran(trial.plain)
    return {"id": trial.id, **value, **metrics, **attributes, "params": params}


def check_record(snapshot: Snapshot, result: Any) -> dict[str, Any]:
    """The result of `confirm` or `simplify`, for JSON."""
    fields = asdict(result)
    for key in fields.keys() & {"params", "changes"}:
        fields[key] = snapshot.spelling.as_ran(fields[key])
    return fields


def answer_record(snapshot: Snapshot, answer: Answer) -> Any:
    """The winner's record with the reason or, with several objectives, a list of the front's."""
    why = {"basis": answer.basis.value, "reason": answer.reason}
    records = [record(snapshot, trial) | why for trial in answer.trials]
    return records if snapshot.goal.several else records[0]
