"""The prediction as one parameter moves, in a panel for each parameter."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from orchestrator.analysis.insight import Insight
from orchestrator.analysis.report.chart import Caption, Chart, Section, Subject
from orchestrator.analysis.report.drawing import (
    BLUE,
    panels,
)
from orchestrator.analysis.report.scales import (
    parameter_scale,
)
from orchestrator.space.parameters import Choice

_MAX_PANELS = 9
_COLUMNS = 3
_SUPPORTED = 0.5  # trials near a point, each counted by its nearness


def _draw(subject: Subject, names: list[str]) -> Figure:
    """The panels share one scale, so that an effect of nothing looks like nothing."""
    insight = subject.insight
    names = [name for name in names or subject.leading if insight.varies(name)][:_MAX_PANELS]
    rows = max(math.ceil(len(names) / _COLUMNS), 1)
    figure, grid = panels(len(names), columns=_COLUMNS, height=2.1 * rows)
    limits = []
    for axes, name in zip(grid, names, strict=True):
        _draw_effect(axes, name, insight)
        limits += axes.get_ylim()
    for axes in grid:
        axes.set_ylim(min(limits), max(limits))
    return figure


def _draw_effect(axes: Any, name: str, insight: Insight) -> None:
    (values,), (low, mean, high) = insight.effect([name])
    places = parameter_scale(axes.xaxis, insight.snapshot, name, values)
    is_tried = insight.support(name) >= _SUPPORTED
    if isinstance(insight.snapshot.space.axes[name], Choice):
        axes.vlines(places, low, high, color=BLUE, alpha=0.3, lw=6)
        axes.scatter(places, mean, edgecolors=BLUE, c=np.where(is_tried, BLUE, "white"), zorder=3)
        axes.margins(x=0.15)
    else:
        axes.plot(places, mean, ":", color=BLUE)
        axes.plot(places, np.where(is_tried, mean, np.nan), ".-", color=BLUE, ms=3)
        axes.fill_between(places, low, high, color=BLUE, alpha=0.2, lw=0)


def _caption(_: Subject) -> Caption:
    return Caption(
        "Effects",
        "The predicted value as one parameter moves, with the rest at the best point. "
        "Where the line is dotted or the point is hollow, no trial lies near. "
        "An effect that was seen only with other settings may not hold here, "
        "so a band is narrow only beside a trial.",
    )


CHART = Chart(name="effects", section=Section.MODEL, draw=_draw, caption=_caption, needs_model=True)
