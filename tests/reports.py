"""Reports for tests of their words, without the figures that take most of their time."""

from pathlib import Path
from unittest.mock import patch

from orchestrator.analysis.report.figures import Figures
from orchestrator.cli.report import report


def report_text(folder):
    """Does what `addbo report` does, in this process, and returns the page."""
    with patch.object(Figures, "of_report", return_value=[]):
        report(Path(folder), watch=False)
    return Path(folder, "report.html").read_text()
