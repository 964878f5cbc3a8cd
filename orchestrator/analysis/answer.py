"""A study's result in words and as JSON, for every way out."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from orchestrator.optimizers.checks import Confirmation
from orchestrator.problem.goal import Goal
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


def why_none(ledger: Ledger) -> str:
    """Why the front is empty."""
    if not any(trial.status == "done" for trial in ledger.trials()):
        return "no trial has succeeded yet"
    if ledger.goal.relative and not ledger.baseline:
        return "the limits depend on the defaults, which have given no result yet. They run next"
    miss: Any = ledger.nearest_miss()
    broken = ", and ".join(ledger.goal.broken(miss, ledger.baseline))
    return f"no trial is feasible yet. The nearest miss is trial {miss.id}, which breaks {broken}"


def outside(ledger: Ledger, trial: Trial) -> str | None:
    """Says so if the trial could not be suggested today, and names the best that could."""
    if not (reasons := ledger.problem.outside(trial)):
        return None
    note = f"trial {trial.id} lies outside today's space ({'; '.join(reasons[:3])})"
    best = None if ledger.goal.several else ledger.best_inside()
    return note + (
        f". The best inside it is trial {best.id}, with {best.value:.6g}" if best else ""
    )


def front_outside(ledger: Ledger) -> str | None:
    """The same for the best trial, or for the front."""
    if not (strays := [trial for trial in ledger.front() if ledger.problem.outside(trial)]):
        return None
    if not ledger.goal.several or len(strays) == 1:
        return outside(ledger, strays[0])
    listed = ", ".join(str(trial.id) for trial in strays[:10]) + ", ..." * bool(strays[10:])
    return f"{len(strays)} trials of the front lie outside today's space: {listed}"


def is_current(ledger: Ledger, check: dict[str, Any]) -> bool:
    """Whether neither the space nor the search has moved on since it began."""
    return (check["version"], check["after"]) == (ledger.store.version(), ledger.finished())


def stale_checks(ledger: Ledger) -> str | None:
    latest = {
        own["kind"]: own for own in ledger.store.metadata.checks if checked(ledger, own["kind"])
    }
    if old := [kind for kind, own in latest.items() if not is_current(ledger, own)]:
        return f"the search has gone on since {' and '.join(old)} ran"
    return None


def checked(ledger: Ledger, kind: str) -> Any:
    """The result of the latest `confirm` or `simplify` that has ended, in today's space."""
    version = ledger.store.version()
    for check in reversed(ledger.store.metadata.checks):
        if (check["kind"], check["version"]) == (kind, version) and not isinstance(
            found := ledger.replay(check), list
        ):
            return found
    return None


def standing(ledger: Ledger) -> Confirmation | None:
    """The result of `confirm`, unless the search has moved on or too few reruns succeeded."""
    confirms = [own for own in ledger.store.metadata.checks if own["kind"] == "confirm"]
    for check in (own for own in reversed(confirms) if is_current(ledger, own)):
        if isinstance(found := ledger.replay(check), Confirmation) and found.pairs > 1:
            return found
    return None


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
    checks = sum(bool(trial.check) for trial in ledger.trials())
    return ", ".join(
        f"{counts[kind]} {kind}" for kind in kinds
    ) + f"; {checks} of them for checks" * bool(checks)


def headline(ledger: Ledger) -> str:
    goal, front = ledger.goal, ledger.front()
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


def answer(ledger: Ledger) -> Any:
    """The best trial's record or, with several objectives, a list of the front's."""
    records = [record(ledger, trial) for trial in ledger.front()]
    return records if ledger.goal.several else records[0]
