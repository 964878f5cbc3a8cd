"""The answer's gain on each workload."""

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from orchestrator.analysis.report.chart import Caption, Chart, Section, Subject
from orchestrator.analysis.report.drawing import BLUE, GREY, RED, canvas, label
from orchestrator.analysis.workloads.gains import WorkloadGain
from orchestrator.errors import UserError

_MAX_NAMED = 25  # bars


def _colour(found: WorkloadGain) -> str:
    if found.is_worse:
        return RED
    return BLUE if found.is_better else GREY


def _draw(subject: Subject, _: list[str]) -> Figure:
    gains = subject.workloads.gains
    if gains is None:
        raise UserError("the figure 'workloads' needs workloads, one objective and an answer")
    as_shares = all(found.share is not None for found in gains.workloads)
    units = {found.workload: abs(found.default) if as_shares else 1 for found in gains.workloads}
    workloads = sorted(gains.workloads, key=lambda found: found.gain / units[found.workload])
    lengths = [found.gain / units[found.workload] for found in workloads]
    margins = None
    if any(found.interval for found in workloads):
        margins = [((found.high or 0) - found.gain) / units[found.workload] for found in workloads]

    is_named = len(workloads) <= _MAX_NAMED
    figure, (axes,) = canvas(
        height=0.9 + 0.22 * min(len(workloads), _MAX_NAMED if is_named else 12)
    )
    places = range(len(workloads))
    style = {"color": list(map(_colour, workloads)), "error_kw": {"lw": 0.6}}
    if is_named:
        axes.barh(places, lengths, xerr=margins, **style)
        axes.set_yticks(places, [label(found.workload, 40) for found in workloads])
        axes.invert_yaxis()
        axes.axvline(0, color="black", lw=0.6)
    else:
        axes.bar(places, lengths, yerr=margins, **style)
        axes.set(xticks=[], xlabel=f"the {len(workloads):,} workloads, by their gain")
        axes.axhline(0, color="black", lw=0.6)
    axis = axes.xaxis if is_named else axes.yaxis
    axis.set_label_text(f"gain over {gains.over}")
    if as_shares:
        axis.set_major_formatter(PercentFormatter(1))
    return figure


def _caption(_: Subject) -> Caption:
    return Caption(
        "The gain on each workload",
        "Blue is better, red is worse, and grey is no clear change. "
        "Once a setting has run twice, lines show the 95% intervals.",
    )


CHART = Chart(
    name="workloads",
    section=Section.WORKLOADS,
    draw=_draw,
    caption=_caption,
    is_worth_showing=lambda subject: subject.workloads.gains is not None,
)
