"""Keeps a study's results comparable: the first result settles what later ones must follow."""

from dataclasses import replace
from typing import Any

from orchestrator.problem.goal import Goal
from orchestrator.trial import Outcome

Conventions = dict[str, Any]  # JSON: `metric` is the entry that the study optimises


def conform(
    goal: Goal, outcome: Outcome, conventions: Conventions, *, strict: bool = False
) -> tuple[Outcome, Conventions]:
    """The outcome as the study should store it, and the conventions from then on."""
    if outcome.error or outcome.metric is None:
        return outcome, conventions
    chosen = conventions.get("metric", outcome.metric)
    if outcome.metric != chosen:
        return replace(outcome, value=None, error=f"it has no entry {chosen!r}"), conventions
    return outcome, conventions | {"metric": chosen}
