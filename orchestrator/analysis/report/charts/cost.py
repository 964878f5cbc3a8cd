"""The best so far, or the hypervolume, against what the trials have cost."""

import numpy as np
from matplotlib.figure import Figure

from orchestrator.analysis.progress import Progress
from orchestrator.analysis.report.chart import Caption, Chart, Section, Subject
from orchestrator.analysis.report.drawing import BLUE, GREY, canvas, label
from orchestrator.analysis.report.scales import leave_out_the_worst, series
from orchestrator.analysis.wording import spent


def _totals(progress: Progress) -> np.ndarray:
    ids = [trial.id for trial in progress.trials]
    return progress.snapshot.costs.charges[ids].cumsum()


def _draw(subject: Subject, _: list[str]) -> Figure:
    progress, costs = subject.progress, subject.snapshot.costs
    totals = _totals(progress)
    figure, (axes,) = canvas()
    if progress.goal.several:
        axes.plot(totals, series(progress, "hypervolume"), color=BLUE, drawstyle="steps-post")
        axes.set(ylabel="hypervolume")
    else:
        (objective,) = progress.goal.objectives
        values = np.where(series(progress, "feasible") == 0, np.nan, series(progress, "value"))
        best = series(progress, "best_value")
        axes.plot(totals, values, ".", color=GREY, ms=4, label="each trial", rasterized=True)
        axes.plot(totals, best, color=BLUE, drawstyle="steps-post", label="best")
        axes.set(ylabel=label(objective.name))
        leave_out_the_worst(axes, values, objective)
        axes.legend()
    axes.set(xlabel=f"{label(costs.name)}, summed over the trials")
    axes.set_xlim(left=0)
    return figure


def _caption(subject: Subject) -> Caption:
    heading = "Progress by cost" if subject.snapshot.costs.metric else "Progress by time"
    used = spent(subject.snapshot)
    return Caption(heading, f"The study has spent {used}." if used else "By the trials' durations.")


def _is_worth_showing(subject: Subject) -> bool:
    """A study that counts only trials has it too, but only from `Study.figure`."""
    return bool(spent(subject.snapshot)) and bool(_totals(subject.progress).any())


CHART = Chart(
    name="cost",
    section=Section.SEARCH,
    draw=_draw,
    caption=_caption,
    is_worth_showing=_is_worth_showing,
)
