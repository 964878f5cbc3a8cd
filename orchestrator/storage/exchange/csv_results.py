"""Reads a CSV file's rows as parameters and outcomes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from orchestrator.errors import UserError, is_finite
from orchestrator.space.parameters import Choice, Parameter, count, level
from orchestrator.space.space import Params, Space
from orchestrator.storage.exchange.numbers import NumberReader
from orchestrator.storage.exchange.sheet import loosely, read_sheet
from orchestrator.storage.exchange.table import METRIC, column_of, option_text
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


def _outcome(cells: dict[str, str], metrics: dict[str, str], number: NumberReader) -> Outcome | str:
    status, value = loosely(cells["status"]), number(cells["value"])
    if status not in _STATUS["done"] + _STATUS["failed"]:
        return f"its status is {cells['status']!r}"
    if value is None and cells["value"].strip().lower() not in _NO_VALUE:
        raise UserError(f"the value {cells['value']!r} is not a plain number")
    named = {name: float(v or 0) for name in metrics if is_finite(v := number(metrics[name]))}
    if status in _STATUS["failed"] or value is None or not is_finite(value):
        return Outcome(error=cells["error"] or "it has no value", metrics=named)
    return Outcome(float(value), metrics=named)


def read_rows(file: Path, space: Space, metric: str | None) -> Iterator[Row]:
    columns = {axis: column_of(axis) for axis in space.names}
    values = [column_of(metric), METRIC + metric, "value"] if metric else ["value"]
    wanted = {loosely(name) for name in (*columns.values(), *values)}
    sheet = read_sheet(file, lambda cell: loosely(cell) in wanted)
    header, taken = sheet.header, set(columns.values())

    places = {a: i for a, c in columns.items() if (i := _find(c, header, taken)) is not None}
    fixed = {a: level(p, 0) for a, p in space.axes.items() if a not in places and count(p) == 1}
    missing = [columns[a] for a, p in space.axes.items() if a not in places | fixed and not p.when]
    own = {name: _find(name, header, taken) for name in ("status", "error")}
    own["value"] = next((i for v in values if (i := _find(v, header, taken)) is not None), None)
    if missing := missing + ["value"] * (own["value"] is None):
        raise UserError(f"it has no column named {', '.join(map(repr, missing[:8]))}")
    metrics = {c[len(METRIC) :]: i for i, c in enumerate(header) if c.lower().startswith(METRIC)}

    plain = _find("value", header, taken)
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
            outcome = _outcome(told, named, number) if flat else "it has no parameters"
        except UserError as error:
            raise UserError(f"line {line}: {error}") from None
        yield f"line {line}", fixed | flat, outcome
