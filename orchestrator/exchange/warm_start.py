"""Adds to a study those of a source's results that it does not have yet."""

import json
from collections import Counter
from typing import NamedTuple

from orchestrator.engine.engine import Engine
from orchestrator.errors import UserError
from orchestrator.exchange.found import Found
from orchestrator.problem import Problem
from orchestrator.space.space import Params
from orchestrator.trial import Outcome, Owner, Part, Trial


class _Key(NamedTuple):
    """A stored trial and an imported result are the same if they have the same key."""

    settings: str
    results: tuple[object, ...]


class _Keys:
    """Makes keys from the axes that the source and every version of the space have in common."""

    def __init__(self, problem: Problem, source_axes: list[str]) -> None:
        spaces = [*problem.earlier, problem.space]
        self._problem = problem
        self._axes = [axis for axis in source_axes if all(axis in space.axes for space in spaces)]
        goal = problem.goal.measured
        self._metrics = [] if goal.plain else list(goal.outcomes)

    def of_trial(self, trial: Trial) -> _Key:
        return self._key(self._problem.view(trial), trial)

    def of_result(self, params: Params, outcome: Outcome) -> _Key:
        return self._key(self._problem.space.flatten(params), outcome)

    def _key(self, flat: Params, result: Trial | Outcome) -> _Key:
        settings = json.dumps([flat.get(axis) for axis in self._axes])
        if workloads := self._problem.workloads:
            names = [name for name in workloads.names if name in result.parts]
            has_failed = result.error or any(result.parts[name].error for name in names)
            parts = (
                [] if has_failed else [(name, self._numbers(result.parts[name])) for name in names]
            )
            return _Key(settings, tuple(parts))
        return _Key(settings, self._numbers(result))

    def _numbers(self, result: Trial | Part | Outcome) -> tuple[float | None, ...]:
        metrics = [result.metrics.get(name) for name in self._metrics]
        return result.value, *metrics


def add_new(engine: Engine, found: Found, source: str, *, again: bool) -> int:
    """Returns how many the study lacked. `again` says that their source was read before."""
    snapshot = engine.snapshot()
    keys = _Keys(snapshot.problem, found.axes)
    unmatched = Counter(keys.of_trial(trial) for trial in snapshot.trials)
    new = []
    for params, outcome in found.results:
        key = keys.of_result(params, outcome)
        if unmatched[key]:
            unmatched[key] -= 1
        else:
            new.append((params, outcome))

    if again:  # a new result in place of a vanished one, at the same settings, is an edit
        new_settings = {json.dumps(params) for params, _ in new}
        for trial in snapshot.trials:
            has_new_result = trial.owner == Owner.ADD and trial.params_json in new_settings
            if has_new_result and unmatched[keys.of_trial(trial)]:
                raise UserError(
                    f"it now has another value for trial {trial.id}, and stored results never "
                    "change. Export this study, correct that file, and start a new one"
                )
    engine.add(new, source)
    return len(new)
