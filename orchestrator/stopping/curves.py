"""A study's curves, and the forecasts that its finished trials support."""

import copy
from collections.abc import Mapping, Sequence
from itertools import filterfalse

import numpy as np

from orchestrator.problem import Problem
from orchestrator.problem.scores import Scores
from orchestrator.stopping import settings
from orchestrator.stopping.curve import Track
from orchestrator.stopping.prospects import Points, Prospects
from orchestrator.trial import Status, Trial


class Curves:
    """Holds each trial's curves. The prospects are fitted anew only when a trial has ended."""

    def __init__(self, problem: Problem) -> None:
        self.settings = settings.SETTINGS
        self.by_trial: dict[int, Track] = {}
        self.has_rival = False  # whether the prospects' leaders lie in today's space
        self._problem = problem
        self._unshared: set[int] = set()  # the trials whose tracks no copy has
        self._prospects: Prospects | None = None
        self._fitted_to = 0  # how many trials had finished when those were made

    def add(self, trial_id: int, step: float, values: Mapping[str, float]) -> None:
        """Adds a report, by the objectives' names, to a trial's curves."""
        if trial_id not in self._unshared:  # a copy of these curves may have the same one
            self.by_trial[trial_id] = self.of(trial_id).copy()
            self._unshared.add(trial_id)
        self.by_trial[trial_id].add(step, values)

    def copy(self) -> "Curves":
        """A copy that no later report changes."""
        self._unshared = set()
        twin = copy.copy(self)
        twin.by_trial = dict(self.by_trial)
        return twin

    def of(self, trial_id: int) -> Track:
        """The trial's curves, which are empty if it has reported nothing."""
        return self.by_trial.get(trial_id) or Track()

    def prospects(self, trials: Sequence[Trial], scores: Scores) -> Prospects | None:
        """None until a feasible trial has completed a curve."""
        ended = Status.DONE, Status.STOPPED
        finished = [
            trial for trial in trials if trial.status in ended and trial.id in self.by_trial
        ]
        if len(finished) != self._fitted_to:
            self._prospects = self._fit(list(filter(self._is_usable, finished)), scores)
            self._fitted_to = len(finished)
        return self._prospects

    def final_losses(
        self, trials: Sequence[Trial], scores: Scores, points: Points
    ) -> dict[int, list[float]]:
        """Each stopped trial's forecast for each objective, or NaN.

        One that diverged has none, as if it failed.
        """
        stopped = [trial for trial in trials if trial.status == Status.STOPPED]
        usable = list(filter(self._is_usable, stopped))
        prospects = self.prospects(trials, scores) if usable else None
        if prospects is None:
            return {}
        losses = {}
        for trial in usable:
            ends = prospects.ends(trial.id, self.of(trial.id), points)
            losses[trial.id] = [end.expected if end else np.nan for end in ends]
        return losses

    def _is_usable(self, trial: Trial) -> bool:
        track = self.of(trial.id)
        return track.last_step > 0 and not track.diverged

    def _fit(self, trials: list[Trial], scores: Scores) -> Prospects | None:
        """The leaders are the feasible trials inside today's space or, without any, all of them."""
        feasible = [trial for trial in trials if scores.feasible[trial.id]]
        if not feasible:
            return None
        rivals = list(filterfalse(self._problem.outside, feasible))
        self.has_rival = bool(rivals)
        leaders = [trial.id for trial in rivals or feasible]
        tracks = {trial.id: self.of(trial.id) for trial in trials}
        return Prospects(self._problem, tracks, scores, leaders, self.settings)
