"""Renders a report: one file that loads nothing and runs nothing."""

from pathlib import Path

from jinja2 import Environment, PackageLoader

from orchestrator.analysis.report import sweep_page
from orchestrator.analysis.report.study_page import StudyPage
from orchestrator.space.parameters import as_text
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.sweep import is_sweep


def render(folder: Path) -> str:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True)
    environment.filters["short"] = lambda v: f"{v:.6g}" if isinstance(v, float) else as_text(v)
    environment.filters["entry"] = dict.get
    environment.filters["percent"] = "{:.0%}".format
    if is_sweep(folder):
        template, contents = "sweep.html", sweep_page.contents(folder)
    else:
        template, contents = "study.html", StudyPage(Ledger.open(folder)).contents()
    return environment.get_template(template).render(title=folder.resolve().name, **contents)
