"""Reads a trial's cost from its result, where the user has named a metric as the cost."""

import math
from difflib import get_close_matches

from orchestrator.problem.goal import Goal
from orchestrator.trial import AT_LEAST, Outcome, Part, Trial


def _given(result: Trial | Part | Outcome, metric: str, goal: Goal) -> float | None:
    """If the objective is the cost too, it may have come without its name, or as a bound."""
    if metric in result.metrics or metric != goal.objectives[0].name:
        return result.metrics.get(metric)
    return result.metrics.get(AT_LEAST, result.value)


def cost_in(result: Trial | Part | Outcome, metric: str, goal: Goal) -> float:
    """It is NaN unless the result has a valid one."""
    cost = _given(result, metric, goal)
    return math.nan if cost is None or cost < 0 else cost


def cost_fault(result: Trial | Outcome, metric: str, goal: Goal) -> str | None:
    """What is wrong with the result's cost, if anything. A failure need not have one."""
    cost = _given(result, metric, goal)
    if cost is not None:
        return f"the cost {metric!r} must not be negative, but is {cost:g}" if cost < 0 else None
    if result.error:
        return None
    if metric in result.attributes:
        return f"the cost {metric!r} is not a finite number: {result.attributes[metric]!r:.200}"
    fault = f"the result has no entry {metric!r}, which is the study's cost"
    if nearest := get_close_matches(metric, result.metrics, 1):
        fault += f". Did you mean {nearest[0]!r}?"
    return fault
