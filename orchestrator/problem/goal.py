"""Objectives and outcome constraints. This alone turns results into losses: less is better."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of
from orchestrator.inputs.values import number
from orchestrator.problem.each import EXCESS, Caps, Each
from orchestrator.problem.limits import Limit, parse
from orchestrator.problem.workloads import Workloads
from orchestrator.trial import Status, Trial

MAX_OBJECTIVES = 4  # the cost of the expected gain in hypervolume grows exponentially
NOISE_FREE = "noise_free"  # the metric that regret uses, where a task returns it
Numbers = TypeVar("Numbers", float, np.ndarray)


@dataclass(frozen=True)
class Objective:
    """A number of which less, or more, is better."""

    metric: str | None = None  # its name, where results are mappings
    direction: str = "minimize"
    worst: float | None = None  # beside other objectives, a value beyond this is of no interest

    def __post_init__(self) -> None:
        if not isinstance(self.metric, str | None):
            raise UserError(f"metric must be a name, not {self.metric!r}")
        one_of("direction", self.direction, ["minimize", "maximize"])

    @classmethod
    def of(cls, metric: Any, given: Any) -> "Objective":
        """Reads one entry of `objectives`: a direction, or a mapping with that and `worst`."""
        keys = given if isinstance(given, Mapping) else {"direction": given}
        try:
            for key in keys:
                one_of("key", key, ["direction", "worst"])
            worst = keys.get("worst")
            if worst is not None:
                worst = number("worst", worst)
            name: Any = metric or 0  # an entry needs a name, so None and "" must be refused too
            return cls(name, keys.get("direction", "minimize"), worst)
        except UserError as error:
            raise UserError(f"objective {metric!r}: {error}") from None

    @property
    def name(self) -> str:
        return self.metric or "value"

    @property
    def is_minimised(self) -> bool:
        return self.direction == "minimize"

    def loss(self, value: Numbers) -> Numbers:
        """The value, with the sign under which less is better."""
        return value if self.is_minimised else -value

    def value(self, loss: Numbers) -> Numbers:
        """The inverse of `loss`."""
        return loss if self.is_minimised else -loss


@dataclass(frozen=True)
class Goal:
    """What a study wants of its results."""

    objectives: tuple[Objective, ...] = (Objective(),)
    constraints: tuple[str, ...] = ()  # the outcome constraints, as the user wrote them
    workloads: Workloads | None = None

    def __post_init__(self) -> None:
        if self.each:
            _check_each(self.each, self.objectives[0])

    @classmethod
    def of(
        cls,
        metric: str | None = None,
        direction: str = "minimize",
        objectives: Any = None,
        outcome_constraints: Any = None,
        workloads: Workloads | None = None,
    ) -> "Goal":
        """Reads the options of these names, as `Study` and a config take them."""
        constraints = _checked_constraints(outcome_constraints)
        if objectives is None:
            if isinstance(metric, list | tuple) or isinstance(direction, list | tuple):
                raise UserError("for several objectives, write objectives: {a: minimize, b: ...}")
            return cls((Objective(metric, direction),), constraints, workloads)
        if metric is not None or direction != "minimize":
            raise UserError("give `objectives`, or `metric` and `direction`, but not both")
        return cls(_checked_objectives(objectives), constraints, workloads)

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any]) -> "Goal":
        """The inverse of `spec`."""
        entries = spec.get("objectives") or [[spec["metric"], spec["direction"]]]
        objectives = tuple(Objective(*entry) for entry in entries)
        workloads = Workloads.of(spec.get("workloads"), spec.get("aggregate"), spec.get("each"))
        return cls(objectives, tuple(spec.get("outcome_constraints", ())), workloads)

    def spec(self) -> dict[str, Any]:
        """The goal as JSON. The objectives are a list: their order says what a tuple means."""
        only = Objective() if self.several else self.objectives[0]
        spec: dict[str, Any] = {"direction": only.direction, "metric": only.metric}
        if self.several:
            spec["objectives"] = [
                [objective.metric, objective.direction, objective.worst]
                for objective in self.objectives
            ]
        if self.constraints:
            spec["outcome_constraints"] = list(self.constraints)
        if self.workloads:
            spec |= self.workloads.spec()
        return spec

    def __str__(self) -> str:
        phrases = [
            f"{objective.direction} {objective.metric or 'the value'}"
            for objective in self.objectives
        ]
        limits = list(self.constraints)
        if self.each:
            limits.append(f"each workload {self.each.text}")
        if limits:
            phrases.append(f"with {' and '.join(limits)}")
        return ", ".join(phrases)

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        """That of `each` is the last, and its metric is derived."""
        derived = (self.each.excess_limit,) if self.each else ()
        return parse(self.constraints) + derived

    @property
    def each(self) -> Each | None:
        return self.workloads.each if self.workloads else None

    def caps(self, baseline: Trial | None) -> Caps | None:
        """What `each` allows, given a study's `baseline`. None without it, or until it is known."""
        if self.workloads is None or self.each is None:
            return None
        return self.each.caps(self.workloads.names, self.objectives[0].name, baseline)

    @cached_property
    def measured(self) -> "Goal":
        """The goal without `each`: its outcomes are those that a result must have."""
        if self.workloads is None or self.each is None:
            return self
        return replace(self, workloads=replace(self.workloads, each=None))

    @property
    def several(self) -> bool:
        """Whether there is more than one objective."""
        return len(self.objectives) > 1

    @property
    def plain(self) -> bool:
        """Whether one number is all that counts."""
        return not (self.several or self.limits)

    @cached_property
    def relative(self) -> bool:
        """Whether a limit depends on the result of the defaults."""
        is_each_relative = self.each is not None and self.each.is_relative
        return is_each_relative or any(limit.factor for limit in self.limits)

    @cached_property
    def outcomes(self) -> dict[str, Objective]:
        """The metrics that count: the objectives, then the others that have a limit."""
        found = {objective.name: objective for objective in self.objectives}
        for limit in self.limits:
            direction = "minimize" if limit.upper else "maximize"
            found.setdefault(limit.metric, Objective(limit.metric, direction))
        return found

    def values(self, trial: Trial | None) -> dict[str, float]:
        """The trial's value for each of the outcomes. They are NaN unless it is done."""
        if trial is None or trial.status != Status.DONE:
            return dict.fromkeys(self.outcomes, math.nan)
        values = {name: trial.metrics.get(name, math.nan) for name in self.outcomes}
        if trial.value is not None:
            values[self.objectives[0].name] = trial.value
        return values

    def losses(self, trial: Trial) -> list[float]:
        """The trial's loss for each of the outcomes."""
        return [self.outcomes[name].loss(value) for name, value in self.values(trial).items()]

    def bounds(self, baseline: Trial | None) -> np.ndarray:
        """(2, outcomes): the least and greatest losses allowed, as far as they are known yet."""
        least = dict.fromkeys(self.outcomes, -np.inf)
        greatest = dict.fromkeys(self.outcomes, np.inf)
        defaults = self.values(baseline)
        for limit in self.limits:
            name = limit.metric
            outcome = self.outcomes[name]
            loss = outcome.loss(limit.bound(defaults[name]))  # NaN, which is ignored, if not known
            if limit.upper == outcome.is_minimised:
                greatest[name] = np.fmin(greatest[name], loss)
            else:
                least[name] = np.fmax(least[name], loss)
        return np.array([list(least.values()), list(greatest.values())])

    @property
    def worst(self) -> np.ndarray:
        """For each objective, the greatest loss of interest."""
        losses = [
            np.inf if objective.worst is None else objective.loss(objective.worst)
            for objective in self.objectives
        ]
        return np.array(losses)

    def meets(self, trial: Trial, baseline: Trial | None) -> bool | None:
        """Whether a done trial keeps the limits. None while that waits for the defaults' result."""
        if self.limits:
            values, defaults = self.values(trial), self.values(baseline)
            for limit in self.limits:
                if limit.is_broken_by(values[limit.metric], default=defaults[limit.metric]):
                    return False
        if self.relative and baseline is None:
            return None
        return True

    def broken(self, trial: Trial, baseline: Trial | None) -> list[str]:
        """The limits that a done trial breaks, each with the trial's value."""
        values = self.values(trial)
        defaults = self.values(baseline)
        found = []
        for limit in self.limits:
            value = values[limit.metric]
            default = defaults[limit.metric]
            if not limit.is_broken_by(value, default=default):
                continue
            if self.each and limit.metric == EXCESS:
                found.append(f"{limit.describe(default)}{self._worst_part(trial, baseline)}")
            else:
                found.append(f"{limit.describe(default)} with {value:.6g}")
        return found

    def _worst_part(self, trial: Trial, baseline: Trial | None) -> str:
        """The end of a phrase about a trial that breaks `each`."""
        caps = self.caps(baseline)
        if caps is None or not trial.parts:
            return ""
        name, _ = caps.worst(trial.parts)
        allowed = caps.allowed[caps.names.index(name)]
        value = trial.parts[name].of_metric(caps.metric)
        return f" with {value:.6g} on {name}, where {allowed:.6g} is allowed"


def _check_each(each: Each, objective: Objective) -> None:
    if each.limit.upper != objective.is_minimised:
        example = "<= 1.02 * default" if objective.is_minimised else ">= 0.98 * default"
        raise UserError(
            f"each {each.text!r} would limit how much better a workload gets. To "
            f"{objective.direction}, write it like {example!r}"
        )


def _checked_constraints(given: Any) -> tuple[str, ...]:
    texts = given or ()
    if isinstance(texts, str):
        texts = [texts]
    parse(texts)
    return tuple(texts)


def _checked_objectives(given: Any) -> tuple[Objective, ...]:
    if not isinstance(given, Mapping) or not 0 < len(given) <= MAX_OBJECTIVES:
        raise UserError(
            f"objectives must map 1 to {MAX_OBJECTIVES} metrics to their directions, like "
            f"{{error: minimize, speed: maximize}}; not {given!r:.200}"
        )
    objectives = tuple(Objective.of(metric, entry) for metric, entry in given.items())
    if len(objectives) == 1 and objectives[0].worst is not None:
        raise UserError("`worst` needs several objectives. For one, use outcome_constraints")
    return objectives
