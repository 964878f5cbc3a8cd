"""Objectives and outcome constraints. This alone turns results into losses: less is better."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from orchestrator.errors import UserError, number, one_of
from orchestrator.problem.limits import Limit, parse
from orchestrator.trial import Status, Trial

MAX_OBJECTIVES = 4  # the cost of the expected gain in hypervolume grows exponentially
NOISE_FREE = "noise_free"  # the metric that regret uses, where a task returns it
Numbers = TypeVar("Numbers", float, np.ndarray)


@dataclass(frozen=True)
class Objective:
    """A number of which less, or more, is better."""

    metric: str | None = None  # its name, where results are mappings
    direction: str = "minimize"
    worst: float | None = None  # of interest, beside other objectives

    def __post_init__(self) -> None:
        if not isinstance(self.metric, str | None):
            raise UserError(f"metric must be a name, not {self.metric!r}")
        one_of("direction", self.direction, ["minimize", "maximize"])

    @classmethod
    def of(cls, metric: Any, given: Any) -> "Objective":
        """From a direction, or a mapping with `direction` and `worst`."""
        keys = given if isinstance(given, Mapping) else {"direction": given}
        try:
            for key in keys:
                one_of("key", key, ["direction", "worst"])
            worst = None if keys.get("worst") is None else number("worst", keys["worst"])
            return cls(metric or 0, keys.get("direction", "minimize"), worst)  # type: ignore[arg-type]
        except UserError as error:
            raise UserError(f"objective {metric!r}: {error}") from None

    @property
    def name(self) -> str:
        return self.metric or "value"

    def loss(self, value: Numbers) -> Numbers:
        return value if self.direction == "minimize" else -value

    value = loss  # and back


@dataclass(frozen=True)
class Goal:
    objectives: tuple[Objective, ...] = (Objective(),)
    constraints: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        metric: str | None = None,
        direction: str = "minimize",
        objectives: Any = None,
        outcome_constraints: Any = None,
    ) -> "Goal":
        given = outcome_constraints or ()
        parse(outcome_constraints := [given] if isinstance(given, str) else given)
        if objectives is None:
            if isinstance(metric, list | tuple) or isinstance(direction, list | tuple):
                raise UserError("for several objectives, write objectives: {a: minimize, b: ...}")
            return cls((Objective(metric, direction),), tuple(outcome_constraints))
        if metric is not None or direction != "minimize":
            raise UserError("give `objectives`, or `metric` and `direction`, but not both")
        if not isinstance(objectives, Mapping) or not 0 < len(objectives) <= MAX_OBJECTIVES:
            raise UserError(
                f"objectives must map 1 to {MAX_OBJECTIVES} metrics to their directions, like "
                f"{{error: minimize, speed: maximize}}; not {objectives!r:.200}"
            )
        read = tuple(Objective.of(*pair) for pair in objectives.items())
        if len(read) == 1 and read[0].worst is not None:
            raise UserError("`worst` needs several objectives. For one, use outcome_constraints")
        return cls(read, tuple(outcome_constraints))

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any]) -> "Goal":
        objectives = spec.get("objectives") or [[spec["metric"], spec["direction"]]]
        constraints = spec.get("outcome_constraints", ())
        return cls(tuple(Objective(*entry) for entry in objectives), tuple(constraints))

    def spec(self) -> dict[str, Any]:
        """The objectives are a list, since their order says what a returned tuple means."""
        only = Objective() if self.several else self.objectives[0]
        spec: dict[str, Any] = {"direction": only.direction, "metric": only.metric}
        if self.several:
            spec["objectives"] = [[o.metric, o.direction, o.worst] for o in self.objectives]
        return spec | ({"outcome_constraints": list(self.constraints)} if self.limits else {})

    def __str__(self) -> str:
        aims = ", ".join(f"{o.direction} {o.metric or 'the value'}" for o in self.objectives)
        return aims + (f", with {' and '.join(self.constraints)}" if self.limits else "")

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        return parse(self.constraints)

    @property
    def several(self) -> bool:
        return len(self.objectives) > 1

    @property
    def plain(self) -> bool:
        """Whether one number is all that counts."""
        return not (self.several or self.limits)

    @cached_property
    def relative(self) -> bool:
        return any(limit.factor for limit in self.limits)

    @cached_property
    def outcomes(self) -> dict[str, Objective]:
        """The metrics that count: the objectives, then the others that have a limit."""
        found = {objective.name: objective for objective in self.objectives}
        for limit in self.limits:
            side = "minimize" if limit.upper else "maximize"
            found.setdefault(limit.metric, Objective(limit.metric, side))
        return found

    def values(self, trial: Trial | None) -> dict[str, float]:
        """Of the outcomes; NaN unless the trial is done."""
        if trial is None or trial.status != Status.DONE:
            return dict.fromkeys(self.outcomes, math.nan)
        own = {} if trial.value is None else {self.objectives[0].name: trial.value}
        return {
            name: own[name] if name in own else trial.metrics.get(name, math.nan)
            for name in self.outcomes
        }

    def losses(self, trial: Trial) -> list[float]:
        return [self.outcomes[name].loss(value) for name, value in self.values(trial).items()]

    def bounds(self, baseline: Trial | None) -> np.ndarray:
        """(2, outcomes): the least and greatest losses allowed, as far as they are known yet."""
        bounds, defaults = (
            np.outer([-np.inf, np.inf], np.ones(len(self.outcomes))),
            self.values(baseline),
        )
        for limit in self.limits:
            outcome, column = self.outcomes[limit.metric], list(self.outcomes).index(limit.metric)
            upper = limit.upper == (outcome.direction == "minimize")
            loss = outcome.loss(limit.bound(defaults[limit.metric]))
            bounds[int(upper), column] = (np.fmin if upper else np.fmax)(
                bounds[int(upper), column], loss
            )
        return bounds

    @property
    def worst(self) -> np.ndarray:
        """For each objective, the greatest loss of interest."""
        return np.array([np.inf if o.worst is None else o.loss(o.worst) for o in self.objectives])

    def meets(self, trial: Trial, baseline: Trial | None) -> bool | None:
        """Of a done trial. None while it depends on a result that the defaults have yet to give."""
        if self.limits and self.broken(trial, baseline):
            return False
        return None if self.relative and not baseline else True

    def broken(self, trial: Trial, baseline: Trial | None) -> list[str]:
        """The limits that a done trial breaks, each with the trial's value."""
        values, defaults, found = self.values(trial), self.values(baseline), []
        for limit in self.limits:
            value, bound = values[limit.metric], limit.bound(defaults[limit.metric])
            if value > bound if limit.upper else value < bound:
                found.append(f"{limit.describe(defaults[limit.metric])} with {value:.6g}")
        return found
