"""What a trial reported, step by step."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field

import numpy as np

PER_DOUBLING = 8  # checkpoints, at which curves with different steps are compared
_WINDOW = 1.15  # reports are averaged over steps within this factor


def checkpoint(step: float) -> int:
    """The last one that a positive step has reached. Checkpoint k is at step 2^(k / 8)."""
    return math.floor(PER_DOUBLING * math.log2(step) + 1e-9)


@dataclass
class Curve:
    steps: list[float] = field(default_factory=list)  # rising
    values: list[float] = field(default_factory=list)  # NaN for any that was not finite

    def add(self, step: float, value: float) -> None:
        """A step that does not rise replaces those from it on, as when a trial is rerun."""
        place = bisect_left(self.steps, step)
        self.steps[place:], self.values[place:] = [step], [value]

    @property
    def last_step(self) -> float:
        return self.steps[-1] if self.steps else 0

    @property
    def diverged(self) -> bool:
        return bool(self.values) and math.isnan(self.values[-1])

    def finite(self) -> tuple[np.ndarray, np.ndarray]:
        steps, values = np.array(self.steps, dtype=float), np.array(self.values, dtype=float)
        return steps[~np.isnan(values)], values[~np.isnan(values)]

    def at(self, steps: np.ndarray) -> np.ndarray:
        """Smoothed, from earlier reports alone, and interpolated. NaN past its end."""
        own, values = self.finite()
        if not len(own):
            return np.full(len(steps), np.nan)
        first, end = np.searchsorted(own, own / _WINDOW), np.arange(1, len(own) + 1)
        sums = np.r_[0, np.arcsinh(values / (unit := np.abs(values).min() or 1)).cumsum()]
        smooth = unit * np.sinh((sums[end] - sums[first]) / (end - first))  # a spike counts little
        return np.interp(steps * (1 - 1e-9), own, smooth, right=np.nan)

    def as_dict(self) -> dict[float, float]:
        steps = (int(step) if step % 1 == 0 else step for step in self.steps)
        return dict(zip(steps, self.values, strict=True))
