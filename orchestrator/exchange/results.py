"""Reads a table's rows as parameters and outcomes."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.errors import UserError
from orchestrator.exchange.cells import ABSENT, NO_VALUE, read_value
from orchestrator.exchange.columns import Columns
from orchestrator.exchange.found import Found, LeftOut, Row, sift
from orchestrator.exchange.numbers import NumberReader
from orchestrator.exchange.sheet import Sheet, loosely
from orchestrator.exchange.soundness import check_sheet
from orchestrator.inputs.values import is_finite
from orchestrator.problem import Problem
from orchestrator.space.parameters import Choice
from orchestrator.space.space import Params
from orchestrator.trial import Outcome

# The statuses that tuners, trackers and people write.
_DONE = {"imported", "done", "ok", "complete", "completed", "finished", "terminated", "passed"}
_DONE |= {"success", "successful", "succeeded"}
_FAILED = {"failed", "fail", "failure", "error", "errored", "crashed", "timeout"}
_CUT_SHORT = {"pruned", "stopped", "killed", "abandoned", "cancelled", "canceled", "aborted"}
_NOT_ENDED = {"running", "pending", "waiting", "scheduled", "candidate", "staged", "queued"}
_NOT_ENDED |= {"paused", "preempted"}
_STATUSES = _DONE | _FAILED | _CUT_SHORT | _NOT_ENDED | {"infeasible"}

# What the column `error` holds in a row that has none.
_NO_ERROR = {loosely(text) for text in ABSENT} | _DONE | {"no", "false", "no error"}
# Text that says why there is no result: like `OOM at step 300`, and unlike `USD 12` or `about 12`.
_NOTE = re.compile(r"(?!\s*(?i:about|approx|around|circa|roughly))\s*(#|Err:|([^\W\d]\W*){4})")
_POSITIVE = re.compile(r"\s*(inf|[0.,]*[1-9])")
log = logging.getLogger("addbo")


def from_sheet(sheet: Sheet, problem: Problem) -> Found:
    """Finds a table's results for that problem."""
    directions = list(sheet.directions.values())
    if directions not in ([], [objective.direction for objective in problem.goal.objectives]):
        log.warning("warm_start: that study's direction is %s", ", ".join(directions))
    columns = Columns.of(sheet.header, problem)
    check_sheet(sheet, columns, problem)
    rows = RowReader(sheet, columns, problem).rows()
    found = sift(rows, [*columns.params, *columns.unknown_params], problem.space)
    used = ", ".join(repr(sheet.header[place]) for place in columns.outcomes.values())
    return replace(found, account=f"{found.account}\n  the results are from {used}")


def _status_in(cell: str) -> str:
    """Reads `Done.` as `done`, and `TrialState.PRUNED` as `pruned`."""
    last_word = cell.rstrip(" .!").rpartition(".")[2]
    return loosely(last_word)


