"""Converts between losses and a model's y, knowing only that one increases with the other."""

from dataclasses import dataclass

import numpy as np

_INSET = 0.05  # in y: the slope at each end is measured over at least this distance
_FAR = 100  # in y: a value further out than this is as good as infinite


def relative_gaps(losses: np.ndarray) -> np.ndarray:
    """How far each loss is above the least, in units of the median such distance."""
    gaps = losses / 2 - losses.min() / 2  # halved, so that the difference cannot overflow
    if not gaps.any():
        return gaps
    positive = np.sort(gaps[gaps > 0])
    typical = positive[(len(positive) - 1) // 2]
    with np.errstate(over="ignore"):
        return np.minimum(gaps / typical, 1e12)


@dataclass(frozen=True)
class Units:
    """Interpolates between the observed values, and goes on in a straight line past each end."""

    y: np.ndarray  # sorted
    losses: np.ndarray  # sorted

    @classmethod
    def of(cls, y: np.ndarray, losses: np.ndarray) -> "Units":
        return cls(np.sort(y), np.sort(losses))

    def as_losses(self, y: np.ndarray) -> np.ndarray:
        return self._converted(y, self.y, self.losses)

    def as_y(self, loss: float) -> float:
        y = self._converted(np.array(loss), self.losses, self.y)
        return float(y.clip(-_FAR, _FAR))

    def _converted(self, values: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        above_first = np.searchsorted(self.y, self.y[0] + _INSET)
        below_last = np.searchsorted(self.y, self.y[-1] - _INSET) - 1
        ends = [0, -1]
        inner = [above_first, below_last]
        below = np.minimum(values - source[0], 0)
        above = np.maximum(values - source[-1], 0)
        with np.errstate(all="ignore"):
            slopes = (target[ends] - target[inner]) / (source[ends] - source[inner])
            beyond = np.nan_to_num(np.tensordot(slopes, (below, above), 1))
            return np.interp(values, source, target) + beyond
