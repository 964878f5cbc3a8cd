"""Compares trials by their losses: which are feasible, which no other beats, and hypervolume."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


def unbeaten(losses: np.ndarray) -> np.ndarray:
    """Which rows no other row dominates."""
    if losses.shape[1] == 1:
        return losses[:, 0] == losses.min(initial=np.inf)
    import moocore

    return moocore.is_nondominated(losses, keep_weakly=True)


def hypervolume(losses: np.ndarray, reference: np.ndarray) -> float:
    import moocore

    return float(moocore.hypervolume(losses, ref=reference))


@dataclass(frozen=True)
class Scores:
    losses: np.ndarray  # (trials, outcomes), the objectives first; NaN where it is not known
    bounds: np.ndarray  # (2, outcomes): the least and the greatest losses that are feasible
    worst: np.ndarray  # for each objective, the greatest loss of interest, or ∞

    @property
    def objectives(self) -> np.ndarray:
        return self.losses[:, : len(self.worst)]

    @cached_property
    def feasible(self) -> np.ndarray:
        return ((self.losses >= self.bounds[0]) & (self.losses <= self.bounds[1])).all(1)

    @property
    def varying(self) -> np.ndarray:
        """Which outcomes have three results, not all the same."""
        least, most = (
            np.fmin.reduce(self.losses, initial=np.inf),
            np.fmax.reduce(self.losses, initial=-np.inf),
        )
        return (least < most) & ((~np.isnan(self.losses)).sum(0) >= 3)

    def front(self) -> np.ndarray:
        """The feasible trials that no other beats, in order of the first objective."""
        rows = np.flatnonzero(self.feasible)
        rows = rows[unbeaten(self.objectives[rows])]
        return rows[np.argsort(self.losses[rows, 0], kind="stable")]

    def excess(self) -> np.ndarray:
        """By how much each trial misses the limits, in units of each outcome's spread."""
        halves, (low, high) = self.losses / 2, self.bounds / 2  # halves cannot overflow
        done = halves[~np.isnan(halves).any(1)]
        spread = np.ptp(done, axis=0) if len(done) else 0.0
        beyond = np.maximum(np.maximum(low - halves, halves - high), 0)
        shares = beyond / np.where(spread > 0, spread, 1)  # a stopped trial has only its objective
        return np.where(np.isnan(halves[:, 0]), np.nan, np.nan_to_num(shares, nan=1).sum(1))

    def ranks(self) -> np.ndarray:
        """One loss for each trial: feasible ones by their fronts, then the rest by their excess."""
        import moocore

        ranks, within = self.excess(), self.feasible & (self.objectives <= self.worst).all(1)
        levels = np.zeros(len(ranks))
        if len(self.worst) == 1:
            levels[within] = np.unique(self.losses[within, 0], return_inverse=True)[1]
        elif within.any():
            levels[within] = moocore.pareto_rank(self.objectives[within])
        return np.where(within, levels, levels.max(initial=0) + 1 + ranks)
