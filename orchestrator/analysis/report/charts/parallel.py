"""Parallel coordinates: a line for each trial, through its parameters to its results."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from orchestrator.analysis.report.chart import Caption, Chart, Section, Subject
from orchestrator.analysis.report.drawing import BLUE, GREY, canvas, is_narrow, label
from orchestrator.analysis.report.scales import position
from orchestrator.analysis.selections import todays_results
from orchestrator.analysis.wording import shown
from orchestrator.engine.snapshot import Snapshot
from orchestrator.problem.goal import Goal
from orchestrator.space.columns import column_of
from orchestrator.space.parameters import Choice, is_special
from orchestrator.trial import Trial

_MAX_PARAMETERS = 8  # unless they are named
_MAX_LINES = 250
_MAX_TICKS = 6
_SPECIAL = -0.12  # the place of a special value, left of the range
_ALIGNMENTS = {0.0: "left", 1.0: "right"}  # of the ticks at the two ends


@dataclass(frozen=True)
class _Rail:
    """The horizontal line of one parameter or objective. Places on it run from 0 to 1."""

    name: str
    places: np.ndarray  # of the trials
    ticks: dict[float, str]  # by their places


def _draw(subject: Subject, names: list[str]) -> Figure:
    snapshot = subject.snapshot
    trials = _sample(subject)
    views = [snapshot.problem.view(trial) for trial in trials]
    rails = []
    for name in names or subject.leading[:_MAX_PARAMETERS]:
        rails.append(_parameter_rail(snapshot, name, [view.get(name) for view in views]))
    for objective in snapshot.goal.objectives:
        rails.append(_result_rail(snapshot.goal, objective.name, trials))

    figure, (axes,) = canvas(height=1 + 0.6 * len(rails))
    places = np.column_stack([rail.places for rail in rails])  # (trials, rails)
    heights = np.broadcast_to(np.arange(len(rails)), places.shape)
    lines = np.dstack([places, heights])
    is_good = _is_good(subject, trials)
    axes.add_collection(LineCollection(list(lines[~is_good]), colors=GREY, alpha=0.3, lw=0.8))
    axes.add_collection(LineCollection(list(lines[is_good]), colors=BLUE, alpha=0.8, lw=0.8))
    for height, rail in enumerate(rails):
        _draw_rail(axes, rail, height)

    leftmost = np.nanmin(places, initial=0)
    axes.set_yticks(range(len(rails)), [label(rail.name) for rail in rails])
    axes.set(xticks=[], xlim=(leftmost - 0.02, 1.02), ylim=(len(rails) - 0.8, -0.5), frame_on=False)
    return figure


def _sample(subject: Subject) -> list[Trial]:
    """Takes trials from all over the search, and those of the answer."""
    done = todays_results(subject.snapshot)
    spread = done[:: len(done) // _MAX_LINES + 1]
    by_id = {trial.id: trial for trial in spread + subject.answer.trials[:_MAX_LINES]}
    return list(by_id.values())


def _is_good(subject: Subject, trials: list[Trial]) -> np.ndarray:
    """Marks the answer's trials and, with one objective, the best tenth."""
    goal = subject.snapshot.goal
    answer_ids = [trial.id for trial in subject.answer.trials]
    is_in_answer = np.isin([trial.id for trial in trials], answer_ids)
    if goal.several:
        return is_in_answer
    losses = np.array([goal.losses(trial)[0] if trial.feasible else np.inf for trial in trials])
    is_in_best_tenth = losses <= np.quantile(losses, 0.1, method="lower")
    return is_in_answer | (is_in_best_tenth & (losses < np.inf))


def _parameter_rail(snapshot: Snapshot, name: str, values: list[Any]) -> _Rail:
    parameter = snapshot.space.axes[name]
    marks: list[Any]
    if isinstance(parameter, Choice):
        marks = list(parameter.options)
    else:
        marks = [parameter.low, parameter.high]
    is_log = column_of(parameter).log
    positions = np.array([position(parameter, value) for value in marks + values], dtype=float)
    with np.errstate(all="ignore"):
        scaled = np.log(positions) if is_log else positions / 2  # halved, so no width overflows
        width = scaled[len(marks) - 1] - scaled[0]
        shares = (scaled - scaled[0]) / (width or 1)
    shares[np.isinf(shares)] = np.nan  # a 0 from before the scale became logarithmic
    mark_places, places = np.split(shares, [len(marks)])

    stride = len(marks) // _MAX_TICKS + 1
    ticks = dict(zip(mark_places[::stride], marks[::stride], strict=True))
    for index, value in enumerate(values):
        if is_special(parameter, value):
            places[index] = _SPECIAL
            ticks.setdefault(_SPECIAL, value)
    texts = {place: label(shown(snapshot, name, value), 10) for place, value in ticks.items()}
    return _Rail(name, places, texts)


def _result_rail(goal: Goal, name: str, trials: list[Trial]) -> _Rail:
    """It goes by rank, so that a few dreadful trials do not crush the others."""
    values = np.array([goal.values(trial)[name] for trial in trials])
    ranks = np.sort(values).searchsorted(values)
    ticks = {at: f"{np.quantile(values, at, method='nearest'):.4g}" for at in (0.0, 0.5, 1.0)}
    return _Rail(name, ranks / max(len(trials) - 1, 1), ticks)


def _draw_rail(axes: Any, rail: _Rail, height: int) -> None:
    axes.axhline(height, color="black", lw=0.6)
    ticks = list(rail.ticks.items())
    if is_narrow() and len(ticks) > 3:
        ticks = ticks[::2]
    for place, text in ticks:
        axes.annotate(
            text,
            (place, height),
            (0, 3),
            textcoords="offset points",
            ha=_ALIGNMENTS.get(place, "center"),
            fontsize=8,
            bbox={"fc": "white", "ec": "none", "alpha": 0.7, "pad": 0.5},
        )


def _caption(subject: Subject) -> Caption:
    blue = "The front" if subject.snapshot.goal.several else "The best tenth"
    return Caption(
        "Parallel coordinates",
        f"A line for each trial (of many, for {_MAX_LINES}), through the leading parameters to "
        f"its result, which goes by rank. {blue} is blue.",
    )


CHART = Chart(
    name="parallel", section=Section.MODEL, draw=_draw, caption=_caption, needs_model=True
)
