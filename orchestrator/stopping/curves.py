"""A study's curves, and the forecast that its finished trials support."""

import copy
from collections.abc import Sequence
from itertools import filterfalse

import numpy as np

from orchestrator.problem import Problem
from orchestrator.problem.scores import Scores
from orchestrator.stopping.curve import Curve
from orchestrator.stopping.forecast import Forecast, checkpoints
from orchestrator.trial import Status, Trial

_LEARNED_FROM = 200  # of the latest curves


class Curves:
    """Holds each trial's curve. The forecast is fitted anew only when another curve has ended."""

    def __init__(self, problem: Problem) -> None:
        self.objective = problem.goal.objectives[0]
        self.by_trial: dict[int, Curve] = {}
        self.steps = np.empty(0)  # of the forecast's checkpoints
        self.has_rival = False  # whether the forecast's leader lies in today's space
        self._problem = problem
        self._unshared: set[int] = set()  # the trials whose curves no copy has
        self._forecast: Forecast | None = None
        self._fitted_to = 0  # how many trials had finished when the forecast was made
        self._levels: dict[int, np.ndarray] = {}  # of finished trials, at those steps

    def add(self, trial_id: int, step: float, value: float) -> None:
        """Adds a report to a trial's curve."""
        if trial_id not in self._unshared:  # a copy of these curves may have the same one
            shared = self.of(trial_id)
            self.by_trial[trial_id] = Curve(list(shared.steps), list(shared.values))
            self._unshared.add(trial_id)
        self.by_trial[trial_id].add(step, value)

    def copy(self) -> "Curves":
        """A copy that no later report changes."""
        self._unshared = set()
        twin = copy.copy(self)
        twin.by_trial = dict(self.by_trial)
        twin._levels = dict(self._levels)
        return twin

    def of(self, trial_id: int) -> Curve:
        """The trial's curve, which is empty if it has reported nothing."""
        return self.by_trial.get(trial_id) or Curve()

    def levels(self, trial: Trial) -> np.ndarray:
        """The trial's losses at the checkpoints."""
        if trial.id in self._levels:
            return self._levels[trial.id]
        levels = self.objective.loss(self.of(trial.id).at(self.steps))
        if trial.status != Status.PENDING:
            self._levels[trial.id] = levels
        return levels

    def forecast(self, trials: Sequence[Trial], scores: Scores) -> Forecast | None:
        """The forecast, or None until a feasible trial has completed a curve."""
        ended = Status.DONE, Status.STOPPED
        finished = [
            trial for trial in trials if trial.status in ended and trial.id in self.by_trial
        ]
        if len(finished) != self._fitted_to:
            self._forecast = self._fit(list(filter(self._is_usable, finished)), scores)
            self._fitted_to = len(finished)
        return self._forecast

    def final_losses(self, trials: Sequence[Trial], scores: Scores) -> dict[int, float]:
        """The forecast loss of each stopped trial. One that diverged has none, as if it failed."""
        stopped = [trial for trial in trials if trial.status == Status.STOPPED]
        usable = list(filter(self._is_usable, stopped))
        if not usable:
            return {}
        forecast = self.forecast(trials, scores)
        if forecast is None:
            return {}
        comparable = filter(self._reaches_a_checkpoint, usable)
        return {trial.id: forecast.loss(self.levels(trial)) for trial in comparable}

    def _is_usable(self, trial: Trial) -> bool:
        curve = self.of(trial.id)
        return curve.last_step > 0 and not curve.diverged

    def _reaches_a_checkpoint(self, trial: Trial) -> bool:
        return not np.isnan(self.levels(trial)[0])

    def _fit(self, trials: list[Trial], scores: Scores) -> Forecast | None:
        finals = scores.losses[:, 0]
        feasible = [trial for trial in trials if scores.feasible[trial.id]]
        if not feasible:
            return None

        # The leader is the best trial inside today's space or, if there is none, the best of all.
        feasible.sort(key=lambda trial: finals[trial.id])
        rival = next(filterfalse(self._problem.outside, feasible), None)
        self.has_rival = rival is not None
        leader = rival or feasible[0]

        self._place_checkpoints(leader, trials)
        if not self._reaches_a_checkpoint(leader):
            return None
        recent = filter(self._reaches_a_checkpoint, trials[-_LEARNED_FROM:])
        others = [trial for trial in recent if trial is not leader]
        rows = [leader, *others]
        levels = np.array([self.levels(trial) for trial in rows])
        return Forecast(levels, finals[[trial.id for trial in rows]])

    def _place_checkpoints(self, leader: Trial, trials: list[Trial]) -> None:
        """They run from the leader's first step to the last that any done trial has reached."""
        first = next(step for step in self.of(leader.id).steps if step > 0)
        last = max(self.of(trial.id).last_step for trial in trials if trial.status == Status.DONE)
        steps = checkpoints(first, last)
        if not np.array_equal(steps, self.steps):
            self.steps = steps
            self._levels = {}
