"""A study's result in words and as JSON, for every way out."""

import json
from typing import Any

from orchestrator.problem.goal import Goal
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
        return "the limits depend on the defaults, which have given no result yet"
    miss: Any = ledger.nearest_miss()
    broken = ", and ".join(ledger.goal.broken(miss, ledger.baseline))
    return f"no trial is feasible yet. The nearest miss is trial {miss.id}, which breaks {broken}"


def record(goal: Goal, trial: Trial) -> dict[str, Any]:
    value = {} if goal.several else {"value": trial.value}
    metrics = {} if goal.plain else {"metrics": trial.metrics}
    return {"id": trial.id, **value, **metrics, "params": json.loads(trial.params_json)}


def answer(ledger: Ledger) -> Any:
    """The best trial's record or, with several objectives, a list of the front's."""
    records = [record(ledger.goal, trial) for trial in ledger.front()]
    return records if ledger.goal.several else records[0]
