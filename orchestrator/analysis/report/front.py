"""The figure of one outcome against another, and where its points lie on the page."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.report.drawing import BLUE, GREY, RED, canvas, label, plain_log
from orchestrator.engine.snapshot import Snapshot
from orchestrator.trial import Status, Trial

_PANELS = 9
_WIDE = 100  # the ratio of the greatest value to the least, from which a scale is logarithmic


def _pairs(snapshot: Snapshot) -> list[tuple[str, str]]:
    """Each two objectives, then each limited metric beside the first objective."""
    names, count = list(snapshot.goal.outcomes), len(snapshot.goal.objectives)
    pairs = [*combinations(names[:count], 2), *((name, names[0]) for name in names[count:])]
    return pairs[:_PANELS] or [(names[0], names[0])]


def _places(snapshot: Snapshot, trials: list[Trial], pair: tuple[str, str]) -> np.ndarray:
    values = map(snapshot.goal.values, trials)
    return np.array([[own[name] for name in pair] for own in values]).reshape(-1, 2)


def front_figure(snapshot: Snapshot) -> Figure:
    goal, pairs, front = snapshot.goal, _pairs(snapshot), Answer.of(snapshot).trials
    done = [
        trial for trial in snapshot.trials if trial.status == Status.DONE and not trial.outdated
    ]
    kinds: list[tuple[str, list[Trial], dict[str, Any]]] = [
        ("infeasible", [t for t in done if t.feasible is False], {"marker": "x", "color": RED}),
        ("beaten", [t for t in done if t.feasible is not False], {"marker": ".", "color": GREY}),
        ("front" if goal.several else "best", front, {"marker": "o", "color": BLUE}),
    ]
    columns = min(len(pairs), 3)
    rows = -(-len(pairs) // columns)
    figure, grid = canvas(rows, columns, 4.5 if len(pairs) == 1 else 3.2 * rows)
    defaults = goal.values(snapshot.baseline)
    for axes, pair in zip(grid, pairs, strict=False):
        for name, trials, style in (kind for kind in kinds if kind[1]):
            axes.plot(*_places(snapshot, trials, pair).T, ls="", ms=5, label=name, **style)
        for side, name, values in zip("xy", pair, _places(snapshot, done, pair).T, strict=True):
            axes.set(**{f"{side}label": f"{label(name)} ({goal.outcomes[name].direction})"})
            if len(values) and 0 < _WIDE * values.min() < values.max():
                axes.set(**{f"{side}scale": "log"})
                plain_log(getattr(axes, f"{side}axis"))
            for limit in (limit for limit in goal.limits if limit.metric == name):
                line = axes.axvline if side == "x" else axes.axhline
                line(limit.bound(defaults[name]), color=RED, lw=0.8, ls="--")
    for axes in grid[len(pairs) :]:
        axes.remove()
    if done:
        figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper left", ncols=3)
    return figure


def spots(
    snapshot: Snapshot, figure: Figure, trials: list[Trial]
) -> list[tuple[Trial, float, float]]:
    """Each trial in each panel of a drawn figure, in percent from the left and from the top."""
    found = []
    for axes, pair in zip(figure.axes, _pairs(snapshot), strict=True):
        shares = (axes.transData - figure.transFigure).transform(_places(snapshot, trials, pair))
        found += [(t, 100 * x, 100 - 100 * y) for t, (x, y) in zip(trials, shares, strict=True)]
    return found
