"""Compares trials by their losses: which are feasible, which no other beats, and hypervolume."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_FEWEST_RESULTS = 3  # from which an outcome can be modelled


def unbeaten(losses: np.ndarray) -> np.ndarray:
    """Which rows no other row dominates."""
    if losses.shape[1] == 1:
        return losses[:, 0] == losses.min(initial=np.inf)
    import moocore

    return moocore.is_nondominated(losses, keep_weakly=True)


def hypervolume(losses: np.ndarray, reference: np.ndarray) -> float:
    """The volume that the rows dominate, up to the reference point."""
    import moocore

    return float(moocore.hypervolume(losses, ref=reference))


@dataclass(frozen=True)
class Scores:
    """The losses of a study's trials, with the bounds that its goal sets."""

    losses: np.ndarray  # (trials, outcomes), the objectives first; NaN where it is not known
    bounds: np.ndarray  # (2, outcomes): the least and the greatest losses that are feasible
    worst: np.ndarray  # for each objective, the greatest loss of interest, or ∞

    @property
    def objectives(self) -> np.ndarray:
        """(trials, objectives): the losses without those of metrics that only have a limit."""
        return self.losses[:, : len(self.worst)]

    @cached_property
    def feasible(self) -> np.ndarray:
        """(trials,): whether each has all its losses, and within their bounds."""
        low, high = self.bounds
        return ((self.losses >= low) & (self.losses <= high)).all(1)

    @property
    def varying(self) -> np.ndarray:
        """(outcomes,): whether each has at least three results, which are not all the same."""
        least = np.fmin.reduce(self.losses, initial=np.inf)
        most = np.fmax.reduce(self.losses, initial=-np.inf)
        results = (~np.isnan(self.losses)).sum(0)
        return (least < most) & (results >= _FEWEST_RESULTS)

    def front(self) -> np.ndarray:
        """The feasible trials that no other beats, in order of the first objective."""
        rows = np.flatnonzero(self.feasible)
        rows = rows[unbeaten(self.objectives[rows])]
        return rows[np.argsort(self.losses[rows, 0], kind="stable")]

    def excess(self) -> np.ndarray:
        """(trials,): by how much each misses the limits, in units of each outcome's spread."""
        halves = self.losses / 2  # halves cannot overflow when subtracted
        low, high = self.bounds / 2
        complete = halves[~np.isnan(halves).any(1)]
        spread = np.ptp(complete, axis=0) if len(complete) else 0.0
        beyond = np.maximum(np.maximum(low - halves, halves - high), 0)
        shares = beyond / np.where(spread > 0, spread, 1)
        # A stopped trial has only its objectives, and counts as missing each other limit by 1.
        total = np.nan_to_num(shares, nan=1).sum(1)
        return np.where(np.isnan(self.objectives).all(1), np.nan, total)

    def ranks(self) -> np.ndarray:
        """One loss for each trial: feasible ones by their fronts, then the rest by their excess."""
        import moocore

        of_interest = self.feasible & (self.objectives <= self.worst).all(1)
        fronts = np.zeros(len(self.losses))
        if len(self.worst) == 1:
            _, places = np.unique(self.losses[of_interest, 0], return_inverse=True)
            fronts[of_interest] = places
        elif of_interest.any():
            fronts[of_interest] = moocore.pareto_rank(self.objectives[of_interest])
        behind_all = fronts.max(initial=0) + 1
        return np.where(of_interest, fronts, behind_all + self.excess())
