"""A study's figures, one to a file.

To add one, write a module here that defines a `CHART`, and list it in `CHARTS`. `Study.figure` can
then draw it, and the report shows it in its section.
"""

from orchestrator.analysis.report.charts import (
    contour,
    cost,
    curves,
    effects,
    front,
    importance,
    parallel,
    partition,
    progress,
    timeline,
    trust,
    workloads,
)

# Within a section of the report, figures stand in this order.
CHARTS = [
    workloads.CHART,
    progress.CHART,
    cost.CHART,
    curves.CHART,
    partition.CHART,
    timeline.CHART,
    importance.CHART,
    effects.CHART,
    contour.CHART,
    trust.CHART,
    front.CHART,
    parallel.CHART,
]
