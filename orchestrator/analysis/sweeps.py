"""A sweep's studies side by side, with hypervolumes that compare."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.progress import Progress, Row, shared_reference
from orchestrator.analysis.relations import Verdict, relations
from orchestrator.analysis.state import StudyState, state_of
from orchestrator.engine.engine import snapshot_of
from orchestrator.errors import UserError
from orchestrator.storage.store import Store
from orchestrator.storage.sweep import Sweep

_RESULTS = "best_value", "simple_regret", "hypervolume", "front_size", "n_feasible"


def sweep_progress(sweep: Sweep) -> dict[str, Progress]:
    """Follows each study that can be read. Those with the same objectives share a reference."""
    studies = {}
    for name in sweep.studies:
        with suppress(UserError):
            studies[name] = Progress(snapshot_of(sweep.folder / name))
    for group in _by_objectives(studies.values()):
        reference = shared_reference(group)
        for progress in group:
            progress.measure(reference)
    return studies


def final_row(progress: Progress) -> Row:
    """Gives the last row, with the value of the study's answer as its `best_value`."""
    row = dict(progress.rows[-1]) if progress.rows else {}
    row.pop("best_value", None)
    if not progress.goal.several:
        best = Answer.of(progress.snapshot).trial
        if best and best.value is not None:
            row["best_value"] = best.value
    return row


def sweep_table(sweep: Sweep) -> list[dict[str, Any]]:
    """Gives a row for each study: its swept values, its state and its result."""
    studies = sweep_progress(sweep)
    table = []
    for name, swept in sweep.labels().items():
        row: dict[str, Any] = {"study": name, **swept, "state": StudyState.UNREADABLE}
        if progress := studies.get(name):
            last = final_row(progress)
            row["state"] = state_of(progress.snapshot)
            row["trials"] = len(progress.rows)
            row |= {key: last[key] for key in _RESULTS if key in last}
            if verdicts := [relation.verdict for relation in relations(progress.snapshot)]:
                agreeing = verdicts.count(Verdict.AGREES) + verdicts.count(Verdict.PARTLY)
                row["sources_agreeing"] = f"{agreeing} of {len(verdicts)}"
        table.append(row)
    return table


def fix_references(studies: Iterable[Progress]) -> None:
    """Stores one reference point for good in studies that belong together, once they have one."""
    for group in _by_objectives(studies):
        reference = shared_reference(group)
        if not np.isfinite(reference).all():  # there is no feasible result yet
            continue
        for progress in group:
            store = Store(progress.snapshot.folder)
            if not store.metadata.hypervolume_reference:
                store.update(hypervolume_reference=reference.tolist())


def fix_sweep_references(folder: Path) -> None:
    """Makes each study, opened alone, have the hypervolume that the sweep's table gives it."""
    fix_references(sweep_progress(Sweep(folder)).values())


def _by_objectives(studies: Iterable[Progress]) -> list[list[Progress]]:
    """Groups the studies that have several objectives by what those are."""
    groups = defaultdict(list)
    for progress in studies:
        if progress.goal.several:
            groups[progress.goal.objectives].append(progress)
    return list(groups.values())
