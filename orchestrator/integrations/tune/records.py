"""What the searcher knows of one of Tune's trials."""

import json
import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ray.tune.result import TRAINING_ITERATION

from orchestrator.inputs.values import is_finite
from orchestrator.problem.goal import Goal
from orchestrator.problem.results import scalar
from orchestrator.space.space import Params
from orchestrator.trial import Status, Trial


@dataclass(frozen=True)
class Record:
    params: Params
    status: Status = Status.PENDING
    metrics: dict[str, float] = field(default_factory=dict)  # the latest value of each objective
    curves: dict[str, dict[float, float]] = field(default_factory=dict)  # of each, by iteration
    iteration: int | None = None  # of the latest report
    cut_short: bool = False  # whether it may have ended before its time

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> "Record":
        fields: dict[str, Any] = saved | {"status": Status(saved["status"])}
        return cls(**fields)

    def saved(self) -> dict[str, Any]:
        """As plain values, since a checkpoint holds none of our classes."""
        return asdict(self) | {"status": self.status.value}

    @property
    def last_step(self) -> float:
        """The last iteration at which it reported an objective."""
        return max((max(curve, default=0) for curve in self.curves.values()), default=0)

    def after_report(self, result: dict[str, Any], goal: Goal) -> "Record":
        """A report need not have every objective, or any."""
        reported = {
            name: _number(result[name]) for name in goal.outcomes if result.get(name) is not None
        }
        iteration = result.get(TRAINING_ITERATION)
        curves = self.curves
        if iteration is not None and reported:
            # A trial that Tune retries goes back to its checkpoint.
            curves = {name: _before(curve, iteration) for name, curve in curves.items()}
            for name, value in reported.items():
                curves.setdefault(name, {})[iteration] = value
        return replace(self, metrics=self.metrics | reported, curves=curves, iteration=iteration)

    def finished(self, goal: Goal, *, cut_short: bool) -> "Record":
        usable = all(is_finite(self.metrics.get(name)) for name in goal.outcomes)
        status = Status.DONE if usable else Status.FAILED
        return replace(self, status=status, cut_short=cut_short)

    def status_beside(self, longest: float) -> Status:
        """A trial that was cut short is done all the same, unless another has gone further."""
        is_behind = bool(self.curves) and self.last_step < longest
        if self.status == Status.DONE and self.cut_short and is_behind:
            return Status.STOPPED
        return self.status


def as_trials(records: list[Record]) -> list[Trial]:
    longest = max((record.last_step for record in records), default=0)
    trials = []
    for trial_id, record in enumerate(records):
        params = json.dumps(record.params)
        status = record.status_beside(longest)
        trials.append(Trial(trial_id, params, status, metrics=record.metrics, curves=record.curves))
    return trials


def _before(curve: dict[float, float], iteration: int) -> dict[float, float]:
    return {step: value for step, value in curve.items() if step < iteration}


def _number(value: Any) -> float:
    value = scalar(value)
    return float(value) if is_finite(value) else math.nan
