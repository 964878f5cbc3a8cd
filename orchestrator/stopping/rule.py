"""When a trial is told to stop."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of
from orchestrator.inputs.values import number
from orchestrator.problem.goal import Goal
from orchestrator.stopping.curve import Curve, checkpoint
from orchestrator.stopping.forecast import Forecast

_LEAST_REPORTS = 3  # two give a slope, and three show whether it is levelling off
_WORTH = 0.05  # the chance of beating the best that is worth a whole trial's steps
_STEADY = 0.9  # a curve that keeps this share of its earlier pace is not levelling off
_FASTER = 1.2  # and one with this multiple of it is speeding up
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
        """Reads the option `early_stopping`: a rule, a config's keys, or nothing."""
        if given is None or given is False:
            return None
        if isinstance(given, cls):
            return given
        if not isinstance(given, dict):
            raise UserError(
                "early_stopping must be like EarlyStopping(max_step=50) or, in a config, "
                f"{{max_step: 50}}; not {given!r:.100}"
            )
        for key in given:
            one_of("key of early_stopping", key, ["max_step", "min_step"])
        keys = {key: value for key, value in given.items() if value is not None}
        if not keys:
            return None
        if "max_step" not in keys:
            raise UserError("early_stopping needs max_step: the step at which a whole trial ends")
        return cls(**keys)

    def mismatch(self, curve: Curve, value: float) -> str | None:
        """A warning, if a complete trial seems to have reported something other than was meant."""
        if not curve.steps:
            return 'it reported no step. A command prints lines like {"step": 1, "loss": 0.4}'
        if not self.max_step / 4 <= curve.last_step <= self.max_step + 1:
            return f"it ended at step {curve.last_step:g}, but max_step is {self.max_step:g}"
        if value and math.isclose(curve.values[-1], -value, rel_tol=0.01):
            return "its reports and its result have opposite signs"
        return None

    def has_diverged(self, curve: Curve) -> bool:
        """Whether the curve has turned to NaN. Its first reports may be NaN without that."""
        if not curve.diverged:
            return False
        had_a_number = not all(map(math.isnan, curve.values))
        return had_a_number or len(curve.values) >= _LEAST_REPORTS

    def is_due(self, curve: Curve) -> bool:
        """Whether the last report is the first at a checkpoint where the trial may be stopped."""
        if len(curve.steps) < _LEAST_REPORTS:
            return False
        if not (self.min_step or 0) <= curve.last_step < self.max_step:
            return False
        return checkpoint(curve.last_step) > checkpoint(curve.steps[-2])

    def is_hopeless(self, levels: np.ndarray, steps: np.ndarray, forecast: Forecast) -> bool:
        """Whether a curve's chance to win is not worth the steps that are left.

        `levels` has its losses at the checkpoints, and `steps` has their steps.
        """
        reached = int((~np.isnan(levels)).sum())
        if not 0 < reached < len(steps):
            return False
        share_left = 1 - steps[reached - 1] / steps[-1]
        return forecast.chance(levels) < _WORTH * share_left

    def is_starting_slowly(self, steps: np.ndarray, losses: np.ndarray, to_beat: float) -> bool:
        """Whether a curve falls ever faster, or as fast as before and at a pace that would win."""
        # The last two thirds of the way so far are cut in two, and their falls are compared.
        start, middle, now = np.linspace(max(steps[-1] / 3, steps[0]), steps[-1], 3)
        earlier_fall, recent_fall = -np.diff(np.interp([start, middle, now], steps, losses))
        is_speeding_up = earlier_fall > 0 and recent_fall > _FASTER * earlier_fall
        is_steady = recent_fall >= _STEADY * earlier_fall
        fall_to_come = recent_fall * (self.max_step - now) / max(now - middle, 1e-9)
        would_win = losses[-1] - fall_to_come < to_beat
        return bool(is_speeding_up or (is_steady and would_win))


def stopping_for(goal: Goal, given: Any) -> EarlyStopping | None:
    """Reads the option `early_stopping`, and refuses it for a goal that it cannot serve."""
    rule = EarlyStopping.of(given)
    if rule and goal.workloads:
        raise UserError("early_stopping cannot go with workloads, whose race stops poor trials")
    if rule and goal.several:
        raise UserError("early_stopping cannot take several objectives: a curve has one value")
    return rule
