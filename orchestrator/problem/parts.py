"""Makes one result of a trial's parts, which are its results by workload."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import mean
from typing import Any, NamedTuple

import numpy as np

from orchestrator.errors import UserError
from orchestrator.problem.cost import cost_in
from orchestrator.problem.goal import Goal
from orchestrator.problem.results import judge
from orchestrator.problem.workloads import Workloads
from orchestrator.trial import AT_LEAST, CUT_SHORT, Outcome, Part, Status, Trial

OTHER_AGGREGATES = "Set `aggregate` to mean or worst"


class Combined(NamedTuple):
    status: Status  # STOPPED if a workload is lacking
    outcome: Outcome
    is_refused: bool = False  # whether it failed only because the aggregate cannot take its values


def workloads_of(goal: Goal) -> Workloads:
    if goal.workloads is None:
        raise UserError("this study has no workloads")
    return goal.workloads


def judge_whole(goal: Goal, result: Any, *, is_import: bool = False) -> Outcome:
    """Reads what the user gives as a whole trial's result. With workloads, it is by workload."""
    workloads = goal.workloads
    if workloads is None or result is None:
        return judge(goal, result, strict=True, is_import=is_import)
    if not (isinstance(result, Mapping) and result):
        raise UserError(
            f"this study has workloads, so name the one that gave {result!r:.100}, or give the "
            f"results by workload, like {{{workloads.names[0]!r}: ...}}"
        )
    parts = {
        workloads.named(name): judge(goal, given, strict=True, is_import=is_import)
        for name, given in result.items()
    }
    return Outcome(parts=parts)


def mean_parts(trials: Sequence[Trial]) -> dict[str, Part]:
    """Of the trials of one setting: the first one's parts, with the means of their numbers."""
    means = {}
    for name, first in trials[0].parts.items():
        alike = [trial.parts[name] for trial in trials if name in trial.parts]
        values = [part.value for part in alike if part.value is not None]
        metrics = {
            metric: mean(part.metrics[metric] for part in alike if metric in part.metrics)
            for metric in first.metrics
        }
        means[name] = replace(first, value=mean(values) if values else None, metrics=metrics)
    return means


def objective_values(goal: Goal, part: Part) -> list[float]:
    """Of a part that has not failed."""
    if part.value is not None:
        return [part.value]
    return [part.metrics[objective.name] for objective in goal.objectives]


def part_losses(goal: Goal, parts: Mapping[str, Part]) -> np.ndarray:
    """(objectives, workloads), with NaN where a workload has no result."""
    places = workloads_of(goal).places
    values = np.full((len(places), len(goal.objectives)), np.nan)
    found = _results(goal, parts)
    if found:
        rows = [places[name] for name in found]
        values[rows] = [objective_values(goal, part) for part in found.values()]
    by_objective = zip(goal.objectives, values.T, strict=True)
    return np.array([objective.loss(row) for objective, row in by_objective])


def least_loss(goal: Goal, parts: Mapping[str, Part], leader: Mapping[str, Part]) -> float:
    """Of a trial that took too long on a workload, if it did as the leader on those it lacks.

    It is NaN unless one of today's workloads has such a bound.
    """
    workloads = workloads_of(goal)
    bounds = {
        workloads.places[name]: part.metrics[AT_LEAST]
        for name, part in parts.items()
        if name in workloads.places and AT_LEAST in part.metrics
    }
    if not bounds:
        return math.nan
    losses = part_losses(goal, {**leader, **parts})[0]
    losses[list(bounds)] = list(bounds.values())
    return float(workloads.aggregate.combine(losses))


def _results(goal: Goal, parts: Mapping[str, Part]) -> dict[str, Part]:
    """The parts of today's workloads that have not failed, in the order of the workloads."""
    names = workloads_of(goal).names
    return {name: parts[name] for name in names if name in parts and parts[name].error is None}


def refusal(goal: Goal, parts: Mapping[str, Part]) -> str | None:
    """Why the aggregate cannot take the values so far, if it cannot."""
    values = {name: objective_values(goal, part) for name, part in _results(goal, parts).items()}
    for place, objective in enumerate(goal.objectives):
        fault = workloads_of(goal).aggregate.fault({name: values[name][place] for name in values})
        if fault:
            return f"for {objective.name}, {fault}" if goal.several else fault
    return None


