"""Predicts a trial's final loss from its curve so far, by how earlier curves ended.

Each checkpoint has a Bayesian linear regression, on a scale that is linear near the best loss and
logarithmic far from it. They are fitted from the last checkpoint to the first, so that a stopped
trial teaches the earlier ones through its own forecast.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from orchestrator.stopping.curve import PER_DOUBLING, checkpoint

_DOUBLINGS = 10  # of the step, before the last, in which curves are compared
_LAG = 6  # checkpoints, over which a trend is taken
_PRIOR = np.array([0.0, 0.5, 0.5, 0.0])  # weights of the features: the gap stays, or its trend does
_PRIOR_WEIGHT = 2  # in trials
_PRIOR_VARIANCE = 0.36  # for each doubling of the step that is left
_AT_THE_END = 0.1  # doublings' worth of that variance: a result need not equal the last report
_LINEAR = 0.5  # the scale is linear up to this share of a small gap between trials
_BEHIND = 0.1, 30  # on that scale: a stopped trial is not taken for the best, and nothing overflows


def checkpoints(first: float, last: float) -> np.ndarray:
    """Their steps, between two positive steps."""
    end = checkpoint(last)
    start = max(checkpoint(first), end - _DOUBLINGS * PER_DOUBLING)
    return 2 ** (np.arange(start, end + 1) / PER_DOUBLING)


@dataclass(frozen=True)
class _Regression:
    weights: np.ndarray
    covariance: np.ndarray  # of the weights, in units of the variance
    variance: float
    freedom: float

    @classmethod
    def fit(cls, X: np.ndarray, y: np.ndarray, w: np.ndarray, prior: float) -> "_Regression":
        """`w` weighs the rows, and `prior` is the variance to expect."""
        covariance = np.linalg.inv((X.T * w) @ X + np.eye(len(_PRIOR)))
        shift = covariance @ (X.T * w) @ (errors := y - X @ _PRIOR)
        freedom = _PRIOR_WEIGHT + w.sum()
        squares = _PRIOR_WEIGHT * prior + (w * errors) @ (errors - X @ shift)
        return cls(_PRIOR + shift, covariance, squares / freedom, freedom)


class Forecast:
    def __init__(self, levels: np.ndarray, finals: np.ndarray) -> None:
        """`levels` is (trials, checkpoints), NaN past each curve's end. `finals` is NaN for a
        stopped trial. The first is the leader: the trial to beat."""
        self.best, reached = finals[0], (~np.isnan(levels)).sum(1)
        self.lead = np.where(np.isnan(levels[0]), levels[0, reached[0] - 1], levels[0])
        gaps = np.abs(levels[np.arange(len(levels)), reached - 1] - self.lead[reached - 1])
        gaps = np.where(np.isnan(finals), gaps, np.abs(finals - self.best))
        typical = np.quantile(gaps[gaps > 0], 0.25) if gaps.any() else np.ptp(self.lead) / 4
        self._unit = _LINEAR * typical or abs(self.best) or 1.0
        y, unseen = self._scaled(finals - self.best), np.zeros(len(finals))
        self._fits: dict[int, _Regression] = {}
        for column in reversed(range(levels.shape[1])):
            X, known = self._features(levels, column), (reached > column) & ~np.isnan(y)
            prior = _PRIOR_VARIANCE * (self._left(column) + _AT_THE_END)
            weights = 1 - unseen[known] / prior  # the share of the way from here that a curve shows
            fit = self._fits[column] = _Regression.fit(X[known], y[known], weights, prior)
            ends = np.isnan(y) & (reached == column + 1)
            y[ends], unseen[ends] = X[ends] @ fit.weights, prior

    def _scaled(self, gaps: np.ndarray) -> np.ndarray:
        return np.arcsinh(gaps / self._unit)

    def _left(self, column: int) -> float:
        """Doublings of the step."""
        return (len(self.lead) - 1 - column) / PER_DOUBLING

    def _features(self, levels: np.ndarray, column: int) -> np.ndarray:
        """1; the gap to the leader's curve; where that gap is heading; where the curve is."""
        before, left = max(column - _LAG, 0), self._left(column)
        now, then = levels[:, column], levels[:, before]
        gap, earlier = now - self.lead[column], then - self.lead[before]
        heading = gap + (gap - earlier) * min(left, 1)
        own = now + (now - then) * left - self.lead[-1]
        return np.c_[np.ones(len(gap)), self._scaled(np.c_[gap, heading, own])]

    def _predict(self, levels: np.ndarray) -> tuple[float, float, float]:
        """The centre, scale and degrees of freedom of a Student's t, from one curve's levels."""
        column = int((~np.isnan(levels)).sum()) - 1
        fit, (x,) = self._fits[column], self._features(levels[None], column)
        return (
            x @ fit.weights,
            (fit.variance * (1 + x @ fit.covariance @ x)) ** 0.5,
            fit.freedom + 2,
        )

    def chance(self, levels: np.ndarray) -> float:
        """That this curve ends below the leader."""
        centre, scale, freedom = self._predict(levels)
        return float(stdtr(freedom, -centre / scale))

    def loss(self, levels: np.ndarray) -> float:
        """The median of its final loss."""
        return float(self.best + self._unit * np.sinh(np.clip(self._predict(levels)[0], *_BEHIND)))
