"""When a trial is told to stop."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.errors import UserError, number, one_of
from orchestrator.problem.goal import Goal
from orchestrator.stopping.curve import Curve, checkpoint
from orchestrator.stopping.forecast import Forecast

_LEAST_REPORTS = 3  # two give a slope, and three show whether it is levelling off
_WORTH = 0.05  # the chance of beating the best that is worth a whole trial's steps
_STEADY, _FASTER = 0.9, 1.2  # a curve's pace over its earlier pace
_WARM_UP = 1 / 12  # of the steps: before that, the best curves often look poor


@dataclass(frozen=True)
class EarlyStopping:
    """Stops a trial whose curve is unlikely to end as the best."""

    max_step: float  # the step at which a whole trial ends
    min_step: float | None = None  # only NaN stops a trial before it; None is a twelfth of the way

    def __post_init__(self) -> None:
        last = number("early_stopping.max_step", self.max_step, 1)
        first = _WARM_UP * last if self.min_step is None else self.min_step
        first = number("early_stopping.min_step", first, 0)
        if first >= last:
            raise UserError(f"early_stopping.min_step must be below max_step, which is {last:g}")
        object.__setattr__(self, "max_step", last)
        object.__setattr__(self, "min_step", first)

    @classmethod
    def of(cls, given: Any) -> "EarlyStopping | None":
        """From itself or from a config's keys."""
        if given is None or given is False or isinstance(given, cls):
            return given or None
        if not isinstance(given, dict):
            raise UserError(
                "early_stopping must be like EarlyStopping(max_step=50) or, in a config, "
                f"{{max_step: 50}}; not {given!r:.100}"
            )
        keys = {
            one_of("key of early_stopping", k, ["max_step", "min_step"]): v
            for k, v in given.items()
        }
        if not (keys := {key: value for key, value in keys.items() if value is not None}):
            return None
        if "max_step" not in keys:
            raise UserError("early_stopping needs max_step: the step at which a whole trial ends")
        return cls(**keys)

    def mismatch(self, curve: Curve, value: float) -> str | None:
        """What suggests that a complete trial reported something else than was meant."""
        if not curve.steps:
            return 'it reported no step. A command prints lines like {"step": 1, "loss": 0.4}'
        if not self.max_step / 4 <= curve.last_step <= self.max_step + 1:
            return f"it ended at step {curve.last_step:g}, but max_step is {self.max_step:g}"
        if value and math.isclose(curve.values[-1], -value, rel_tol=0.01):
            return "its reports and its result have opposite signs"
        return None

    def has_diverged(self, curve: Curve) -> bool:
        """A metric may also be undefined for the first steps."""
        began = len(curve.values) >= _LEAST_REPORTS or not all(map(math.isnan, curve.values))
        return curve.diverged and began

    def is_due(self, curve: Curve) -> bool:
        """Whether its last report is the first at a checkpoint at which it may be stopped."""
        if (
            len(curve.steps) < _LEAST_REPORTS
            or not (self.min_step or 0) <= curve.last_step < self.max_step
        ):
            return False
        return checkpoint(curve.last_step) > checkpoint(curve.steps[-2])

    def is_hopeless(self, levels: np.ndarray, steps: np.ndarray, forecast: Forecast) -> bool:
        """Whether its chance to win is not worth the steps that are left."""
        seen = int((~np.isnan(levels)).sum())
        if not 0 < seen < len(steps):
            return False
        return forecast.chance(levels) < _WORTH * (1 - steps[seen - 1] / steps[-1])

    def is_starting_slowly(self, steps: np.ndarray, losses: np.ndarray, to_beat: float) -> bool:
        """Whether it falls ever faster, or as fast as before and at a pace that would win."""
        times = np.linspace(max(steps[-1] / 3, steps[0]), steps[-1], 3)
        before, lately = -np.diff(np.interp(times, steps, losses))
        ahead = lately * (self.max_step - times[2]) / max(times[2] - times[1], 1e-9)
        wins = lately >= _STEADY * before and losses[-1] - ahead < to_beat
        return bool(wins or lately > _FASTER * before > 0)


def stopping_for(goal: Goal, given: Any) -> EarlyStopping | None:
    if (rule := EarlyStopping.of(given)) and goal.several:
        raise UserError("early_stopping cannot take several objectives: a curve has one value")
    return rule
