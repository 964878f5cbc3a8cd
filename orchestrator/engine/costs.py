"""What each trial cost: a metric that the user names, or else the seconds that it ran."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orchestrator.optimizers.history import History
from orchestrator.optimizers.points import with_room
from orchestrator.problem.cost import cost_in
from orchestrator.problem.goal import Goal
from orchestrator.storage.metadata import Metadata
from orchestrator.trial import Owner, Part, Status, Trial


@dataclass(frozen=True, kw_only=True, eq=False)
class Costs:
    """The arrays are by trial. They hold NaN where an amount is not known."""

    metric: str | None  # None if a trial's cost is its duration
    budget: float | None  # of that metric
    time_budget: float | None  # of the last run, if it had one in place of a number of trials
    amounts: np.ndarray  # of the metric, or else the same as `seconds`
    seconds: np.ndarray
    is_whole: np.ndarray  # whether the trial ran to its end
    is_charged: np.ndarray  # checks are not, nor are results that were obtained elsewhere

    @property
    def name(self) -> str:
        return self.metric or "seconds"

    @property
    def may_steer(self) -> bool:
        """Whether a decision may depend on the amounts. Durations make a study unrepeatable."""
        return self.metric is not None or self.time_budget is not None

    @cached_property
    def charges(self) -> np.ndarray:
        """What each trial took of the budget."""
        return np.where(self.is_charged, np.nan_to_num(self.amounts), 0)

    @property
    def spent(self) -> float:
        return float(self.charges.sum())

    @property
    def is_spent(self) -> bool:
        return self.budget is not None and self.spent >= self.budget

    def committed(self, running: Collection[int]) -> float:
        """What will have been spent when those trials end, if they cost the usual."""
        known = self.amounts[np.isfinite(self.amounts)]
        usual = float(np.median(known)) if running and len(known) else 0
        unpaid = sum(math.isnan(self.amounts[trial_id]) for trial_id in running)
        return self.spent + usual * unpaid


def _duration(trial: Trial) -> float:
    """Only a worker knows it. The time from an `ask` to its `tell` may be mostly waiting."""
    if trial.worker is None or trial.started is None or trial.finished is None:
        return math.nan
    runs = [(part.started, part.finished) for part in _own_parts(trial)]
    timed = sorted((start, end) for start, end in runs if start and end)
    if not timed:
        return max(trial.finished - trial.started, 0)
    # The gaps between parts are left out, since a resume or a batch may have made them.
    seconds, reached = 0.0, 0.0
    for start, end in timed:
        seconds += max(end - max(start, reached), 0)
        reached = max(reached, end)
    first = next((start for start, _ in timed if start >= trial.started), trial.started)
    set_up, tear_down = first - trial.started, trial.finished - max(reached, first)
    return seconds + set_up + max(tear_down, 0)


def _own_parts(trial: Trial) -> list[Part]:
    return [part for part in trial.parts.values() if part.copied_from is None]


def _amount(trial: Trial | Part, metric: str, goal: Goal) -> float:
    """A trial's metrics are the means of its repeats, and each of those was paid for."""
    if isinstance(trial, Trial) and trial.parts:
        if trial.status == Status.PENDING:
            return math.nan
        amounts = [_amount(part, metric, goal) for part in _own_parts(trial)]
        return math.nan if np.isnan(amounts).all() else float(np.nansum(amounts))
    return cost_in(trial, metric, goal) * max(len(trial.repeats), 1)


class CostBook:
    """Keeps the costs up to date. It looks only at the trials that may have changed."""

    def __init__(self) -> None:
        self._metric: str | None = None
        self._rows = np.empty((0, 4))
        self._count = 0  # of the trials that it has seen
        self._unsettled: list[int] = []  # those of them that have no iteration yet
        self._revised: dict[int, Trial] = {}  # those that got a part after their end, as last seen

    def of(self, history: History, metadata: Metadata) -> Costs:
        for trial_id in history.revised:
            if self._revised.get(trial_id) is not history.trials[trial_id]:
                self._revised[trial_id] = history.trials[trial_id]
                self._unsettled.append(trial_id)
        self._update(history.trials, metadata.cost, history.problem.goal)
        amounts, seconds, is_whole, is_charged = self._rows[: len(history.trials)].T.copy()
        return Costs(
            metric=metadata.cost,
            budget=metadata.cost_budget,
            time_budget=metadata.time_budget,
            amounts=amounts,
            seconds=seconds,
            is_whole=is_whole.astype(bool),
            is_charged=is_charged.astype(bool),
        )

    def _update(self, trials: Sequence[Trial], metric: str | None, goal: Goal) -> None:
        if metric != self._metric:
            self._metric, self._count, self._unsettled = metric, 0, []
        if len(trials) < self._count:  # an older history, whose trials have all been seen
            return
        self._rows = with_room(self._rows, len(trials))
        stale = [*self._unsettled, *range(self._count, len(trials))]
        for trial_id in stale:
            trial = trials[trial_id]
            seconds = _duration(trial)
            amount = _amount(trial, metric, goal) if metric else seconds
            is_charged = trial.owner != Owner.ADD and not trial.check
            self._rows[trial_id] = amount, seconds, trial.status == Status.DONE, is_charged
        self._count = len(trials)
        self._unsettled = [trial_id for trial_id in stale if trials[trial_id].iteration is None]
