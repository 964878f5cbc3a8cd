"""Renders a report: one file that loads nothing, and runs no script but its table's."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.report import sweep_page
from orchestrator.analysis.report.study_page import StudyPage
from orchestrator.analysis.wording import headline
from orchestrator.engine.engine import snapshot_of
from orchestrator.engine.snapshot import Snapshot
from orchestrator.space.parameters import as_text
from orchestrator.storage.sweep import is_sweep


def _environment() -> Environment:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True)
    environment.filters["short"] = lambda v: f"{v:.6g}" if isinstance(v, float) else as_text(v)
    environment.filters["sentence"] = lambda text: f"{text[0].upper()}{text[1:]}."
    environment.filters["entry"] = dict.get
    environment.filters["percent"] = lambda share: "<1%" if 0 < share < 0.005 else f"{share:.0%}"
    return environment


def notebook_view(snapshot: Snapshot) -> str:
    """The best trial, or some of the front."""
    front = Answer.of(snapshot).trials
    trials = front[:: len(front) // 8 + 1]
    columns = [
        snapshot.goal.values(trial) | snapshot.spelling.as_typed(trial.flat) for trial in trials
    ]
    rows = [*snapshot.goal.outcomes, *snapshot.space.names[:30]]
    template = _environment().get_template("notebook.html")
    return template.render(headline=headline(snapshot), trials=trials, columns=columns, rows=rows)


def render(folder: Path, *, watched: bool = False) -> str:
    """A watched page reloads itself."""
    if is_sweep(folder):
        template, contents = "sweep.html", sweep_page.contents(folder)
    else:
        template, contents = "study.html", StudyPage(snapshot_of(folder)).contents()
    script = files(__package__).joinpath("templates/trials.js").read_text(encoding="utf-8")
    digest = b64encode(sha256(script.encode()).digest()).decode()
    contents |= {"script": script, "script_hash": digest, "watched": watched}
    return _environment().get_template(template).render(title=folder.resolve().name, **contents)
