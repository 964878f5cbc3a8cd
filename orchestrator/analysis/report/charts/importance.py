"""Each parameter's share of the effect, in a panel for each outcome."""

import math
from typing import Any

from matplotlib.figure import Figure

from orchestrator.analysis.report.chart import Caption, Chart, Section, Subject
from orchestrator.analysis.report.drawing import (
    BLUE,
    GREY,
    label,
    panels,
)

_MAX_BARS = 20


def _draw(subject: Subject, _: list[str]) -> Figure:
    ranked = subject.ranked
    columns = min(len(ranked), 2)
    rows = math.ceil(len(ranked) / columns)
    bars = min(max(map(len, ranked.values())), _MAX_BARS) + 1  # the last is for all the others
    figure, grid = panels(len(ranked), columns=columns, height=rows * (0.8 + 0.2 * bars))
    for axes, (outcome, importance) in zip(grid, ranked.items(), strict=True):
        _draw_bars(axes, importance)
        axes.set_title(label(outcome) if columns > 1 else "", loc="left")
    return figure


def _draw_bars(axes: Any, importance: dict[str, float]) -> None:
    names = [label(name) for name in importance][:_MAX_BARS]
    shares = list(importance.values())[:_MAX_BARS]
    colours = [BLUE] * len(names)
    rest = 1 - sum(shares)
    if rest > 1e-3:
        names.append("all the others" if names else "none is clear")
        shares.append(rest)
        colours.append(GREY)

    places = range(len(names))
    axes.margins(x=0.2)
    bars = axes.barh(places, shares, color=colours)
    axes.bar_label(bars, fmt="{:.1%}", padding=3)
    axes.set_yticks(places, names)
    axes.set(xticks=[], ylim=(len(names) - 0.4, -0.6))
    axes.spines["bottom"].set_visible(False)


def _caption(_: Subject) -> Caption:
    return Caption(
        "Importance",
        "Each parameter's share of the effect, over half of its range around the best point. "
        "One whose effect cannot be told from noise is not ranked.",
    )


CHART = Chart(
    name="importance",
    section=Section.MODEL,
    draw=_draw,
    caption=_caption,
    is_worth_showing=lambda subject: any(subject.ranked.values()),
    needs_model=True,
)
