"""Puts results and parameters on a figure's axes."""

import math
from typing import Any

import numpy as np
from matplotlib.ticker import NullFormatter

from orchestrator.analysis.progress import Progress
from orchestrator.analysis.report.drawing import label
from orchestrator.engine.snapshot import Snapshot
from orchestrator.problem.goal import Objective
from orchestrator.space.columns import offset_of
from orchestrator.space.magnitudes import origin_of
from orchestrator.space.parameters import Choice, Parameter, as_text
from orchestrator.space.units import UNITS


def series(progress: Progress, key: str) -> np.ndarray:
    """Gives one number of each row, with NaN where a row lacks it."""
    return np.array([row.get(key, np.nan) for row in progress.rows])


def log_scale(axis: Any) -> None:
    """Its labels avoid Matplotlib's mathematics, which our style turns off."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def regret_scale(axes: Any, regret: np.ndarray) -> None:
    if (regret > 0).any():
        log_scale(axes.yaxis)


def leave_out_the_worst(axes: Any, values: np.ndarray, objective: Objective) -> None:
    """Limits the y axis, so that a few dreadful values do not flatten the others."""
    if np.isnan(values).all():
        return
    losses = objective.loss(values)
    least, usual = np.nanquantile(losses, [0, 0.9], method="higher")
    usual_range = usual - least
    whole_range = np.nanmax(losses) - least
    if whole_range > 3 * usual_range > 0:
        shown_losses = least + usual_range * np.array([-0.1, 2])
        axes.set_ylim(sorted(objective.value(shown_losses)))
        axes.set_title("The worst values are off the scale", loc="left", fontsize=8)


def position(parameter: Parameter, value: Any) -> float:
    """Gives a number's offset from its range's origin, an option's place, or else NaN."""
    if isinstance(parameter, Choice):
        return parameter.options.index(value) if value in parameter.options else math.nan
    return offset_of(parameter, value)


def parameter_scale(axis: Any, snapshot: Snapshot, name: str, values: list[Any]) -> list[Any]:
    """Labels an x or y axis for a parameter, and returns where those values lie along it."""
    parameter = snapshot.space.axes[name]
    axis.set_label_text(label(name))
    if isinstance(parameter, Choice):
        texts = [snapshot.spelling.text(name, value) or as_text(value) for value in values]
        places = list(range(len(values)))
        axis.set_ticks(places, [label(text, 10) for text in texts], fontsize=8)
        return places

    if origin := origin_of(parameter):
        sign = "−" if origin > 0 else "+"
        axis.set_label_text(f"{label(name)} {sign} {abs(origin)}")
    elif parameter.log:
        log_scale(axis)
    if unit := parameter.unit:
        axis.set_major_formatter(lambda at, _: f"{at / float(UNITS[unit]):.4g}{unit}")
    return values
