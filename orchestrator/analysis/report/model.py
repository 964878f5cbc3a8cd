"""Figures of what the model has learned."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from orchestrator.analysis.insight import Insight
from orchestrator.analysis.report.drawing import BLUE, GREY, ORANGE, canvas, label, plain_log
from orchestrator.space.parameters import Choice, as_text

_BARS, _PANELS = 20, 12


def importance_figure(importances: Mapping[str, Mapping[str, float]]) -> Figure:
    """A panel for each outcome."""
    columns = min(len(importances), 2)
    rows, bars = -(-len(importances) // columns), max(map(len, importances.values()))
    figure, grid = canvas(rows, columns, rows * (0.8 + 0.2 * min(bars, _BARS + 1)))
    for axes, (outcome, importance) in zip(grid, importances.items(), strict=False):
        _bars(axes, importance)
        axes.set_title(label(outcome) if columns > 1 else "", loc="left")
    for axes in grid[len(importances) :]:
        axes.remove()
    return figure


def _bars(axes: Any, importance: Mapping[str, float]) -> None:
    names, shares = list(map(label, importance))[:_BARS], list(importance.values())
    colours = [BLUE] * len(names)
    if len(shares) > _BARS:
        names.append(f"the other {len(shares) - _BARS}")
        shares, colours = [*shares[:_BARS], sum(shares[_BARS:])], [*colours, GREY]
    axes.bar_label(axes.barh(range(len(names)), shares, color=colours), fmt="{:.1%}", padding=3)
    axes.set_yticks(range(len(names)), names)
    axes.set(xticks=[], ylim=(len(names) - 0.4, -0.6))
    axes.spines["bottom"].set_visible(False)


def _scale(axes: Any, side: str, name: str, values: list[Any], insight: Insight) -> list[Any]:
    """Labels one side for a parameter, and returns where its values lie along it."""
    parameter, axis = insight.ledger.space.axes[name], getattr(axes, f"{side}axis")
    axis.set_label_text(label(name))
    if isinstance(parameter, Choice):
        axis.set_ticks(range(len(values)), [label(as_text(v), 10) for v in values], fontsize=7)
        return list(range(len(values)))
    if parameter.log:
        axes.set(**{f"{side}scale": "log"})
        plain_log(axis)
    return values


def _curve(axes: Any, name: str, insight: Insight) -> None:
    (values,), (low, mean, high) = insight.effect([name])
    places = _scale(axes, "x", name, values, insight)
    if isinstance(insight.ledger.space.axes[name], Choice):
        axes.errorbar(places, mean, np.abs([mean - low, high - mean]), fmt="o", color=BLUE)
    else:
        axes.plot(places, mean, color=BLUE)
        axes.fill_between(places, low, high, color=BLUE, alpha=0.2, lw=0)


def _surface(axes: Any, pair: list[str], insight: Insight) -> None:
    values, (_, mean, _) = insight.effect(pair)
    x, y = (_scale(axes, *side, insight) for side in zip("xy", pair, values, strict=True))
    colours = "viridis_r" if insight.outcome.loss(1.0) > 0 else "viridis"
    axes.figure.colorbar(axes.pcolormesh(x, y, mean.T, cmap=colours, rasterized=True), ax=axes)


def effects_figure(insight: Insight, importance: Mapping[str, float]) -> Figure:
    """For the groups that matter most: their leading parameters alone, then those two together."""
    panels: list[list[str]] = []
    for group in sorted(insight.partition(), key=lambda g: -sum(map(importance.__getitem__, g))):
        leading = [name for name in importance if name in group and insight.varies(name)][:2]
        own = [[name] for name in leading] + [leading] * (len(leading) == 2)
        if len(panels) + len(own) > _PANELS:
            break
        panels += own
    rows = max(-(-len(panels) // 3), 1)
    figure, grid = canvas(rows, 3, 2.1 * rows)
    for axes, names in zip(grid, panels, strict=False):
        _curve(axes, names[0], insight) if len(names) == 1 else _surface(axes, names, insight)
    curves = [axes for axes, names in zip(grid, panels, strict=False) if len(names) == 1]
    ends = [end for axes in curves for end in axes.get_ylim()]
    for axes in curves:  # one scale, so that an effect of nothing looks like nothing
        axes.set_ylim(min(ends), max(ends))
    for axes in grid[len(panels) :]:
        axes.remove()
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
