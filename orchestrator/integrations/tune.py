"""`auto` as a searcher of Ray Tune's."""

import copy
import json
import math
import pickle
import secrets
from dataclasses import replace
from pathlib import Path
from typing import Any

import cloudpickle
from ray.tune.result import DEFAULT_METRIC, TRAINING_ITERATION
from ray.tune.search import Searcher, sample
from ray.tune.search.variant_generator import assign_value, parse_spec_vars

from orchestrator.errors import SpaceExhausted, UserError, is_finite, one_of, unknown
from orchestrator.optimizers import Auto
from orchestrator.optimizers.suggest import State, suggest
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.problem.results import judge
from orchestrator.space.parameters import Choice, Float, Int, Parameter
from orchestrator.space.space import Space
from orchestrator.trial import Trial

_SIGMAS = 3  # on each side: the range that stands for a normal distribution


def _name(path: tuple[Any, ...]) -> str:
    return "/".join(map(str, path))


def _parameter(name: str, domain: Any) -> Parameter:
    """A choice is of its options' places."""
    sampler, step = domain.get_sampler(), None
    if isinstance(sampler, sample.Quantized):
        sampler, step = sampler.get_sampler(), sampler.q
    if isinstance(domain, sample.Categorical) and not any(
        parse_spec_vars({"": domain.categories})[1:]
    ):
        return Choice(range(len(domain.categories)))
    if not isinstance(domain, sample.Float | sample.Integer):
        raise UserError(f"{name}: AddboSearch takes no sample_from, and no choice among spaces")
    low, high, log = domain.lower, domain.upper, isinstance(sampler, sample.LogUniform)
    if isinstance(sampler, sample.Normal):
        low, high = sampler.mean - _SIGMAS * sampler.sd, sampler.mean + _SIGMAS * sampler.sd
    if step:  # Tune's grid is the multiples of the step
        low = float(f"{math.ceil(low / step - 1e-9) * step:.12g}")
    if isinstance(domain, sample.Float):
        return Float(low, high, log=log, step=step)
    return Int(int(low), int(high) - (step in (None, 1)), log=log, step=int(step or 1))


class AddboSearch(Searcher):
    """`tune.TuneConfig(search_alg=AddboSearch(), metric="loss", mode="min")`.

    With lists of metrics and modes, it searches for their front.
    """

    def __init__(
        self,
        space: dict[str, Any] | None = None,
        metric: str | list[str] | None = None,
        mode: str | list[str] | None = None,
        points_to_evaluate: list[dict[str, Any]] | None = None,
        seed: int | None = 0,
    ) -> None:
        super().__init__(metric=metric, mode=mode)  # type: ignore[arg-type]
        self._config, self._queue = space or {}, list(points_to_evaluate or ())
        self._seed = secrets.randbits(31) if seed is None else seed
        self._trials: list[Trial] = []
        self._ids: dict[str, int] = {}  # Tune's, and ours
        self._cut_short: set[int] = set()  # by the scheduler
        self._state: State | None = None

    def set_search_properties(self, metric: Any, mode: Any, config: Any, **spec: Any) -> bool:
        if self._config and (self._trials or not config or any(parse_spec_vars(config)[1:])):
            return False
        self._config = self._config or config
        self._metric, self._mode = self._metric or metric, self._mode or mode
        if self._mode:
            self._problem()  # which refuses what it cannot take, before any trial
        return True

    def _domains(self) -> dict[tuple[Any, ...], Any]:
        _, domains, grids = parse_spec_vars(self._config)
        for path, _ in grids:
            raise UserError(f"{_name(path)}: AddboSearch takes no grid_search. Use tune.choice")
        return dict(domains)

    def _problem(self) -> Problem:
        space = Space(
            {_name(path): _parameter(_name(path), own) for path, own in self._domains().items()}
        )
        metrics, modes = (
            v if isinstance(v, list) else [v] for v in (self._metric or DEFAULT_METRIC, self._mode)
        )
        directions = (one_of("mode", mode, ["min", "max"]) + "imize" for mode in modes)
        return Problem(space, Goal.of(objectives=dict(zip(metrics, directions, strict=True))))

    def _wanted(self, point: dict[str, Any]) -> dict[str, Any]:
        """A point to evaluate, which is nested or has names like `a/b`, by our names."""
        known = [_name(path) for own in parse_spec_vars(self._config) for path, _ in own]
        for name in (_name(path) for path, _ in parse_spec_vars(point)[0]):
            if not any(f"{name}/".startswith(f"{own}/") for own in known):
                raise unknown("name in points_to_evaluate", name, known)
        wanted = {}
        for path, domain in self._domains().items():
            value: Any = point
            try:
                for key in [_name(path)] if _name(path) in point else path:
                    value = value[key]
            except LookupError:
                continue
            if isinstance(domain, sample.Categorical):
                if value not in domain.categories:
                    raise UserError(
                        f"points_to_evaluate: {value!r} is no option of {_name(path)}. For options "
                        "that are objects, give the space as AddboSearch(space=...)"
                    )
                value = domain.categories.index(value)
            wanted[_name(path)] = value
        return wanted

    def suggest(self, trial_id: str) -> Any:
        problem = self._problem()
        longest = max((max(trial.curve, default=0) for trial in self._trials), default=0)
        trials = [
            replace(t, status="stopped")
            if t.id in self._cut_short and max(t.curve) < longest
            else t
            for t in self._trials
        ]
        queued = self._wanted(self._queue.pop(0)) if self._queue else None
        try:
            params, self._state, _ = suggest(
                problem, trials, self._state, optimizer=Auto(), seed=self._seed, queued=queued
            )
        except SpaceExhausted:
            return Searcher.FINISHED
        self._ids[trial_id] = len(self._trials)
        self._trials.append(Trial(len(self._trials), json.dumps(params)))
        domains = self._domains()
        config = {path[0]: copy.deepcopy(self._config[path[0]]) for path in domains}
        for path, domain in domains.items():
            value = params[_name(path)]
            assign_value(
                config,
                path,
                domain.categories[value] if isinstance(domain, sample.Categorical) else value,
            )
        return config

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        metric, curve = self._metric or DEFAULT_METRIC, self._trials[self._ids[trial_id]].curve
        if isinstance(metric, str) and metric in result and TRAINING_ITERATION in result:
            curve[result[TRAINING_ITERATION]] = (
                float(result[metric]) if is_finite(result[metric]) else math.nan
            )

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        trial, goal = self._trials[self._ids[trial_id]], self._problem().goal
        results = {} if error or not result else {name: result.get(name) for name in goal.outcomes}
        outcome, reports = judge(goal, results), len(trial.curve)
        if results:  # Tune withholds the result at which it stops a trial
            self.on_trial_result(trial_id, result)
        if len(trial.curve) > reports and not outcome.error:
            self._cut_short.add(trial.id)
        self._trials[trial.id] = replace(trial, status=outcome.status, metrics=outcome.metrics)

    def get_state(self) -> dict[str, Any]:
        return dict(vars(self))

    def set_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def save(self, checkpoint_path: str) -> None:
        """As a pickle, like the rest of Tune's checkpoint: a space may hold any object."""
        Path(checkpoint_path).write_bytes(cloudpickle.dumps(self.get_state()))

    def restore(self, checkpoint_path: str) -> None:
        self.set_state(pickle.loads(Path(checkpoint_path).read_bytes()))
