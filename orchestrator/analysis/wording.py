"""The phrases about a study that the terminal, the report and MLflow share."""

from collections import Counter
from typing import Any

from orchestrator.analysis.answer import Answer
from orchestrator.engine.snapshot import Snapshot
from orchestrator.problem.goal import Goal
from orchestrator.space.parameters import with_unit
from orchestrator.trial import Status, Trial


def results(goal: Goal, trial: Trial) -> str:
    """Writes a trial's outcomes, like `tps=950 p99=31`."""
    return " ".join(f"{name}={value:.6g}" for name, value in goal.measured.values(trial).items())


def limits(snapshot: Snapshot) -> list[str]:
    """Writes each limit, with the defaults' result put in once that is known."""
    of_defaults = snapshot.goal.values(snapshot.baseline)
    return [limit.describe(of_defaults[limit.metric]) for limit in snapshot.goal.limits]


def shown(snapshot: Snapshot, axis: str, value: Any) -> str:
    """Writes a parameter's value for people: as the user typed it, or else briefly."""
    if as_typed := snapshot.spelling.text(axis, value):
        return as_typed
    parameter = snapshot.space.axes.get(axis)
    has_unit = parameter is not None and parameter.unit
    if isinstance(value, float) and not has_unit:
        return f"{value:.6g}"
    return with_unit(parameter, value)


def size(snapshot: Snapshot) -> str:
    """Counts the axes, like `24 parameters`."""
    count = len(snapshot.space.names)
    return f"{count} parameters" if count > 1 else f"{count} parameter"


def tally(snapshot: Snapshot) -> str:
    """Counts the trials, like `12 done, 3 stopped, 0 failed, 0 pending`."""
    counts = Counter(trial.status for trial in snapshot.trials)
    statuses = [Status.DONE, Status.STOPPED, Status.FAILED, Status.PENDING]
    if not counts[Status.STOPPED]:
        statuses.remove(Status.STOPPED)
    parts = [", ".join(f"{counts[status]} {status}" for status in statuses)]
    if checks := sum(bool(trial.check) for trial in snapshot.trials):
        parts.append(f"{checks} of them for checks")
    if outdated := sum(trial.outdated for trial in snapshot.trials):
        parts.append(f"{outdated} of them outdated")
    return "; ".join(parts)


def headline(snapshot: Snapshot) -> str:
    """Sums up a study in one line."""
    parts = [size(snapshot), str(snapshot.goal), tally(snapshot)]
    winners = Answer.of(snapshot).trials
    if winners and snapshot.goal.several:
        parts.append(f"{len(winners)} on the front")
    elif winners:
        parts.append(f"best {winners[0].value:.6g} in trial {winners[0].id}")
    return "; ".join(parts)


def spent(snapshot: Snapshot) -> str:
    """Says how much of its cost or its time a study has used, like `410 of 3,600 seconds`.

    It is empty for a study that counts neither.
    """
    costs = snapshot.costs
    if costs.metric:
        used, budget = costs.spent, costs.budget
    elif costs.time_budget:
        used, budget = snapshot.metadata.elapsed, costs.time_budget
    else:
        return ""
    share = f" of {_amount(budget)}" if budget else ""
    return f"{_amount(used)}{share} {costs.name}"


def _amount(number: float) -> str:
    return f"{number:,.0f}" if number >= 1000 else f"{number:.4g}"


def savings(snapshot: Snapshot) -> str | None:
    """Says what early stopping has saved, if it is on and any steps were reported."""
    rule = snapshot.stopping
    if not rule:
        return None
    spent = snapshot.steps()
    if not spent:
        return None
    stopped = [trial for trial in snapshot.trials if trial.status == Status.STOPPED]
    last_steps = [snapshot.curves.of(trial.id).last_step for trial in stopped]
    saved = sum(max(rule.max_step - step, 0) for step in last_steps)
    return (
        f"{spent:,.10g} steps were run. Stopping {len(stopped)} trials saved {saved:,.10g}, "
        f"or {saved / (spent + saved):.0%} of the work"
    )
