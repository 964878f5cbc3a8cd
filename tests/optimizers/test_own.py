import re
import runpy
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from helpers import ALONE, ROOT, addbo, cube, sphere, trials_in, write_study
from orchestrator import Auto, Study, Trial
from orchestrator.optimizers import Suggestion
from orchestrator.optimizers.history import History
from orchestrator.optimizers.suggest import suggest
from orchestrator.problem import Problem
from orchestrator.space.space import Space
from orchestrator.storage.sweep import study_folders

PAGE = (ROOT / "docs/optimizers.md").read_text()
CLIMBER, PROGRAM = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def test_the_pages_program_runs_and_the_commands_continue_its_study(monkeypatch):
    Path("code").mkdir()
    Path("code/climber.py").write_text(CLIMBER)
    Path("code/program.py").write_text(PROGRAM)
    subprocess.run([sys.executable, "code/program.py"], check=True)
    assert trials_in("runs/climb")[-1].notes["step"] != 0.3
    assert '"id": 50' in addbo("ask", "runs/climb").stdout
    Path("code/climber.py").unlink()
    assert (
        "cannot load the optimizer 'climber:Climber'" in addbo("ask", "runs/climb", ok=False).stderr
    )
    assert "50 done" in addbo("status", "runs/climb").stdout


@pytest.mark.parametrize(
    "named",
    [{"_target_": "climber.Climber", "step": 0.1}, {"name": "climber.py:Climber", "step": 0.1}],
)
def test_a_config_names_it_and_a_resume_changes_nothing(named):
    file = write_study(folder="project", optimizer=named, budget={"trials": 9})
    Path("project/climber.py").write_text(CLIMBER)
    addbo("run", file, *ALONE, "budget.trials=4", "out=s")
    addbo("resume", "s", "budget.trials=9")
    steady = Study(cube(4), optimizer=runpy.run_path("project/climber.py")["Climber"](0.1), seed=0)
    steady.optimize(sphere, trials=9)
    assert trials_in("s") == steady.trials
    assert "step is 0.1, not 0.2" in addbo("resume", "s", "optimizer.step=0.2", ok=False).stderr
    assert "'optimizer.step'" in addbo("run", file, "optimizer.stpe=1", ok=False).stderr
    addbo("run", "-m", file, *ALONE, "optimizer.step=0.1,0.2", "out=sweep")
    assert trials_in(study_folders(Path("sweep"))[0]) == steady.trials
    addbo("run", "-m", file, *ALONE, "optimizer=yours,random", "out=rivals")
    ours, theirs = map(trials_in, study_folders(Path("rivals")))
    assert ours == steady.trials != theirs


@dataclass
class Fixed:
    answer: object

    def suggest(self, request):
        return {
            "params": {"x": [0.1, 0.7]},
            "short": [0.5],
            "nan": [0.5, np.nan],
            "outside": {"x": [2, 2]},
            "state": Suggestion(np.zeros(2), {"seen": {1}}),
            "partition": Suggestion(np.zeros(2), partition=[[0]]),
        }[self.answer]


class Halving(Fixed):
    def __init__(self, answer):
        self.answer = answer / 2


def test_parameters_are_taken_exactly_and_never_twice():
    study = Study(cube(2), optimizer=Fixed("params"))
    assert study.ask().params["x"].tolist() == [0.1, 0.7] != study.ask().params["x"].tolist()


@pytest.mark.parametrize(
    ("optimizer", "message"),
    [
        (Fixed("short"), "2 finite numbers"),
        (Fixed("nan"), "2 finite numbers"),
        (Fixed("outside"), "not in the space"),
        (Fixed("state"), "state must be numbers"),
        (Fixed("partition"), "each parameter's index once"),
        (Fixed(print), "settings of .*Fixed must be"),
        (object(), "method suggest"),
        (Fixed, "an instance"),
        (Halving(1), "keep each setting unchanged"),
        (type("Open", (Fixed,), {"__init__": lambda self, **more: None})(), r"\*\*more"),
    ],
)
def test_a_faulty_optimizer_is_explained(optimizer, message):
    with pytest.raises(ValueError, match=message):
        Study(cube(2), optimizer=optimizer).ask()


def test_suggest_needs_no_study(seed):
    study = Study(cube(3))
    study.optimize(sphere, trials=14)
    problem, state = Problem(Space(cube(3))), None
    for trial in study.trials:
        before = [Trial(t.id, t.params_json, "done", t.value) for t in study.trials[: trial.id]]
        params, state, *_ = suggest(History(problem, before), state, optimizer=Auto(), seed=seed)
        assert params == {"x": trial.params["x"].tolist()}
