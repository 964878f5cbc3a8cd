"""Parallel coordinates: a line for each trial, through its parameters to its results."""

import math
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.report.drawing import BLUE, GREY, canvas, is_narrow, label
from orchestrator.analysis.wording import shown
from orchestrator.engine.snapshot import Snapshot
from orchestrator.space.columns import column_of, offset_of
from orchestrator.space.parameters import Choice, Parameter, is_special
from orchestrator.trial import Status

_LINES, _TICKS = 250, 6  # at most
_SPECIAL = -0.12


def position(parameter: Parameter, value: Any) -> float:
    """A number from its range's origin, an option's place, and NaN for anything else."""
    if isinstance(parameter, Choice):
        return parameter.options.index(value) if value in parameter.options else math.nan
    return offset_of(parameter, value)


def _axis(snapshot: Snapshot, name: str, values: list[Any]) -> tuple[np.ndarray, dict[float, str]]:
    """The trials' places on it, from 0 to 1, and its labels."""
    own = snapshot.space.axes[name]
    ends: Any = own.options if isinstance(own, Choice) else [own.low, own.high]
    numbers = np.array([position(own, value) for value in (*ends, *values)], dtype=float)
    with np.errstate(all="ignore"):
        numbers = np.log(numbers) if column_of(own)[3] else numbers / 2
        places = (numbers - numbers[0]) / (numbers[len(ends) - 1] - numbers[0] or 1)
    places[np.isinf(places)] = np.nan  # a 0 from before the scale became logarithmic
    ticks = dict(list(zip(places, ends, strict=False))[:: len(ends) // _TICKS + 1])
    special = np.array([is_special(own, value) for value in values], dtype=bool)
    if special.any():  # it stands left of the range
        places[len(ends) :][special] = _SPECIAL
        ticks[_SPECIAL] = values[int(special.argmax())]
    return places[len(ends) :], {
        at: label(shown(snapshot, name, value), 10) for at, value in ticks.items()
    }


def parallel_figure(snapshot: Snapshot, names: list[str]) -> Figure:
    """A result's axis goes by rank, so that a few dreadful trials do not crush the others."""
    goal, front = snapshot.goal, Answer.of(snapshot).trials
    done = [
        trial for trial in snapshot.trials if trial.status == Status.DONE and not trial.outdated
    ]
    done = list({t.id: t for t in [*done[:: len(done) // _LINES + 1], *front[:_LINES]]}.values())
    views = list(map(snapshot.problem.view, done))
    columns = [_axis(snapshot, name, [view.get(name) for view in views]) for name in names]
    for objective in goal.objectives:
        values = np.array([goal.values(trial)[objective.name] for trial in done])
        ticks = {at: f"{np.quantile(values, at, method='nearest'):.4g}" for at in (0, 0.5, 1)}
        columns.append((np.sort(values).searchsorted(values) / max(len(done) - 1, 1), ticks))
    good = np.isin([t.id for t in done], [t.id for t in front])
    if not goal.several:
        losses = np.array([goal.losses(t)[0] if t.feasible else np.inf for t in done])
        good |= (losses <= np.quantile(losses, 0.1, method="lower")) & (losses < np.inf)
    figure, (axes,) = canvas(height=1 + 0.6 * len(columns))
    places = np.array([own for own, _ in columns]).T
    lines = np.dstack([places, np.broadcast_to(np.arange(len(columns)), places.shape)])
    for kept, colour, alpha in ((~good, GREY, 0.3), (good, BLUE, 0.8)):
        axes.add_collection(LineCollection(list(lines[kept]), colors=colour, alpha=alpha, lw=0.8))
    for row, (_, ticks) in enumerate(columns):
        axes.axhline(row, color="black", lw=0.6)
        for at, text in list(ticks.items())[:: 1 + (is_narrow() and len(ticks) > 3)]:
            side = "left" if at == 0 else "right" if at == 1 else "center"
            axes.annotate(
                text,
                (at, row),
                (0, 3),
                textcoords="offset points",
                ha=side,
                fontsize=8,
                bbox={"fc": "white", "ec": "none", "alpha": 0.7, "pad": 0.5},
            )
    axes.set_yticks(
        range(len(columns)), list(map(label, [*names, *(o.name for o in goal.objectives)]))
    )
    axes.set(
        xticks=[],
        xlim=(min(np.nanmin(places, initial=0), 0) - 0.02, 1.02),
        ylim=(len(columns) - 0.8, -0.5),
        frame_on=False,
    )
    return figure
