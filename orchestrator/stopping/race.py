"""Races a trial against the leader, workload by workload."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orchestrator.stopping.gaps import GapModel
from orchestrator.stopping.worth import chance_of_gain, is_worth_finishing

_LEARNED_FROM = 100  # of the latest trials
_DRAWS = 400  # of a trial's end
_WHOLE_TRIALS = 3  # that are run before any is stopped, to see how the workloads compare


@dataclass(frozen=True, kw_only=True)
class Race:
    """What the finished trials say about how another will end. Make one anew when a trial ends.

    All results are losses, so lower is better. NaN stands for a workload that was not run.
    """

    losses: np.ndarray  # (trials, objectives, workloads): of done and stopped trials, in order
    costs: np.ndarray  # (workloads,): what each usually costs; all 1 if the clock must not matter
    ended: int  # the number of trials that have ended, which seeds the order of the workloads
    front: list[int]  # the rows to beat: whole, feasible trials. For one objective, the leader
    combine: Callable[[np.ndarray], np.ndarray]  # the aggregate, from losses along the last axis
    overhead: float = 0  # what a new trial costs beside its workloads: its choice and its set-up
    caps: np.ndarray | None = None  # (workloads,): on the first objective, the most that is allowed

    @cached_property
    def is_whole(self) -> np.ndarray:
        """(trials,): whether each ran every workload."""
        return np.asarray(~np.isnan(self.losses).any((1, 2)))

    @cached_property
    def _lanes(self) -> list["_Lane"]:
        """One for each objective. Without a front, gaps are measured from the first whole trial."""
        whole = np.flatnonzero(self.is_whole)
        rows = self.front or whole[:1].tolist()
        if not rows:
            return []
        return [_Lane.of(losses, rows[len(rows) // 2]) for losses in self.losses.swapaxes(0, 1)]

    def next_workload(self, is_left: np.ndarray) -> int:
        """One of the marked workloads, drawn in proportion to how much it tells for its cost.

        If the same one always came first, the search would learn of that one alone.
        """
        worth = np.zeros(len(is_left)) if self._lanes else np.ones(len(is_left))
        for lane in self._lanes:
            telling = lane.model.telling(is_left)
            worth += telling / telling.sum()
        luck = np.random.default_rng(self.ended).exponential(size=len(is_left))
        return int(np.where(is_left, worth / self.costs / luck, -np.inf).argmax())

    def is_hopeless(self, losses: np.ndarray) -> bool:
        """Whether a trial with these (objectives, workloads) should stop. It is never random."""
        is_left = np.isnan(losses).any(0)
        has_begun = not is_left.all()
        if not (self.front and has_begun and self.is_whole.sum() >= _WHOLE_TRIALS):
            return False
        rng = np.random.default_rng(0)
        parts = [lane.draws(row, rng) for lane, row in zip(self._lanes, losses, strict=True)]
        ends = np.column_stack([self.combine(draws) for draws in parts])
        if self.caps is not None:
            ends[(parts[0] > self.caps).any(1)] = np.inf
        chance = chance_of_gain(ends, self.combine(self.losses[self.front]))
        share_left = self.costs[is_left].sum() / self.costs.sum()
        return not is_worth_finishing(chance, share_left * self._efficiency)

    @cached_property
    def _efficiency(self) -> float:
        """The share of a new trial's cost that goes into workloads. Less favours going on."""
        ran = ~np.isnan(self.losses[-_LEARNED_FROM:, 0])
        usual = float((ran @ self.costs).mean())
        return usual / (usual + self.overhead)

    def forecasts(self) -> np.ndarray:
        """(trials, objectives): the aggregate of each trial, with the missing parts predicted.

        They are NaN while no trial is whole.
        """
        if not self._lanes:
            return np.full(self.losses.shape[:2], np.nan)
        by_objective = zip(self._lanes, self.losses.swapaxes(0, 1), strict=True)
        return np.column_stack([self.combine(lane.completed(rows)) for lane, rows in by_objective])


@dataclass(frozen=True)
class _Lane:
    """One objective. Where all its losses have one sign, a gap is the log of a ratio."""

    leader: np.ndarray  # (workloads,)
    is_relative: bool
    model: GapModel

    @classmethod
    def of(cls, losses: np.ndarray, leader: int) -> "_Lane":
        known = losses[~np.isnan(losses)]
        is_relative = bool((known > 0).all() or (known < 0).all())
        others = np.delete(losses, leader, axis=0)
        others = others[~np.isnan(others).all(1)][-_LEARNED_FROM:]
        return cls(
            losses[leader], is_relative, GapModel.fit(_gaps(others, losses[leader], is_relative))
        )

    def _losses(self, gaps: np.ndarray) -> np.ndarray:
        if not self.is_relative:
            return self.leader + gaps
        return self.leader * np.exp(np.sign(self.leader) * gaps.clip(-50, 50))

    def draws(self, losses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(draws, workloads): ways in which one trial's losses may be completed."""
        gaps = self.model.draws(_gaps(losses, self.leader, self.is_relative), _DRAWS, rng)
        return np.where(np.isnan(losses), self._losses(gaps), losses)

    def completed(self, losses: np.ndarray) -> np.ndarray:
        gaps = self.model.expected(_gaps(losses, self.leader, self.is_relative))
        return np.where(np.isnan(losses), self._losses(gaps), losses)


def _gaps(losses: np.ndarray, leader: np.ndarray, is_relative: bool) -> np.ndarray:
    if not is_relative:
        return losses - leader
    ratios = np.maximum(losses / leader, 1e-9)  # a running trial may be the first of the other sign
    return np.sign(leader) * np.log(ratios)
