"""Sets up the race from a study's history, and forecasts the trials that lack a workload."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from orchestrator.problem.each import EXCESS
from orchestrator.problem.parts import (
    must_stay_near_default,
    part_losses,
    total,
    workloads_of,
    worst_value,
)
from orchestrator.problem.scores import Scores
from orchestrator.stopping.race import Race
from orchestrator.trial import Status, Trial

if TYPE_CHECKING:
    from orchestrator.optimizers.history import History

_LATEST = 300  # trials that a race learns from
_LATEST_WHOLE = 10  # it has so many whole ones too, however long ago they ran


@dataclass(frozen=True, kw_only=True, eq=False)
class Field:
    """The runners so far. The race has only the front and the latest ones."""

    race: Race
    rows: list[int]  # the trial of each row of the race
    earlier: dict[int, np.ndarray]  # the losses of the stopped trials that it has left out

    @cached_property
    def _with_earlier(self) -> Race:
        if not self.earlier:
            return self.race
        losses = np.concatenate([list(self.earlier.values()), self.race.losses])
        front = [row + len(self.earlier) for row in self.race.front]
        return replace(self.race, losses=losses, front=front)

    @cached_property
    def forecasts(self) -> dict[int, np.ndarray]:
        """By trial, the expected loss for each objective. It is NaN while no trial is whole."""
        return dict(zip([*self.earlier, *self.rows], self._with_earlier.forecasts(), strict=True))

    @cached_property
    def front(self) -> np.ndarray:
        """(trials, objectives): the losses to beat."""
        return self.race.combine(self.race.losses[self.race.front])


class Races:
    """Keeps the field until another trial ends."""

    def __init__(self) -> None:
        self._losses: dict[int, np.ndarray] = {}  # by trial: (objectives, workloads)
        self._field: Field | None = None

    def note_ending(self, trial_id: int) -> None:
        self._losses.pop(trial_id, None)
        self._field = None

    def copy(self) -> "Races":
        twin = Races()
        twin._losses, twin._field = dict(self._losses), self._field
        return twin

    def field(self, history: "History") -> Field:
        if self._field is None:
            self._field = self._build(history)
        return self._field

    def _build(self, history: "History") -> Field:
        goal = history.problem.goal
        workloads = workloads_of(goal)
        runners = _runners(history)
        front = _front(history, runners)
        whole = (row for row in reversed(runners) if history.trials[row].status == Status.DONE)
        kept = {*front, *islice(whole, _LATEST_WHOLE), *islice(reversed(runners), _LATEST)}
        rows = sorted(kept)
        losses = [self._mean_losses(history, runners[row]) for row in rows]
        race = Race(
            losses=np.reshape(losses, (len(rows), len(goal.objectives), len(workloads.names))),
            costs=np.ones(len(workloads.names)),
            ended=len(history.trials) - len(history.pending),
            front=[rows.index(row) for row in front],
            combine=workloads.aggregate.combine,
            caps=goal.objectives[0].loss(history.caps.allowed) if history.caps else None,
        )
        earlier = {
            row: self._mean_losses(history, trials)
            for row, trials in runners.items()
            if row not in kept and history.trials[row].status == Status.STOPPED
        }
        return Field(race=race, rows=rows, earlier=earlier)

    def _mean_losses(self, history: "History", trials: list[Trial]) -> np.ndarray:
        for trial in trials:
            if trial.id not in self._losses:
                self._losses[trial.id] = part_losses(history.problem.goal, trial.parts)
        if len(trials) == 1:
            return self._losses[trials[0].id]
        return np.mean([self._losses[trial.id] for trial in trials], 0)

    def with_forecasts(self, history: "History", scores: Scores) -> Scores:
        """A stopped trial gets its forecast, unless a whole trial stands for its setting."""
        field = self.field(history)
        losses = scores.losses.copy()
        rows = [row for row in field.forecasts if history.trials[row].status == Status.STOPPED]
        if rows:
            forecasts = np.array([field.forecasts[row] for row in rows])
            losses[rows, : forecasts.shape[1]] = _behind(forecasts, field.front)
        if history.problem.goal.limits:
            for row in rows:
                for column, loss in broken_limits(history, history.trials[row]).items():
                    losses[row, column] = loss
        return replace(scores, losses=losses)


def _runners(history: "History") -> dict[int, list[Trial]]:
    """For the trial that stands for each setting, those whose results are averaged."""
    runners = {}
    for trial in history.counted():
        if trial.check or trial.status not in (Status.DONE, Status.STOPPED):
            continue
        if trial.params_json not in history.repeated:
            runners[trial.id] = [trial]
            continue
        alike = history.at(trial.params_json)
        done = [other for other in alike if other.status == Status.DONE and not other.outdated]
        if any(not (other.imported or other.check) for other in done):
            done = [other for other in done if not other.imported]
        searched = [other for other in done if not other.check]
        if not searched:
            runners[trial.id] = [trial]
        elif trial.id == searched[0].id:
            runners[trial.id] = done
    return runners


def _can_lead(history: "History", trial: Trial) -> bool:
    """Nothing is stopped for a result that could not be the answer."""
    is_unproven = trial.imported and not history.versions.agrees(trial.objective_version)
    alike = [other for other in history.at(trial.params_json) if not other.outdated]
    failures = sum(other.status == Status.FAILED for other in alike if other.id > trial.id)
    return not (is_unproven or history.is_outside(trial.id) or 2 * failures >= len(alike))


def _front(history: "History", runners: dict[int, list[Trial]]) -> list[int]:
    if history.problem.goal.relative and not history.baseline:
        return []
    scores = history.scores()
    losses = np.full_like(scores.losses, np.nan)
    losses[list(runners)] = scores.losses[list(runners)]
    for row, trials in runners.items():
        if len(trials) > 1:
            losses[row] = scores.losses[[trial.id for trial in trials]].mean(0)
    while True:
        front = replace(scores, losses=losses).front().tolist()
        unfit = [row for row in front if not _can_lead(history, history.trials[row])]
        if not unfit:
            return front if history.problem.goal.several else front[:1]
        losses[unfit] = np.nan


def _behind(forecasts: np.ndarray, front: np.ndarray) -> np.ndarray:
    """Moves each forecast, by as little as it takes, behind a point of the front."""
    if not len(front):
        return forecasts
    spread = np.ptp(np.concatenate([forecasts, front]), axis=0)
    leads = np.maximum(front - forecasts[:, None], 0) / np.where(spread > 0, spread, 1)
    nearest = front[leads.sum(2).argmin(1)]
    return np.maximum(forecasts, np.nextafter(nearest, np.inf))


def _total_if_rest_unchanged(history: "History", trial: Trial, metric: str) -> float:
    """With the defaults' values for the workloads that the trial lacks."""
    if history.baseline is None:
        return np.nan
    parts = history.baseline.parts | trial.parts
    names = workloads_of(history.problem.goal).names
    return total(np.array([parts[name].metrics.get(metric, np.nan) for name in names]))


def broken_limits(history: "History", trial: Trial) -> dict[int, float]:
    """The losses, by column of the outcomes, that break a limit whatever the other parts give."""
    goal = history.problem.goal
    places = workloads_of(goal).places
    parts = [part for name, part in trial.parts.items() if name in places]
    least, greatest = goal.bounds(history.baseline)
    broken = {}
    for column in range(len(goal.objectives), len(goal.outcomes) if parts else 0):
        outcome = list(goal.outcomes.values())[column]
        if outcome.name == EXCESS and workloads_of(goal).each:
            value = history.caps.worst(trial.parts)[1] if history.caps else np.nan
        elif must_stay_near_default(goal, outcome.name):
            is_exact = least[column] == greatest[column]  # or other workloads might mend it
            value = _total_if_rest_unchanged(history, trial, outcome.name) if is_exact else np.nan
        else:
            numbers = np.array([part.metrics.get(outcome.name, np.nan) for part in parts])
            value = worst_value(goal, outcome.name, numbers)
        loss = outcome.loss(value)
        if loss < least[column] or loss > greatest[column]:
            broken[column] = loss
    return broken
