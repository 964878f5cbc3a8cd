"""Chooses a running trial's next workload, and says when the trial has lost the race."""

import json
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from orchestrator.optimizers.history import History
from orchestrator.optimizers.races import Field, broken_limits
from orchestrator.problem.cost import cost_in
from orchestrator.problem.parts import part_losses, workloads_of
from orchestrator.stopping.race import Race
from orchestrator.storage.metadata import Metadata
from orchestrator.trial import Chooser, Part, Trial

_PRICED_FROM = 30  # of the latest whole trials
_CHEAPEST = 1e-3  # of the mean: what a workload counts as, if it costs next to nothing
_CHECKS_PER_DOUBLING = 16  # of the number of parts. Until twice as many, each part is one


class Racing:
    """It prices the workloads once for each field."""

    def __init__(self) -> None:
        self._priced: tuple[Field, str | None, Race] | None = None

    def _race(self, history: History, metadata: Metadata) -> Race:
        field = history.races.field(history)
        if metadata.cost is None and metadata.time_budget is None:  # so the clock must not matter
            return field.race
        if self._priced is None or self._priced[:2] != (field, metadata.cost):
            costs = _usual_costs(history, field, metadata.cost)
            overhead = 0.0 if metadata.cost else _usual_overhead(history, field)
            race = replace(field.race, costs=costs, overhead=overhead)
            self._priced = field, metadata.cost, race
        return self._priced[2]

    def next_workload(
        self, history: History, metadata: Metadata, trial: Trial, running: Collection[str]
    ) -> str | None:
        names = workloads_of(history.problem.goal).names
        is_left = np.array([name not in trial.parts and name not in running for name in names])
        if not is_left.any():
            return None
        return names[self._race(history, metadata).next_workload(is_left)]

    def has_lost(self, history: History, metadata: Metadata, trial: Trial) -> bool:
        if not (_is_due(len(trial.parts)) and _may_be_stopped(history, trial)):
            return False
        goal, race = history.problem.goal, self._race(history, metadata)
        if goal.limits and race.front and broken_limits(history, trial):
            return True
        return race.is_hopeless(part_losses(goal, trial.parts))


def _is_due(parts: int) -> bool:
    return parts % max(parts // _CHECKS_PER_DOUBLING, 1) == 0


def _may_be_stopped(history: History, trial: Trial) -> bool:
    problem = history.problem
    is_defaults = problem.space.defaults and trial.params_json == json.dumps(problem.baseline)
    return trial.chosen_by == Chooser.OPTIMIZER and not (is_defaults or trial.outdated)


def _usual_costs(history: History, field: Field, metric: str | None) -> np.ndarray:
    """(workloads,): each one's median in the latest whole trials, which alone compare them."""
    goal = history.problem.goal
    names = workloads_of(goal).names

    def cost_of(part: Part) -> float | None:
        return cost_in(part, metric, goal) if metric else part.seconds

    whole_rows = np.compress(field.race.is_whole, field.rows)
    trials = [history.trials[row] for row in whole_rows[-_PRICED_FROM:]]
    costs = np.array([[cost_of(trial.parts[name]) for name in names] for trial in trials], float)
    known = [row for row in costs if not np.isnan(row).any()]
    usual = np.median(known, 0) if known else np.zeros(len(names))
    if not usual.any():
        return np.ones(len(names))
    return np.maximum(usual, _CHEAPEST * usual.mean())


def _usual_overhead(history: History, field: Field) -> float:
    """The median seconds that the latest trials took to choose, to set up and to tear down."""
    overheads = []
    for row in field.rows[-_PRICED_FROM:]:
        trial = history.trials[row]
        in_parts = [part.seconds for part in trial.parts.values() if part.seconds is not None]
        if trial.started and trial.finished and in_parts:
            beside_parts = max(trial.finished - trial.started - sum(in_parts), 0)
            overheads.append(beside_parts + trial.notes.get("suggest_seconds", 0))
    return float(np.median(overheads)) if overheads else 0.0
