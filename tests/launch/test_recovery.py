import os
import random
import signal
import time
from pathlib import Path

import pytest

from helpers import ALONE, addbo, history, runs_in, started, trials_in, until, write_study

SLOW = (
    "import time\ndef loss(params):\n    time.sleep(0.04)\n"
    "    return float(((params['x'] - 0.3) ** 2).sum())\n"
)


def test_many_kills_leave_the_same_study_and_one_mlflow_run(mlflow_db, seed):
    write_study(SLOW, budget={"trials": 60})
    addbo("run", "study.yaml", *ALONE, "out=steady")
    rng = random.Random(seed)
    for kill in range(9):
        exists = Path("s/study.db").exists()
        command = ("resume", "s") if exists else ("run", "study.yaml", "ray=none", "out=s")
        with started(*command) as process:
            if kill < 3:  # during start-up
                until(Path("s").exists)
                time.sleep(rng.uniform(0, 0.6) * kill)
            else:
                goal = min(len(trials_in("s")) + rng.randint(1, 5), 60)
                until(lambda goal=goal: len(trials_in("s")) >= goal)
                time.sleep(rng.uniform(0, 0.08))
            process.kill()
            until(lambda process=process: not process.family())
    addbo("resume", "s")
    assert trials_in("s") == trials_in("steady")
    (run,) = runs_in(mlflow_db)
    assert history(mlflow_db, run, "value") == [(t.id, t.value) for t in trials_in("steady")]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process_and_a_study_to_resume(stop, mlflow_db):
    write_study(SLOW, optimizer="random", budget={"trials": 5000})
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
