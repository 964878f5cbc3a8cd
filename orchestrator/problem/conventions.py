"""Keeps a study's results comparable: the first result settles what later ones must follow."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from orchestrator.errors import UserError
from orchestrator.problem.goal import Goal
from orchestrator.problem.measures import convert
from orchestrator.trial import Outcome

# JSON. `metric` is the entry that the study optimises, and `units` has each printed metric's unit.
Conventions = dict[str, Any]

# As an outcome's `metric`:
BARE = "value"  # the result was a number without a name
UNDECIDED = ""  # it does not say which entry counts, so it fails unless the study has chosen one


def conform(
    goal: Goal, outcome: Outcome, conventions: Conventions, *, strict: bool = False
) -> tuple[Outcome, Conventions]:
    """The outcome as the study should store it, and the conventions from then on.

    One without the study's metric fails. With `strict` it is an error instead, for a caller who
    can correct the name and tell again.
    """
    chosen = conventions.get("metric")
    outcome = _by_metric(outcome, chosen, strict)
    outcome = in_units(goal, outcome, conventions.get("units", {}))
    if outcome.error:
        return outcome, conventions
    if outcome.metric in outcome.metrics:  # each repeat has its value under the goal's name too
        lead = goal.objectives[0].name
        repeats = tuple(each | {lead: each[outcome.metric]} for each in outcome.repeats)
        outcome = replace(outcome, repeats=repeats)
    if outcome.metric and not chosen:
        conventions = conventions | {"metric": outcome.metric}
    if units := settled_units(outcome):
        conventions = conventions | {"units": conventions.get("units", {}) | units}
    return outcome, conventions


def has_failed(outcome: Outcome) -> bool:
    """Whatever the study's conventions are."""
    return outcome.error is not None and outcome.metric != UNDECIDED


def possible_values(outcome: Outcome) -> list[float]:
    """Its value or, while that is undecided, every number that could become it."""
    if outcome.metric == UNDECIDED:
        return list(outcome.metrics.values())
    return [] if outcome.value is None else [outcome.value]


def _by_metric(outcome: Outcome, chosen: str | None, strict: bool) -> Outcome:
    if outcome.metric is None or has_failed(outcome):
        return outcome
    if chosen in outcome.metrics:
        return replace(outcome, value=outcome.metrics[chosen], error=None, metric=chosen)
    if chosen in outcome.attributes:
        reason = f"{chosen!r} is not a finite number: {outcome.attributes[chosen]!r:.200}"
        return replace(outcome, value=None, error=reason)
    is_bare = not outcome.metrics and outcome.error is None
    is_only_pattern = chosen == BARE and outcome.metric in outcome.units  # which `task.read` names
    if is_bare or is_only_pattern or not (chosen or outcome.error):
        return outcome
    reason = _without(outcome, chosen) if chosen else str(outcome.error)
    if strict:
        raise UserError(reason)
    return replace(outcome, value=None, error=reason)


def _without(outcome: Outcome, chosen: str) -> str:
    lacks = f"the result {[*outcome.metrics, *outcome.attributes]!r:.500} has no entry {chosen!r}"
    if chosen == BARE:
        return f"{lacks}, and earlier results were plain numbers. Return one, or set `metric`"
    return f"{lacks}, which this study has optimised so far"


def settled_units(outcome: Outcome) -> dict[str, str]:
    """Zero is the same in every unit and is often printed without one, so it settles nothing."""
    return {name: unit for name, unit in outcome.units.items() if outcome.metrics.get(name)}


def in_units(goal: Goal, outcome: Outcome, units: Mapping[str, str]) -> Outcome:
    """Converted to those. A metric that cannot be is kept as text, and fails it if it counts."""
    for name, unit in outcome.units.items():
        wanted = units.get(name, unit)
        if wanted != unit and name in outcome.metrics:
            outcome = _in_unit(goal, outcome, name, wanted)
    return outcome


def _in_unit(goal: Goal, outcome: Outcome, name: str, wanted: str) -> Outcome:
    unit, is_value = outcome.units[name], name == (outcome.metric or goal.objectives[0].name)
    can_convert = convert(outcome.metrics[name], unit, wanted) is not None

    def converted(numbers: dict[str, float]) -> dict[str, float]:
        if not can_convert:
            return {key: number for key, number in numbers.items() if key != name}
        return numbers | {name: convert(numbers[name], unit, wanted) or 0.0}

    printed = f"{outcome.metrics[name]:g} {unit}".strip()
    outcome = replace(
        outcome,
        metrics=converted(outcome.metrics),
        repeats=tuple(converted(each) if name in each else each for each in outcome.repeats),
        units=outcome.units | {name: wanted},
    )
    if not can_convert:
        outcome = replace(outcome, attributes=outcome.attributes | {name: printed})
    if not can_convert and (is_value or name in goal.outcomes):
        earlier = f"were in {wanted}" if wanted else "had no unit"
        reason = f"{name} is {printed}, which cannot be compared with results that {earlier}"
        return replace(outcome, value=None, error=outcome.error or reason)
    if is_value and outcome.value is not None:
        return replace(outcome, value=outcome.metrics[name])
    return outcome
