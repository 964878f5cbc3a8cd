"""One reading of an Optuna study, as the sampler of one trial sees it."""

import copy
import json
import math
from dataclasses import dataclass
from functools import cached_property

from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from orchestrator.integrations.optuna.layout import Layout
from orchestrator.integrations.optuna.plans import Plan
from orchestrator.integrations.optuna.ranges import Distributions
from orchestrator.problem.goal import Goal
from orchestrator.problem.limits import MAX_LIMITS
from orchestrator.trial import Status, Trial

_STATUS = {
    TrialState.COMPLETE: Status.DONE,
    TrialState.PRUNED: Status.STOPPED,
    TrialState.FAIL: Status.FAILED,
    TrialState.RUNNING: Status.PENDING,
    TrialState.WAITING: Status.PENDING,
}


@dataclass(frozen=True)
class Survey:
    directions: list[str]
    others: list[FrozenTrial]  # every trial but the one that is being sampled

    @classmethod
    def of(cls, study: Study, current: FrozenTrial) -> "Survey":
        whole = getattr(study, "_study", study)  # Hyperband shows a sampler only one bracket
        trials = whole.get_trials(deepcopy=False)
        others = [_steady_copy(trial) for trial in trials if trial.number != current.number]
        return cls([direction.name.lower() for direction in study.directions], others)

    @cached_property
    def known(self) -> Distributions:
        """Every parameter seen so far, with its latest range."""
        known: Distributions = {}
        for trial in self.others:
            known.update(trial.distributions)
        return known

    @cached_property
    def plans(self) -> dict[int, Plan]:
        return {trial.number: Plan.of(trial, self.known) for trial in self.others}

    def latest_values(self) -> dict[str, float]:
        """For each parameter, the value in the last trial that has one."""
        latest: dict[str, float] = {}
        for plan in self.plans.values():
            latest.update(plan.values)
        return latest

    def has_new_rival(self, plan: Plan, earlier: "Survey", tolerance: float) -> bool:
        """Whether another trial has come to the same plan since that reading."""
        names = plan.names
        if not names:
            return False
        for number, other in self.plans.items():
            if other == earlier.plans.get(number):
                continue
            if names <= other.names and plan.agrees_with(other, self.known, tolerance):
                return True
        return False

    @cached_property
    def _constraints(self) -> list[str]:
        complete = [trial for trial in self.others if trial.state == TrialState.COMPLETE]
        return sorted({key for trial in complete for key in trial.constraints})

    @cached_property
    def goal(self) -> Goal:
        objectives = {f"value_{i}": direction for i, direction in enumerate(self.directions)}
        limits = [f"constraint_{i} <= 0" for i in range(min(len(self._constraints), MAX_LIMITS))]
        return Goal.of(objectives=objectives, outcome_constraints=limits)

    def trials(self, layout: Layout) -> list[Trial]:
        """The other trials as ours, but for those that have no value on the layout's axes."""
        trials: list[Trial] = []
        for theirs in self.others:
            params = layout.params(theirs, self.plans[theirs.number])
            if not params:
                continue
            metrics = self._metrics(theirs)
            status = _STATUS[theirs.state]
            if status == Status.DONE and not all(map(math.isfinite, metrics.values())):
                status = Status.FAILED
            curves = (
                {self.goal.objectives[0].name: _curve(theirs)} if theirs.intermediate_values else {}
            )
            trials.append(
                Trial(len(trials), json.dumps(params), status, metrics=metrics, curves=curves)
            )
        return trials

    def _metrics(self, trial: FrozenTrial) -> dict[str, float]:
        if trial.values is None:
            return {}
        constraints = trial.constraints
        excesses = [constraints.get(key, 0.0) for key in self._constraints]
        excesses = [0.0 if excess == -math.inf else excess for excess in excesses]
        if len(excesses) > MAX_LIMITS:  # the last model stands for all the rest
            excesses[MAX_LIMITS - 1] = max(excesses[MAX_LIMITS - 1 :])
        return dict(zip(self.goal.outcomes, [*trial.values, *excesses], strict=False))


def _steady_copy(trial: FrozenTrial) -> FrozenTrial:
    """Another thread may be adding parameters to a trial that runs."""
    if trial.state.is_finished():
        return trial
    steady = copy.copy(trial)
    steady.params = dict(trial.params)
    steady.distributions = {name: trial.distributions[name] for name in steady.params}
    return steady


def _curve(trial: FrozenTrial) -> dict[float, float]:
    """Optuna's steps count from 0, and ours from 1."""
    reports = sorted(trial.intermediate_values.items())
    return {step + 1: value if math.isfinite(value) else math.nan for step, value in reports}
