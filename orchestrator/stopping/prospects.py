"""What the finished trials say about how another will end, and whether it can still win."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from orchestrator.problem import Problem
from orchestrator.problem.goal import Objective
from orchestrator.problem.scores import Scores, unbeaten
from orchestrator.stopping.curve import PER_DOUBLING, Curve, Track, checkpoint
from orchestrator.stopping.forecast import End, Forecast, checkpoints
from orchestrator.stopping.guess import Guess
from orchestrator.stopping.settings import Settings
from orchestrator.stopping.worth import chance_of_gain

Points = Callable[[], np.ndarray]  # gives every trial's point in the unit cube, if any is needed


class _Lane:
    """One objective."""

    def __init__(
        self,
        objective: Objective,
        curves: Mapping[int, Curve],
        finals: np.ndarray,
        leaders: Sequence[int],
        settings: Settings,
    ) -> None:
        """`curves` are the finished trials'. `finals` has every trial's loss, or NaN.

        The best of the `leaders` is the trial from which gaps are measured.
        """
        self.objective, self.finals, self.settings = objective, finals, settings
        self.steps = np.empty(0)  # of the forecast's checkpoints
        self._guess: Guess | None = None
        whole = {
            row: curve for row, curve in curves.items() if curve.steps and not np.isnan(finals[row])
        }
        self.is_constant = bool(whole) and all(
            curve.stays_at(objective.value(finals[row]))
            for row, curve in list(whole.items())[-settings.learned_from :]
        )
        with_curve = [row for row in leaders if curves[row].last_step > 0]
        self.forecast = None
        if with_curve:
            leader = min(with_curve, key=lambda row: finals[row])
            last = max(curve.last_step for curve in whole.values())
            self.forecast = self._fit(curves, leader, last)

    def _fit(self, curves: Mapping[int, Curve], leader: int, last: float) -> Forecast | None:
        """The checkpoints run from the leader's first step to the last of any whole curve."""
        first = next(step for step in curves[leader].steps if step > 0)
        self.steps = checkpoints(first, last, self.settings)
        if not self._reaches_a_checkpoint(curves[leader]):
            return None
        recent = list(curves)[-self.settings.learned_from :]
        others = [
            row for row in recent if row != leader and self._reaches_a_checkpoint(curves[row])
        ]
        rows = [leader, *others]
        levels = np.array([self._levels(curves[row]) for row in rows])
        return Forecast(levels, self.finals[rows], self.settings)

    def _levels(self, curve: Curve) -> np.ndarray:
        return self.objective.loss(curve.at(self.steps, self.settings.window))

    def _reaches_a_checkpoint(self, curve: Curve) -> bool:
        return not np.isnan(self._levels(curve)[0])

    def by_curve(self, curve: Curve) -> End | None:
        if not (self.forecast and self._reaches_a_checkpoint(curve)):
            return None
        return self.forecast.end(self._levels(curve))

    def as_reported(self, curve: Curve) -> End | None:
        """The end of an objective that has never changed along a curve."""
        if not (self.is_constant and curve.steps and curve.stays_at(curve.values[-1])):
            return None
        return End(origin=self.objective.loss(curve.values[-1]))

    def by_parameters(self, trial_id: int, points: Points) -> End | None:
        if self._guess is None:
            rows = np.flatnonzero(~np.isnan(self.finals))[-self.settings.learned_from :]
            if len(rows) < self.settings.least_results:
                return None
            self._guess = Guess.fit(points()[rows], self.finals[rows], self.settings)
        return self._guess.end(points()[trial_id])


class Prospects:
    """Make one anew when a trial ends."""

    def __init__(
        self,
        problem: Problem,
        tracks: Mapping[int, Track],
        scores: Scores,
        leaders: Sequence[int],
        settings: Settings,
    ) -> None:
        """`tracks` are the finished trials'. The `leaders` are those to be beaten."""
        self._settings, self._several = settings, problem.goal.several
        losses = scores.objectives.copy()
        self._lanes = []
        for objective, finals in zip(problem.goal.objectives, losses.T, strict=True):
            curves = {row: track.of(objective.name) for row, track in tracks.items()}
            self._lanes.append(_Lane(objective, curves, finals, leaders, settings))
        self._front = losses[leaders][unbeaten(losses[leaders])]
        self._last_step = max(
            track.last_step for row, track in tracks.items() if not np.isnan(losses[row, 0])
        )
        # Until some trial is within each `worst`, one that comes nearer is a gain too.
        is_within_reach = (self._front <= scores.worst).all(1).any()
        limits = scores.bounds[1, : len(self._lanes)]
        self._greatest = np.minimum(limits, scores.worst) if is_within_reach else limits

    def ends(self, trial_id: int, track: Track, points: Points) -> list[End | None]:
        """For each objective, how the trial may end, or None if there is no telling."""
        ends = []
        for lane in self._lanes:
            curve = track.of(lane.objective.name)
            if not self._several:
                ends.append(lane.by_curve(curve))
                continue
            end = lane.as_reported(curve) or lane.by_curve(curve)
            ends.append(end or lane.by_parameters(trial_id, points))
        return ends

    def chance(self, ends: Sequence[End]) -> float:
        """The probability that a trial with those ends beats the leader, or reaches the front."""
        if not self._several:
            return ends[0].chance_below(self._front[0, 0])
        rng = np.random.default_rng(0)
        draws = np.column_stack([end.draws(self._settings.draws, rng) for end in ends])
        draws[(draws > self._greatest).any(1)] = np.inf
        return chance_of_gain(draws, self._front)

    def share_left(self, track: Track) -> float:
        """Of a whole trial's steps, counted from one checkpoint to another."""
        checkpoints_left = checkpoint(self._last_step) - checkpoint(track.last_step)
        return max(1 - 2 ** (-checkpoints_left / PER_DOUBLING), 0)

    def to_beat(self, ends: Sequence[End]) -> list[float]:
        """For each objective, the level below which it wins if the others end as expected."""
        if not self._several:
            forecast = self._lanes[0].forecast
            return [forecast.lead[-1] if forecast else np.inf]
        is_as_good = self._front <= [end.expected for end in ends]
        levels = []
        for column in range(len(ends)):
            rivals = np.delete(is_as_good, column, axis=1).all(1)
            level = self._front[rivals, column].min(initial=self._greatest[column])
            levels.append(float(level))
        return levels
