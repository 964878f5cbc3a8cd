"""A sweep's studies side by side."""

from typing import Any

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.progress import Progress, state_of, sweep_progress
from orchestrator.storage.sweep import Sweep

_RESULTS = "best_value", "simple_regret", "hypervolume", "front_size", "n_feasible"


def final_row(progress: Progress) -> dict[str, float]:
    """The last row, whose `best_value` is that of the study's answer."""
    row = dict(progress.rows[-1]) if progress.rows else {}
    row.pop("best_value", None)
    best = None if progress.goal.several else Answer.of(progress.snapshot).trial
    if best and best.value is not None:
        row["best_value"] = best.value
    return row


def sweep_table(sweep: Sweep) -> list[dict[str, Any]]:
    """A row for each study: its swept values, its state and its result."""
    table, followed = [], sweep_progress(sweep)
    for name, label in sweep.labels().items():
        row: dict[str, Any] = {"study": name, **label, "state": "unreadable"}
        if progress := followed.get(name):
            last = final_row(progress)
            row |= {"state": state_of(progress.snapshot), "trials": len(progress.rows)}
            row |= {key: last[key] for key in _RESULTS if key in last}
        table.append(row)
    return table
