"""What a sweep's report says: who won, and each setting's median and spread over its seeds."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.changes import differing
from orchestrator.analysis.progress import Progress
from orchestrator.analysis.report.drawing import as_image, drawn
from orchestrator.analysis.report.history import sweep_figure
from orchestrator.analysis.standings import Contest, contests
from orchestrator.analysis.sweeps import final_row, sweep_table
from orchestrator.analysis.wording import headline, shown
from orchestrator.engine.snapshot import Snapshot
from orchestrator.storage.sweep import Sweep

_CURVES, _FIGURES = 30, 12  # settings in one figure, and figures


def _folder(snapshot: Snapshot) -> Path:
    assert snapshot.folder, "a sweep's studies are on disk"
    return snapshot.folder


def _figures(progress: Progress) -> dict[str, float]:
    last, done = final_row(progress), sum("regret" in row for row in progress.rows)
    if "hypervolume" in last:
        return {"Hypervolume": last["hypervolume"], "Trials on the front": last["front_size"]}
    figures = {"Best value": last["best_value"]} if "best_value" in last else {}
    if "simple_regret" in last:
        figures["Simple regret"] = last["simple_regret"]
        figures["Mean regret"] = last["cumulative_regret"] / max(done, 1)
    if "information_gain" in last:
        figures["Information gain"] = last["information_gain"]
    return figures


def _row(name: str, studies: list[Progress]) -> dict[str, Any]:
    figures = list(filter(None, map(_figures, studies)))
    shared = [key for own in figures[:1] for key in own if all(key in other for other in figures)]
    counts = sorted({len(study.rows) for study in studies})
    return {
        "name": name,
        "folders": [_folder(study.snapshot).name for study in studies],
        "fruitless": len(studies) - len(figures),
        "spread": {key: np.quantile([own[key] for own in figures], [0.5, 0, 1]) for key in shared},
        "trials": f"{counts[0]} to {counts[-1]}" if counts[1:] else counts[0],
    }


def _section(contest: Contest, *, draw: bool) -> dict[str, Any]:
    ranked = {name: contest.settings[name] for name in contest.ranking()}
    rows = [_row(*pair) for pair in ranked.items()]
    figure = partial(sweep_figure, dict(list(ranked.items())[:_CURVES]), contest.measure)
    return {
        "contest": contest,
        "rows": rows,
        "columns": list(dict.fromkeys(key for row in rows for key in row["spread"])),
        "images": list(map(as_image, drawn(figure))) if draw else None,
    }


def _detail(progress: Progress) -> dict[str, Any]:
    snapshot = progress.snapshot
    best = None if snapshot.goal.several else Answer.of(snapshot).trial
    changed = differing(snapshot, best)[0] if best else {}
    return {
        "headline": headline(snapshot),
        "params": [f"{name}={shown(snapshot, name, value)}" for name, value in changed.items()],
        "has_report": (_folder(snapshot) / "report.html").exists(),
    }


def contents(folder: Path) -> dict[str, Any]:
    """The variables of sweep.html."""
    found = contests(sweep := Sweep(folder))
    every = (own for contest in found for studies in contest.settings.values() for own in studies)
    return {
        "sections": [_section(own, draw=place < _FIGURES) for place, own in enumerate(found)],
        "studies": sweep_table(sweep),
        "names": sweep.short_names(),
        "details": {_folder(own.snapshot).name: _detail(own) for own in every},
        "folder": folder,
    }
