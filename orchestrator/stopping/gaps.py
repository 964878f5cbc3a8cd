"""Predicts a trial's results on the workloads that it has not run, from those that it has.

A trial's gap to the leader on workload k is taken to be

    gap_k = size · (loading_k · shared + own_k · e_k),     shared ~ N(drift, 1),  e_k ~ N(0, 1).

The size differs widely between trials, so it is summed over a grid. The loadings say how far each
workload moves with the others, and are fitted to the earlier trials by expectation-maximisation.

    gaps  (trials, workloads), with NaN where a workload was not run
    S     the number of sizes
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy

# In units of a typical gap. With smaller sizes, the sign of a near tie would pass for evidence.
_SIZES = np.geomspace(0.1, 10, 10)
_ROUNDS = 8
_PRIOR_WEIGHT = 3  # the prior counts as so many trials
_PRIOR_DRIFT = 0.5  # most trials are worse than the leader


class _Belief(NamedTuple):
    """Of each trial, as (trials, S): each size's chance, and the shared part under that size."""

    chances: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


@dataclass(frozen=True, kw_only=True)
class GapModel:
    sizes: np.ndarray  # (S,)
    frequencies: np.ndarray  # (S,): of the sizes
    loadings: np.ndarray  # (workloads,)
    own: np.ndarray  # (workloads,)
    drift: float

    @classmethod
    def fit(cls, gaps: np.ndarray) -> "GapModel":
        magnitudes = np.abs(gaps[~np.isnan(gaps)])
        typical = np.quantile(magnitudes[magnitudes > 0], 0.7) if magnitudes.any() else 0.1
        even = np.full(gaps.shape[1], 0.7)
        model = cls(
            sizes=typical * _SIZES,
            frequencies=np.full(len(_SIZES), 1 / len(_SIZES)),
            loadings=even,
            own=even,
            drift=_PRIOR_DRIFT,
        )
        for _ in range(_ROUNDS if len(gaps) else 0):
            model = model._improved(gaps)
        return model

    def _belief(self, gaps: np.ndarray) -> _Belief:
        seen = ~np.isnan(gaps)
        scaled = np.where(seen, gaps, 0) / self.own
        ratios = self.loadings / self.own
        precision = 1 + (seen @ ratios**2)[:, None]
        pull = self.drift + np.outer(scaled @ ratios, 1 / self.sizes)
        squares = np.outer(np.square(scaled).sum(1), self.sizes**-2)
        logs = (pull**2 / precision - squares) / 2 - np.outer(seen.sum(1), np.log(self.sizes))
        chances = scipy.special.softmax(logs + np.log(self.frequencies), axis=1)
        return _Belief(chances, pull / precision, 1 / precision)

    def _improved(self, gaps: np.ndarray) -> "GapModel":
        """One round. Each workload's numbers are drawn towards those of all workloads together."""
        seen = ~np.isnan(gaps)
        known = np.where(seen, gaps, 0)
        chances, mean, variance = self._belief(gaps)
        # Over the trials that ran each workload: the sums of shared², shared · g and g², where
        # g is the gap over the size.
        shared_squares = (chances * (mean**2 + variance)).sum(1) @ seen
        products = (chances * mean / self.sizes).sum(1) @ known
        squares = (chances / self.sizes**2).sum(1) @ known**2
        counts = seen.sum(0)

        weight = _PRIOR_WEIGHT
        ran = counts > 0
        usual_loading = (np.sum(products[ran] / shared_squares[ran]) + 0.7) / (ran.sum() + 1)
        loadings = (products + weight * usual_loading) / (shared_squares + weight)
        errors = squares - 2 * loadings * products + loadings**2 * shared_squares
        usual_error = (errors.sum() + weight * ran.sum() * 0.5) / (counts + weight * ran).sum()
        own = np.sqrt((errors + weight * usual_error) / (counts + weight))

        drift = ((chances * mean).sum() + weight * _PRIOR_DRIFT) / (len(gaps) + weight)
        frequencies = (chances.sum(0) + weight / len(self.sizes)) / (len(gaps) + weight)
        return replace(self, loadings=loadings, own=own, drift=drift, frequencies=frequencies)

    def expected(self, gaps: np.ndarray) -> np.ndarray:
        """The same gaps, with the posterior mean wherever one is missing."""
        chances, mean, _ = self._belief(gaps)
        shared = (chances * mean) @ self.sizes
        return np.where(np.isnan(gaps), np.outer(shared, self.loadings), gaps)

    def draws(self, gaps: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, workloads): ways in which one trial's gaps may be completed."""
        (chances,), (mean,), (variance,) = self._belief(gaps[None])
        places = rng.choice(len(self.sizes), count, p=chances)
        shared = mean[places] + np.sqrt(variance) * rng.normal(size=count)
        unit = np.outer(shared, self.loadings) + self.own * rng.normal(size=(count, len(gaps)))
        return np.where(np.isnan(gaps), self.sizes[places, None] * unit, gaps)

    def telling(self, is_left: np.ndarray) -> np.ndarray:
        """(workloads,): by how much each of those left would lower the variance of their sum."""
        variance = 1 / (1 + np.square(self.loadings / self.own)[~is_left].sum())
        covariances = variance * self.loadings * self.loadings[is_left].sum() + self.own**2
        return covariances**2 / (variance * self.loadings**2 + self.own**2)
