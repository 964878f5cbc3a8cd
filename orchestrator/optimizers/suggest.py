"""From the trials so far to the next parameters. Defaults, duplicates and feasibility end here."""

import json
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from orchestrator.errors import SpaceExhausted, UserError, is_finite
from orchestrator.models.runtime import one_thread
from orchestrator.optimizers.groups import by_axes
from orchestrator.optimizers.history import History
from orchestrator.optimizers.protocol import (
    FanOut,
    Optimizer,
    Request,
    Suggestion,
    in_process,
)
from orchestrator.optimizers.ranking import Ranking
from orchestrator.problem import Problem
from orchestrator.space.parameters import as_json
from orchestrator.space.space import Params, Space
from orchestrator.trial import Trial


@dataclass(frozen=True)
class State:
    """What one suggestion leaves for the next. It is plain JSON, and names its parameters."""

    partition: list[list[str]]
    noisy: bool = False
    private: dict[str, Any] = field(default_factory=dict)  # for the optimiser's eyes alone
    ignored: int = 0  # results that were outdated. If that changes, the state is of no more use

    @classmethod
    def first(cls, optimizer: Any, space: Space, seed: int) -> "State":
        """Raises `ValueError` if the optimiser cannot take the space."""
        try:
            partition = optimizer.start(space, seed) if hasattr(optimizer, "start") else None
        except ValueError as error:
            raise UserError(str(error)) from None
        return cls([list(space.names)] if partition is None else _named(space, partition))

    def within(self, space: Space) -> "State":
        """With a partition of that space, which may have gained or lost parameters."""
        return replace(self, partition=_named(space, by_axes(self.partition, space)))


def _named(space: Space, partition: Any) -> list[list[str]]:
    with suppress(TypeError):
        if sorted(axis for group in partition for axis in group) == list(range(len(space.names))):
            return [[space.names[axis] for axis in group] for group in partition]
    raise UserError(f"a partition must be lists that hold each parameter's index once: {partition}")


def request_for(
    history: History, state: State, seed: int, forgiven: int, fan_out: FanOut = in_process
) -> Request:
    space = history.problem.space
    partition = by_axes(state.partition, space)
    with history.mutex:
        (points, pending, outside), scores = history.arrays(), history.forecast_scores()
    plain = history.problem.goal.plain
    losses, outcomes = (scores.losses[:, 0], None) if plain else (scores.ranks(), scores)
    given = state.private, partition, seed, fan_out, forgiven
    outdated = np.zeros(len(points), dtype=bool)
    outdated[list(history.outdated)] = True
    errors = history.errors()
    return Request(space, points, losses, pending, *given, outcomes, outside, errors, outdated)


def suggest(
    problem: Problem,
    trials: History | Iterable[Trial],
    state: State | None,
    *,
    optimizer: Optimizer,
    seed: int,
    fan_out: FanOut = in_process,
    forgiven: int = 0,
    queued: Mapping[str, Any] | None = None,
) -> tuple[Params, State, dict[str, Any]]:
    """The next trial's parameters, the state to pass next time, and the optimiser's notes.

    The trials are numbered from 0. A caller that keeps a `History` saves encoding them again.
    `queued` has some or all of the parameters that the user wants next.
    """
    started, space = time.perf_counter(), problem.space
    history = trials if isinstance(trials, History) else History(problem, trials)
    state = state.within(space) if state else State.first(optimizer, space, seed)
    if queued is not None:
        ranking = Ranking(history)
        leader = next(iter(ranking.front()), None) or ranking.observed()
        others = space.defaults | (problem.view(leader) if leader else {})
        return space.completed(queued, others), state, {}
    with one_thread():
        request = request_for(history, state, seed, forgiven, fan_out)
        found = optimizer.suggest(request)
        found = found if isinstance(found, Suggestion) else Suggestion(found)
        params = _untried(history, found.point, request)
    notes = json.loads(as_json("the optimizer's notes", found.notes))
    notes = {key: note for key, note in notes.items() if isinstance(note, str) or is_finite(note)}
    partition = state.partition if found.partition is None else _named(space, found.partition)
    private = json.loads(as_json("the optimizer's state", found.state))
    notes["suggest_seconds"] = time.perf_counter() - started
    return params, State(partition, bool(found.noisy), private, state.ignored), notes


def _untried(history: History, point: Any, request: Request) -> Params:
    """The defaults at first. After that, the nearest feasible point that is new."""
    space, forgiven, wanted = request.space, request.forgiven, []
    if history.lacks_baseline():  # even if it has failed before
        return history.problem.baseline
    if isinstance(point, Mapping):
        try:
            wanted.append(space.validate(point))
        except UserError as error:
            raise UserError(f"the optimizer's suggestion is not in the space: {error}") from None
        point = space.encode(wanted[0])
    if not np.iterable(point) or list(map(is_finite, point)) != [True] * space.domain.dim:
        raise UserError(
            f"the optimizer must suggest a mapping of parameters or {space.domain.dim} finite "
            f"numbers, not {point!r:.200}"
        )
    point = np.asarray(point, dtype=float)
    latest = (history.trials[i] for i in reversed(range(forgiven, len(request.points))))
    if (
        space.defaults
        and not history.baseline
        and all(trial.chosen_by == "user" for trial in latest)
    ):
        wanted.insert(0, space.with_defaults(point))
    near = space.points_near(point, request.rng().spawn(1)[0])
    for params in chain(wanted, near):
        if history.is_new(params, forgiven):
            return params
    tried = len(np.unique(request.points[~request.outside], axis=0))
    raise SpaceExhausted(f"all {tried} points of the space have been tried")
