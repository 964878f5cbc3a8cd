"""Reads a CSV file's rows as parameters and outcomes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError, is_finite
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.space.parameters import Choice, Parameter, count, level
from orchestrator.space.space import Params
from orchestrator.storage.exchange.numbers import NumberReader
from orchestrator.storage.exchange.sheet import loosely, read_sheet
from orchestrator.storage.exchange.table import METRIC, column_of, columns_of, option_text
from orchestrator.trial import Outcome

Row = tuple[str, Params, Outcome | str]  # where it is; its values by axis; or why it is left out

_NO_VALUE = {"", "-", "nan", "na", "n/a", "#n/a", "null", "none", "inf", "-inf", "failed"}
_WORDS = {"true yes on 1": True, "false no off 0": False, "null none": None}
_STATUS = {"done": ("", "done", "ok", "complete"), "failed": ("failed", "fail", "error")}


def _find(name: str, header: list[str], taken: set[str]) -> int | None:
    """The column with exactly that name or, failing that, with nearly that name."""
    exact = [i for i, cell in enumerate(header) if cell == name]
    near = [
        i for i, cell in enumerate(header) if cell not in taken and loosely(cell) == loosely(name)
    ]
    if len(found := exact or near) > 1:
        raise UserError(f"{len(found)} columns are named {name!r}")
    return found[0] if found else None


def _option(choice: Choice, cell: str, number: NumberReader) -> Any:
    """The option that the cell stands for or, if there is none, the cell."""
    for same in (str, str.strip, loosely):
        found = [o for o in choice.options if same(option_text(choice, o)) == same(cell)]
        if len(found) == 1:
            return found[0]
    for option in choice.options:
        if is_finite(option) and number(cell) == option:
            return option
    for words, meaning in _WORDS.items():
        if loosely(cell) in words.split() and any(o is meaning for o in choice.options):
            return meaning
    return cell


def _entry(parameter: Parameter, cell: str, number: NumberReader) -> Any:
    if isinstance(parameter, Choice):
        return _option(parameter, cell, number)
    return cell if (value := number(cell)) is None else value


def _outcome(
    cells: dict[str, str], metrics: dict[str, str], number: NumberReader, goal: Goal
) -> Outcome | str:
    status, lead = loosely(cells["status"]), goal.objectives[0].name
    if status not in _STATUS["done"] + _STATUS["failed"]:
        return f"its status is {cells['status']!r}"
    needed = {name: metrics.get(name, "") for name in goal.outcomes} | {lead: cells["value"]}
    for cell in needed.values():
        if number(cell) is None and cell.strip().lower() not in _NO_VALUE:
            raise UserError(f"the value {cell!r} is not a plain number")
    every = metrics if goal.plain else metrics | needed
    named = {name: float(v or 0) for name in every if is_finite(v := number(every[name]))}
    lacking = [name for name, cell in needed.items() if not is_finite(number(cell))]
    if status in _STATUS["failed"] or lacking:
        what = lacking[0] if lacking and not goal.plain else "value"
        return Outcome(error=cells["error"] or f"it has no {what}", metrics=named)
    return Outcome(None if goal.several else float(number(cells["value"]) or 0), metrics=named)


def read_rows(file: Path, problem: Problem) -> Iterator[Row]:
    space, goal, columns = problem.space, problem.goal, columns_of(problem)
    metric, others = goal.objectives[0].metric, list(goal.outcomes)[1:]
    values = [column_of(metric), METRIC + metric] if metric else []
    values += [] if goal.several else ["value"]
    wanted = {loosely(name) for name in (*columns.values(), *values, *others)}
    sheet = read_sheet(file, lambda cell: loosely(cell) in wanted)
    header, taken = sheet.header, set(columns.values())

    places = {a: i for a, c in columns.items() if (i := _find(c, header, taken)) is not None}
    fixed = {a: level(p, 0) for a, p in space.axes.items() if a not in places and count(p) == 1}
    missing = [columns[a] for a, p in space.axes.items() if a not in places | fixed and not p.when]
    own = {name: _find(name, header, taken) for name in ("status", "error")}
    own["value"] = next((i for v in values if (i := _find(v, header, taken)) is not None), None)
    metrics = {c[len(METRIC) :]: i for i, c in enumerate(header) if c.lower().startswith(METRIC)}
    metrics |= {name: i for name in others if (i := _find(name, header, taken)) is not None}
    missing += [metric if goal.several and metric else "value"] * (own["value"] is None)
    if missing := missing + [name for name in others if name not in metrics]:
        raise UserError(f"it has no column named {', '.join(map(repr, missing[:8]))}")

    plain = _find("value", header, taken) if goal.plain else None
    numeric = [own["value"], *metrics.values()]
    numeric += [i for axis, i in places.items() if not isinstance(space.axes[axis], Choice)]
    cells = (row[i] for row in sheet.rows.values() for i in numeric if i is not None and row[i:])
    number = NumberReader(cells, sheet.separator)
    for line, row in sheet.rows.items():
        if any(cell.strip() for cell in row[len(header) :]):
            raise UserError(f"line {line} has more cells than the header. Is a comma unquoted?")
        row += [""] * len(header)
        try:
            given = {axis: row[i] for axis, i in places.items() if row[i].strip()}
            flat = {axis: _entry(space.axes[axis], cell, number) for axis, cell in given.items()}
            told = {name: "" if i is None else row[i] for name, i in own.items()}
            if not told["value"].strip() and plain is not None:  # it was told as a bare number
                told["value"] = row[plain] if not any(row[i] for i in metrics.values()) else ""
            named = {name: row[i] for name, i in metrics.items()}
            outcome = _outcome(told, named, number, goal) if flat else "it has no parameters"
        except UserError as error:
            raise UserError(f"line {line}: {error}") from None
        yield f"line {line}", fixed | flat, outcome
