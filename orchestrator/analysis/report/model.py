"""Figures of what the model has learned."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from orchestrator.analysis.insight import Insight
from orchestrator.analysis.report.drawing import BLUE, GREY, ORANGE, canvas, label, plain_log
from orchestrator.analysis.report.parallel import position
from orchestrator.space.magnitudes import origin_of
from orchestrator.space.parameters import Choice, as_text
from orchestrator.space.units import UNITS
from orchestrator.trial import Status

_BARS, _PANELS = 20, 9
_SUPPORTED = 0.5  # trials near a point, each counted by its nearness


def importance_figure(importances: Mapping[str, Mapping[str, float]]) -> Figure:
    """A panel for each outcome. What the shares lack of 1 is of parameters that are not ranked."""
    columns = min(len(importances), 2)
    rows, bars = -(-len(importances) // columns), max(map(len, importances.values()))
    figure, grid = canvas(rows, columns, rows * (0.8 + 0.2 * (min(bars, _BARS) + 1)))
    for axes, (outcome, importance) in zip(grid, importances.items(), strict=False):
        _bars(axes, importance)
        axes.set_title(label(outcome) if columns > 1 else "", loc="left")
    for axes in grid[len(importances) :]:
        axes.remove()
    return figure


def _bars(axes: Any, importance: Mapping[str, float]) -> None:
    names, shares = list(map(label, importance))[:_BARS], list(importance.values())[:_BARS]
    colours = [BLUE] * len(names)
    if (rest := 1 - sum(shares)) > 1e-3:
        names, shares, colours = (
            [*names, "all the others" if names else "none is clear"],
            [*shares, rest],
            [*colours, GREY],
        )
    axes.margins(x=0.2)
    axes.bar_label(axes.barh(range(len(names)), shares, color=colours), fmt="{:.1%}", padding=3)
    axes.set_yticks(range(len(names)), names)
    axes.set(xticks=[], ylim=(len(names) - 0.4, -0.6))
    axes.spines["bottom"].set_visible(False)


def _scale(axes: Any, side: str, name: str, values: list[Any], insight: Insight) -> list[Any]:
    """Labels one side for a parameter, and returns where its values lie along it."""
    parameter, axis = insight.snapshot.space.axes[name], getattr(axes, f"{side}axis")
    axis.set_label_text(label(name))
    if isinstance(parameter, Choice):
        texts = [insight.snapshot.spelling.text(name, value) or as_text(value) for value in values]
        axis.set_ticks(range(len(values)), [label(text, 10) for text in texts], fontsize=8)
        return list(range(len(values)))
    origin = origin_of(parameter)
    if origin:
        axis.set_label_text(f"{label(name)} {'−' if origin > 0 else '+'} {abs(origin)}")
    elif parameter.log:
        axes.set(**{f"{side}scale": "log"})
        plain_log(axis)
    if unit := parameter.unit:
        axis.set_major_formatter(lambda at, _: f"{at / float(UNITS[unit]):.4g}{unit}")
    return values


def _curve(axes: Any, name: str, insight: Insight) -> None:
    (values,), (low, mean, high) = insight.effect([name])
    places = _scale(axes, "x", name, values, insight)
    tried = insight.support(name) >= _SUPPORTED
    if isinstance(insight.snapshot.space.axes[name], Choice):
        axes.vlines(places, low, high, color=BLUE, alpha=0.3, lw=6)
        axes.scatter(places, mean, edgecolors=BLUE, c=np.where(tried, BLUE, "white"), zorder=3)
        axes.margins(x=0.15)
    else:
        axes.plot(places, mean, ":", color=BLUE)
        axes.plot(places, np.where(tried, mean, np.nan), ".-", color=BLUE, ms=3)
        axes.fill_between(places, low, high, color=BLUE, alpha=0.2, lw=0)


def effects_figure(insight: Insight, names: list[str]) -> Figure:
    """On one scale, so that an effect of nothing looks like nothing."""
    names = [name for name in names if insight.varies(name)][:_PANELS]
    rows = max(-(-len(names) // 3), 1)
    figure, grid = canvas(rows, 3, 2.1 * rows)
    for axes, name in zip(grid, names, strict=False):
        _curve(axes, name, insight)
    ends = [end for axes in grid[: len(names)] for end in axes.get_ylim()]
    for axes in grid[: len(names)]:
        axes.set_ylim(min(ends), max(ends))
    for axes in grid[len(names) :]:
        axes.remove()
    return figure


def contour_figure(insight: Insight, pair: list[str]) -> Figure:
    """The prediction with the rest at the best point, and where the trials lie."""
    figure, (axes,) = canvas(height=4)
    values, (_, mean, _) = insight.effect(pair)
    x, y = (_scale(axes, *side, insight) for side in zip("xy", pair, values, strict=True))
    colours = "viridis_r" if insight.outcome.loss(1.0) > 0 else "viridis"
    parameters = [insight.snapshot.space.axes[name] for name in pair]
    if any(isinstance(own, Choice) for own in parameters):
        surface = axes.pcolormesh(x, y, mean.T, cmap=colours, rasterized=True)
    else:
        surface = axes.contourf(x, y, mean.T, 14, cmap=colours)
    figure.colorbar(surface, ax=axes, label=label(insight.outcome.name))
    limits = {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}
    views = [
        insight.snapshot.problem.view(t) for t in insight.snapshot.trials if t.status == Status.DONE
    ]
    places = [
        [position(own, view.get(name)) for view in views]
        for name, own in zip(pair, parameters, strict=True)
    ]
    axes.plot(*places, ".", color="white", mec="black", mew=0.4, ms=5, rasterized=True)
    axes.set(**limits)
    return figure


def trust_figure(insight: Insight) -> Figure:
    observed, predicted, errors = insight.leave_one_out()
    figure, (left, right) = canvas(1, 2)
    left.plot(*[[observed.min(), observed.max()]] * 2, color=GREY, lw=1)
    left.plot(predicted, observed, ".", color=BLUE, markersize=4, rasterized=True)
    left.set(xlabel="predicted from the other trials", ylabel="observed")
    z = np.linspace(-5, 5, 41)
    right.hist(errors.clip(-5, 5), z, density=True, color=BLUE)
    right.plot(z, np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), color=ORANGE, label="if well judged")
    right.set(xlabel="error, in the model's standard deviations", yticks=[])
    right.legend()
    return figure
