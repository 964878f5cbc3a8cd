"""A study's curves, and the forecast that its finished trials support."""

import copy
from collections.abc import Sequence

import numpy as np

from orchestrator.problem import Problem
from orchestrator.problem.scores import Scores
from orchestrator.stopping.curve import Curve
from orchestrator.stopping.forecast import Forecast, checkpoints
from orchestrator.trial import Status, Trial

_LEARNED_FROM = 200  # of the latest curves


class Curves:
    def __init__(self, problem: Problem) -> None:
        self.objective, self._outside = problem.goal.objectives[0], problem.outside
        self.has_rival = False  # whether the forecast's leader lies in today's space
        self.by_trial: dict[int, Curve] = {}
        self._unshared: set[int] = set()  # the curves that no copy has
        self.steps = np.empty(0)  # of the forecast's checkpoints
        self._forecast: Forecast | None = None
        self._finished = 0  # trials that it was made from
        self._levels: dict[int, np.ndarray] = {}  # of finished trials, at those steps

    def add(self, trial_id: int, step: float, value: float) -> None:
        if trial_id not in self._unshared:  # a copy of these curves may have the same one
            shared = self.of(trial_id)
            self.by_trial[trial_id] = Curve(list(shared.steps), list(shared.values))
            self._unshared.add(trial_id)
        self.by_trial[trial_id].add(step, value)

    def copy(self) -> "Curves":
        """One that no later report changes."""
        self._unshared = set()
        twin = copy.copy(self)
        twin.by_trial, twin._levels = dict(self.by_trial), dict(self._levels)
        return twin

    def of(self, trial_id: int) -> Curve:
        return self.by_trial.get(trial_id) or Curve()

    def levels(self, trial: Trial) -> np.ndarray:
        """Its losses at the checkpoints."""
        if (found := self._levels.get(trial.id)) is None:
            found = self.objective.loss(self.of(trial.id).at(self.steps))
            if trial.status != Status.PENDING:
                self._levels[trial.id] = found
        return found

    def forecast(self, trials: Sequence[Trial], scores: Scores) -> Forecast | None:
        """None until a feasible trial has completed a curve."""
        finished = [
            t for t in trials if t.status in (Status.DONE, Status.STOPPED) and t.id in self.by_trial
        ]
        if len(finished) != self._finished:
            usable = [trial for trial in finished if self._is_usable(self.of(trial.id))]
            self._forecast, self._finished = self._fit(usable, scores), len(finished)
        return self._forecast

    @staticmethod
    def _is_usable(curve: Curve) -> bool:
        return curve.last_step > 0 and not curve.diverged

    def _fit(self, trials: list[Trial], scores: Scores) -> Forecast | None:
        finals = scores.losses[:, 0]
        feasible = [trial for trial in trials if scores.feasible[trial.id]]
        if not feasible:
            return None
        feasible.sort(key=lambda trial: finals[trial.id])
        rival = next((trial for trial in feasible if not self._outside(trial)), None)
        leader, self.has_rival = rival or feasible[0], rival is not None
        last = max(self.of(trial.id).last_step for trial in trials if trial.status == Status.DONE)
        steps = checkpoints(next(step for step in self.of(leader.id).steps if step > 0), last)
        if not np.array_equal(steps, self.steps):
            self.steps, self._levels = steps, {}
        others = [t for t in trials[-_LEARNED_FROM:] if t is not leader and self._is_seen(t)]
        rows = [leader, *others]
        if not self._is_seen(leader):
            return None
        return Forecast(np.array(list(map(self.levels, rows))), finals[[t.id for t in rows]])

    def _is_seen(self, trial: Trial) -> bool:
        return not np.isnan(self.levels(trial)[0])

    def final_losses(self, trials: Sequence[Trial], scores: Scores) -> dict[int, float]:
        """Forecast for the stopped trials. One whose curve diverged has none, as if it failed."""
        stopped = [
            t for t in trials if t.status == Status.STOPPED and self._is_usable(self.of(t.id))
        ]
        if not stopped or not (forecast := self.forecast(trials, scores)):
            return {}
        return {t.id: forecast.loss(self.levels(t)) for t in stopped if self._is_seen(t)}
