"""What a sweep's report says: who won, and each setting's median and spread over its seeds."""

from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.changes import differing
from orchestrator.analysis.progress import Progress
from orchestrator.analysis.report.drawing import Image, images
from orchestrator.analysis.report.sweep_figure import sweep_figure
from orchestrator.analysis.standings import Contest, contests
from orchestrator.analysis.sweeps import final_row, sweep_table
from orchestrator.analysis.wording import headline, shown
from orchestrator.engine.snapshot import Snapshot
from orchestrator.storage.sweep import Sweep

_MAX_CURVES = 30  # settings in one figure
_MAX_FIGURES = 12


@dataclass(frozen=True)
class _Spread:
    median: float
    least: float
    greatest: float


@dataclass(frozen=True, kw_only=True)
class _Row:
    """A setting, over its seeds."""

    name: str
    folders: list[str]
    fruitless: int  # how many seeds have no result
    spreads: dict[str, _Spread]  # by the column's heading
    trials: str


@dataclass(frozen=True, kw_only=True)
class _Section:
    contest: Contest
    rows: list[_Row]  # the best first
    columns: list[str]
    images: dict[str, Image] | None


@dataclass(frozen=True, kw_only=True)
class _Details:
    headline: str
    params: list[str]  # the winner's changes from the defaults
    has_report: bool


def contents(folder: Path) -> dict[str, Any]:
    """Gives the variables of sweep.html."""
    sweep = Sweep(folder)
    sections: list[_Section] = []
    details = {}
    for contest in contests(sweep):
        sections.append(_section(contest, draw=len(sections) < _MAX_FIGURES))
        for study in chain.from_iterable(contest.settings.values()):
            details[_folder(study.snapshot).name] = _details(study.snapshot)
    return {
        "sections": sections,
        "studies": sweep_table(sweep),
        "names": sweep.short_names(),
        "details": details,
        "folder": folder,
    }


def _section(contest: Contest, *, draw: bool) -> _Section:
    ranked = {name: contest.settings[name] for name in contest.ranking()}
    rows = [_row(name, studies) for name, studies in ranked.items()]
    columns = list(dict.fromkeys(heading for row in rows for heading in row.spreads))
    best = dict(islice(ranked.items(), _MAX_CURVES))
    drawn = images(partial(sweep_figure, best, contest.measure)) if draw else None
    return _Section(contest=contest, rows=rows, columns=columns, images=drawn)


def _row(name: str, studies: list[Progress]) -> _Row:
    results = list(filter(None, map(_results, studies)))
    counts = [len(study.rows) for study in studies]
    fewest, most = min(counts), max(counts)
    return _Row(
        name=name,
        folders=[_folder(study.snapshot).name for study in studies],
        fruitless=len(studies) - len(results),
        spreads=_spreads(results),
        trials=str(most) if fewest == most else f"{fewest} to {most}",
    )


def _spreads(results: list[dict[str, float]]) -> dict[str, _Spread]:
    """Covers the columns that every seed has."""
    if not results:
        return {}
    spreads = {}
    for heading in results[0]:
        values = [result[heading] for result in results if heading in result]
        if len(values) == len(results):
            spreads[heading] = _Spread(*np.quantile(values, [0.5, 0, 1]))
    return spreads


def _results(progress: Progress) -> dict[str, float]:
    """Gives one study's numbers, by the column's heading."""
    last = final_row(progress)
    if "hypervolume" in last:
        return {"Hypervolume": last["hypervolume"], "Trials on the front": last["front_size"]}
    results = {}
    if "best_value" in last:
        results["Best value"] = last["best_value"]
    if "simple_regret" in last:
        counted = sum("regret" in row for row in progress.rows)
        results["Simple regret"] = last["simple_regret"]
        results["Mean regret"] = last["cumulative_regret"] / max(counted, 1)
    if "information_gain" in last:
        results["Information gain"] = last["information_gain"]
    return results


def _details(snapshot: Snapshot) -> _Details:
    best = None if snapshot.goal.several else Answer.of(snapshot).trial
    changed = differing(snapshot, best).changed if best else {}
    return _Details(
        headline=headline(snapshot),
        params=[f"{axis}={shown(snapshot, axis, value)}" for axis, value in changed.items()],
        has_report=(_folder(snapshot) / "report.html").exists(),
    )


def _folder(snapshot: Snapshot) -> Path:
    assert snapshot.folder, "a sweep's studies are on disk"
    return snapshot.folder
