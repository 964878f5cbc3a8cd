"""Says how long a trial may run, where the objective is the command's own running time."""

import math
from dataclasses import dataclass, replace
from itertools import islice, takewhile

import numpy as np

from orchestrator.engine.snapshot import Snapshot
from orchestrator.execution.commands.command import Command
from orchestrator.execution.evaluator import Evaluator
from orchestrator.problem.workloads import Aggregate, Workloads
from orchestrator.space.parameters import same
from orchestrator.trial import Chooser, Cutoff, Part, Status, Trial

_LEADERS = 3  # the slowest of them sets the cutoff, so that one lucky result does not
_MARGIN = 2  # times as long as that one
_SLACK = 0.5  # seconds more, since a busy machine can hold up any program for a moment
_LATEST = 5  # results, which show how busy the machine is now
_MOST_IN_A_ROW = 3  # cuts without a result between them. More may mean that the system hangs


@dataclass(frozen=True)
class Cutoffs:
    clock: str  # the metric that has the command's seconds, as addbo timed them
    repeats: int

    @classmethod
    def of(cls, evaluator: Evaluator) -> "Cutoffs | None":
        """None with several objectives, since a slow trial may be on the front."""
        command, goal = evaluator.objective, evaluator.goal
        if not isinstance(command, Command) or goal.several:
            return None
        (objective,) = goal.objectives
        if objective.name != command.timed or not objective.is_minimised:
            return None
        return cls(command.clock, evaluator.repeats)

    def given(self, snapshot: Snapshot, trial: Trial) -> Trial:
        """That trial with its cutoff. An infinite one still lets a timeout be read as a bound."""
        leaders = self._leaders(snapshot)
        pace = self._pace(snapshot, leaders)
        if pace is None:
            return trial
        seconds = math.inf
        if len(leaders) == _LEADERS and _may_be_cut(snapshot, trial):
            margin = max(_MARGIN, self.repeats)  # so that one repeat alone spoils their mean
            losing = (leaders[-1].value or 0) * _room_for_one(snapshot.goal.workloads)
            seconds = margin * losing * pace + _SLACK
        return replace(trial, cutoff=Cutoff(seconds, pace))

    def _is_timed(self, trial: Trial) -> bool:
        """Whether it has a result that was timed here."""
        has_time = (trial.value or 0) > 0 and trial.metrics.get(self.clock, 0) > 0
        return has_time and not (trial.imported or trial.outdated)

    def _leaders(self, snapshot: Snapshot) -> list[Trial]:
        """The best first. Each meets the limits, so a slower trial loses whatever else it does."""
        ranking = snapshot.ranking
        losses = ranking.scores.losses[:, 0]
        rows = losses.argsort()[: np.count_nonzero(~np.isnan(losses))].tolist()
        settings = map(ranking.setting, filter(ranking.can_win, rows))
        return list(islice(filter(self._is_timed, settings), _LEADERS))

    def _pace(self, snapshot: Snapshot, leaders: list[Trial]) -> float | None:
        """The most seconds that a unit of the objective has taken, or None until that is known."""
        if self.clock == snapshot.goal.objectives[0].name:
            return 1
        latest = islice(filter(self._is_timed, reversed(snapshot.trials)), _LATEST)
        runs: list[Trial | Part] = []
        for trial in [*leaders, *latest]:
            runs += trial.parts.values() or [trial]
        paces = [run.metrics.get(self.clock, 0) / run.value for run in runs if run.value]
        return max(paces, default=None)


def _room_for_one(workloads: Workloads | None) -> float:
    """How many times a trial's value one workload may take, if the others take no time at all."""
    if workloads is None or workloads.aggregate is Aggregate.WORST:
        return 1
    return len(workloads.names) if workloads.aggregate is Aggregate.MEAN else math.inf


def _may_be_cut(snapshot: Snapshot, trial: Trial) -> bool:
    if trial.chosen_by != Chooser.OPTIMIZER or _stands_for_the_defaults(snapshot, trial):
        return False
    ended = (snapshot.trials[trial_id] for trial_id in reversed(snapshot.history.order))
    since_a_result = takewhile(lambda other: other.status != Status.DONE, ended)
    stopped = {other.id for other in since_a_result if other.status == Status.STOPPED}
    return len(stopped & snapshot.history.bounded) < _MOST_IN_A_ROW


def _stands_for_the_defaults(snapshot: Snapshot, trial: Trial) -> bool:
    """Where few parameters have a default, many trials have them all. The first result counts."""
    if not _has_the_defaults(snapshot, trial):
        return False
    results = (other for other in snapshot.history.counted() if other.status == Status.DONE)
    return not any(_has_the_defaults(snapshot, other) for other in results)


def _has_the_defaults(snapshot: Snapshot, trial: Trial) -> bool:
    defaults, values = snapshot.space.defaults, trial.flat
    return bool(defaults) and all(
        same(values[axis], default) for axis, default in defaults.items() if axis in values
    )
