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
from orchestrator.stopping.settings import Settings

_MOST_BEHIND = 30  # on the scale of y, so that nothing overflows


def checkpoints(first: float, last: float, settings: Settings) -> np.ndarray:
    """The steps of the checkpoints between two positive steps."""
    end = checkpoint(last)
    start = max(checkpoint(first), end - settings.doublings * PER_DOUBLING)
    return 2 ** (np.arange(start, end + 1) / PER_DOUBLING)


@dataclass(frozen=True, kw_only=True)
class End:
    """How a trial may end in one objective: at the loss origin + unit·sinh(y), with Student's y.

    With only an origin, it is certain.
    """

    origin: float = 0.0
    unit: float = 1.0
    centre: float = 0.0
    scale: float = 0.0
    freedom: float = 1.0
    least: float = -_MOST_BEHIND  # of the y that a stopped trial counts as

    def _loss(self, y: np.ndarray | float, least: float = -_MOST_BEHIND) -> np.ndarray:
        return self.origin + self.unit * np.sinh(np.clip(y, least, _MOST_BEHIND))

    @property
    def expected(self) -> float:
        """What a stopped trial counts as: the median, unless that is too good."""
        return float(self._loss(self.centre, self.least))

    def chance_below(self, loss: float) -> float:
        y = np.arcsinh((loss - self.origin) / self.unit)
        return float(scipy.special.stdtr(self.freedom, (y - self.centre) / self.scale))

    def draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._loss(self.centre + self.scale * rng.standard_t(self.freedom, count))


@dataclass(frozen=True)
class _Regression:
    weights: np.ndarray
    covariance: np.ndarray  # of the weights, in units of the variance
    variance: float
    freedom: float

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        y: np.ndarray,
        *,
        trust: np.ndarray,
        prior_variance: float,
        settings: Settings,
    ) -> "_Regression":
        """`trust` says how much each row counts, from 0 to 1."""
        prior = np.array(settings.prior)
        weighted = X.T * trust
        covariance = np.linalg.inv(weighted @ X + np.eye(len(prior)))
        errors = y - X @ prior
        shift = covariance @ weighted @ errors
        freedom = settings.prior_weight + trust.sum()
        squares = settings.prior_weight * prior_variance + (trust * errors) @ (errors - X @ shift)
        return cls(prior + shift, covariance, squares / freedom, freedom)


class Forecast:
    """What the finished curves say about how another one will end."""

    def __init__(self, levels: np.ndarray, finals: np.ndarray, settings: Settings) -> None:
        """`levels` is (trials, checkpoints), and `finals` has their final losses.

        The first trial is the leader. The final loss of a stopped trial is NaN.
        """
        reached = (~np.isnan(levels)).sum(1)  # how many checkpoints each curve has
        self._settings = settings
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
        small_gap = np.ptp(self.lead) / 4
        if gaps.any():
            small_gap = np.quantile(gaps[gaps > 0], self._settings.small_gap)
        return self._settings.linear * small_gap or abs(self.best) or 1.0

    def _fit(
        self, levels: np.ndarray, finals: np.ndarray, reached: np.ndarray
    ) -> dict[int, _Regression]:
        """The regression for each checkpoint."""
        settings = self._settings
        y = self._scaled(finals - self.best)
        doubt = np.zeros(len(finals))  # the variance of a y that is itself a forecast
        regressions = {}
        for column in reversed(range(levels.shape[1])):
            X = self._features(levels, column)
            known = (reached > column) & ~np.isnan(y)
            variance = settings.prior_variance * (
                self._doublings_left(column) + settings.at_the_end
            )
            trust = 1 - doubt[known] / variance  # the share of the way from here that a curve shows
            regression = _Regression.fit(
                X[known], y[known], trust=trust, prior_variance=variance, settings=settings
            )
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
        earlier = max(column - self._settings.lag, 0)
        doublings = self._doublings_left(column)
        now, then = levels[:, column], levels[:, earlier]
        gap = now - self.lead[column]
        gap_then = then - self.lead[earlier]
        by_trend_of_gap = gap + (gap - gap_then) * min(doublings, 1)
        by_trend_of_curve = now + (now - then) * doublings - self.lead[-1]
        gaps = np.c_[gap, by_trend_of_gap, by_trend_of_curve]
        return np.c_[np.ones(len(gap)), self._scaled(gaps)]

    def end(self, levels: np.ndarray) -> End:
        """From the last checkpoint that a curve has reached."""
        column = int((~np.isnan(levels)).sum()) - 1
        (x,) = self._features(levels[None], column)
        regression = self._regressions[column]
        variance = regression.variance * (1 + x @ regression.covariance @ x)
        return End(
            origin=self.best,
            unit=self._unit,
            centre=x @ regression.weights,
            scale=variance**0.5,
            freedom=regression.freedom + self._settings.extra_freedom,
            least=self._settings.least_behind,
        )
