"""What a study searches, and what counts as better."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from orchestrator.errors import UserError, is_finite, one_of
from orchestrator.space.space import Space
from orchestrator.trial import Outcome

MAX_METRICS = 1_000
NOISE_FREE = "noise_free"  # the metric that regret uses, where a task returns it
Numbers = TypeVar("Numbers", float, np.ndarray)


@dataclass(frozen=True)
class Objective:
    """The number to optimise. Everything else works with its loss, of which less is better."""

    metric: str | None = None  # its name, where results are mappings
    direction: str = "minimize"

    def __post_init__(self) -> None:
        if not isinstance(self.metric, str | None):
            raise UserError(f"metric must be a name, not {self.metric!r}")
        one_of("direction", self.direction, ["minimize", "maximize"])

    def loss(self, value: Numbers) -> Numbers:
        return value if self.direction == "minimize" else -value

    value = loss  # and back

    def judge(self, result: Any, *, strict: bool = False) -> Outcome:
        """Reads what a trial returned: a number, or a mapping of named numbers.

        A mapping without the metric fails the trial. With `strict` it is an error instead, for a
        caller who can correct the name and tell again.
        """
        metrics = {}
        if isinstance(result, Mapping):
            if len(result) > MAX_METRICS:
                limit = f"the result has over {MAX_METRICS:,} entries, which is the limit"
                return Outcome(error=limit)
            metrics = {str(k): v for k in result if (v := _finite(result[k])) is not None}
            key = self.metric or (next(iter(result)) if len(result) == 1 else "value")
            if key not in result:
                lack = f"no entry {key!r}" if self.metric else "several entries: set `metric`"
                if strict:
                    raise UserError(f"the result {list(result)} has {lack}")
                return Outcome(error=f"the result {list(result)} has {lack}", metrics=metrics)
            result = result[key]
        if (value := _finite(result)) is None:
            return Outcome(None, f"the result is not a finite number: {result!r:.200}", metrics)
        return Outcome(value, metrics=metrics)


def _finite(value: Any) -> float | None:
    if getattr(value, "ndim", None) == 0:  # a scalar of NumPy or of a tensor library
        value = value.item()
    return float(value) if is_finite(value) else None


@dataclass(frozen=True)
class Problem:
    space: Space  # with the constraints between its parameters
    objective: Objective = Objective()
