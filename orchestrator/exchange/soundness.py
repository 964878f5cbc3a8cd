"""Refuses a table that lacks a column, or whose cells may have slipped into the wrong ones."""

import re
from itertools import pairwise

from orchestrator.errors import UserError
from orchestrator.exchange.columns import Columns
from orchestrator.exchange.sheet import Sheet
from orchestrator.exchange.table import columns_of
from orchestrator.problem import Problem
from orchestrator.space.parameters import count
from orchestrator.space.space import Space

_NUMBER_WITH_COMMA = re.compile(r"-?\d+,\d+(\.\d+)?")
_MAX_NAMED = 8  # missing columns in a message


def check_sheet(sheet: Sheet, columns: Columns, problem: Problem) -> None:
    _check_columns(sheet.header, columns, problem)
    if not sheet.rows:
        raise UserError("it holds no result: there is no row below its header")
    check_lengths(sheet, columns)


def _required_axes(space: Space) -> list[str]:
    """Lists the axes for which no value can be assumed."""
    return [
        axis
        for axis, parameter in space.axes.items()
        if not (parameter.when or axis in space.defaults or count(parameter) == 1)
    ]


def _check_columns(header: list[str], columns: Columns, problem: Problem) -> None:
    names = columns_of(problem)
    required = _required_axes(problem.space) if columns.params else list(names)
    missing_params = [names[axis] for axis in required if axis not in columns.params]
    missing_outcomes = [
        name for name in problem.goal.measured.outcomes if name not in columns.outcomes
    ]
    missing = missing_params + missing_outcomes
    if not missing:
        return
    sentences = [f"it has no column named {', '.join(map(repr, missing[:_MAX_NAMED]))}"]
    if missing_params:
        sentences.append("A parameter that it lacks needs a default")
    if missing_outcomes:
        sentences.append(f"`metric` must name one of {_possible_metrics(header, columns)!r:.300}")
    raise UserError(". ".join(sentences))


def _possible_metrics(header: list[str], columns: Columns) -> list[str]:
    if columns.metrics:
        return list(columns.metrics)
    return [cell for place, cell in enumerate(header) if place not in columns.params.values()]


def check_lengths(sheet: Sheet, columns: Columns) -> None:
    """An unquoted comma in a number makes a cell too many.

    If the row's last cell was blank, the extra one is blank too, and looks like a trailing comma.
    """
    width = len(sheet.header)
    last_named = max(place for place, cell in enumerate(sheet.header) if cell.strip())
    last_may_be_blank = last_named not in [*columns.outcomes.values(), *columns.params.values()]
    may_have_splits = sheet.separator == "," and not _has_regular_rows(sheet)

    for where, row in sheet.rows.items():
        fills_unnamed_column = _has_text(row[last_named + 1 :])
        has_blank_extra = len(row) > width and last_may_be_blank
        is_suspect = may_have_splits and (fills_unnamed_column or has_blank_extra)
        if _has_text(row[width:]) or (is_suspect and _may_hold_split_number(row)):
            raise UserError(
                f"{where} has more cells than the header. If a number has a comma, put it in "
                "quotes; if not, delete the extra cell"
            )


def _has_regular_rows(sheet: Sheet) -> bool:
    """Whether all rows have one length, which is not because each has a split number."""
    rows = sheet.rows.values()
    lengths = {len(row) for row in rows}
    return len(lengths) == 1 and not all(_may_hold_split_number(row) for row in rows)


def _may_hold_split_number(row: list[str]) -> bool:
    rejoined = (f"{left.strip()},{right}" for left, right in pairwise(row))
    return any(_NUMBER_WITH_COMMA.fullmatch(text) for text in rejoined)


def _has_text(cells: list[str]) -> bool:
    return any(cell.strip() for cell in cells)
