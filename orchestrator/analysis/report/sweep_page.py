"""What a sweep's report says: each setting's median and spread over its seeds."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.analysis.progress import Progress, sweep_progress, sweep_table
from orchestrator.analysis.report.drawing import as_image, styled
from orchestrator.analysis.report.history import sweep_figure
from orchestrator.storage.sweep import Sweep

_CURVES = 30  # settings in one figure


def _figures(progress: Progress) -> dict[str, float]:
    last, done = progress.rows[-1], sum("regret" in row for row in progress.rows)
    if "hypervolume" in last:
        return {"Hypervolume": last["hypervolume"], "Trials on the front": last["front_size"]}
    figures = {"Best value": last["best_value"]}
    if "simple_regret" in last:
        figures["Simple regret"] = last["simple_regret"]
        figures["Mean regret"] = last["cumulative_regret"] / max(done, 1)
    if "information_gain" in last:
        figures["Information gain"] = last["information_gain"]
    return figures


def contents(folder: Path) -> dict[str, Any]:
    """The variables of sweep.html."""
    sweep, settings = Sweep(folder), defaultdict(list)
    labels = sweep.labels()
    for study, progress in sweep_progress(sweep).items():
        values = labels[study]
        name = " ".join(f"{key}={value}" for key, value in values.items() if key != "seed")
        if progress.rows and {"best_value", "hypervolume"} & set(progress.rows[-1]):
            settings[name or "all"].append(progress)
    rows = []
    for name, studies in settings.items():
        figures = list(map(_figures, studies))
        shared = [key for key in figures[0] if all(key in own for own in figures)]
        spread = {key: np.quantile([own[key] for own in figures], [0.5, 0, 1]) for key in shared}
        counts = sorted({len(study.rows) for study in studies})
        trials = f"{counts[0]} to {counts[-1]}" if counts[1:] else counts[0]
        rows.append((name, len(studies), spread, trials))
    key = "simple_regret" if all("Simple regret" in row[2] for row in rows) else "best_value"
    key = "hypervolume" if any("Hypervolume" in row[2] for row in rows) else key
    with styled():
        image = rows and as_image(sweep_figure(dict(list(settings.items())[:_CURVES]), key))
    columns = list(dict.fromkeys(key for row in rows for key in row[2]))
    return {"settings": rows, "columns": columns, "image": image, "studies": sweep_table(sweep)}
