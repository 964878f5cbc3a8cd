"""Writes the table of trials as CSV that a spreadsheet can open safely."""

import csv
import io
from collections.abc import Sequence
from typing import Any, TextIO

from orchestrator.engine.snapshot import Snapshot
from orchestrator.exchange.table import SETTING, columns_of, rows
from orchestrator.storage.sweep import Sweep

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def as_cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def from_cell(cell: str) -> str:
    """Removes an apostrophe that `as_cell` would have added."""
    rest = cell[1:]
    return rest if as_cell(rest) == cell else cell


def write_csv(
    snapshots: Sequence[Snapshot], stream: TextIO, sweep: Sweep | None = None, *, raw: bool = False
) -> None:
    """A sweep's studies share one table. `raw` leaves out the apostrophes."""
    labels = _labels(sweep) if sweep else {}
    leading = ["id", "status", "value"]
    table = []
    for snapshot in snapshots:
        leading += columns_of(snapshot.problem).values()
        label = labels[snapshot.folder.name] if sweep and snapshot.folder else {}
        table += [row | label for row in rows(snapshot, as_cells=True)]

    columns = dict.fromkeys(leading)
    for row in table:
        columns |= dict.fromkeys(row)
    lines: list[list[Any]] = [list(columns)]
    for row in table:
        lines.append([row.get(column) for column in columns])
    stream.write(_as_csv(lines, raw=raw))


def _labels(sweep: Sweep) -> dict[str, dict[str, Any]]:
    """Gives each study of a sweep the columns that name it and its swept settings."""
    labels = {}
    for name, swept in sweep.labels().items():
        settings = {SETTING + key: value for key, value in swept.items()}
        labels[name] = {"study": name} | settings
    return labels


def _as_csv(lines: list[list[Any]], *, raw: bool) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    for line in lines:
        writer.writerow(line if raw else map(as_cell, line))
    return text.getvalue().encode(errors="replace").decode()  # JSON allows half an emoji
