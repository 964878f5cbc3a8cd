"""A belief is stored and shown, but is no part of a study's identity."""

from pathlib import Path

from helpers import ALONE, addbo, write_study
from orchestrator import Choice, Float, Study
from orchestrator.analysis.progress import Progress
from orchestrator.analysis.report.html import render
from orchestrator.engine.engine import snapshot_of
from orchestrator.integrations.mlflow.descriptions import of_study
from orchestrator.optimizers import Random
from orchestrator.storage.sweep import study_folders


def study_with(**belief):
    return Study({"x": Float(0, 1, **belief)}, optimizer="random", path="s")


def test_an_edit_reaches_the_next_suggestion_and_makes_no_version(monkeypatch):
    seen = []
    suggest = Random.suggest

    def watched(self, request):
        seen.append({axis: cells.tolist() for axis, cells in request.space.likely.items()})
        return suggest(self, request)

    monkeypatch.setattr(Random, "suggest", watched)
    first = study_with(likely=(0.1, 0.2))
    identity = snapshot_of("s").identity.spec()
    first.ask()
    first.ask()
    study_with(likely=(0.5, 0.75))
    first.ask()
    assert Study.open("s").space["x"].likely == (0.5, 0.75)
    assert first.change_space({"x": Float(0, 1)}) == ["removed `likely` of x"]
    first.ask()
    assert seen[-3:] == [{0: [[0.1, 0.2]]}, {0: [[0.5, 0.75]]}, {}]
    snapshot = snapshot_of("s")
    assert snapshot.problem.earlier == ()
    assert snapshot.identity.spec() == identity

    said = first.change_space({"x": Float(0, 2, likely=1.5)})
    assert said == ["widened x from [0, 1] to [0, 2]", "set `likely` of x to 1.5"]
    assert Study.open("s").space["x"].likely == (1.5, 1.5)


def test_each_way_out_says_whether_the_best_lies_inside():
    space = {
        "x": Float(0, 1, likely=(0.1, 0.2)),
        "w": Float(0, 1, size=2, likely=(0, 0.5)),
        "kind": Choice(["<b>", "c"], likely="<b>"),
    }
    study = Study(space, optimizer="random", path="s")
    study.add({"x": 0.9, "w": [0.1, 0.7], "kind": "<b>"}, 1.0)
    lines = [
        "x: 0.1 to 0.2; the best, 0.9, is outside",
        "w: 0 to 0.5; 1 of 2 best values inside",
        "kind: <b>; the best, <b>, is inside",
    ]
    for text in (addbo("status", "s").stdout, of_study(Progress(snapshot_of("s")))):
        assert all(line in text for line in lines)
    table = render(Path("s")).partition('id="beliefs"')[2].partition("</table>")[0]
    assert "0.1 to 0.2" in table and "outside" in table and "&lt;b&gt;" in table


def test_a_sweep_keeps_its_studies_and_a_resume_has_todays_beliefs():
    def run(belief):
        file = write_study("def loss(params):\n    return params['x']\n", space={"x": {}})
        space = f"x: {{float: [0, 1]}}\n    v: {{choice: [3.1, 3.10, 16:9]{belief}}}"
        file.write_text(file.read_text().replace("x: {}", space))
        addbo("run", "-m", file, "seed=0,1", "optimizer=random", "budget.trials=1", "out=s", *ALONE)
        return study_folders(Path("s"))

    folders = run("")
    assert run(", likely: [3.10, 16:9]") == folders
    addbo("resume", folders[0], "budget.trials=2")
    snapshot = snapshot_of(folders[0])
    assert snapshot.space.beliefs == {"v": ["3.10", "16:9"]}
    assert [(trial.space_version, trial.outdated) for trial in snapshot.trials] == [(0, False)] * 2
