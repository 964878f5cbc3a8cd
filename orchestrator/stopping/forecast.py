"""Predicts a trial's final loss from its curve so far, by how earlier curves ended.

Each checkpoint has a Bayesian linear regression, on a scale that is linear near the best loss and
logarithmic far from it. They are fitted from the last checkpoint to the first, so that a stopped
trial teaches the earlier ones through its own forecast.

    leader  The trial to beat
    levels  A curve's smoothed losses at the checkpoints, which are NaN past its end
    X       (trials, 4): the features of the curves at one checkpoint
    y       (trials,): how far behind the leader each trial ended, on that scale
"""

from dataclasses import dataclass

import numpy as np
import scipy

from orchestrator.stopping.curve import PER_DOUBLING, checkpoint

_DOUBLINGS = 10  # curves are compared over so many doublings of the step, up to the last step
_LAG = 6  # checkpoints, over which a trend is taken
_PRIOR = np.array([0.0, 0.5, 0.5, 0.0])  # weights of the features: the gap stays, or its trend does
_PRIOR_WEIGHT = 2  # the prior counts as so many trials
_PRIOR_VARIANCE = 0.36  # for each doubling of the step that is left
_AT_THE_END = 0.1  # doublings' worth of that variance: a result need not equal the last report
_LINEAR = 0.5  # the scale is linear up to this share of a small gap between trials
_LEAST_BEHIND = 0.1  # on that scale, so that a stopped trial is not taken for the best
_MOST_BEHIND = 30  # so that nothing overflows


def checkpoints(first: float, last: float) -> np.ndarray:
    """The steps of the checkpoints between two positive steps."""
    end = checkpoint(last)
    start = max(checkpoint(first), end - _DOUBLINGS * PER_DOUBLING)
    return 2 ** (np.arange(start, end + 1) / PER_DOUBLING)


@dataclass(frozen=True)
class _StudentT:
    centre: float
    scale: float
    freedom: float


@dataclass(frozen=True)
class _Regression:
    weights: np.ndarray
    covariance: np.ndarray  # of the weights, in units of the variance
    variance: float
    freedom: float

    @classmethod
    def fit(
        cls, X: np.ndarray, y: np.ndarray, *, trust: np.ndarray, prior_variance: float
    ) -> "_Regression":
        """`trust` says how much each row counts, from 0 to 1."""
        weighted = X.T * trust
        covariance = np.linalg.inv(weighted @ X + np.eye(len(_PRIOR)))
        errors = y - X @ _PRIOR
        shift = covariance @ weighted @ errors
        freedom = _PRIOR_WEIGHT + trust.sum()
        squares = _PRIOR_WEIGHT * prior_variance + (trust * errors) @ (errors - X @ shift)
        return cls(_PRIOR + shift, covariance, squares / freedom, freedom)

    def predict(self, x: np.ndarray) -> _StudentT:
        variance = self.variance * (1 + x @ self.covariance @ x)
        # The two further degrees of freedom make the tails a little lighter than the posterior's.
        return _StudentT(centre=x @ self.weights, scale=variance**0.5, freedom=self.freedom + 2)


class Forecast:
    """What the finished curves say about how another one will end."""

    def __init__(self, levels: np.ndarray, finals: np.ndarray) -> None:
        """`levels` is (trials, checkpoints), and `finals` has their final losses.

        The first trial is the leader. The final loss of a stopped trial is NaN.
        """
        reached = (~np.isnan(levels)).sum(1)  # how many checkpoints each curve has
        self.best = finals[0]
        # The leader's levels. If its curve is shorter than others, it stays at its last level.
        self.lead = np.where(np.isnan(levels[0]), levels[0, reached[0] - 1], levels[0])
        self._unit = self._linear_range(levels, finals, reached)
        self._regressions = self._fit(levels, finals, reached)

    def _linear_range(self, levels: np.ndarray, finals: np.ndarray, reached: np.ndarray) -> float:
        """The gap to the leader up to which the scale is linear."""
        last_levels = levels[np.arange(len(levels)), reached - 1]
        gaps_when_stopped = np.abs(last_levels - self.lead[reached - 1])
        gaps = np.where(np.isnan(finals), gaps_when_stopped, np.abs(finals - self.best))
        small_gap = np.quantile(gaps[gaps > 0], 0.25) if gaps.any() else np.ptp(self.lead) / 4
        return _LINEAR * small_gap or abs(self.best) or 1.0

    def _fit(
        self, levels: np.ndarray, finals: np.ndarray, reached: np.ndarray
    ) -> dict[int, _Regression]:
        """The regression for each checkpoint."""
        y = self._scaled(finals - self.best)
        doubt = np.zeros(len(finals))  # the variance of a y that is itself a forecast
        regressions = {}
        for column in reversed(range(levels.shape[1])):
            X = self._features(levels, column)
            known = (reached > column) & ~np.isnan(y)
            variance = _PRIOR_VARIANCE * (self._doublings_left(column) + _AT_THE_END)
            trust = 1 - doubt[known] / variance  # the share of the way from here that a curve shows
            regression = _Regression.fit(X[known], y[known], trust=trust, prior_variance=variance)
            regressions[column] = regression

            stopped_here = np.isnan(y) & (reached == column + 1)
            y[stopped_here] = X[stopped_here] @ regression.weights
            doubt[stopped_here] = variance
        return regressions

    def _scaled(self, gaps: np.ndarray) -> np.ndarray:
        return np.arcsinh(gaps / self._unit)

    def _doublings_left(self, column: int) -> float:
        """How often the step doubles from that checkpoint to the last."""
        return (len(self.lead) - 1 - column) / PER_DOUBLING

    def _features(self, levels: np.ndarray, column: int) -> np.ndarray:
        """X: a constant, the gap to the leader's curve, and two guesses at the final gap."""
        earlier = max(column - _LAG, 0)
        doublings = self._doublings_left(column)
        now, then = levels[:, column], levels[:, earlier]
        gap = now - self.lead[column]
        gap_then = then - self.lead[earlier]
        by_trend_of_gap = gap + (gap - gap_then) * min(doublings, 1)
        by_trend_of_curve = now + (now - then) * doublings - self.lead[-1]
        gaps = np.c_[gap, by_trend_of_gap, by_trend_of_curve]
        return np.c_[np.ones(len(gap)), self._scaled(gaps)]

    def _predict(self, levels: np.ndarray) -> _StudentT:
        """The distribution of y for one curve, from the last checkpoint that it has reached."""
        column = int((~np.isnan(levels)).sum()) - 1
        (x,) = self._features(levels[None], column)
        return self._regressions[column].predict(x)

    def chance(self, levels: np.ndarray) -> float:
        """The probability that this curve ends below the leader."""
        behind = self._predict(levels)
        return float(scipy.special.stdtr(behind.freedom, -behind.centre / behind.scale))

    def loss(self, levels: np.ndarray) -> float:
        """What a stopped trial counts as: its median forecast, but never as good as the leader."""
        behind = np.clip(self._predict(levels).centre, _LEAST_BEHIND, _MOST_BEHIND)
        return float(self.best + self._unit * np.sinh(behind))
