"""The prediction as two parameters move, and where the trials lie."""

from typing import Any

from matplotlib.figure import Figure

from orchestrator.analysis.report.chart import Caption, Chart, Section, Subject
from orchestrator.analysis.report.drawing import canvas, label
from orchestrator.analysis.report.scales import parameter_scale, position
from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import UserError
from orchestrator.space.parameters import Choice
from orchestrator.trial import Status

_LEVELS = 14


def _leading_pair(subject: Subject) -> list[str]:
    """Chooses the leading two of a group, or else of all. It gives fewer if fewer vary."""
    groups = subject.insight.partition()
    for name in subject.leading:
        for group in groups:
            members = [axis for axis in subject.leading if axis in group]
            if name in members and len(members) > 1:
                return members[:2]
    return subject.leading[:2]


def _draw(subject: Subject, names: list[str]) -> Figure:
    insight = subject.insight
    snapshot = subject.snapshot
    pair = names or _leading_pair(subject)
    if len(pair) != 2 or pair[0] == pair[1] or not all(map(insight.varies, pair)):
        raise UserError("a contour needs two parameters that exist and vary at the best point")

    figure, (axes,) = canvas(height=4)
    (x_values, y_values), (_, mean, _) = insight.effect(pair)
    x = parameter_scale(axes.xaxis, snapshot, pair[0], x_values)
    y = parameter_scale(axes.yaxis, snapshot, pair[1], y_values)
    is_minimised = insight.outcome.loss(1.0) > 0
    palette = "viridis_r" if is_minimised else "viridis"  # so that yellow is better
    if any(isinstance(snapshot.space.axes[name], Choice) for name in pair):
        surface = axes.pcolormesh(x, y, mean.T, cmap=palette, rasterized=True)
    else:
        surface = axes.contourf(x, y, mean.T, _LEVELS, cmap=palette)
    figure.colorbar(surface, ax=axes, label=label(insight.outcome.name))
    _draw_trials(axes, snapshot, pair)
    return figure


def _draw_trials(axes: Any, snapshot: Snapshot, pair: list[str]) -> None:
    """Trials from an earlier, wider space do not widen the figure."""
    limits = {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}
    done = [trial for trial in snapshot.trials if trial.status == Status.DONE]
    views = [snapshot.problem.view(trial) for trial in done]
    places = []
    for name in pair:
        parameter = snapshot.space.axes[name]
        places.append([position(parameter, view.get(name)) for view in views])
    axes.plot(*places, ".", color="white", mec="black", mew=0.4, ms=5, rasterized=True)
    axes.set(**limits)


def _caption(subject: Subject) -> Caption:
    return Caption(
        " and ".join(_leading_pair(subject)),
        "The predicted value as these two move, with the rest at the best point. "
        "Yellow is better. The dots are the trials, whatever their other settings.",
    )


CHART = Chart(
    name="contour",
    section=Section.MODEL,
    draw=_draw,
    caption=_caption,
    is_worth_showing=lambda subject: len(subject.leading) >= 2,
    needs_model=True,
)
