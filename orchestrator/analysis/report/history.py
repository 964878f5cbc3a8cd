"""Figures of what happened."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.progress import Progress
from orchestrator.analysis.report.drawing import BLUE, GREY, ORANGE, RED, canvas, label, plain_log
from orchestrator.problem.goal import Objective
from orchestrator.trial import Owner, Status

_CURVES, _POINTS = 300, 200  # that are drawn, at most; and of each
_NAMED = 40  # rows of a figure that can carry a label each


def _series(progress: Progress, key: str) -> np.ndarray:
    return np.array([row.get(key, np.nan) for row in progress.rows])


def _regret_scale(axes: Any, regret: np.ndarray) -> None:
    if (regret > 0).any():
        axes.set_yscale("log")
        plain_log(axes.yaxis)


def _leave_out_the_worst(axes: Any, values: np.ndarray, objective: Objective) -> None:
    """A few dreadful values should not flatten the others."""
    if (~np.isnan(values)).any():
        losses = objective.loss(values)
        least, usual = np.nanquantile(losses, [0, 0.9], method="higher")
        if np.nanmax(losses) - least > 3 * (usual - least) > 0:
            axes.set_ylim(sorted(objective.value(least + (usual - least) * np.array([-0.1, 2]))))
            axes.set_title("The worst values are off the scale", loc="left", fontsize=8)


def _hypervolume_figure(progress: Progress) -> Figure:
    figure, (axes,) = canvas()
    axes.plot(_series(progress, "hypervolume"), color=BLUE, drawstyle="steps-post")
    axes.set(xlabel="trials finished", ylabel="hypervolume")
    return figure


def progress_figure(progress: Progress) -> Figure:
    if progress.goal.several:
        return _hypervolume_figure(progress)
    regret, values = _series(progress, "simple_regret"), _series(progress, "value")
    known, (objective,) = not np.isnan(regret).all(), progress.goal.objectives
    figure, (left, *right) = canvas(1, 1 + known)
    broken = _series(progress, "feasible") == 0
    kept = np.where(broken, np.nan, values)
    left.plot(kept, ".", color=GREY, markersize=4, label="each trial", rasterized=True)
    if broken.any():
        left.plot(np.where(broken, values, np.nan), "x", color=RED, ms=4, label="infeasible")
    left.plot(_series(progress, "best_value"), color=BLUE, drawstyle="steps-post", label="best")
    left.set(xlabel="trials finished", ylabel=label(objective.name))
    _leave_out_the_worst(left, values, objective)
    left.legend()
    for axes in right:
        mean = _series(progress, "cumulative_regret") / np.cumsum(~np.isnan(kept)).clip(1)
        axes.plot(mean, color=ORANGE, label="mean regret")
        axes.plot(regret, color=BLUE, drawstyle="steps-post", label="simple regret")
        axes.set(xlabel="trials finished")
        _regret_scale(axes, regret)
        axes.legend()
    return figure


def curves_figure(progress: Progress) -> Figure:
    """The latest trials' curves, and the best one's."""
    snapshot, (figure, (axes,)) = progress.snapshot, canvas(height=3.6)
    curves, best, drawn = snapshot.curves, Answer.of(snapshot).trial, set()
    shown = [trial for trial in snapshot.trials if trial.id in curves.by_trial]
    shown = [trial for trial in shown if not trial.outdated][-_CURVES:]
    best = None if snapshot.goal.several else best
    for trial in [*shown, *filter(None, [best])]:
        kind = (
            "best"
            if trial is best
            else "stopped"
            if trial.status == Status.STOPPED
            else "other trials"
        )
        colour = {"best": BLUE, "stopped": ORANGE}.get(kind, GREY)
        steps, values = (own[:: len(own) // _POINTS + 1] for own in curves.of(trial.id).finite())
        name, width = None if kind in drawn else kind, 2 if trial is best else 0.7
        axes.plot(
            steps,
            values,
            ".-",
            markevery=[-1][: len(steps)],
            color=colour,
            lw=width,
            label=name,
            rasterized=True,
        )
        drawn.add(kind)
    values = np.concatenate([[], *(curves.of(trial.id).finite()[1] for trial in shown)])
    _leave_out_the_worst(axes, values, progress.goal.objectives[0])
    axes.set(xlabel="step", ylabel=label(progress.goal.objectives[0].name))
    if drawn:
        figure.legend(loc="outside upper left", ncols=3)
    return figure


def partition_figure(progress: Progress) -> Figure:
    """A row for each parameter, in the order of the last partition. A group shares a colour."""
    used = [trial.partition_id or 0 for trial in progress.trials]
    last = progress.partitions[used[-1]] if used else progress.snapshot.state.partition
    names = [name for group in sorted(last, key=len, reverse=True) for name in group]
    row_of, palette = {name: row for row, name in enumerate(names)}, colormaps["tab20"]
    colours = np.full((max(used, default=0) + 1, len(names), 4), [0.93, 0.93, 0.93, 1])
    for partition_id in set(used):
        groups = [[row_of[name] for name in group] for group in progress.partitions[partition_id]]
        for place, rows in enumerate(sorted((g for g in groups if len(g) > 1), key=min)):
            colours[partition_id, rows] = palette((2 * place + place // 10) % 20)
    figure, (axes,) = canvas(height=1.2 + 0.12 * min(len(names), _NAMED))
    axes.imshow(colours[used or [0]].swapaxes(0, 1), aspect="auto", interpolation="nearest")
    shown = range(0, len(names), -(-len(names) // _NAMED))
    axes.set_yticks(shown, [label(names[row]) for row in shown], fontsize=8)
    axes.set(xlabel="trials finished")
    return figure


def timeline_figure(progress: Progress) -> Figure:
    """Each trial on the first lane that was free when it started."""
    trials = sorted(
        (t for t in progress.trials if t.owner != Owner.ADD), key=lambda t: t.started or 0
    )
    spans = np.array([(t.started, t.finished) for t in trials]).reshape(-1, 2)
    spans -= spans.min(initial=np.inf)
    ends: list[float] = []
    lanes = []
    for start, end in spans:
        lanes.append(next((i for i, busy in enumerate(ends) if busy <= start), len(ends)))
        ends[lanes[-1] : lanes[-1] + 1] = [end]
    unit, seconds = ("hours", 3600) if spans.max(initial=0) > 7200 else ("seconds", 1)
    figure, (axes,) = canvas(height=1.2 + 0.15 * min(len(ends), 20))
    colours = [RED if trial.status == Status.FAILED else BLUE for trial in trials]
    width = 8 * min(20 / max(len(ends), 1), 1)
    axes.hlines(np.add(lanes, 1), *(spans / seconds).T, colours, linewidth=width, rasterized=True)
    axes.scatter(spans[:, 0] / seconds, np.add(lanes, 1), width**2, colours, marker="|", lw=0.5)
    axes.set(xlabel=f"{unit} since the first trial", ylabel="worker", ylim=(0.4, len(ends) + 0.6))
    axes.yaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    return figure


def sweep_figure(settings: Mapping[str, Sequence[Progress]], key: str) -> Figure:
    """For each setting, the median over its seeds and the band between the quartiles."""
    figure, (axes,) = canvas(height=3.5 + 0.17 * len(settings))
    for index, (name, studies) in enumerate(settings.items()):
        curves = pd.DataFrame([_series(study, key) for study in studies])
        low, middle, high = curves.quantile([0.25, 0.5, 0.75]).to_numpy()
        style = ["-", "--", ":"][index // 10 % 3]
        (line,) = axes.plot(middle, style, label=label(name, 110))
        axes.fill_between(range(len(low)), low, high, color=line.get_color(), alpha=0.15, lw=0)
        if key == "simple_regret":
            _regret_scale(axes, middle)
    axes.set(xlabel="trials finished", ylabel=key.replace("_", " "))
    figure.legend(loc="outside lower left")
    return figure
