"""Finds what a table's columns hold, under the names that tuners and trackers give them."""

import re
from dataclasses import dataclass
from functools import cache

from orchestrator.errors import UserError
from orchestrator.exchange.sheet import loosely
from orchestrator.exchange.table import METRIC, column_of, columns_of
from orchestrator.problem import Problem

# Optuna writes params_x, MLflow params.x, Tune config/x, and scikit-learn param_x.
_PARAM = re.compile(r"(?:params?|parameters?|config)[._:/ ](.+)", re.IGNORECASE | re.DOTALL)
_METRIC = re.compile(
    r"(?:metrics?|summary|values?|objective|user_attrs|userattribute)[._:/ ](.+)",
    re.IGNORECASE | re.DOTALL,
)
_STATUS = "status", "state", "trial status", "trial:context"


@cache
def _key(name: str) -> str:
    """The same for the nested names `model/depth` and `model.depth`."""
    return loosely(name.replace("/", "."))


def _bare(cell: str, prefix: re.Pattern[str]) -> str | None:
    return match[1] if (match := prefix.fullmatch(cell.strip())) else None


def known_names(problem: Problem) -> set[str]:
    names = *columns_of(problem).values(), *problem.space.names, *problem.goal.outcomes
    return {*map(_key, names), "value"}


def is_known(cell: str, names: set[str]) -> bool:
    return any(n and _key(n) in names for n in (cell, _bare(cell, _PARAM), _bare(cell, _METRIC)))


@dataclass(frozen=True)
class Columns:
    """Their places."""

    params: dict[str, int]  # by axis
    outcomes: dict[str, int]  # by the goal's names
    metrics: dict[str, int]  # any that are marked as such
    statuses: list[int]
    error: int | None
    value: int | None  # a bare result, beside named ones
    progress: int | None  # Tune's count of reports
    breaches: list[int]  # Optuna's constraints, which a number above 0 breaks
    strangers: list[str]  # parameters that the space lacks

    @classmethod
    def of(cls, header: list[str], problem: Problem) -> "Columns":
        goal, ours = problem.goal, columns_of(problem)
        others = {i: cell for i, cell in enumerate(header) if cell not in ours.values()}
        marked = {i: name for i, cell in others.items() if (name := _bare(cell, _PARAM))}
        params: dict[str, int] = {}
        for axis, column in ours.items():
            exact = {i: axis for i, cell in enumerate(header) if cell == column}
            place = _first(_find(axis, marked), _find(axis, exact), _find(column, others))
            params |= {} if place is None else {axis: place}
        rest = {i: cell for i, cell in enumerate(header) if i not in params.values()}
        metrics = {i: name for i, cell in rest.items() if (name := _bare(cell, _METRIC))}
        metrics |= {i: cell[len(METRIC) :] for i, cell in rest.items() if cell.startswith(METRIC)}
        tracked = [i for i in metrics if not header[i].lower().startswith("user")]
        value, outcomes = _find("value", rest), dict[str, int]()
        for index, (name, outcome) in enumerate(goal.outcomes.items()):
            found = [_find(name, metrics), _find(column_of(name), rest)] if outcome.metric else []
            if index < len(goal.objectives):
                only = tracked[0] if len(tracked) == 1 and not outcome.metric else None
                found += (
                    [_find(str(index), metrics)]
                    if goal.several
                    else [value, _find("value", metrics), only]
                )
            outcomes |= {} if (place := _first(*found)) is None else {name: place}
        return cls(
            params,
            outcomes,
            {
                name: i
                for i, name in metrics.items()
                if not re.match(r"(?i)(values|objective).\d", header[i])
            },
            [
                i
                for i, cell in rest.items()
                if loosely(cell) in _STATUS and i not in outcomes.values()
            ],
            None if (place := _find("error", rest)) in outcomes.values() else place,
            value if goal.plain else None,
            _find("training_iteration", rest),
            [i for i, cell in rest.items() if cell.startswith("system_attrs_constraints")],
            [name for i, name in marked.items() if i not in params.values()],
        )


def _first(*places: int | None) -> int | None:
    return next((place for place in places if place is not None), None)


def _find(name: str, among: dict[int, str]) -> int | None:
    """The column with exactly that name or, failing that, with nearly that name."""
    exact, key = [i for i, cell in among.items() if cell == name], _key(name)
    if len(found := exact or [i for i, cell in among.items() if _key(cell) == key]) > 1:
        raise UserError(f"{len(found)} columns are named {name!r}")
    return found[0] if found else None
