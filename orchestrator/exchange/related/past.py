"""A source's results, before they are matched to today's problem."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from orchestrator.engine.snapshot import Snapshot
from orchestrator.engine.subsets import with_forecasts
from orchestrator.exchange.studies import why_left_out
from orchestrator.space.parameters import NO_DEFAULT, Choice
from orchestrator.space.space import Params
from orchestrator.trial import Status, Trial

Result = dict[str, float] | None  # by metric; None for a failure


@dataclass(frozen=True, kw_only=True)
class Past:
    """It is plain JSON. A row is known by where it is, like `line 3` or `trial 7`."""

    axes: list[str]
    params: dict[str, Params]  # by row
    results: dict[str, Result]  # by row
    objectives: dict[str, str | None]  # with their directions, where those are known
    left_out: dict[str, list[str]]  # rows, by the reason
    infeasible: list[str] = field(default_factory=list)  # rows that broke the source's own limits
    units: dict[str, str] = field(default_factory=dict)  # of the axes held in bytes or seconds
    specials: dict[str, Any] = field(default_factory=dict)  # by axis, a value like -1 for automatic


def of_study(source: Snapshot) -> Past:
    objectives = _objectives(source)
    first = next(iter(objectives))
    params = {}
    results = {}
    left_out = defaultdict(list)
    infeasible = []
    for trial in _teaching(source):
        where = f"trial {trial.id}"
        if ruled_out := why_left_out(trial):
            left_out[ruled_out.reason].append(where)
        else:
            params[where] = source.problem.view(trial)
            results[where] = _result(trial, first)
            if trial.feasible is False:
                infeasible.append(where)

    axes = source.space.axes
    return Past(
        axes=list(axes),
        params=params,
        results=results,
        objectives=objectives,
        left_out=dict(left_out),
        infeasible=infeasible,
        units={axis: parameter.unit for axis, parameter in axes.items() if parameter.unit},
        specials={
            axis: parameter.special
            for axis, parameter in axes.items()
            if not isinstance(parameter, Choice) and parameter.special is not NO_DEFAULT
        },
    )


def _teaching(source: Snapshot) -> Sequence[Trial]:
    """Its trials. One that lacks a workload counts as done, with its forecast."""
    if not source.workloads:
        return source.trials
    forecast = with_forecasts(source.problem, source.history.counted())
    by_id = {trial.id: trial for trial in forecast}
    return [by_id.get(trial.id, trial) for trial in source.trials]


def _objectives(source: Snapshot) -> dict[str, str | None]:
    """An objective without a name has that of the entry which its results have settled on."""
    settled = source.metadata.conventions.get("metric")
    return {
        objective.metric or settled or objective.name: objective.direction
        for objective in source.goal.objectives
    }


def _result(trial: Trial, objective: str) -> Result:
    if trial.status == Status.FAILED:
        return None
    if trial.value is None:
        return trial.metrics
    return trial.metrics | {objective: trial.value}
