import os
import signal
from pathlib import Path

import pytest

from helpers import ALONE, addbo, history, runs_in, started, trials_in, until, write_study

SLOW = (
    "import time\ndef loss(params):\n    time.sleep(0.04)\n"
    "    return float(((params['x'] - 0.3) ** 2).sum())\n"
)


# A run waits for ever at the trial that HOLD names, so it cannot finish before it is killed.
HELD = """
import os, threading
def loss(params, trial):
    if os.environ.get("HOLD") == str(trial.id):
        threading.Event().wait()
    return float(((params['x'] - 0.3) ** 2).sum())
"""


def kill_when(condition):
    exists = Path("s/study.db").exists()
    command = ("resume", "s") if exists else ("run", "study.yaml", "ray=none", "out=s")
    with started(*command) as process:
        until(condition)
        process.kill()
        assert process.wait() == -signal.SIGKILL


def test_many_kills_leave_the_same_study_and_one_mlflow_run(mlflow_db, monkeypatch):
    write_study(HELD, budget={"trials": 20})
    addbo("run", "study.yaml", *ALONE, "out=steady")
    monkeypatch.setenv("HOLD", "3")
    kill_when(Path("s").exists)
    kill_when(Path("s/study.db").exists)
    kill_when(lambda: len(trials_in("s")) == 4 and runs_in(mlflow_db))  # within a trial
    monkeypatch.setenv("HOLD", "17")
    kill_when(lambda: len(trials_in("s")) > 12)  # while it suggests or commits
    monkeypatch.delenv("HOLD")
    addbo("resume", "s")
    assert trials_in("s") == trials_in("steady")
    (run,) = runs_in(mlflow_db)
    assert history(mlflow_db, run, "value") == [(t.id, t.value) for t in trials_in("steady")]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process_and_a_study_to_resume(stop, mlflow_db):
    is_logged = stop != signal.SIGTERM  # it ends the mirror in the same way as SIGINT
    write_study(SLOW, optimizer="random", budget={"trials": 5000}, mlflow=is_logged)
    with started("run", "study.yaml", "out=s") as process:
        until(lambda: len(trials_in("s")) > 3)
        assert len(process.family()) > 4
        assert "running" in addbo("status", "s").stdout
        assert "another process" in addbo("resume", "s", "budget.trials=1", ok=False).stderr
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # as Ctrl-C does
        assert process.wait() != 0
        until(lambda: not process.family(), 45)
    assert "Traceback" not in process.output()
    assert stop == signal.SIGKILL or "addbo resume" in process.output()
    status = addbo("status", "s").stdout
    assert "interrupted" in status and "Changed" not in status
    total = len(trials_in("s")) + 2
    addbo("resume", "s", *ALONE, f"budget.trials={total}")
    assert len(trials_in("s", "done")) == len(trials_in("s")) == total


@pytest.mark.parametrize("stage", ["gcs_server", "raylet"])
def test_sigterm_while_ray_starts_leaves_no_process(stage):
    with started("run", "mlflow.enabled=false", "budget.trials=5000", "out=s") as process:
        until(lambda: any(member.info["name"] == stage for member in process.family()))
        process.terminate()
        assert process.wait() == 130
        until(lambda: not process.family(), 45)  # left alone, Ray's agents would stay a minute
    assert "addbo resume" in process.output()


def test_an_objective_cannot_swallow_a_stop():
    code = (
        "import time\ndef loss(params):\n    try:\n        open('began', 'w')\n"
        "        time.sleep(99)\n    except KeyboardInterrupt:\n        return 0\n"
    )
    with started("run", write_study(code), *ALONE, "out=s") as process:
        until(Path("began").exists)
        process.terminate()
        assert process.wait() == 130
    assert [trial.status for trial in trials_in("s")] == ["pending"]
