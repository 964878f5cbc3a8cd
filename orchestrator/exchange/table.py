"""A study's trials as a table, and that table as CSV."""

import csv
import io
import json
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any, TextIO

from orchestrator.engine.snapshot import Snapshot
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.space.options import unboxed
from orchestrator.space.parameters import Choice, as_text
from orchestrator.storage.sweep import Sweep
from orchestrator.trial import Trial

METRIC, PARAM, SETTING, ATTRIBUTE = "metric:", "param:", "setting:", "attribute:"
OWN_COLUMNS = ("id", "status", "value", "error", "partition_id", "started", "seconds", "study")
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def column_of(axis: str, taken: Collection[str] = ()) -> str:
    """A parameter's column has its name, unless that could be taken for another column."""
    folded = axis.strip().casefold()
    clash = folded in (*OWN_COLUMNS, *taken) or folded.startswith(
        (METRIC, PARAM, SETTING, ATTRIBUTE, "curve:", "trial:")
    )
    return PARAM + axis if clash else axis


def _verdicts(goal: Goal) -> list[str]:
    return ["feasible"] * bool(goal.limits) + ["pareto"] * goal.several


def columns_of(problem: Problem) -> dict[str, str]:
    return {axis: column_of(axis, _verdicts(problem.goal)) for axis in problem.space.names}


def option_text(choice: Choice, option: Any) -> str:
    """A string is quoted where it would be blank or read as another option: "1" beside 1."""
    text = as_text(option)
    twins = sum(text in (as_text(other), json.dumps(other)) for other in choice.options)
    return json.dumps(option) if twins > 1 or not text.strip() else text


def rows(snapshot: Snapshot, *, as_cells: bool = False) -> list[dict[str, Any]]:
    """One mapping for each trial, all with the same keys."""
    space, trials = snapshot.space, snapshot.trials
    metrics = list(dict.fromkeys(name for trial in trials for name in trial.metrics))
    columns, front = columns_of(snapshot.problem), {trial.id for trial in snapshot.ranking.front()}
    attributes = list(dict.fromkeys(name for trial in trials for name in trial.attributes))
    gone = (
        axis for old in snapshot.problem.earlier for axis in old.names if axis not in space.axes
    )
    columns |= {axis: column_of(axis, _verdicts(snapshot.goal)) for axis in gone}
    table, curves, checked = [], snapshot.curves, any(trial.check for trial in trials)
    has_contexts = any(map(_context, trials))
    for trial in trials:
        flat = snapshot.problem.view(trial) | trial.flat
        for axis, value in flat.items():
            flat[axis] = unboxed(value)
            if as_cells and (typed := snapshot.spelling.text(axis, value)):
                flat[axis] = typed
            elif as_cells and isinstance(parameter := space.axes.get(axis), Choice):
                text = option_text(parameter, value)
                flat[axis] = value if type(value) in (int, float) else text
        started = datetime.fromtimestamp(trial.started or 0, UTC)
        verdicts = {"feasible": trial.feasible, "pareto": trial.id in front}
        table.append(
            {"id": trial.id, "status": trial.status, "value": trial.value}
            | {column: flat.get(axis) for axis, column in columns.items()}
            | {METRIC + name: trial.metrics.get(name) for name in metrics}
            | {
                ATTRIBUTE + name: _attribute(trial.attributes.get(name), as_cells)
                for name in attributes
            }
            | ({"curve:steps": curves.of(trial.id).last_step} if curves.by_trial else {})
            | {name: verdicts[name] for name in _verdicts(snapshot.goal)}
            | ({"trial:check": trial.check} if checked else {})
            | ({"trial:context": _context(trial)} if has_contexts else {})
            | {"error": trial.error, "partition_id": trial.partition_id}
            | {"started": started.isoformat(timespec="milliseconds")}
            | {"seconds": trial.finished and round(trial.finished - started.timestamp(), 3)}
        )
    return table


def _context(trial: Trial) -> str | None:
    """None for a result of today's objective that was measured here."""
    return "outdated" if trial.outdated else "imported" if trial.imported else None


def _attribute(value: Any, as_cell: bool) -> Any:
    return json.dumps(value) if as_cell and not isinstance(value, str | None) else value


def as_cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA)
    return f"'{value}" if risky else value


def from_cell(cell: str) -> str:
    return cell[1:] if as_cell(cell[1:]) == cell != "" else cell


def write_csv(
    snapshots: Sequence[Snapshot], stream: TextIO, sweep: Sweep | None = None, *, raw: bool = False
) -> None:
    """A sweep's studies share one table, with columns that name each row's and its settings."""
    header, table = ["id", "status", "value"], []
    labels = sweep.labels() if sweep else {}
    for snapshot in snapshots:
        header += columns_of(snapshot.problem).values()
        label = {}
        if sweep and snapshot.folder:
            name = snapshot.folder.name
            label = {"study": name} | {SETTING + key: v for key, v in labels[name].items()}
        table += [row | label for row in rows(snapshot, as_cells=True)]
    header = list(dict.fromkeys([*header, *(key for row in table for key in row)]))
    lines: list[list[Any]] = [header, *([row.get(key) for key in header] for row in table)]
    csv.writer(text := io.StringIO()).writerows(own if raw else map(as_cell, own) for own in lines)
    stream.write(text.getvalue().encode(errors="replace").decode())  # JSON allows half an emoji
