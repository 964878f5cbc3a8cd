"""What a trial reported, step by step."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field

import numpy as np

# Trials report at different steps, so their curves are compared at common checkpoints.
PER_DOUBLING = 8  # checkpoints from one step to its double
_WINDOW = 1.15  # reports are averaged over steps within this factor


def checkpoint(step: float) -> int:
    """The last checkpoint that a positive step has reached. Checkpoint k is at step 2^(k / 8)."""
    return math.floor(PER_DOUBLING * math.log2(step) + 1e-9)


@dataclass
class Curve:
    """The reports of one trial."""

    steps: list[float] = field(default_factory=list)  # rising
    values: list[float] = field(default_factory=list)  # NaN for any that was not finite

    def add(self, step: float, value: float) -> None:
        """Adds a report. It replaces any at that step or later, as when a trial is rerun."""
        place = bisect_left(self.steps, step)
        self.steps[place:] = [step]
        self.values[place:] = [value]

    @property
    def last_step(self) -> float:
        return self.steps[-1] if self.steps else 0

    @property
    def diverged(self) -> bool:
        """Whether the last report was not finite."""
        return bool(self.values) and math.isnan(self.values[-1])

    def finite(self) -> tuple[np.ndarray, np.ndarray]:
        """The steps and the values of the reports that were finite."""
        steps = np.array(self.steps, dtype=float)
        values = np.array(self.values, dtype=float)
        is_finite = ~np.isnan(values)
        return steps[is_finite], values[is_finite]

    def at(self, steps: np.ndarray) -> np.ndarray:
        """The smoothed curve at those steps, by interpolation. It is NaN past its end."""
        reported_steps, values = self.finite()
        if not len(values):
            return np.full(len(steps), np.nan)
        just_before = steps * (1 - 1e-9)  # so that rounding does not put a step past the end
        smooth = _smoothed(reported_steps, values)
        return np.interp(just_before, reported_steps, smooth, right=np.nan)

    def as_dict(self) -> dict[float, float]:
        """The values by step, with whole steps as ints."""
        steps = (int(step) if step % 1 == 0 else step for step in self.steps)
        return dict(zip(steps, self.values, strict=True))


def _smoothed(steps: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Averages each value with those just before it, on a scale on which a spike counts little."""
    unit = np.abs(values).min() or 1
    sums = np.r_[0, np.arcsinh(values / unit).cumsum()]
    window_start = np.searchsorted(steps, steps / _WINDOW)
    window_end = np.arange(1, len(steps) + 1)
    means = (sums[window_end] - sums[window_start]) / (window_end - window_start)
    return unit * np.sinh(means)
