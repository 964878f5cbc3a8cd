"""One outcome against another, and where the front's points lie on the page."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from orchestrator.analysis.report.chart import Caption, Chart, Section, Subject
from orchestrator.analysis.report.drawing import (
    BLUE,
    GREY,
    RED,
    label,
    panels,
)
from orchestrator.analysis.report.scales import (
    log_scale,
)
from orchestrator.analysis.selections import todays_results
from orchestrator.analysis.wording import limits
from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import UserError
from orchestrator.problem.goal import Goal
from orchestrator.trial import Status, Trial

_MAX_PANELS = 9
_WIDE = 100  # the ratio of the greatest value to the least, from which a scale is logarithmic

Pair = tuple[str, str]  # the outcomes along a panel's x and y


@dataclass(frozen=True)
class Spot:
    """Where a trial lies in a figure, in percent of the figure's size."""

    trial: Trial
    left: float
    top: float


def spots(goal: Goal, figure: Figure, trials: list[Trial]) -> list[Spot]:
    """Finds each trial in each panel. The figure must have been rendered, which lays it out."""
    found = []
    for axes, pair in zip(figure.axes, _pairs(goal), strict=True):
        to_figure = axes.transData - figure.transFigure
        shares = to_figure.transform(_places(goal, trials, pair))
        for trial, (x, y) in zip(trials, shares, strict=True):
            found.append(Spot(trial, left=100 * x, top=100 - 100 * y))
    return found


def _pairs(goal: Goal) -> list[Pair]:
    """Pairs each two objectives, and then each limited metric with the first objective."""
    names = list(goal.outcomes)
    objectives = names[: len(goal.objectives)]
    limited = names[len(goal.objectives) :]
    first = names[0]
    pairs = list(combinations(objectives, 2))
    pairs += [(name, first) for name in limited]
    return pairs[:_MAX_PANELS] or [(first, first)]


def _places(goal: Goal, trials: list[Trial], pair: Pair) -> np.ndarray:
    """Has the shape (trials, 2)."""
    x_name, y_name = pair
    results = [goal.values(trial) for trial in trials]
    return np.array([(values[x_name], values[y_name]) for values in results]).reshape(-1, 2)


def _draw(subject: Subject, _: list[str]) -> Figure:
    snapshot = subject.snapshot
    goal = snapshot.goal
    if goal.plain:
        raise UserError("the figure 'front' needs several objectives, or a limit")
    pairs = _pairs(goal)
    done = todays_results(snapshot)
    columns = min(len(pairs), 3)
    height = 4.5 if len(pairs) == 1 else 3.2 * math.ceil(len(pairs) / columns)
    figure, grid = panels(len(pairs), columns=columns, height=height)
    for axes, pair in zip(grid, pairs, strict=True):
        _draw_trials(axes, subject, done, pair)
        x_values, y_values = _places(goal, done, pair).T
        _mark_outcome(axes.xaxis, snapshot, pair[0], x_values)
        _mark_outcome(axes.yaxis, snapshot, pair[1], y_values)
    if done:
        figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper left", ncols=3)
    return figure


def _draw_trials(axes: Any, subject: Subject, done: list[Trial], pair: Pair) -> None:
    goal = subject.snapshot.goal

    def plot(name: str, trials: list[Trial], marker: str, colour: str) -> None:
        if trials:
            x, y = _places(goal, trials, pair).T
            axes.plot(x, y, ls="", ms=5, label=name, marker=marker, color=colour)

    plot("infeasible", [trial for trial in done if trial.feasible is False], "x", RED)
    plot("beaten", [trial for trial in done if trial.feasible is not False], ".", GREY)
    plot("front" if goal.several else "best", subject.answer.trials, "o", BLUE)


def _mark_outcome(axis: Any, snapshot: Snapshot, name: str, values: np.ndarray) -> None:
    """Labels and scales the x or y axis, and draws the outcome's limits across it."""
    goal = snapshot.goal
    axis.set_label_text(f"{label(name)} ({goal.outcomes[name].direction})")
    if len(values) and 0 < _WIDE * values.min() < values.max():
        log_scale(axis)
    draw_line = axis.axes.axvline if axis.axis_name == "x" else axis.axes.axhline
    of_defaults = goal.values(snapshot.baseline)[name]
    for limit in goal.limits:
        if limit.metric == name:
            draw_line(limit.bound(of_defaults), color=RED, lw=0.8, ls="--")


def _is_worth_showing(subject: Subject) -> bool:
    if subject.snapshot.goal.plain:
        return False
    return any(trial.status == Status.DONE for trial in subject.progress.trials)


def _caption(subject: Subject) -> Caption:
    goal = subject.snapshot.goal
    sentences = []
    if subject.answer.trials:
        sentences.append("Point at a blue trial for its settings.")
    if goal.limits:
        sentences.append(f"Any red cross breaks a limit: {', '.join(limits(subject.snapshot))}.")
    return Caption("The front" if goal.several else "Limits", " ".join(sentences))


CHART = Chart(
    name="front",
    section=Section.ANSWER,
    draw=_draw,
    caption=_caption,
    is_worth_showing=_is_worth_showing,
)
