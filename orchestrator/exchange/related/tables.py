"""Reads a table whose result may have any name, and whose values may lie in any range."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

from orchestrator.errors import UserError
from orchestrator.exchange.columns import Columns, Names, find, metric_columns, other_columns
from orchestrator.exchange.found import LeftOut
from orchestrator.exchange.numbers import is_number
from orchestrator.exchange.related.past import Past, Result
from orchestrator.exchange.results import RowReader
from orchestrator.exchange.sheet import Sheet, loosely
from orchestrator.exchange.soundness import check_lengths
from orchestrator.exchange.table import GAIN, RESERVED, WORKLOAD
from orchestrator.inputs.names import unknown
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal, Objective
from orchestrator.problem.related import is_numbered, named_outcomes
from orchestrator.space.parameters import Choice
from orchestrator.space.space import Space
from orchestrator.trial import Outcome

Places = dict[str, int]  # of columns, by their metrics' names

_ROW_NUMBER = re.compile(r"|#|(trial |run )?(id|index|number|no\.?)|trial|run|unnamed: \d+")
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|avg|median):?")
_UNIT = re.compile(r"(?<=\d)\s*[^\W\d]*[%/]?[^\W\d]*\s*$")


class UnclearResult(UserError):
    """It takes the user to say which column has the result."""

    def __init__(self, candidates: list[str]) -> None:
        super().__init__(f"its result could be any of {', '.join(candidates):.300}")
        self.candidates = candidates


def shares_nothing(names: list[str]) -> UserError:
    return UserError(f"it shares no parameter with this study. It has {', '.join(names):.300}")


def of_sheet(sheet: Sheet, problem: Problem, metric: str) -> Past:
    """`metric` names the column of the result, if the user has."""
    columns = Columns.of(sheet.header, problem)
    if not columns.params:
        raise shares_nothing(columns.unknown_params or sheet.header)
    objectives, others = _result_columns(sheet, columns, problem.goal, metric)
    places = objectives | others
    first = next(iter(places))
    columns = _with_results(columns, places, may_use_value=not metric)
    check_lengths(sheet, columns)

    goal = Goal((Objective(first),), problem.goal.constraints)
    summaries = _summary_rows(sheet, columns, problem.space)
    params = {}
    results = {}
    left_out = defaultdict(list)
    for row in RowReader(sheet, columns, Problem(problem.space, goal)).rows():
        if row.where in summaries:
            left_out["it sums up other rows"].append(row.where)
        elif isinstance(row.outcome, LeftOut):
            left_out[row.outcome.reason].append(row.where)
        else:
            params[row.where] = row.flat
            results[row.where] = _result(row.outcome, first, places)

    unused = _numeric(sheet, other_columns(sheet.header, columns))
    unmatched = [name for place, name in unused.items() if place not in places.values()]
    return Past(
        axes=[*columns.params, *(columns.unknown_params or _unless_marked(unmatched, sheet))],
        params=params,
        results=results,
        objectives={
            name: sheet.directions.get(sheet.header[at]) for name, at in objectives.items()
        },
        left_out=dict(left_out),
    )


def _summary_rows(sheet: Sheet, columns: Columns, space: Space) -> set[str]:
    """Those that begin with a word like `Total`, which no range keeps out here.

    Such a word may be an option too. Then it is one of today's, or other rows have it as well.
    """
    labels = {where: loosely(row[0]) for where, row in sheet.rows.items() if row}
    counts = Counter(labels.values())
    first = next((space.axes[axis] for axis, place in columns.params.items() if place == 0), None)
    options = first.options if isinstance(first, Choice) else ()
    words = {label for label, count in counts.items() if count == 1 and _SUMMARY.fullmatch(label)}
    words -= {loosely(str(option)) for option in options}
    return {where for where, label in labels.items() if label in words}


def _unless_marked(names: list[str], sheet: Sheet) -> list[str]:
    """Where nothing says what a column of numbers holds, it may well be a parameter."""
    unmarked = [
        name for name in names if name in sheet.header and not name.startswith((WORKLOAD, GAIN))
    ]
    return [name for name in unmarked if name not in RESERVED]


def _with_results(columns: Columns, places: Places, *, may_use_value: bool) -> Columns:
    """Only the first result is needed: a row that lacks it has failed."""
    first = next(iter(places))
    taken = places.values()
    return replace(
        columns,
        outcomes={first: places[first]},
        metrics=columns.metrics | places,
        statuses=[place for place in columns.statuses if place not in taken],
        error=None if columns.error in taken else columns.error,
        value=columns.value if may_use_value else None,
    )


def _result(outcome: Outcome, first: str, places: Places) -> Result:
    if outcome.value is None:
        return None
    metrics = {name: outcome.metrics[name] for name in places if name in outcome.metrics}
    return metrics | {first: outcome.value}


def _result_columns(
    sheet: Sheet, columns: Columns, goal: Goal, metric: str
) -> tuple[Places, Places]:
    """The columns that stand for objectives, and the others that have the name of an outcome."""
    available = other_columns(sheet.header, columns)
    marked = metric_columns(sheet.header, columns)
    named = {}
    for name in named_outcomes(goal):
        place = _place_of(name, sheet, marked, available)
        if place is not None:
            named[name] = place

    if metric:
        place = _place_of(metric, sheet, marked, available)
        if place is None:
            raise unknown("column of results", metric, _numeric(sheet, available).values())
        return {available[place]: place}, named
    todays = {
        objective.name: named[objective.name]
        for objective in goal.objectives
        if objective.name in named
    }
    if todays:
        return todays, named
    spare = {place: name for place, name in available.items() if place not in named.values()}
    candidates = _candidates(sheet, _numeric(sheet, spare), marked)
    return _own_objectives(sheet, candidates, goal, has_others=bool(named)), named


def _place_of(name: str, sheet: Sheet, marked: Names, available: Names) -> int | None:
    as_written = {place: sheet.header[place] for place in available}
    for among in (marked, as_written):
        place = find(name, among)
        if place is not None:
            return place
    return None


def _candidates(sheet: Sheet, numeric: Names, marked: Names) -> Names:
    """The columns that the table most plainly offers as its result."""
    headers = {place: sheet.header[place] for place in numeric}
    declared = [place for place, cell in headers.items() if cell in sheet.directions]
    values = [place for place, name in numeric.items() if loosely(name) == "value"]
    tracked = [
        place
        for place, cell in headers.items()
        if place in marked and not cell.lower().startswith("user")  # Optuna's attributes
    ]
    return {place: numeric[place] for place in declared or values or tracked or numeric}


def _own_objectives(sheet: Sheet, candidates: Names, goal: Goal, *, has_others: bool) -> Places:
    if not candidates and not has_others:
        raise UserError("it holds no result: no column beside the parameters has numbers")
    are_declared = all(sheet.header[place] in sheet.directions for place in candidates)
    go_by_order = goal.several and all(map(is_numbered, candidates.values()))
    if len(candidates) > 1 and not (are_declared or go_by_order):
        raise UnclearResult(list(candidates.values()))
    return {name: place for place, name in candidates.items()}


def _numeric(sheet: Sheet, columns: Names) -> Names:
    """Those that hold a number, with or without a unit, and do not just count the rows."""
    numeric = {}
    for place, name in columns.items():
        if _ROW_NUMBER.fullmatch(loosely(name)):
            continue
        cells = (row[place] for row in sheet.rows.values() if place < len(row))
        if any(is_number(_UNIT.sub("", cell)) for cell in cells):
            numeric[place] = name
    return numeric
