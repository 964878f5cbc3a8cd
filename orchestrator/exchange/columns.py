"""Finds what a table's columns hold, under the names that tuners and trackers give them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from orchestrator.errors import UserError
from orchestrator.exchange.sheet import loosely
from orchestrator.exchange.table import METRIC, column_of, columns_of
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal

Names = dict[int, str]  # of some columns, by their places in the header

# Optuna writes params_x, MLflow params.x, Tune config/x, and scikit-learn param_x.
_PARAM = re.compile(r"(?:params?|parameters?|config)[._:/ ](.+)", re.IGNORECASE | re.DOTALL)
_METRIC = re.compile(
    r"(?:metrics?|summary|values?|objective|user_attrs|userattribute)[._:/ ](.+)",
    re.IGNORECASE | re.DOTALL,
)
_NUMBERED_OBJECTIVE = re.compile(r"(values|objective).\d", re.IGNORECASE)  # like Optuna's values_0
_STATUS = "status", "state", "trial status", "trial:context"
_OPTUNA_CONSTRAINTS = "system_attrs_constraints"


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The place in the header of each thing that a table can hold."""

    params: dict[str, int]  # by axis
    outcomes: dict[str, int]  # by the goal's names
    metrics: dict[str, int]  # any that are marked as such
    statuses: list[int]
    error: int | None
    value: int | None  # a bare result, beside named ones
    progress: int | None  # Tune's count of reports
    breaches: list[int]  # Optuna's constraints, which a number above 0 breaks
    unknown_params: list[str]  # the names of parameters that the space lacks

    @classmethod
    def of(cls, header: list[str], problem: Problem) -> "Columns":
        everything = dict(enumerate(header))
        params, unknown_params = _find_params(everything, problem)

        rest = _without(everything, params.values())
        metrics = _marked_metrics(rest)
        value = find("value", rest)
        outcomes = _find_outcomes(problem.goal, rest, metrics)
        error = find("error", rest)

        return cls(
            params=params,
            outcomes=outcomes,
            metrics=_named_metrics(metrics, header),
            statuses=_find_statuses(_without(rest, outcomes.values())),
            error=None if error in outcomes.values() else error,
            value=value if problem.goal.plain else None,
            progress=find("training_iteration", rest),
            breaches=[at for at, cell in rest.items() if cell.startswith(_OPTUNA_CONSTRAINTS)],
            unknown_params=unknown_params,
        )


def known_names(problem: Problem) -> list[str]:
    """What a header may call the problem's parameters and results."""
    results = [
        *problem.goal.outcomes,
        "value",
        *(problem.workloads.names if problem.workloads else ()),
    ]
    return [*columns_of(problem).values(), *problem.space.names, *results]


def is_known(cell: str, keys: set[str]) -> bool:
    """Whether a cell has a name with one of those `name_key`s, with or without a prefix."""
    readings = cell, _after_prefix(cell, _PARAM), _after_prefix(cell, _METRIC)
    return any(name_key(reading) in keys for reading in readings if reading)


def other_columns(header: list[str], columns: Columns) -> Names:
    """Those that could hold a result, by their metrics' names."""
    everything = dict(enumerate(header))
    taken = {*columns.params.values(), *columns.statuses, *columns.breaches}
    taken |= _marked(everything, _PARAM).keys()
    others = {
        place: cell.strip()
        for place, cell in _without(everything, taken).items()
        if place != columns.progress
    }
    for place, name in _marked_metrics(others).items():
        others[place] = f"value_{name}" if _NUMBERED_OBJECTIVE.match(header[place]) else name
    return others


def metric_columns(header: list[str], columns: Columns) -> Names:
    """Those of the `other_columns` that are marked as metrics."""
    marked = _marked_metrics(dict(enumerate(header)))
    others = other_columns(header, columns)
    return {place: name for place, name in others.items() if place in marked}


def _find_params(everything: Names, problem: Problem) -> tuple[dict[str, int], list[str]]:
    """Returns each axis's place, and the names of the parameters that match no axis."""
    exported = columns_of(problem)
    foreign = {place: cell for place, cell in everything.items() if cell not in exported.values()}
    marked = _marked(foreign, _PARAM)
    params = {}
    for axis, column in exported.items():
        as_exported = {place: axis for place, cell in everything.items() if cell == column}
        place = _first([find(axis, marked), find(axis, as_exported), find(column, foreign)])
        if place is not None:
            params[axis] = place
    return params, list(_without(marked, params.values()).values())


def _marked_metrics(columns: Names) -> Names:
    metrics = _marked(columns, _METRIC)
    for place, cell in columns.items():
        if cell.startswith(METRIC):  # our own export, in which even a blank name counts
            metrics[place] = cell.removeprefix(METRIC)
    return metrics


def _named_metrics(metrics: Names, header: list[str]) -> dict[str, int]:
    """An objective's number is not a metric's name."""
    return {name: at for at, name in metrics.items() if not _NUMBERED_OBJECTIVE.match(header[at])}


def _find_outcomes(goal: Goal, columns: Names, metrics: Names) -> dict[str, int]:
    """Looks for each outcome by its name, and for an objective then by what tuners call it."""
    outcomes = {}
    for index, (name, outcome) in enumerate(goal.outcomes.items()):
        candidates = []
        if outcome.metric:
            candidates += [find(name, metrics), find(column_of(name), columns)]
        is_objective = index < len(goal.objectives)
        if is_objective and goal.several:
            candidates.append(find(str(index), metrics))
        elif is_objective:
            candidates += [find("value", columns), find("value", metrics)]
            if not outcome.metric:
                candidates.append(_sole_metric(columns, metrics))
        place = _first(candidates)
        if place is not None:
            outcomes[name] = place
    return outcomes


def _sole_metric(columns: Names, metrics: Names) -> int | None:
    """Finds a table's only metric, if it has just one. Optuna's user attributes do not count."""
    tracked = [place for place in metrics if not columns[place].lower().startswith("user")]
    return tracked[0] if len(tracked) == 1 else None


def _find_statuses(columns: Names) -> list[int]:
    return [place for place, cell in columns.items() if loosely(cell) in _STATUS]


def _marked(columns: Names, prefix: re.Pattern[str]) -> Names:
    """The columns that have such a prefix, with the names that follow it."""
    marked = {}
    for place, cell in columns.items():
        if name := _after_prefix(cell, prefix):
            marked[place] = name
    return marked


def _after_prefix(cell: str, prefix: re.Pattern[str]) -> str | None:
    match = prefix.fullmatch(cell.strip())
    return match[1] if match else None


def _without(columns: Names, taken: Collection[int]) -> Names:
    return {place: name for place, name in columns.items() if place not in taken}


def _first(places: list[int | None]) -> int | None:
    return next((place for place in places if place is not None), None)


def find(name: str, among: Names) -> int | None:
    """Finds the column with exactly that name or, failing that, with nearly that name."""
    found = [place for place, cell in among.items() if cell == name]
    if not found:
        key = name_key(name)
        found = [place for place, cell in among.items() if name_key(cell) == key]
    if len(found) > 1:
        raise UserError(f"{len(found)} columns are named {name!r}")
    return found[0] if found else None


@cache
def name_key(name: str) -> str:
    """Gives one spelling for the nested names `model/depth` and `model.depth`."""
    return loosely(name.replace("/", "."))
