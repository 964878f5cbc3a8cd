"""What the latest trials, and the best ones, reported as they ran."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from orchestrator.analysis.report.chart import Caption, Chart, Section, Subject
from orchestrator.analysis.report.drawing import BLUE, GREY, ORANGE, label, panels
from orchestrator.analysis.report.scales import leave_out_the_worst
from orchestrator.analysis.wording import savings
from orchestrator.engine.snapshot import Snapshot
from orchestrator.problem.goal import Objective
from orchestrator.trial import Status, Trial

_MAX_CURVES = 300
_MAX_POINTS = 200  # of each
_STYLES = {  # by the name in the legend
    "best": {"color": BLUE, "lw": 2},
    "front": {"color": BLUE, "lw": 1.1},
    "stopped": {"color": ORANGE, "lw": 0.7},
    "other trials": {"color": GREY, "lw": 0.7},
}


def _draw(subject: Subject, _: list[str]) -> Figure:
    snapshot = subject.snapshot
    names = {name for track in snapshot.curves.by_trial.values() for name in track.curves}
    objectives = snapshot.goal.objectives
    reported = [objective for objective in objectives if objective.name in names] or objectives[:1]
    columns = min(len(reported), 2)
    figure, grid = panels(len(reported), columns=columns, height=3.6 if len(reported) < 3 else 6)

    first_lines: dict[str, Any] = {}
    for axes, objective in zip(grid, reported, strict=True):
        _draw_objective(axes, subject, objective)
        for line in axes.lines:
            first_lines.setdefault(line.get_label(), line)
    if first_lines:
        figure.legend(handles=list(first_lines.values()), loc="outside upper left", ncols=3)
    return figure


def _draw_objective(axes: Any, subject: Subject, objective: Objective) -> None:
    snapshot = subject.snapshot
    every_value: list[float] = []
    for trial in _latest(snapshot):
        steps, values = snapshot.curves.of(trial.id).of(objective.name).finite()
        kind = "stopped" if trial.status == Status.STOPPED else "other trials"
        _draw_curve(axes, steps, values, kind)
        every_value.extend(values)
    for trial in subject.answer.trials[:_MAX_CURVES]:
        steps, values = snapshot.curves.of(trial.id).of(objective.name).finite()
        _draw_curve(axes, steps, values, "front" if snapshot.goal.several else "best")

    leave_out_the_worst(axes, np.array(every_value), objective)
    axes.set(xlabel="step", ylabel=label(objective.name))


def _latest(snapshot: Snapshot) -> list[Trial]:
    reported = snapshot.curves.by_trial
    trials = [trial for trial in snapshot.trials if trial.id in reported and not trial.outdated]
    return trials[-_MAX_CURVES:]


def _draw_curve(axes: Any, steps: np.ndarray, values: np.ndarray, kind: str) -> None:
    stride = len(steps) // _MAX_POINTS + 1
    last_point = [-1] if len(steps) else []
    axes.plot(
        steps[::stride],
        values[::stride],
        ".-",
        markevery=last_point,
        label=kind,
        rasterized=True,
        **_STYLES[kind],
    )


def _caption(subject: Subject) -> Caption:
    note = savings(subject.snapshot) or "What each trial reported as it ran"
    return Caption("Curves", f"{note}.")


CHART = Chart(
    name="curves",
    section=Section.SEARCH,
    draw=_draw,
    caption=_caption,
    is_worth_showing=lambda subject: bool(subject.snapshot.curves.by_trial),
)
