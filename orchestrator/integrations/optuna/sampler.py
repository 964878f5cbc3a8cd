"""`auto` as a sampler of Optuna's."""

import json
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.trial import FrozenTrial, TrialState

from orchestrator.errors import SpaceExhausted, UserError
from orchestrator.optimizers import Auto
from orchestrator.optimizers.suggest import State, suggest
from orchestrator.problem import Problem
from orchestrator.problem.goal import MAX_OBJECTIVES, Goal
from orchestrator.problem.limits import MAX_LIMITS
from orchestrator.space.parameters import Choice, Float, Int, Parameter, count
from orchestrator.space.space import Space
from orchestrator.trial import Trial

Distributions = dict[str, BaseDistribution]
_STATUS = {TrialState.COMPLETE: "done", TrialState.PRUNED: "stopped", TrialState.RUNNING: "pending"}
_TURN = threading.Lock()  # of all samplers, so that each can be pickled


def _parameter(distribution: Any) -> Parameter:
    """A choice is of its options' places."""
    if isinstance(distribution, CategoricalDistribution):
        return Choice(range(len(distribution.choices)))
    kind: Any = Int if isinstance(distribution, IntDistribution) else Float
    return kind(distribution.low, distribution.high, log=distribution.log, step=distribution.step)


def _numbers(trial: FrozenTrial) -> dict[str, float]:
    return {name: trial.distributions[name].to_internal_repr(v) for name, v in trial.params.items()}


def _all_trials(study: Study) -> list[FrozenTrial]:
    """Under Hyperband, a sampler is shown one bracket, and would repeat the others' points."""
    return getattr(study, "_study", study).get_trials(deepcopy=False)


def _space(distributions: Distributions, complete: list[dict[str, float]]) -> Space:
    """A parameter that some trials lack depends on a choice or an int, if one tells which."""
    parameters = {name: _parameter(own) for name, own in distributions.items()}
    seen = {name: sum(name in trial for trial in complete) for name in parameters}
    for name in (name for name in parameters if 0 < seen[name] < len(complete)):
        for parent in sorted(parameters, key=lambda other: count(parameters[other]) or math.inf):
            kind: Any = parameters[parent]
            if seen[parent] <= seen[name] or isinstance(kind, Float) or (count(kind) or 0) > 100:
                continue
            values = defaultdict(set)
            for trial in complete:
                values[name in trial].add(trial.get(parent))
            every = (
                kind.options
                if isinstance(kind, Choice)
                else range(kind.low, kind.high + 1, kind.step)
            )
            allowed = [value for value in every if value not in values[False]]
            if allowed and None not in values[True] and not values[True] & values[False]:
                parameters[name] = replace(parameters[name], when={parent: allowed})
                break
    return Space(parameters)


def _goal(study: Study, constraints: int) -> Goal:
    objectives = {f"value_{i}": own.name.lower() for i, own in enumerate(study.directions)}
    limits = [f"constraint_{i} <= 0" for i in range(min(constraints, MAX_LIMITS))]
    return Goal.of(objectives=objectives, outcome_constraints=limits)


class AddboSampler(BaseSampler):
    """`optuna.create_study(sampler=AddboSampler(seed=0))`.

    Constraints come from `trial.set_constraint` or, as for Optuna's samplers, `constraints_func`.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
    ) -> None:
        self._seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
        self._random = RandomSampler(self._seed)
        self._constraints_func = constraints_func
        self._states: dict[str, State] = {}  # by study
        self._proposed: dict[tuple[str, int], dict[str, float]] = {}  # for running trials

    def reseed_rng(self) -> None:
        self._random.reseed_rng()

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        if len(study.directions) > MAX_OBJECTIVES:
            raise UserError(f"AddboSampler takes at most {MAX_OBJECTIVES} objectives")

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Distributions:
        """Every parameter seen so far, with its latest range."""
        found: Distributions = {}
        for earlier in _all_trials(study):
            found |= earlier.distributions
        return {name: own for name, own in sorted(found.items()) if not own.single()}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: Any
    ) -> Any:
        """For a parameter that is new. The first trial is at the centre, as in a `Study`."""
        if trial.number or isinstance(param_distribution, CategoricalDistribution):
            return self._random.sample_independent(study, trial, param_name, param_distribution)
        return Space({"x": _parameter(param_distribution)}).decode(np.array([0.5]))["x"]

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Distributions
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with _TURN:
            problem, trials = self._translated(study, trial, search_space)
            state, name = self._states.get(study.study_name), study.study_name
            try:
                params, self._states[name], _ = suggest(
                    problem, trials, state, optimizer=Auto(), seed=self._seed
                )
            except SpaceExhausted:  # Optuna's studies go on, with repeats
                draw = partial(self._random.sample_independent, study, trial)
                return {name: draw(name, own) for name, own in search_space.items()}
            self._proposed[name, trial.number] = params
        return {name: search_space[name].to_external_repr(value) for name, value in params.items()}

    def _translated(
        self, study: Study, current: FrozenTrial, search_space: Distributions
    ) -> tuple[Problem, list[Trial]]:
        theirs = [own for own in _all_trials(study) if own.number != current.number]
        complete = [own for own in theirs if own.state == TrialState.COMPLETE]
        keys = sorted({key for own in complete for key in own.constraints})
        goal, trials = _goal(study, len(keys)), list[Trial]()
        for own in theirs:
            params = self._proposed.get((study.study_name, own.number), {}) | _numbers(own)
            if not (params := {name: params[name] for name in params if name in search_space}):
                continue
            broken = [own.constraints.get(key, -0.0) for key in keys]
            if broken[MAX_LIMITS:]:  # the last model stands for all the rest
                broken[MAX_LIMITS - 1] = max(broken[MAX_LIMITS - 1 :])
            metrics = dict(zip(goal.outcomes, [*(own.values or ()), *broken], strict=False))
            status = _STATUS.get(own.state, "failed")
            if status == "done" and not all(map(math.isfinite, metrics.values())):
                status = "failed"
            steps = sorted(own.intermediate_values.items())
            curve: Any = {step + 1: v if math.isfinite(v) else math.nan for step, v in steps}
            trials.append(
                Trial(len(trials), json.dumps(params), status, None, metrics, curve=curve)
            )
        space = _space(search_space, list(map(_numbers, complete)))
        return Problem(space, goal, earlier=(space,)), trials  # a trial may have had other ranges

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        self._proposed.pop((study.study_name, trial.number), None)
        if self._constraints_func:  # Optuna offers its own samplers no public way to store these
            from optuna.samplers._base import _process_constraints_after_trial

            _process_constraints_after_trial(self._constraints_func, study, trial, state)
