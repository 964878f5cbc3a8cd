"""The groups over time: a row for each parameter, and a column for each trial."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from orchestrator.analysis.report.chart import Caption, Chart, Section, Subject
from orchestrator.analysis.report.drawing import (
    canvas,
    label,
)

_MAX_LABELS = 40
_ALONE = (0.93, 0.93, 0.93, 1)  # the colour of a parameter that is in no group


def _draw(subject: Subject, _: list[str]) -> Figure:
    """The rows are in the order of the last partition."""
    progress = subject.progress
    used = [trial.partition_id or 0 for trial in progress.trials]
    last = progress.partitions[used[-1]] if used else subject.snapshot.state.partition
    names = []
    for group in sorted(last, key=len, reverse=True):
        names += group

    colours = {key: _colours(groups, names) for key, groups in progress.partitions.items()}
    columns = [colours[key] for key in used] or [_colours([], names)]
    figure, (axes,) = canvas(height=1.2 + 0.12 * min(len(names), _MAX_LABELS))
    axes.imshow(np.stack(columns, axis=1), aspect="auto", interpolation="nearest")
    labelled = range(0, len(names), math.ceil(len(names) / _MAX_LABELS))
    axes.set_yticks(labelled, [label(names[row]) for row in labelled], fontsize=8)
    axes.set(xlabel="trials finished")
    return figure


def _colours(partition: list[list[str]], names: list[str]) -> np.ndarray:
    """Gives each of the names its group's colour, as an array of shape (names, 4)."""
    row_of = {name: row for row, name in enumerate(names)}
    groups = [[row_of[name] for name in group] for group in partition if len(group) > 1]
    colours = np.full((len(names), 4), _ALONE)
    for place, rows in enumerate(sorted(groups, key=min)):
        shade = (2 * place + place // 10) % 20  # the palette's ten dark shades, then its light ones
        colours[rows] = colormaps["tab20"](shade)
    return colours


def _is_worth_showing(subject: Subject) -> bool:
    partitions = subject.progress.partitions.values()
    is_grouped = any(len(group) > 1 for partition in partitions for group in partition)
    is_divided = any(len(partition) > 1 for partition in partitions)
    return is_grouped and is_divided


def _caption(_: Subject) -> Caption:
    note = "Parameters of one colour were modelled together. Light grey ones stood alone."
    return Caption("The groups over time", note)


CHART = Chart(
    name="partition",
    section=Section.GROUPS,
    draw=_draw,
    caption=_caption,
    is_worth_showing=_is_worth_showing,
)
