"""Renders a report: one file that loads nothing and runs nothing."""

from pathlib import Path

from jinja2 import Environment, PackageLoader

from orchestrator.analysis.answer import headline
from orchestrator.analysis.report import sweep_page
from orchestrator.analysis.report.study_page import StudyPage
from orchestrator.space.parameters import as_text
from orchestrator.storage.ledger import Ledger
from orchestrator.storage.sweep import is_sweep


def _environment() -> Environment:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True)
    environment.filters["short"] = lambda v: f"{v:.6g}" if isinstance(v, float) else as_text(v)
    environment.filters["entry"] = dict.get
    environment.filters["percent"] = "{:.0%}".format
    return environment


def notebook_view(ledger: Ledger) -> str:
    """The best trial, or some of the front."""
    front = ledger.front()[: None if ledger.goal.several else 1]
    trials = front[:: len(front) // 8 + 1]
    columns = [ledger.goal.values(trial) | trial.flat for trial in trials]
    rows = [*ledger.goal.outcomes, *ledger.space.names[:30]]
    template = _environment().get_template("notebook.html")
    return template.render(headline=headline(ledger), trials=trials, columns=columns, rows=rows)


def render(folder: Path) -> str:
    if is_sweep(folder):
        template, contents = "sweep.html", sweep_page.contents(folder)
    else:
        template, contents = "study.html", StudyPage(Ledger.open(folder)).contents()
    return _environment().get_template(template).render(title=folder.resolve().name, **contents)
