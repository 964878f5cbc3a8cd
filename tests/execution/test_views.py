"""Trials that run at once see neither each other's files nor change the user's."""

import os
import shutil
import sys
import threading
from pathlib import Path

import pytest
import yaml

from helpers import ALONE, addbo, trials_in, write_study
from orchestrator import Trial
from orchestrator.execution.commands.command import Command
from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.view import View, new_scratch, overlay
from orchestrator.execution.view.survey import MAX_ENTRIES, MAX_FILE

SPACE = {"x": {"int": [1, 1000]}}
TWO = "parallel=2", "budget.trials=2", "optimizer=random", "out=project/s"
MEET = "touch ../met/{trial_id}; until [ -e ../met/0 -a -e ../met/1 ]; do sleep 0.02; done"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for name in ("project", "met", "scratch"):
        Path(name).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    return tmp_path / "project"


def run(task):
    Path("project/study.yaml").write_text(yaml.safe_dump({"task": task | {"space": SPACE}}))
    addbo("run", "project/study.yaml", *ALONE, *TWO)
    return trials_in("project/s")


def make_large(file):
    file.parent.mkdir(exist_ok=True)
    with file.open("wb") as stream:
        stream.truncate(MAX_FILE + 1)


def test_each_trial_reads_what_its_own_set_up_wrote(project):
    (project / "built").write_text("the user's")
    (project / "alias").symlink_to(project / "built")
    setup = f"echo {{x}} > built; echo {{x}} > ../beside; {MEET}"
    trials = run({"setup": ["sh", "-c", setup], "command": ["cat", "alias"]})
    assert [trial.value for trial in trials] == [trial.params["x"] for trial in trials]
    assert (project / "built").read_text() == "the user's"
    for trial in trials:
        kept = {file for file in (trial.dir / "work").rglob("*") if file.is_file()}
        assert kept == {trial.dir / "work/built", trial.dir / "work/_parent/beside"}
        assert {int(file.read_text()) for file in kept} == {trial.value}


FUNCTION = f"""
import os
from pathlib import Path

def loss(params, trial):
    Path("built").write_text(str(params["x"]))
    os.system({MEET!r}.format(trial_id=trial.id))
    file = Path(__file__).with_name("built")
    return {{"loss": int(file.read_text()), "file": file}}
"""


def test_so_does_a_function(project):
    addbo("run", write_study(FUNCTION, "project", SPACE), *ALONE, *TWO)
    first, second = trials_in("project/s")
    assert (first.value, second.value) == (first.params["x"], second.params["x"])
    assert first.attributes == {"file": str(first.dir / "work/built")}
    assert not (project / "built").exists()


@pytest.mark.skipif(not shutil.which("make"), reason="it needs make")
@pytest.mark.parametrize("old_build", [False, True])
def test_make_builds_what_is_out_of_date_or_left_from_before(project, old_build):
    rules = "bench: library\n\techo $(X) > $(PWD)/bench\nlibrary: source\n\tfalse\n"
    (project / "Makefile").write_text(rules + "clean:\n\trm bench\n")
    for age, name in enumerate(["source", "library"]):
        (project / name).write_text("." * (2 - age))
        os.utime(project / name, (age + 1, age + 1))
    if old_build:
        (project / "bench").write_text("0")
    setup = [["make", "X={x}"], ["sh", "-c", MEET]]
    trials = run({"setup": setup, "command": ["cat", "bench"], "teardown": ["make", "clean"]})
    assert [trial.value for trial in trials] == [trial.params["x"] for trial in trials]
    assert not any(trial.attributes or (trial.dir / "work").exists() for trial in trials)
    assert (project / "bench").exists() == old_build


def test_a_large_file_is_private_too_and_is_not_copied(project, tmp_path):
    if not overlay.is_possible(project, tmp_path / "scratch"):
        pytest.skip("it needs an overlay")
    make_large(project / "data/read")
    make_large(project / "data/built")
    setup = f"test -s data/read && echo {{x}} > data/built && {MEET}"
    trials = run({"setup": ["sh", "-c", setup], "command": ["cat", "data/built"]})
    assert [trial.value for trial in trials] == [trial.params["x"] for trial in trials]
    assert (project / "data/built").stat().st_size == MAX_FILE + 1
    assert [file.name for file in (trials[0].dir / "work/data").iterdir()] == ["built"]


def test_without_an_overlay_large_data_is_linked_and_a_change_to_it_is_refused(project, tmp_path):
    make_large(project / "data/large")
    (project / "many").mkdir()
    for count in range(MAX_ENTRIES + 1):
        (project / "many" / str(count)).touch()
    view = View(project, new_scratch(project), tmp_path / "kept")
    with view.entered(may_mount=False):
        assert Path("data/large").is_symlink() and Path("many").is_symlink()
        Path("data/cache").write_text("new")
    assert (tmp_path / "kept/data/cache").exists() and not (project / "data/cache").exists()
    with pytest.raises(OSError, match="many changed"), view.entered(may_mount=False):
        Path("many/7").write_text("new")
    assert not view.scratch.exists()


def test_a_failed_trial_keeps_its_files_and_leaves_no_view(project, tmp_path):
    code = "import os; open('where', 'w').write(os.getcwd()); exit(1)"
    command = Command([sys.executable, "-c", code])
    evaluator = Evaluator(command, root=project, study=tmp_path / "s", side_by_side=True)
    assert evaluator(Trial(0, "{}"), threading.Event()).error == "exit status 1"
    assert not Path((tmp_path / "s/trials/0/work/where").read_text()).exists()
