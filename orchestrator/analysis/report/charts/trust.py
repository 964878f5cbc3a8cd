"""How well the model predicts each trial from all the others."""

import numpy as np
from matplotlib.figure import Figure

from orchestrator.analysis.report.chart import Caption, Chart, Section, Subject
from orchestrator.analysis.report.drawing import BLUE, GREY, ORANGE, canvas

_FARTHEST = 5  # standard deviations; larger errors are drawn there


def _draw(subject: Subject, _: list[str]) -> Figure:
    observed, predicted, errors = subject.insight.leave_one_out()
    figure, (left, right) = canvas(columns=2)

    diagonal = [observed.min(), observed.max()]
    left.plot(diagonal, diagonal, color=GREY, lw=1)
    left.plot(predicted, observed, ".", color=BLUE, markersize=4, rasterized=True)
    left.set(xlabel="predicted from the other trials", ylabel="observed")

    edges = np.linspace(-_FARTHEST, _FARTHEST, 41)
    normal_density = np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi)
    right.hist(errors.clip(-_FARTHEST, _FARTHEST), edges, density=True, color=BLUE)
    right.plot(edges, normal_density, color=ORANGE, label="if well judged")
    right.set(xlabel="error, in the model's standard deviations", yticks=[])
    right.legend()
    return figure


def _caption(_: Subject) -> Caption:
    return Caption("How far to trust the model", "Each trial, predicted from all the others.")


CHART = Chart(name="trust", section=Section.TRUST, draw=_draw, caption=_caption, needs_model=True)
