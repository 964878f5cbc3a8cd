"""When each trial ran, and how many ran at once."""

import numpy as np
from matplotlib.figure import Figure

from orchestrator.analysis.report.chart import Caption, Chart, Section, Subject
from orchestrator.analysis.report.drawing import BLUE, RED, canvas
from orchestrator.trial import Owner, Status, Trial

_HOUR = 3600
_ROOMY_LANES = 20  # more lanes get thinner bars


def _trials_run_here(subject: Subject) -> list[Trial]:
    return [trial for trial in subject.progress.trials if trial.owner != Owner.ADD]


def _draw(subject: Subject, _: list[str]) -> Figure:
    trials = sorted(_trials_run_here(subject), key=lambda trial: trial.started or 0)
    spans = np.array([(trial.started, trial.finished) for trial in trials]).reshape(-1, 2)
    spans -= spans.min(initial=np.inf)
    lanes = _lanes(spans)
    lane_count = max(lanes, default=0)
    unit = "seconds"
    if spans.max(initial=0) > 2 * _HOUR:
        unit = "hours"
        spans /= _HOUR
    starts, ends = spans.T

    figure, (axes,) = canvas(height=1.2 + 0.15 * min(lane_count, _ROOMY_LANES))
    colours = [RED if trial.status == Status.FAILED else BLUE for trial in trials]
    width = 8 * min(_ROOMY_LANES / max(lane_count, 1), 1)
    axes.hlines(lanes, starts, ends, colours, linewidth=width, rasterized=True)
    axes.scatter(starts, lanes, width**2, colours, marker="|", lw=0.5)  # so that short ones show
    axes.set(xlabel=f"{unit} since the first trial", ylabel="worker", ylim=(0.4, lane_count + 0.6))
    axes.yaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    return figure


def _lanes(spans: np.ndarray) -> list[int]:
    """Puts each trial on the first lane that was free when it started, counting from 1."""
    busy_until: dict[int, float] = {}
    lanes = []
    for start, end in spans:
        free = (lane for lane, until in busy_until.items() if until <= start)
        lane = next(free, len(busy_until) + 1)
        busy_until[lane] = end
        lanes.append(lane)
    return lanes


def _caption(subject: Subject) -> Caption:
    note = "When each trial ran."
    todays = [trial for trial in subject.snapshot.trials if not trial.outdated]
    if any(trial.status == Status.FAILED for trial in todays):
        note += " Failed ones are red."
    return Caption("Workers", note)


CHART = Chart(
    name="timeline",
    section=Section.SEARCH,
    draw=_draw,
    caption=_caption,
    is_worth_showing=lambda subject: bool(_trials_run_here(subject)),
)
