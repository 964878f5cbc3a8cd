"""Each result and the best so far or, with several objectives, the hypervolume."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from orchestrator.analysis.progress import Progress
from orchestrator.analysis.report.chart import Caption, Chart, Section, Subject
from orchestrator.analysis.report.drawing import BLUE, GREY, ORANGE, RED, canvas, label
from orchestrator.analysis.report.scales import leave_out_the_worst, regret_scale, series


def _draw(subject: Subject, _: list[str]) -> Figure:
    progress = subject.progress
    if progress.goal.several:
        figure, (axes,) = canvas()
        axes.plot(series(progress, "hypervolume"), color=BLUE, drawstyle="steps-post")
        axes.set(xlabel="trials finished", ylabel="hypervolume")
        return figure

    has_regret = any("simple_regret" in row for row in progress.rows)
    figure, grid = canvas(columns=2 if has_regret else 1)
    _draw_values(grid[0], progress)
    if has_regret:
        _draw_regret(grid[1], progress)
    return figure


def _is_infeasible(progress: Progress) -> np.ndarray:
    return series(progress, "feasible") == 0


def _feasible_values(progress: Progress) -> np.ndarray:
    return np.where(_is_infeasible(progress), np.nan, series(progress, "value"))


def _draw_values(axes: Any, progress: Progress) -> None:
    (objective,) = progress.goal.objectives
    values = series(progress, "value")
    infeasible = _is_infeasible(progress)
    axes.plot(
        _feasible_values(progress), ".", color=GREY, ms=4, label="each trial", rasterized=True
    )
    if infeasible.any():
        axes.plot(np.where(infeasible, values, np.nan), "x", color=RED, ms=4, label="infeasible")
    axes.plot(series(progress, "best_value"), color=BLUE, drawstyle="steps-post", label="best")
    axes.set(xlabel="trials finished", ylabel=label(objective.name))
    leave_out_the_worst(axes, values, objective)
    axes.legend()


def _draw_regret(axes: Any, progress: Progress) -> None:
    simple = series(progress, "simple_regret")
    results_so_far = np.cumsum(~np.isnan(_feasible_values(progress)))
    mean = series(progress, "cumulative_regret") / results_so_far.clip(1)
    axes.plot(mean, color=ORANGE, label="mean regret")
    axes.plot(simple, color=BLUE, drawstyle="steps-post", label="simple regret")
    axes.set(xlabel="trials finished")
    regret_scale(axes, simple)
    axes.legend()


def _caption(subject: Subject) -> Caption:
    if not subject.snapshot.goal.several:
        return Caption("Progress", "Each result, in the order in which the trials finished.")
    note = "The volume that the front dominates"
    if subject.answer.trials:
        note += f", up to {subject.progress.front.describe_reference()}"
    return Caption("Progress", f"{note}.")


CHART = Chart(
    name="progress",
    section=Section.SEARCH,
    draw=_draw,
    caption=_caption,
    is_worth_showing=lambda subject: bool(subject.progress.trials),
)
