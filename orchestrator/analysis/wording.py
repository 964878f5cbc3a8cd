"""A study's result in words and as JSON, for every way out."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from orchestrator.analysis.answer import Answer
from orchestrator.problem.goal import NOISE_FREE, Goal
from orchestrator.space.parameters import same, with_unit
from orchestrator.storage.ledger import Ledger
from orchestrator.trial import Trial


def results(goal: Goal, trial: Trial) -> str:
    """Like `tps=950 p99=31`."""
    return " ".join(f"{name}={value:.6g}" for name, value in goal.values(trial).items())


def limits(ledger: Ledger) -> list[str]:
    """With the defaults' results put in, once they are known."""
    ledger.trials()
    defaults = ledger.goal.values(ledger.baseline)
    return [limit.describe(defaults[limit.metric]) for limit in ledger.goal.limits]


def regret_of(ledger: Ledger, trial: Trial) -> float | None:
    """Its distance from the optimum, if that is known."""
    optimum, loss = ledger.store.metadata.optimum, ledger.goal.objectives[0].loss
    if optimum is None or trial.value is None:
        return None
    return loss(trial.metrics.get(NOISE_FREE, trial.value)) - loss(optimum)


def count_feasible(ledger: Ledger) -> int:
    return sum(bool(trial.feasible and not trial.check) for trial in ledger.trials())


def differing(ledger: Ledger, trial: Trial) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its values by axis: those that are not the defaults, and those that are."""
    defaults, flat = ledger.space.defaults, trial.flat
    alike = {axis: own for axis, own in flat.items() if same(defaults.get(axis, ...), own)}
    return {axis: own for axis, own in flat.items() if axis not in alike}, alike


def shown(ledger: Ledger, axis: str, value: Any) -> str:
    """A parameter's value for people."""
    if typed := ledger.spelling.text(axis, value):
        return typed
    parameter = ledger.space.axes.get(axis)
    short = isinstance(value, float) and not (parameter and parameter.unit)
    return f"{value:.6g}" if short else with_unit(parameter, value)


def tally(ledger: Ledger) -> str:
    """Like `12 done, 3 stopped, 0 failed, 0 pending`."""
    counts = Counter(trial.status for trial in ledger.trials())
    kinds = ["done", *["stopped"] * bool(counts["stopped"]), "failed", "pending"]
    parts = [", ".join(f"{counts[kind]} {kind}" for kind in kinds)]
    if checks := sum(bool(trial.check) for trial in ledger.trials()):
        parts.append(f"{checks} of them for checks")
    if outdated := sum(trial.outdated for trial in ledger.trials()):
        parts.append(f"{outdated} of them outdated")
    return "; ".join(parts)


def headline(ledger: Ledger) -> str:
    goal, front = ledger.goal, Answer.of(ledger).trials
    parts = [
        f"{(size := len(ledger.space.names))} parameter{'s' * (size > 1)}",
        str(goal),
        tally(ledger),
    ]
    if front and goal.several:
        parts.append(f"{len(front)} on the front")
    elif front:
        parts.append(f"best {front[0].value:.6g} in trial {front[0].id}")
    return "; ".join(parts)


def savings(ledger: Ledger) -> str | None:
    """What early stopping has saved, if it is on and any steps were reported."""
    curves = ledger.curves()
    if not (rule := ledger.stopping) or not (spent := ledger.steps()):
        return None
    stopped = [trial for trial in ledger.trials() if trial.status == "stopped"]
    saved = sum(max(rule.max_step - curves.of(trial.id).last_step, 0) for trial in stopped)
    return (
        f"{spent:,.10g} steps were run. Stopping {len(stopped)} trials saved {saved:,.10g}, "
        f"or {saved / (spent + saved):.0%} of the work"
    )


def record(ledger: Ledger, trial: Trial) -> dict[str, Any]:
    goal = ledger.goal
    value = {} if goal.several else {"value": trial.value}
    metrics = {"metrics": trial.metrics} if len(trial.metrics) > 1 or not goal.plain else {}
    attributes: dict[str, Any] = {"attributes": trial.attributes} if trial.attributes else {}
    attributes |= {"outside": why} if (why := ledger.problem.outside(trial)) else {}
    params = ledger.spelling.as_ran(trial.plain)
    return {"id": trial.id, **value, **metrics, **attributes, "params": params}


def check_record(ledger: Ledger, result: Any) -> dict[str, Any]:
    """The result of `confirm` or `simplify`, for JSON."""
    fields = asdict(result)
    for key in fields.keys() & {"params", "changes"}:
        fields[key] = ledger.spelling.as_ran(fields[key])
    return fields


def answer_record(ledger: Ledger, answer: Answer) -> Any:
    """The winner's record with the reason or, with several objectives, a list of the front's."""
    why = {"basis": answer.basis.value, "reason": answer.reason}
    records = [record(ledger, trial) | why for trial in answer.trials]
    return records if ledger.goal.several else records[0]
