"""Tells whether results from an earlier objective, or from elsewhere, are true of today's.

The defaults and the old leaders are run again. If they give just what they gave, the two agree. If
not, they run once or twice more, which shows how much of the difference is noise.
"""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
import scipy

from orchestrator.problem import Problem
from orchestrator.problem.scores import Scores
from orchestrator.space.space import Params
from orchestrator.trial import Status, Trial

_LEADERS = 3
_OF_A_FRONT = 6  # points that stand for it
_ROUNDS = 3  # of reruns, at most
_EXACT = 1e-9  # of a value: a difference within it is rounding
_ROUNDED = 0.01  # of the results' spread, by which an imported value may have been rounded
_BEYOND_NOISE = 8  # spreads of the old results. Those hold the noise, so no noise is that large
_OVERWHELMING = 3  # times the difference that noise could explain
_ENOUGH_FOR_A_SPREAD = 5  # settings


class Verdict(Enum):
    AGREES = "agrees"
    DIFFERS = "differs"
    UNKNOWN = "unknown"  # every rerun has failed, or some have yet to end


@dataclass(frozen=True)
class Anchor:
    """A setting that is run again."""

    params: Params
    trial: Trial | None = None  # the first that measured it, if any did
    losses: np.ndarray | None = None  # its old mean for each outcome
    is_leader: bool = False  # then it may have been lucky

    @property
    def key(self) -> str:
        return json.dumps(self.params)


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    wanted: Sequence[Params] = ()  # the reruns that can start now
    waits: bool = False  # for reruns that have not ended


class Recheck:
    """Of the results of one family of versions."""

    def __init__(self, problem: Problem, done: Sequence[Trial]) -> None:
        self.problem = problem
        self._imported = all(trial.imported for trial in done)
        by_setting: dict[str, list[Trial]] = defaultdict(list)
        for trial in done:
            by_setting[trial.params_json].append(trial)
        self._trials = [trials[0] for trials in by_setting.values()]
        self._losses = np.array(
            [np.mean(list(map(problem.goal.losses, trials)), 0) for trials in by_setting.values()]
        )
        anchors = [*self._defaults(), *self._leaders()]
        if not any(anchor.losses is not None and not anchor.is_leader for anchor in anchors):
            anchors += self._inside(range(len(self._trials)), 1)  # one that luck did not choose
        self.anchors = list({anchor.key: anchor for anchor in reversed(anchors)}.values())[::-1]

    def _inside(self, rows: Sequence[int], count: int, *, lead: bool = False) -> list[Anchor]:
        """The first of those settings that can be run today."""
        anchors: list[Anchor] = []
        for row in rows:
            if len(anchors) == count:
                break
            if not self.problem.outside(self._trials[row]):
                params = self.problem.space.completed({}, self.problem.view(self._trials[row]))
                anchors.append(Anchor(params, self._trials[row], self._losses[row], lead))
        return anchors

    def _defaults(self) -> list[Anchor]:
        if not self.problem.space.defaults:
            return []
        key = json.dumps(self.problem.baseline)
        rows = [row for row, trial in enumerate(self._trials) if trial.params_json == key]
        return self._inside(rows, 1) or [Anchor(self.problem.baseline)]

    def _leaders(self) -> list[Anchor]:
        goal = self.problem.goal
        baseline = next(filter(self.problem.is_baseline, self._trials), None)
        scores = Scores(self._losses, goal.bounds(baseline), goal.worst)
        if goal.several:
            front = self._inside(scores.front().tolist(), len(self._trials), lead=True)
            if front:
                places = np.linspace(0, len(front) - 1, _OF_A_FRONT).round().astype(int)
                return [front[place] for place in np.unique(places)]
        ranks = self._losses[:, 0] if goal.plain else scores.ranks()
        return self._inside(ranks.argsort(kind="stable").tolist(), _LEADERS, lead=True)

    def judge(self, reruns: Sequence[Sequence[Trial]]) -> Finding:
        """`reruns` has today's trials at each anchor."""
        for rounds in range(1, _ROUNDS + 1):
            pairs = [
                (anchor, trials)
                for anchor, trials in zip(self.anchors, reruns, strict=True)
                if rounds == 1 or anchor.losses is not None
            ]
            wanted = [anchor.params for anchor, trials in pairs if len(trials) < rounds]
            waits = any(t.status == Status.PENDING for _, trials in pairs for t in trials[:rounds])
            if wanted or waits:
                return Finding(Verdict.UNKNOWN, wanted, waits)
            if verdict := self._verdict(pairs, rounds):
                return Finding(verdict)
        raise AssertionError("the last round gives a verdict")

    def _verdict(self, pairs: list[tuple[Anchor, Sequence[Trial]]], rounds: int) -> Verdict | None:
        """None if it takes another round."""
        compared: list[tuple[Anchor, np.ndarray]] = []
        for anchor, trials in pairs:
            done = [self.problem.goal.losses(t) for t in trials if t.status == Status.DONE]
            if anchor.losses is not None:
                compared.append((anchor, np.array(done)))
        if not any(len(results) for _, results in compared):
            return Verdict.UNKNOWN
        if not all(len(results) for _, results in compared):  # a setting that worked now fails
            return Verdict.DIFFERS if rounds == _ROUNDS else None

        old = np.array([anchor.losses for anchor, _ in compared])
        shifts = np.array([results.mean(0) for _, results in compared]) - old
        spread = self._losses.std(0)
        slack = _EXACT * np.abs(old) + (_ROUNDED * spread if self._imported else 0)
        shifts[np.abs(shifts) <= slack] = 0
        if not shifts.any():
            return Verdict.AGREES
        far = (np.median(np.abs(shifts), 0) > _BEYOND_NOISE * spread) & (spread > 0)
        if far.any() and len(self._trials) >= _ENOUGH_FOR_A_SPREAD:
            return Verdict.DIFFERS
        if rounds == 1:
            return None
        surprise = self._surprise(compared, shifts)
        if surprise <= 1:
            return Verdict.AGREES
        return Verdict.DIFFERS if surprise > _OVERWHELMING or rounds == _ROUNDS else None

    def _surprise(self, compared: list[tuple[Anchor, np.ndarray]], shifts: np.ndarray) -> float:
        """The shifts, in units of the largest that noise could explain, by Student's t.

        The best of n noisy results is too good by up to √(2 ln n) standard deviations, so a leader
        may fall back by that much.
        """
        freedom = sum(len(results) - 1 for _, results in compared)
        if not freedom:
            return math.inf
        squares = sum(np.square(results - results.mean(0)).sum(0) for _, results in compared)
        noise = np.sqrt(squares / freedom)
        luck = math.sqrt(2 * math.log(len(self._trials) + 1))
        allowed = np.outer([anchor.is_leader for anchor, _ in compared], luck * noise)
        unexplained = shifts - shifts.clip(0, allowed)

        error = noise * math.sqrt(1 + len(compared) / (freedom + len(compared)))
        together = (
            np.abs(unexplained.mean(0))
            * len(compared) ** 0.5
            / scipy.special.stdtrit(freedom, 0.99)
        )
        alone = np.abs(unexplained).max(0) / scipy.special.stdtrit(freedom, 0.998)
        with np.errstate(divide="ignore", invalid="ignore"):  # an outcome may have no noise
            return float(np.nan_to_num(np.maximum(together, alone) / error).max())
