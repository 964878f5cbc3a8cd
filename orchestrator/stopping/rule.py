"""When a trial is told to stop."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of
from orchestrator.inputs.values import number
from orchestrator.problem.goal import Goal
from orchestrator.stopping import settings as defaults
from orchestrator.stopping.curve import Curve, Track, checkpoint
from orchestrator.stopping.settings import Settings


@dataclass(frozen=True)
class EarlyStopping:
    """Stops a trial whose curve is unlikely to end as the best, or on the front."""

    max_step: float  # the step at which a whole trial ends
    min_step: float | None = None  # only NaN stops a trial before it; None is a twelfth of the way

    def __post_init__(self) -> None:
        last = number("early_stopping.max_step", self.max_step, 1)
        first = defaults.SETTINGS.warm_up * last if self.min_step is None else self.min_step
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

    def mismatch(self, track: Track, results: Mapping[str, float]) -> str | None:
        """A warning, if a complete trial seems to have reported something other than was meant."""
        if not track.curves:
            return 'it reported no step. A command prints lines like {"step": 1, "loss": 0.4}'
        if not self.max_step / 4 <= track.last_step <= self.max_step + 1:
            return f"it ended at step {track.last_step:g}, but max_step is {self.max_step:g}"
        for name, result in results.items():
            reports = track.of(name).values
            if not reports or math.isclose(reports[-1], result, rel_tol=0.01):
                continue
            if math.isclose(reports[-1], -result, rel_tol=0.01):
                return "its reports and its result have opposite signs"
            for other, value in results.items():
                if value == reports[-1]:
                    return f"its reports count as {name!r}, but look like {other!r}. Name them"
        return None

    def has_diverged(self, curve: Curve, settings: Settings) -> bool:
        """Whether the curve has turned to NaN. Its first reports may be NaN without that."""
        if not curve.diverged:
            return False
        had_a_number = not all(map(math.isnan, curve.values))
        return had_a_number or len(curve.values) >= settings.least_reports

    def is_due(self, curve: Curve, settings: Settings) -> bool:
        """Whether the last report is the first at a checkpoint where the trial may be stopped."""
        if len(curve.steps) < settings.least_reports:
            return False
        if not (self.min_step or 0) <= curve.last_step < self.max_step or curve.last_step == 0:
            return False
        before = curve.steps[-2] if len(curve.steps) > 1 else 0
        return before == 0 or checkpoint(curve.last_step) > checkpoint(before)

    def is_starting_slowly(
        self, steps: np.ndarray, losses: np.ndarray, to_beat: float, settings: Settings
    ) -> bool:
        """Whether a curve falls ever faster, or as fast as before and at a pace that would win."""
        # The last two thirds of the way so far are cut in two, and their falls are compared.
        start, middle, now = np.linspace(max(steps[-1] / 3, steps[0]), steps[-1], 3)
        earlier_fall, recent_fall = -np.diff(np.interp([start, middle, now], steps, losses))
        is_speeding_up = earlier_fall > 0 and recent_fall > settings.faster * earlier_fall
        is_steady = recent_fall >= settings.steady * earlier_fall
        fall_to_come = recent_fall * (self.max_step - now) / max(now - middle, 1e-9)
        would_win = losses[-1] - fall_to_come < to_beat
        return bool(is_speeding_up or (is_steady and would_win))


def stopping_for(goal: Goal, given: Any) -> EarlyStopping | None:
    """Reads the option `early_stopping`, and refuses it for a goal that it cannot serve."""
    rule = EarlyStopping.of(given)
    if rule and goal.workloads:
        raise UserError("early_stopping cannot go with workloads, whose race stops poor trials")
    return rule
