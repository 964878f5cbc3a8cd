"""The mirror, with reports that have their words but not the figures that take seconds to draw."""

import runpy

from orchestrator.analysis.report.figures import Figures

Figures.of_report = lambda self: []
runpy.run_module("orchestrator.integrations.mlflow.mirror", run_name="__main__")
