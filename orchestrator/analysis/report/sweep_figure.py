"""The figure of a sweep: each setting's progress, over its seeds."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from orchestrator.analysis.progress import Progress
from orchestrator.analysis.report.drawing import canvas, label
from orchestrator.analysis.report.scales import regret_scale, series
from orchestrator.analysis.standings import Measure

_COLOURS = 10  # in Matplotlib's cycle; once they are used up, the line's style changes
_LINE_STYLES = "-", "--", ":"


def sweep_figure(settings: Mapping[str, Sequence[Progress]], measure: Measure) -> Figure:
    """Draws each setting's median, and the band between its quartiles."""
    figure, (axes,) = canvas(height=3.5 + 0.17 * len(settings))
    for index, (name, studies) in enumerate(settings.items()):
        curves = pd.DataFrame([series(study, measure) for study in studies])
        low, median, high = curves.quantile([0.25, 0.5, 0.75]).to_numpy()
        style = _LINE_STYLES[index // _COLOURS % len(_LINE_STYLES)]
        (line,) = axes.plot(median, style, label=label(name, 110))
        axes.fill_between(range(len(low)), low, high, color=line.get_color(), alpha=0.15, lw=0)
        if measure is Measure.SIMPLE_REGRET:
            regret_scale(axes, median)
    axes.set(xlabel="trials finished", ylabel=measure.words)
    figure.legend(loc="outside lower left")
    return figure
