"""From the trials so far to the next parameters. Defaults, duplicates and feasibility end here."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from orchestrator.errors import SpaceExhausted, UserError
from orchestrator.inputs.values import is_finite
from orchestrator.models.runtime import one_thread
from orchestrator.optimizers.groups import by_axes
from orchestrator.optimizers.history import LATEST, History
from orchestrator.optimizers.protocol import (
    FanOut,
    Optimizer,
    Request,
    Spending,
    Suggestion,
    in_process,
)
from orchestrator.problem.each import runs_wanted
from orchestrator.problem.parts import least_loss
from orchestrator.problem.scores import Scores
from orchestrator.space.parameters import as_json
from orchestrator.space.space import Params, Space
from orchestrator.trial import AT_LEAST, Chooser, Status, Trial


@dataclass(frozen=True)
class State:
    """What one suggestion leaves for the next. It is plain JSON, and names its parameters."""

    partition: list[list[str]]
    noisy: bool = False
    private: dict[str, Any] = field(default_factory=dict)  # for the optimiser's eyes alone
    ignored: int = 0  # results that were outdated. If that changes, the state is of no more use
    agreements: list[dict[str, Any]] = field(default_factory=list)  # the fields of each `Agreement`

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


class Proposal(NamedTuple):
    params: Params
    state: State  # to pass next time
    notes: dict[str, Any]
    fallback: str | None  # see `Suggestion`


def _mask(count: int, rows: Iterable[int]) -> np.ndarray:
    mask = np.zeros(count, dtype=bool)
    mask[list(rows)] = True
    return mask


def _forecast_scores(history: History) -> Scores:
    """With a forecast for the objectives of each stopped trial."""
    scores = history.scores()
    if history.problem.workloads:
        return history.races.with_forecasts(history, scores)
    forecasts = history.curves.final_losses(history.counted(), scores, history.encoded)
    for row, losses in forecasts.items():
        scores.objectives[row] = losses
    return replace(scores)  # which forgets what was feasible


def _without_forecast(history: History, scores: Scores) -> set[int]:
    """The trials that lack a workload and have no loss. They say nothing, but have not failed."""
    if not history.problem.workloads:
        return set()
    rows = np.flatnonzero(np.isnan(scores.losses[:, 0])).tolist()
    return {row for row in rows if history.trials[row].status == Status.STOPPED}


def _bounds(history: History, scores: Scores, forgiven: int) -> dict[int, float]:
    """The least loss of each trial that took too long.

    A bound that does not show its trial to have lost, as after a slow set-up, would only attract
    the search. Such a trial stays a failure.
    """
    if not history.bounded or history.problem.goal.several:
        return {}
    best = np.fmin.reduce(scores.losses[:, 0])
    bounds = {}
    for row in history.bounded - history.outdated:
        trial = history.trials[row]
        was_forgiven = trial.status == Status.FAILED and row < forgiven
        bound = _bound(history, trial)
        if bound > best and not was_forgiven:
            bounds[row] = bound
    return bounds


def _bound(history: History, trial: Trial) -> float:
    if not history.problem.workloads:
        return trial.metrics[AT_LEAST]
    field = history.races.field(history)
    if not field.race.front:
        return np.nan
    leader = history.trials[field.rows[field.race.front[0]]]
    return least_loss(history.problem.goal, trial.parts, leader.parts)


def _standard_errors(history: History) -> np.ndarray | None:
    """(trials, outcomes): of the means over repeats, or NaN. None if no trial has repeats."""
    repeated = [trial for trial in history.trials[-LATEST:] if len(trial.repeats) > 1]
    if not repeated:
        return None
    names = list(history.problem.goal.outcomes)
    errors = np.full((len(history.trials), len(names)), np.nan)
    for trial in repeated:
        if not trial.outdated:
            results = [[repeat.get(name, np.nan) for name in names] for repeat in trial.repeats]
            errors[trial.id] = np.std(results, 0, ddof=1) / len(results) ** 0.5
    return errors


def request_for(
    history: History, state: State, seed: int, forgiven: int, fan_out: FanOut = in_process
) -> Request:
    space, is_plain = history.problem.space, history.problem.goal.plain
    with history.mutex:
        points, outside = history.points.of(history.trials)
        scores = _forecast_scores(history)
        bounds = _bounds(history, scores, forgiven)
        scores.losses[list(bounds), 0] = list(bounds.values())
        pending = _mask(len(points), history.pending - history.outdated)
        outdated = _mask(len(points), history.outdated | _without_forecast(history, scores))
        errors = _standard_errors(history)
    return Request(
        space=space,
        points=points,
        losses=scores.losses[:, 0] if is_plain else scores.ranks(),
        pending=pending,
        state=state.private,
        partition=by_axes(state.partition, space),
        seed=seed,
        fan_out=fan_out,
        forgiven=forgiven,
        outcomes=None if is_plain else scores,
        outside=outside,
        errors=errors,
        outdated=outdated,
        lessons=history.lessons,
        censored=_mask(len(points), bounds),
    )


def suggest(
    history: History,
    state: State | None,
    *,
    optimizer: Optimizer,
    seed: int,
    fan_out: FanOut = in_process,
    forgiven: int = 0,
    spending: Callable[[], Spending | None] = lambda: None,
) -> Proposal:
    """The next trial. A caller that keeps its `History` saves encoding the trials again."""
    started, space = time.perf_counter(), history.problem.space
    state = state.within(space) if state else State.first(optimizer, space, seed)
    with one_thread():
        with history.mutex:  # so that both are of the same trials
            request = request_for(history, state, seed, forgiven, fan_out)
            request = replace(request, spending=spending())
        found = optimizer.suggest(request)
        suggestion = found if isinstance(found, Suggestion) else Suggestion(found)
        params = _untried(history, suggestion.point, request)
    notes = _notes_of(suggestion)
    partition = state.partition
    if suggestion.partition is not None:
        partition = _named(space, suggestion.partition)
    private = json.loads(as_json("the optimizer's state", suggestion.state))
    notes["suggest_seconds"] = time.perf_counter() - started
    agreements = [vars(agreement) for agreement in suggestion.agreements]
    next_state = State(partition, bool(suggestion.noisy), private, state.ignored, agreements)
    return Proposal(params, next_state, notes, suggestion.fallback)


def _notes_of(suggestion: Suggestion) -> dict[str, Any]:
    """Its texts and its finite numbers."""
    given = json.loads(as_json("the optimizer's notes", suggestion.notes))
    notes = {key: note for key, note in given.items() if isinstance(note, str) or is_finite(note)}
    if suggestion.fallback:
        notes["fallback"] = suggestion.fallback
    return notes


def _untried(history: History, suggested: Any, request: Request) -> Params:
    """The defaults at first. After that, the nearest feasible point that is new."""
    space = request.space
    with history.mutex:
        if _lacks_baseline(history) or _lacks_baseline_runs(history):
            return history.problem.baseline  # even if it has failed before
    point, wanted = _point_of(space, suggested)
    if space.defaults and not history.baseline and _is_first_choice(history, request):
        wanted.insert(0, space.with_defaults(point))
    near = space.points_near(point, request.rng().spawn(1)[0])
    for params in chain(wanted, near):
        if _is_new(history, params, request.forgiven):
            return params
    tried = len(np.unique(request.points[~request.outside], axis=0))
    raise SpaceExhausted(f"all {tried} points of the space have been tried")


def _point_of(space: Space, suggested: Any) -> tuple[np.ndarray, list[Params]]:
    """In the unit cube; and the exact parameters, if it was suggested as such."""
    exact = []
    if isinstance(suggested, Mapping):
        try:
            exact.append(space.validate(suggested))
        except UserError as error:
            raise UserError(f"the optimizer's suggestion is not in the space: {error}") from None
        suggested = space.encode(exact[0])
    finite = list(map(is_finite, suggested)) if np.iterable(suggested) else []
    if len(finite) != space.domain.dim or not all(finite):
        raise UserError(
            f"the optimizer must suggest a mapping of parameters or {space.domain.dim} finite "
            f"numbers, not {suggested!r:.200}"
        )
    return np.asarray(suggested, dtype=float), exact


def _lacks_baseline(history: History) -> bool:
    """Whether a limit needs the defaults' result, and no trial is about to give it."""
    if history.baseline or not history.problem.goal.relative:
        return False
    running = (history.trials[row] for row in history.pending - history.outdated)
    return not any(map(history.problem.is_baseline, running))


