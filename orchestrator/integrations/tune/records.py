"""What the searcher knows of one of Tune's trials."""

import json
import math
from dataclasses import dataclass, field, replace
from typing import Any

from ray.tune.result import TRAINING_ITERATION

from orchestrator.errors import is_finite
from orchestrator.problem.goal import Goal
from orchestrator.problem.results import scalar
from orchestrator.space.space import Params
from orchestrator.trial import Status, Trial


@dataclass(frozen=True)
class Record:
    params: Params
    status: str = "pending"  # then "done", "stopped" or "failed"
    metrics: dict[str, float] = field(default_factory=dict)  # the latest value of each objective
    curve: dict[float, float] = field(default_factory=dict)  # of a single objective, by iteration
    iteration: int | None = None  # of the latest report
    cut_short: bool = False  # whether it may have ended before its time

    def after_report(self, result: dict[str, Any], goal: Goal) -> "Record":
        """A report need not have every objective, or any."""
        reported = {
            name: _number(result[name]) for name in goal.outcomes if result.get(name) is not None
        }
        iteration = result.get(TRAINING_ITERATION)
        curve = self.curve
        if iteration is not None and reported and not goal.several:
            # A trial that Tune retries goes back to its checkpoint.
            curve = {step: value for step, value in curve.items() if step < iteration}
            curve[iteration] = reported[goal.objectives[0].name]
        return replace(self, metrics=self.metrics | reported, curve=curve, iteration=iteration)

    def finished(self, goal: Goal, *, cut_short: bool) -> "Record":
        usable = all(is_finite(self.metrics.get(name)) for name in goal.outcomes)
        return replace(self, status="done" if usable else "failed", cut_short=cut_short)


def as_trials(records: list[Record]) -> list[Trial]:
    """One that was cut short is complete all the same, unless another has gone further."""
    longest = max((max(record.curve, default=0) for record in records), default=0)
    trials: list[Trial] = []
    for record in records:
        status = record.status
        if (
            status == Status.DONE
            and record.cut_short
            and max(record.curve, default=longest) < longest
        ):
            status = "stopped"
        params = json.dumps(record.params)
        trials.append(
            Trial(len(trials), params, Status(status), None, record.metrics, curve=record.curve)
        )
    return trials


def _number(value: Any) -> float:
    value = scalar(value)
    return float(value) if is_finite(value) else math.nan