class RowReader:
    """Reads each row in the light of the whole table, which shows how it writes numbers."""

    def __init__(self, sheet: Sheet, columns: Columns, problem: Problem) -> None:
        self._columns = columns
        self._axes = problem.space.axes
        self._goal = problem.goal
        padding = [""] * len(sheet.header)  # a row may leave out its last cells
        self._rows = {where: row + padding for where, row in sheet.rows.items()}

        self._read_number = NumberReader(self._numeric_cells(), sheet.separator)
        self._status_places = [
            place for place in columns.statuses if self._holds_statuses(place, sheet.header[place])
        ]
        self._most_reports = max(map(self._reports, self._rows.values()), default=0)

    def rows(self) -> Iterator[Row]:
        for where, row in self._rows.items():
            try:
                flat = self._params(row)
                outcome = self._outcome(row) if flat else LeftOut("it has no parameters")
            except UserError as error:
                raise UserError(f"{where}: {error}") from None
            yield Row(where, flat, outcome)

    def _numeric_cells(self) -> Iterator[str]:
        places = {*self._columns.outcomes.values(), *self._columns.metrics.values()}
        ranges = [axis for axis in self._columns.params if not isinstance(self._axes[axis], Choice)]
        places |= {self._columns.params[axis] for axis in ranges}
        for row in self._rows.values():
            for place in places:
                yield row[place]

    def _holds_statuses(self, place: int, name: str) -> bool:
        """A column named `state` may hold something else, such as the states of a country."""
        if loosely(name) != "state":
            return True
        return any(_status_in(row[place]) in _STATUSES for row in self._rows.values())

    def _params(self, row: list[str]) -> Params:
        flat = {}
        for axis, place in self._columns.params.items():
            value = read_value(self._axes[axis], row[place], self._read_number)
            if value is not NO_VALUE:
                flat[axis] = value
        return flat

    def _outcome(self, row: list[str]) -> Outcome | LeftOut:
        statuses = self._statuses(row)
        is_marked_failed = self._is_marked_failed(statuses)
        if not is_marked_failed:
            left_out = self._ruled_out(row, statuses)
            if left_out:
                return left_out

        results = self._result_cells(row)
        metrics = self._metrics(row, results)
        error = "" if self._columns.error is None else row[self._columns.error]
        if is_marked_failed or (not statuses and self._is_error_message(error)):
            return Outcome(error=error or "it failed", metrics=metrics)
        gaps = self._missing_results(results)
        if gaps:
            return Outcome(error=error or gaps[0], metrics=metrics)

        if self._reports(row) < self._most_reports:
            return LeftOut(
                "it ended before others did. If such rows count, delete training_iteration"
            )
        return Outcome(self._value(results), metrics=metrics)

    def _statuses(self, row: list[str]) -> list[str]:
        statuses = [_status_in(row[place]) for place in self._status_places]
        return [status for status in statuses if status]

    def _is_marked_failed(self, statuses: list[str]) -> bool:
        return not _FAILED.isdisjoint(statuses)

    def _ruled_out(self, row: list[str], statuses: list[str]) -> LeftOut | None:
        """Leaves out a row whose result, by the table's own word, does not count."""
        for status in statuses:
            if status not in _DONE:
                return LeftOut(f"its status is {status!r}")
        if not self._goal.limits and self._breaks_optunas_constraints(row):
            return LeftOut("it broke Optuna's constraints")
        return None

    def _breaks_optunas_constraints(self, row: list[str]) -> bool:
        """A cell holds one constraint's number, or a list of them all."""
        for place in self._columns.breaches:
            cell = row[place].strip()
            entries = cell[1:-1].split(",") if cell.startswith(("[", "(")) else [cell]
            if any(_POSITIVE.match(entry) for entry in entries):
                return True
        return False

    def _result_cells(self, row: list[str]) -> dict[str, str]:
        """Gives the cell of each of the goal's outcomes."""
        columns = self._columns
        cells = {name: row[place] for name, place in columns.outcomes.items()}
        has_metrics = any(row[place] for place in columns.metrics.values())
        if columns.value is not None and not has_metrics:  # it was told as a bare number
            objective = self._goal.objectives[0].name
            cells[objective] = cells[objective].strip() or row[columns.value]
        return cells

    def _metrics(self, row: list[str], results: dict[str, str]) -> dict[str, float]:
        cells = {name: row[place] for name, place in self._columns.metrics.items()}
        if not self._goal.plain:
            cells |= results
        metrics = {}
        for name, cell in cells.items():
            value = self._read_number(cell)
            if is_finite(value):
                metrics[name] = float(value or 0)
        return metrics

    def _is_error_message(self, cell: str) -> bool:
        """A number in the column `error` is a measurement, such as an error rate."""
        return loosely(cell) not in _NO_ERROR and self._read_number(cell) is None

    def _missing_results(self, results: dict[str, str]) -> list[str]:
        """Gives a sentence for each outcome that has no number. A garbled number is an error."""
        sentences = []
        for name, cell in results.items():
            value = self._read_number(cell)
            if is_finite(value):
                continue
            if value is None and re.search(r"\d", cell) and not _NOTE.match(cell):
                raise UserError(f"the value {cell!r} is not a plain number")
            sentence = f"it has no {'value' if self._goal.plain else name}"
            if cell.strip():
                sentence += f": {cell}"
            sentences.append(sentence)
        return sentences

    def _value(self, results: dict[str, str]) -> float | None:
        if self._goal.several:
            return None
        cell = results[self._goal.objectives[0].name]
        return float(self._read_number(cell) or 0)

    def _reports(self, row: list[str]) -> float:
        """How often the trial reported to Tune, which marks a stopped trial in no other way."""
        if self._columns.progress is None:
            return 0
        return self._read_number(row[self._columns.progress], whole=True) or 0
