"""Keeps a study's results comparable: the first result settles what later ones must follow.

It settles two things: which entry is the objective, if the goal names none, and in which unit
each printed metric is held.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from orchestrator.errors import UserError
from orchestrator.problem.goal import Goal
from orchestrator.problem.measures import convert
from orchestrator.trial import Outcome

# They are stored as JSON, like {"metric": "lag", "units": {"lag": "ms"}}. Either key may be absent.
Conventions = dict[str, Any]

# An outcome's `metric` is the name of an entry, or one of these.
BARE = "value"  # the result was a number without a name
UNDECIDED = ""  # it does not say which entry counts, so it fails unless the study has chosen one


def conform(
    goal: Goal, outcome: Outcome, conventions: Conventions, *, strict: bool = False
) -> tuple[Outcome, Conventions]:
    """The outcome as the study should store it, and the conventions from then on.

    An outcome without the study's metric fails. With `strict` it is an error instead, for a caller
    who can correct the name and tell again.
    """
    chosen = conventions.get("metric")
    units = conventions.get("units", {})
    outcome = _with_metric(outcome, chosen, strict=strict)
    outcome = _in_units(goal, outcome, units)
    if outcome.error:
        return outcome, conventions
    if outcome.metric in outcome.metrics:  # each repeat has its value under the goal's name too
        name = goal.objectives[0].name
        repeats = tuple(repeat | {name: repeat[outcome.metric]} for repeat in outcome.repeats)
        outcome = replace(outcome, repeats=repeats)
    if outcome.metric and not chosen:
        conventions = conventions | {"metric": outcome.metric}
    if settled := _settled_units(outcome):
        conventions = conventions | {"units": units | settled}
    return outcome, conventions


def has_failed(outcome: Outcome) -> bool:
    """Whether the outcome is a failure whatever the study's conventions are."""
    return outcome.error is not None and outcome.metric != UNDECIDED


def possible_results(goal: Goal, outcome: Outcome) -> list[dict[str, float]]:
    """The outcome's objectives by name or, while that is undecided, each possible one."""
    if goal.several:
        return [] if outcome.error else [outcome.metrics]
    name = goal.objectives[0].name
    if outcome.metric == UNDECIDED:
        return [{name: value} for value in outcome.metrics.values()]
    return [] if outcome.value is None else [{name: outcome.value}]


def _with_metric(outcome: Outcome, chosen: str | None, *, strict: bool) -> Outcome:
    """Takes the outcome's value from the entry that the study has chosen, if it has chosen one."""
    if outcome.metric is None or has_failed(outcome):
        return outcome
    if chosen in outcome.metrics:
        return replace(outcome, value=outcome.metrics[chosen], error=None, metric=chosen)
    if chosen in outcome.attributes:
        reason = f"{chosen!r} is not a finite number: {outcome.attributes[chosen]!r:.200}"
        return replace(outcome, value=None, error=reason)
    if _can_keep_its_value(outcome, chosen):
        return outcome
    reason = _why_it_lacks(outcome, chosen) if chosen else str(outcome.error)
    if strict:
        raise UserError(reason)
    return replace(outcome, value=None, error=reason)


def _can_keep_its_value(outcome: Outcome, chosen: str | None) -> bool:
    """Whether an outcome counts although it has no entry of the chosen name."""
    if not chosen:
        return not outcome.error
    is_plain_number = not outcome.metrics and outcome.error is None
    # Earlier results were plain numbers, and `task.read` now gives its one pattern a name.
    is_named_pattern = chosen == BARE and outcome.metric in outcome.units
    return is_plain_number or is_named_pattern


def _why_it_lacks(outcome: Outcome, chosen: str) -> str:
    names = [*outcome.metrics, *outcome.attributes]
    lacks = f"the result {names!r:.500} has no entry {chosen!r}"
    if chosen == BARE:
        return f"{lacks}, and earlier results were plain numbers. Return one, or set `metric`"
    return f"{lacks}, which this study has optimised so far"


def _settled_units(outcome: Outcome) -> dict[str, str]:
    """Zero is the same in every unit and is often printed without one, so it settles nothing."""
    return {name: unit for name, unit in outcome.units.items() if outcome.metrics.get(name)}


def _in_units(goal: Goal, outcome: Outcome, units: Mapping[str, str]) -> Outcome:
    """Converts the metrics to those units. One that cannot be converted is kept as text."""
    for name, unit in outcome.units.items():
        wanted = units.get(name, unit)
        if wanted == unit or name not in outcome.metrics:
            continue
        if convert(outcome.metrics[name], unit, wanted) is None:
            outcome = _set_aside(goal, outcome, name, wanted)
        else:
            outcome = _converted(goal, outcome, name, wanted)
    return outcome


def _is_objective(goal: Goal, outcome: Outcome, name: str) -> bool:
    return name == (outcome.metric or goal.objectives[0].name)


def _converted(goal: Goal, outcome: Outcome, name: str, wanted: str) -> Outcome:
    def in_wanted_unit(numbers: dict[str, float]) -> dict[str, float]:
        if name not in numbers:
            return numbers
        return numbers | {name: convert(numbers[name], outcome.units[name], wanted) or 0.0}

    metrics = in_wanted_unit(outcome.metrics)
    is_value = outcome.value is not None and _is_objective(goal, outcome, name)
    return replace(
        outcome,
        value=metrics[name] if is_value else outcome.value,
        metrics=metrics,
        repeats=tuple(map(in_wanted_unit, outcome.repeats)),
        units=outcome.units | {name: wanted},
    )


def _set_aside(goal: Goal, outcome: Outcome, name: str, wanted: str) -> Outcome:
    """Turns the metric into an attribute. The outcome fails if the goal needs that metric."""

    def without_it(numbers: dict[str, float]) -> dict[str, float]:
        return {key: number for key, number in numbers.items() if key != name}

    printed = f"{outcome.metrics[name]:g} {outcome.units[name]}".strip()
    outcome = replace(
        outcome,
        metrics=without_it(outcome.metrics),
        repeats=tuple(map(without_it, outcome.repeats)),
        units=outcome.units | {name: wanted},
        attributes=outcome.attributes | {name: printed},
    )
    if not _is_objective(goal, outcome, name) and name not in goal.outcomes:
        return outcome
    earlier = f"were in {wanted}" if wanted else "had no unit"
    reason = f"{name} is {printed}, which cannot be compared with results that {earlier}"
    return replace(outcome, value=None, error=outcome.error or reason)
