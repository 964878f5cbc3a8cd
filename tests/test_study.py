import resource
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from helpers import ALONE, ROOT, addbo, cube, sphere, trials_in
from orchestrator import Float, Study

OPTIMIZERS = ["auto", "add_gp_ucb", "gp_ucb", "gp_ei", "direct", "random"]


def test_ask_tell_and_add():
    study = Study({"rate": Float(1e-5, 1e-1, log=True), "w": Float(-1, 1, size=3)})
    assert study.best is None
    first, second, third = study.ask(), study.ask(), study.ask()
    assert first.params["w"].shape == (3,)
    study.tell(second.id, 0.5)
    study.tell(first.id, float("nan"))
    study.add({"rate": 1e-3, "w": [0, 0, 1]}, 0.25)
    assert [trial.status for trial in study.trials] == ["failed", "done", "pending", "done"]
    assert (study.best.id, study.best.value, study.best.params["rate"]) == (3, 0.25, 1e-3)
    third.params.clear()
    study.best.params.clear()
    assert "rate" in study.trials[2].params and "rate" in study.best.params


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_reopening_at_every_trial_changes_nothing(optimizer):
    steady = Study(cube(6), optimizer=optimizer, seed=4)
    steady.optimize(sphere, trials=40)
    Study(cube(6), optimizer=optimizer, seed=4, path="s")
    for count in range(1, 41):
        Study.open("s").optimize(sphere, trials=count)
    assert Study.open("s").trials == steady.trials
    assert Study.open("s").partition == steady.partition


def test_another_identity_is_refused_by_name():
    Study(cube(2), path="s").optimize(sphere, trials=2)
    with pytest.raises(ValueError, match=r"space\.x\.size is 2, not 3; seed is 0, not 1"):
        Study(cube(3), seed=1, path="s")
    assert len(Study(cube(2), path="s").trials) == 2


def test_the_python_api_loads_no_framework():
    code = (
        "import sys; from orchestrator import *\n"
        "Study({'x': Float(0, 1)}).optimize(lambda p: p['x'], trials=12)\n"
        "print({'ray', 'mlflow', 'hydra', 'omegaconf'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def newer(file):
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda file: file.write_bytes(b""), "damaged"),
        (lambda file: file.write_bytes(b"not a database" * 99), "damaged"),
        (lambda file: file.write_bytes(file.read_bytes()[:20000]), "damaged"),
        (lambda file: file.write_bytes(file.read_bytes()[:-4096] + b"\xff" * 4096), "damaged"),
        (newer, "newer addbo"),
    ],
)
def test_an_unusable_file_is_explained_and_left_alone(harm, message):
    study = Study(cube(2), optimizer="random", path="s")
    study.optimize(sphere, trials=60)
    study._ledger.store.close()
    harm(file := Path("s/study.db"))
    before = file.read_bytes()
    with pytest.raises(ValueError, match=message):
        Study(cube(2), optimizer="random", path="s")
    assert message in addbo("resume", "s", ok=False).stderr
    assert file.read_bytes() == before


def test_a_full_disk_is_explained_and_loses_nothing():
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    arguments = "run", *ALONE, "optimizer=random", "budget.trials=50"
    assert "disk full" in addbo(*arguments, "out=s", ok=False, preexec_fn=limit).stderr
    assert 0 < len(trials_in("s")) < 50
    addbo("resume", "s")
    addbo(*arguments, "out=steady")
    assert trials_in("s") == trials_in("steady")


@pytest.mark.parametrize("fixture", sorted(ROOT.glob("tests/studies/format-*")), ids=str)
def test_a_study_of_every_format_opens_and_continues(fixture):
    shutil.copytree(fixture, "s")
    assert addbo("export", "s").stdout == (fixture / "export.csv").read_text()
    study = Study.open("s")
    before = study.trials
    study.tell(study.ask().id, 1.0)
    assert study.trials[:-1] == before


def test_an_ask_sees_what_others_told_out_of_order():
    first, second = (
        Study(cube(2), optimizer="random", direction="maximize", path="s"),
        Study.open("s"),
    )
    for round_ in range(12):
        a, b, c = first.ask(), second.ask(), first.ask()
        second.tell(c.id, round_)
        first.tell(a.id, None if round_ % 2 else b.id)
    request, trials = first._ledger.request(), Study.open("s").trials
    assert request.points == pytest.approx(np.array([trial.params["x"] for trial in trials]))
    np.testing.assert_equal(request.losses, -np.array([t.value for t in trials], dtype=float))
    assert request.pending.tolist() == [False, True, False] * 12
    assert first._ledger.finished() == 24
