"""Reads a table's rows as parameters and outcomes."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from orchestrator.engine.spelling import option_typed_as
from orchestrator.errors import UserError, is_finite
from orchestrator.exchange.columns import Columns
from orchestrator.exchange.numbers import NumberReader, infinity
from orchestrator.exchange.sheet import Sheet, loosely
from orchestrator.exchange.table import columns_of, option_text
from orchestrator.problem import Problem
from orchestrator.space.options import unboxed
from orchestrator.space.parameters import (
    NO_DEFAULT,
    Choice,
    Float,
    Int,
    Parameter,
    as_text,
    count,
)
from orchestrator.space.space import Params
from orchestrator.space.units import QUANTITY
from orchestrator.trial import Outcome

Row = tuple[str, Params, Outcome | str]  # where it is; its values by axis; or why it is left out

_ABSENT = {"", "-", "nan", "na", "n/a", "#n/a", "<na>", "null", "none"}
_WORDS = {"true yes on 1": True, "false no off 0": False, "null none": None}
_DONE = (
    "imported done ok complete completed finished success successful succeeded terminated passed"
)
_FAILED = "failed fail failure error errored crashed timeout"
_UNFINISHED = "pruned stopped killed abandoned running pending waiting scheduled candidate staged"
_UNFINISHED += " cancelled canceled aborted queued paused preempted infeasible"
_NO_ERROR = {*map(loosely, _ABSENT), *_DONE.split(), "no", "false", "no error"}
# Says why there is no result: like `OOM at step 300`, and unlike `USD 12` or `about 12`.
_NOTE = re.compile(r"(?!\s*(?i:about|approx|around|circa|roughly))\s*(#|Err:|([^\W\d]\W*){4})")


def _unspelt(text: str) -> str:
    """The same for Python's `('a',)` and JSON's `["a"]`."""
    return re.sub(r"""[\s'"]|,(?=[)\]])""", "", text).replace("(", "[").replace(")", "]")


def _option(choice: Choice, cell: str, number: NumberReader) -> Any:
    """The option that the cell stands for or, if there is none, the cell."""
    for same in (str, str.strip, loosely):
        found = [o for o in choice.options if same(option_text(choice, o)) == same(cell)]
        if len(found) == 1:
            return found[0]
    if infinity(cell) is not None and infinity(cell) in choice.options:
        return infinity(cell)
    for option in choice.options:
        if is_finite(option) and number(cell) == option:
            return option
        if isinstance(option, dict) and _unspelt(repr(unboxed(option))) == _unspelt(cell):
            return option
    for words, meaning in _WORDS.items():
        if loosely(cell) in words.split() and any(o is meaning for o in choice.options):
            return meaning
    return cell


def _is_absent(cell: str) -> bool:
    return cell.strip().lower() in _ABSENT


def _range_entry(parameter: Float | Int, cell: str, number: NumberReader) -> Any:
    special = parameter.special
    if special is not NO_DEFAULT and cell.strip() == as_text(special):
        return special
    if _is_absent(cell):
        return None if special is None else NO_DEFAULT
    if special is not None and infinity(cell) == special:
        return special
    value = number(cell, whole=isinstance(parameter, Int))
    return cell if value is None else value


def _choice_entry(choice: Choice, cell: str, number: NumberReader) -> Any:
    if cell.strip():
        option = _option(choice, cell, number)
        if option in choice.options or not _is_absent(cell):
            return option
    return None if None in choice.options else NO_DEFAULT  # pandas writes None as nothing


def _entry(parameter: Parameter, cell: str, number: NumberReader) -> Any:
    """NO_DEFAULT where the row has none."""
    if parameter.unit and QUANTITY.fullmatch(cell.strip()):
        return cell
    if isinstance(parameter, Choice):
        return _choice_entry(parameter, cell, number)
    return _range_entry(parameter, cell, number)


def typed(parameter: Parameter, text: str) -> Any:
    """A value as it is typed on a command line."""
    value = _entry(parameter, text, NumberReader([], ","))
    return text if value is NO_DEFAULT else option_typed_as(parameter, value)


def _check_columns(columns: Columns, problem: Problem, header: list[str]) -> None:
    space, names = problem.space, columns_of(problem)
    needed = [
        a for a, p in space.axes.items() if not (p.when or a in space.defaults or count(p) == 1)
    ]
    missing = [
        names[axis] for axis in (needed if columns.params else names) if axis not in columns.params
    ]
    lacking = [name for name in problem.goal.outcomes if name not in columns.outcomes]
    if missing or lacking:
        others = [cell for i, cell in enumerate(header) if i not in columns.params.values()]
        advice = ". A parameter that it lacks needs a default" * bool(missing)
        advice += f". `metric` must name one of {list(columns.metrics) or others!r:.300}" * bool(
            lacking
        )
        raise UserError(
            f"it has no column named {', '.join(map(repr, (missing + lacking)[:8]))}{advice}"
        )


def _check_lengths(sheet: Sheet, columns: Columns) -> None:
    """An unquoted comma makes a cell too many, and that one is blank if the last column is."""
    width = max(place for place, cell in enumerate(sheet.header) if cell.strip()) + 1
    last_is_filled = width - 1 in (*columns.outcomes.values(), *columns.params.values())

    def may_be_split(row: list[str]) -> bool:
        pairs = (f"{a.strip()},{b}" for a, b in pairwise(row))
        return sheet.separator == "," and any(re.fullmatch(r"-?\d+,\d+(\.\d+)?", p) for p in pairs)

    lengths = set(map(len, sheet.rows.values()))
    habit = len(lengths) == 1 and not all(
        map(may_be_split, sheet.rows.values())
    )  # a trailing comma
    for where, row in sheet.rows.items():
        filled = any(cell.strip() for cell in row[len(sheet.header) :])
        unnamed = any(cell.strip() for cell in row[width:])
        padded = len(row) > len(sheet.header) and not last_is_filled
        if filled or ((unnamed or padded) and not habit and may_be_split(row)):
            raise UserError(
                f"{where} has more cells than the header. If a number has a comma, put it in "
                "quotes; if not, delete the extra cell"
            )


class _Reader:
    def __init__(self, sheet: Sheet, columns: Columns, problem: Problem) -> None:
        self.columns, self.space, self.goal = columns, problem.space, problem.goal
        self.rows = {where: row + [""] * len(sheet.header) for where, row in sheet.rows.items()}
        numeric = {*columns.outcomes.values(), *columns.metrics.values()}
        numeric |= {
            i for a, i in columns.params.items() if not isinstance(self.space.axes[a], Choice)
        }
        self.number = NumberReader(
            (r[i] for r in self.rows.values() for i in numeric), sheet.separator
        )
        words = {*_DONE.split(), *_FAILED.split(), *_UNFINISHED.split()}
        self.statuses = [  # a column `state` may hold something else, such as places
            i
            for i in columns.statuses
            if loosely(sheet.header[i]) != "state"
            or any(self._status(r[i]) in words for r in self.rows.values())
        ]
        self.longest = max(map(self._progress, self.rows.values()), default=0)

    @staticmethod
    def _status(cell: str) -> str:
        return loosely(cell.rstrip(" .!").rpartition(".")[2])  # as in TrialState.PRUNED

    def _progress(self, row: list[str]) -> float:
        return (
            0
            if self.columns.progress is None
            else self.number(row[self.columns.progress], whole=True) or 0
        )

    def _is_infeasible(self, row: list[str]) -> bool:
        cells = (row[i].strip() for i in self.columns.breaches)
        each = (c[1:-1].split(",") if c.startswith(("[", "(")) else [c] for c in cells)
        return any(re.match(r"\s*(inf|[0.,]*[1-9])", own) for entries in each for own in entries)

    def params(self, row: list[str]) -> Params:
        axes, places = self.space.axes, self.columns.params.items()
        entries = {axis: _entry(axes[axis], row[i], self.number) for axis, i in places}
        given = {axis: value for axis, value in entries.items() if value is not NO_DEFAULT}
        return {axis: option_typed_as(axes[axis], value) for axis, value in given.items()}

    def outcome(self, row: list[str]) -> Outcome | str:
        columns, goal = self.columns, self.goal
        statuses = [status for i in self.statuses if (status := self._status(row[i]))]
        failed = any(status in _FAILED.split() for status in statuses)
        for status in (status for status in statuses if status not in _DONE.split() and not failed):
            return f"its status is {status!r}"
        if not (failed or goal.limits) and self._is_infeasible(row):
            return "it broke Optuna's constraints"
        cells = {name: row[i] for name, i in columns.outcomes.items()}
        lead, others = (
            goal.objectives[0].name,
            {name: row[i] for name, i in columns.metrics.items()},
        )
        if columns.value is not None and not any(others.values()):  # it was told as a bare number
            cells[lead] = cells[lead].strip() or row[columns.value]
        named = {
            n: self.number(cell) for n, cell in (others if goal.plain else others | cells).items()
        }
        metrics = {name: float(value or 0) for name, value in named.items() if is_finite(value)}
        reason = "" if columns.error is None else row[columns.error]
        if not statuses and loosely(reason) not in _NO_ERROR and self.number(reason) is None:
            failed = True
        for name, cell in cells.items() if not failed else ():
            if not is_finite(value := self.number(cell)):
                if value is None and re.search(r"\d", cell) and not _NOTE.match(cell):
                    raise UserError(f"the value {cell!r} is not a plain number")
                reason = (
                    reason
                    or f"it has no {'value' if goal.plain else name}"
                    + f": {cell}" * bool(cell.strip())
                )
                failed = True
        if failed:
            return Outcome(error=reason or "it failed", metrics=metrics)
        if self._progress(row) < self.longest:
            return "it ended before others did. If such rows count, delete training_iteration"
        return Outcome(
            None if goal.several else float(self.number(cells[lead]) or 0), metrics=metrics
        )


def read_rows(sheet: Sheet, columns: Columns, problem: Problem) -> Iterator[Row]:
    _check_columns(columns, problem, sheet.header)
    if not sheet.rows:
        raise UserError("it holds no result: there is no row below its header")
    _check_lengths(sheet, columns)
    reader = _Reader(sheet, columns, problem)
    for where, row in reader.rows.items():
        try:
            flat = reader.params(row)
            outcome = reader.outcome(row) if flat else "it has no parameters"
        except UserError as error:
            raise UserError(f"{where}: {error}") from None
        yield where, flat, outcome
