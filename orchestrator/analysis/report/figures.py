"""Draws a study's figures by name."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from orchestrator.analysis.report.chart import Chart, Subject
from orchestrator.analysis.report.charts import CHARTS
from orchestrator.analysis.report.drawing import styled
from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of


class Figures:
    def __init__(self, snapshot: Snapshot) -> None:
        self.subject = Subject(snapshot)

    def draw(self, name: str, params: Sequence[str] = ()) -> Figure:
        """`params` names the parameters to show, for the figures that show any."""
        charts = {chart.name: chart for chart in CHARTS}
        chart = charts[one_of("figure", name, charts)]
        axes = self._axes(params)
        if chart.needs_model and not self.subject.has_model:
            raise UserError(f"the figure {name!r} needs three results, not all the same")
        with styled():
            return chart.draw(self.subject, axes)

    def worth_showing(self) -> list[str]:
        """Names the figures that would not be blank, of those that are quick: they fit no model."""
        return [chart.name for chart in CHARTS if not chart.needs_model and self._shows(chart)]

    def of_report(self) -> list[Chart]:
        """Lists all the figures that would not be blank."""
        return [chart for chart in CHARTS if self._shows(chart)]

    def _shows(self, chart: Chart) -> bool:
        if chart.needs_model and not self.subject.has_model:
            return False
        return chart.is_worth_showing(self.subject)

    def _axes(self, params: Sequence[str]) -> list[str]:
        """A vector stands for all its entries."""
        if isinstance(params, str):
            params = [params]
        space = self.subject.snapshot.space
        axes = []
        for name in params or ():
            for axis in space.entries.get(name, [name]):
                axes.append(one_of("parameter", axis, space.axes))
        return axes