def _lacks_baseline_runs(history: History) -> bool:
    """Whether `each` needs another run of the defaults, to tell how noisy the workloads are."""
    runs, workloads = history.baseline_runs, history.problem.workloads
    if not (runs and workloads):
        return False
    settings = {runs[0].params_json, json.dumps(history.problem.baseline)}
    alike = [trial for setting in settings for trial in history.at(setting)]
    own = [trial for trial in alike if not (trial.outdated or trial.check or trial.imported)]
    tries = [trial for trial in own if trial.id >= runs[0].id and trial.status != Status.STOPPED]
    return len(tries) < runs_wanted(runs, workloads.names, history.problem.goal.objectives[0].name)


def _is_first_choice(history: History, request: Request) -> bool:
    """Whether the user has chosen every trial so far, or since the failures were forgiven."""
    latest_first = reversed(range(request.forgiven, len(request.points)))
    return all(history.trials[row].chosen_by == Chooser.USER for row in latest_first)


def _is_new(history: History, params: Params, forgiven: int) -> bool:
    """Outdated trials, and failures before the trial `forgiven`, leave their points untried."""
    for row in history.points.at(params):
        trial = history.trials[row]
        was_forgiven = trial.status == Status.FAILED and trial.id < forgiven
        if not (trial.outdated or was_forgiven):
            return False
    return True
