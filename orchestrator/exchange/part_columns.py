"""Reads a table that has a column of results for each workload."""

from dataclasses import replace

from orchestrator.errors import UserError
from orchestrator.exchange.columns import Columns, find
from orchestrator.exchange.found import Found, LeftOut, sift
from orchestrator.exchange.results import RowReader
from orchestrator.exchange.sheet import Sheet
from orchestrator.exchange.soundness import check_sheet
from orchestrator.exchange.table import WORKLOAD, workload_column
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.problem.parts import workloads_of
from orchestrator.problem.results import judge
from orchestrator.trial import Outcome

Places = dict[str, dict[str, int]]  # in the header, by workload and by outcome


def parts_from_sheet(sheet: Sheet, problem: Problem) -> Found:
    """As `from_sheet`, for a problem with workloads."""
    columns = Columns.of(sheet.header, problem)
    places = _places(sheet.header, columns, problem.goal.measured)
    of_one_workload = next(iter(places.values()))
    check_sheet(sheet, replace(columns, outcomes=of_one_workload), problem)
    every = {sheet.header[place]: place for own in places.values() for place in own.values()}
    columns = replace(columns, outcomes=every, metrics={}, value=None)
    rows = _PartReader(sheet, columns, problem, places).rows()
    return sift(rows, [*columns.params, *columns.unknown_params], problem.space)


def _places(header: list[str], columns: Columns, goal: Goal) -> Places:
    """A column is named as in an export or, for a single outcome, just like its workload."""
    free = {at: cell for at, cell in enumerate(header) if at not in columns.params.values()}
    exact = {cell.strip(): place for place, cell in free.items()}
    names = workloads_of(goal).names
    places = {}
    for name in names:
        found = {metric: exact.get(workload_column(goal, name, metric)) for metric in goal.outcomes}
        if len(found) == 1 and None in found.values():
            found = dict.fromkeys(found, _nearly(name, free))
        if None not in found.values():
            places[name] = {metric: int(place or 0) for metric, place in found.items()}
    if not places:
        wanted = " and ".join(repr(workload_column(goal, names[0], m)) for m in goal.outcomes)
        raise UserError(
            f"it has no results by workload, which take columns like {wanted}. "
            "Give it as `related` instead"
        )
    return places


def _nearly(name: str, free: dict[int, str]) -> int | None:
    place = find(WORKLOAD + name, free)
    return find(name, free) if place is None else place


class _PartReader(RowReader):
    def __init__(self, sheet: Sheet, columns: Columns, problem: Problem, places: Places) -> None:
        super().__init__(sheet, columns, problem)
        self._places = places

    def _outcome(self, row: list[str]) -> Outcome | LeftOut:
        """A blank cell is a workload that was not run, and any other without a number a failure."""
        statuses = [status for status in self._statuses(row) if status != "stopped"]
        if self._is_marked_failed(statuses):
            error = "" if self._columns.error is None else row[self._columns.error]
            return Outcome(error=error or "it failed")
        if left_out := self._ruled_out(row, statuses):
            return left_out
        parts = {}
        for name, places in self._places.items():
            cells = {metric: row[place] for metric, place in places.items()}
            if any(cell.strip() for cell in cells.values()):
                parts[name] = self._part(cells)
        return Outcome(parts=parts) if parts else LeftOut("it has no result for any workload")

    def _part(self, cells: dict[str, str]) -> Outcome:
        if gaps := self._missing_results(cells):
            return Outcome(error=gaps[0])
        numbers = {metric: float(self._read_number(cell) or 0) for metric, cell in cells.items()}
        result = numbers if len(numbers) > 1 else next(iter(numbers.values()))
        return judge(self._goal, result, is_import=True)
