"""Results that measured something like today's objective: another study's, or an earlier version's.

They teach the optimiser, and never count as results. A `RelatedStudy` holds them as they were
found, and `placed` puts them into today's space.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from orchestrator.inputs.values import is_finite
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.space.options import unboxed
from orchestrator.space.parameters import Choice, plain
from orchestrator.space.space import Params, Space

Directions = Mapping[str, str | None]

_NUMBERED = re.compile(r"value_\d+")  # what an objective is called that has only a place


@dataclass(frozen=True, kw_only=True)
class RelatedStudy:
    """What a study keeps of a source. It is plain JSON, and holds no secrets."""

    name: str  # by which users know it
    params: list[Params]  # of each trial, by axis; one that was matched has today's name
    results: list[dict[str, float] | None]  # of each trial, by metric; None for a failure
    # Of each metric, the source's objective first: "minimize", "maximize", or None if not known.
    directions: dict[str, str | None]
    infeasible: list[int] = field(default_factory=list)  # the trials that broke its own limits
    matched: list[str] = field(default_factory=list)  # the axes that it shared when it was read
    account: list[str] = field(default_factory=list)  # lines on what was taken, and what was not

    def as_json(self) -> dict[str, Any]:
        return vars(self)


@dataclass(frozen=True, kw_only=True)
class Placed:
    """A related study as arrays, in today's space and for today's outcomes."""

    name: str
    points: np.ndarray  # (trials, columns); a value outside today's range lies outside the cube
    losses: np.ndarray  # (trials, outcomes), on the source's own scale; NaN where there is none
    failed: np.ndarray  # (trials,)
    infeasible: np.ndarray  # (trials,): by the source's own limits, if today has any limits too
    shared: np.ndarray  # (axes,): whether the source has each of today's axes
    signed: np.ndarray  # (outcomes,): whether it is known that the source's lower losses are better


def is_numbered(metric: str) -> bool:
    return bool(_NUMBERED.fullmatch(metric))


def named_outcomes(goal: Goal) -> list[str]:
    """Those whose names say what they measure, which `value` and `value_0` do not."""
    return [name for name in goal.outcomes if name != "value" and not is_numbered(name)]


def metrics_for(goal: Goal, directions: Directions) -> list[str | None]:
    """For each of today's outcomes, the source's metric that teaches it.

    That is the metric of the same name. Failing that, the first objective takes the source's own,
    and objectives that have numbers for names on either side go by their order.
    """
    shared = [name for name in named_outcomes(goal) if name in directions]
    metrics = [name if name in shared else None for name in goal.outcomes]
    theirs = [
        name
        for place, name in enumerate(directions)
        if place == 0 or directions[name] or is_numbered(name)
    ]
    for place, (ours, their) in enumerate(zip(goal.objectives, theirs, strict=False)):
        may_stand_in = place == 0 or is_numbered(ours.name) or is_numbered(their)
        if may_stand_in and metrics[place] is None and their not in shared:
            metrics[place] = their
    return metrics


def direction_of(metric: str, outcome: str, goal: Goal, directions: Directions) -> str | None:
    """Which way is better in the source's metric that teaches that outcome. None if not known."""
    todays = goal.outcomes[outcome]
    if todays not in goal.objectives:  # it has a limit, which alone says which side is good
        return todays.direction
    has_todays_name = metric == outcome and outcome in named_outcomes(goal)
    return directions[metric] or (todays.direction if has_todays_name else None)


def placed(study: RelatedStudy, problem: Problem) -> Placed:
    """An outcome that no metric teaches has no losses. That may be the first one, too."""
    space, goal = problem.space, problem.goal
    metrics = metrics_for(goal, study.directions)
    losses = np.full((len(study.results), len(metrics)), np.nan)
    signed = np.zeros(len(metrics), dtype=bool)
    for column, (outcome, metric) in enumerate(zip(goal.outcomes, metrics, strict=True)):
        if metric is None:
            continue
        direction = direction_of(metric, outcome, goal, study.directions)
        values = np.array([(result or {}).get(metric, np.nan) for result in study.results])
        losses[:, column] = -values if direction == "maximize" else values
        signed[column] = direction is not None

    rows = _as_today(study.params, space)
    known = set().union(*rows)
    return Placed(
        name=study.name,
        points=space.locate(rows),
        losses=losses,
        failed=np.array([result is None for result in study.results]),
        infeasible=np.isin(np.arange(len(rows)), study.infeasible if goal.limits else []),
        shared=np.array([axis in known for axis in space.names]),
        signed=signed,
    )


def has_place_on(choice: Choice, value: Any) -> bool:
    """Whether the choice is an ordered one of numbers, among which any number has a neighbour."""
    return choice.ordered and is_finite(value) and all(map(is_finite, choice.options))


def _as_today(rows: list[Params], space: Space) -> list[Params]:
    """Copies with the nearest of ordered numbers, and no value that a `when` switches off."""
    rows = [dict(row) for row in rows]
    for axis, parameter in space.axes.items():
        if isinstance(parameter, Choice) and parameter.ordered:
            for row in rows:
                if row.get(axis) not in parameter.options and has_place_on(
                    parameter, row.get(axis)
                ):
                    distances = np.abs(np.array(parameter.options, dtype=float) - row[axis])
                    row[axis] = parameter.options[distances.argmin()]
    conditional = [axis for axis, parameter in space.axes.items() if parameter.when]
    for row in rows:
        for axis in [axis for axis in conditional if _is_off(axis, row, space)]:
            row.pop(axis, None)
    return rows


def _is_off(axis: str, row: Params, space: Space) -> bool:
    """A parent that the source lacks switches nothing off."""
    for parent, values in (space.axes[axis].when or {}).items():
        if _is_off(parent, row, space):
            return True
        if parent in row and plain(unboxed(row[parent])) not in plain(unboxed(values)):
            return True
    return False