def combined(goal: Goal, parts: Mapping[str, Part], cost: str | None = None) -> Combined:
    """What the trial comes to, if it runs no more. `cost` names the metric that is summed."""
    workloads = workloads_of(goal)
    found = _results(goal, parts)
    outcome = _bookkeeping(goal, parts, cost)
    for name, part in parts.items():
        if part.error not in (None, CUT_SHORT) and name in workloads.places:
            return Combined(Status.FAILED, replace(outcome, error=f"{name}: {part.error}"))
    if reason := refusal(goal, parts):
        error = f"{reason}. {OTHER_AGGREGATES}, and these results count"
        return Combined(Status.FAILED, replace(outcome, error=error), is_refused=True)
    if len(found) < len(workloads.names):
        return Combined(Status.STOPPED, outcome)

    whole = _numbers(goal, list(found.values()))
    repeats = _repeats(goal, list(found.values()))
    metrics = whole.metrics | outcome.metrics
    return Combined(
        Status.DONE, replace(outcome, value=whole.value, metrics=metrics, repeats=repeats)
    )


def _bookkeeping(goal: Goal, parts: Mapping[str, Part], cost: str | None) -> Outcome:
    """Where and when the trial ran, what it cost, and its attributes."""
    own = [part for part in parts.values() if part.copied_from is None]
    metrics = {}
    if cost and cost not in goal.outcomes:
        amounts = np.array([cost_in(part, cost, goal) for part in own])
        if not np.isnan(amounts).all():
            metrics[cost] = float(np.nansum(amounts))
    return Outcome(
        metrics=metrics,
        attributes=_attributes(parts),
        worker=own[-1].worker if own else None,
        started=min((part.started for part in own if part.started), default=None),
        finished=max((part.finished for part in own if part.finished), default=None),
    )


def _attributes(parts: Mapping[str, Part]) -> dict[str, Any]:
    """Those on which the parts agree. The others are in the parts alone."""
    first: dict[str, Any] = {}
    disputed = set()
    for part in parts.values():
        for name, attribute in part.attributes.items():
            if first.setdefault(name, attribute) != attribute:
                disputed.add(name)
    return {name: attribute for name, attribute in first.items() if name not in disputed}


def _numbers(goal: Goal, parts: Sequence[Part]) -> Part:
    """The value, and the metrics that every part has."""
    values = [part.value for part in parts]
    value = None
    if not goal.several:
        value = _combined_metric(goal, goal.objectives[0].name, values)
    metrics: dict[str, Any] = {}
    for name in parts[0].metrics:
        numbers = [part.metrics.get(name) for part in parts]
        if None in numbers:
            continue
        is_the_value = value is not None and numbers == values and name not in goal.outcomes
        metrics[name] = value if is_the_value else _combined_metric(goal, name, numbers)
    return Part(value, metrics)


def _combined_metric(goal: Goal, name: str, given: Sequence[Any]) -> Any:
    """An objective takes the aggregate, a metric with a limit its worst, and any other its mean."""
    numbers = np.array(given, dtype=float)
    outcome = goal.outcomes.get(name)
    if outcome is None:
        return float((numbers / len(numbers)).sum().clip(numbers.min(), numbers.max()))
    if outcome in goal.objectives:
        return float(outcome.value(workloads_of(goal).aggregate.combine(outcome.loss(numbers))))
    if must_stay_near_default(goal, name):
        return total(numbers)
    return worst_value(goal, name, numbers)


def must_stay_near_default(goal: Goal, name: str) -> bool:
    """As a checksum must. Each workload has its own, so the worst would hide a change in others."""
    return len({limit.upper for limit in goal.limits if limit.metric == name and limit.factor}) == 2


def total(numbers: np.ndarray) -> float:
    """It is rounded as a limit's bound is, so that it can equal that."""
    return float(f"{math.fsum(numbers):.15g}")


def worst_value(goal: Goal, name: str, numbers: np.ndarray) -> float:
    """Of a metric that has a limit. With limits on both sides, one that is broken decides."""
    extremes = [float(numbers.max()), float(numbers.min())]
    if not goal.outcomes[name].is_minimised:
        extremes.reverse()
    limits = [limit for limit in goal.limits if limit.metric == name]
    for value in extremes:
        if any(limit.is_broken_by(value, default=np.nan) for limit in limits):
            return value
    return extremes[0]


def _repeats(goal: Goal, parts: Sequence[Part]) -> tuple[dict[str, float], ...]:
    """The first repeats of all parts make the trial's first, and so on."""
    objective = goal.objectives[0].name
    repeats = []
    for of_parts in zip(*(part.repeats for part in parts), strict=False):
        as_parts = [Part(numbers.get(objective), numbers) for numbers in of_parts]
        repeats.append(_numbers(goal, as_parts).metrics)
    return tuple(repeats)
