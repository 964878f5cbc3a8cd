import json
import os
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import yaml

from helpers import ALONE, ROOT, addbo, cube, sphere, started, trials_in, until, write_study
from orchestrator import Choice, Study, Trial
from orchestrator.cli.running import run
from orchestrator.execution.commands.command import Command
from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.function import Function

X = {"x": {"float": [0, 1]}}


def write_command(script, *arguments, space=X, task=(), **keys):
    Path("bench.sh").write_text(f"#!/bin/sh\n{script}\n")
    Path("bench.sh").chmod(0o755)
    task = {"command": ["./bench.sh", *arguments], "space": space, **dict(task)}
    config = {"task": task, "optimizer": "random", "out": "s", **keys}
    Path("study.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return "study.yaml"


def test_a_bad_result_fails_that_trial_alone():
    bad = [np.nan, np.inf, -np.inf, None, "0.5", np.ones(2), [], True, 10**400, {"a": 1, "b": 2}]
    good = [np.float32(0.5), np.int64(2), np.array([[3.0]]), {"value": 4}]
    results = [1.0, *bad, *good]
    study = Study(cube(2))
    study.optimize(lambda params, trial: results[trial.id], trials=16)  # the last raises
    assert [trial.value for trial in study.trials] == [1, *[None] * 10, 0.5, 2, 3, 4, None]
    assert all(trial.error for trial in study.trials if trial.status == "failed")


def test_a_function_may_take_its_trial_and_return_metrics():
    def loss(params, trial):
        (trial.dir / "note").write_text(str(trial.id))
        return {"p99": trial.id, "p50": 1.5, "host": "a"}

    study = Study(cube(1), metric="p99", path="s")
    study.optimize(loss, trials=2)
    assert (study.trials[1].value, study.trials[1].metrics) == (1, {"p99": 1, "p50": 1.5})
    assert Path("s/trials/1/note").read_text() == "1"


def test_a_free_worker_starts_while_others_still_run():
    release = threading.Event()

    def loss(params, trial):
        if trial.id == 19:
            release.set()
        assert trial.id > 2 or release.wait(60)
        return sphere(params)

    study = Study(cube(3))
    study.optimize(loss, trials=20, parallel=4)
    assert [trial.status for trial in study.trials] == ["done"] * 20


def test_pending_points_are_kept_apart():
    study = Study(cube(5))
    study.optimize(lambda params: np.sin(6 * params["x"]).sum(), trials=15)
    points = np.array([study.ask().params["x"] for _ in range(8)])
    assert min(np.linalg.norm(a - b) for i, a in enumerate(points) for b in points[:i]) > 0.03


def test_arguments_reach_a_command_as_they_are():
    space = {
        "a b": {"choice": ["$(touch made); 'x'"]},
        "on": {"choice": [True]},
        "w": {"int": [3, 3], "size": 2},
        "gone": {"int": [1, 2], "when": {"n": 5}},
        "n": {"int": [4, 5], "default": 4},
    }
    arguments = "{a b}", "--on={on}", "{w}", "{w[1]}", "--gone={gone}", "{{n}}", '{"n": {n}}'
    script = 'printf "%s\\n" "$@"; echo \'{"p99": 2, "p50": 1}\'; echo'
    file = write_command(script, *arguments, space=space, task={"metric": "p99"})
    addbo("run", file, *ALONE, "budget.trials=1")
    printed = Path("s/trials/0/stdout.txt").read_text().splitlines()
    assert printed[:6] == ["$(touch made); 'x'", "--on=true", "3,3", "3", "{n}", '{"n": 4}']
    assert (trials_in("s")[0].value, trials_in("s")[0].metrics["p50"]) == (2, 1)
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo out of memory >&2; exit 3", "exit status 3: out of memory"),
        ("echo done", "not 'done'"),
        ("true", "printed nothing"),
        ("yes", "printed over 100 MiB"),
    ],
)
def test_a_failed_command_keeps_its_reason(script, reason):
    assert reason in addbo("run", write_command(script), *ALONE, "budget.trials=1", ok=False).stderr
    assert reason in trials_in("s")[0].error and trials_in("s")[0].value is None
    shutil.rmtree("s")


def test_a_mistyped_command_is_refused_before_any_trial():
    assert "Did you mean 'x'" in addbo("run", write_command("", "{xx}"), ok=False).stderr
    assert "cannot show" in addbo("run", write_command("", "{x:d}"), ok=False).stderr
    write_command("")
    Path("bench.sh").chmod(0o644)
    assert "chmod +x" in addbo("run", "study.yaml", ok=False).stderr
    assert not Path("s").exists()


DETACHES = "(setsid sh -c 'echo $$ >pid; touch began; exec sleep 600' &); trap '' TERM; sleep 600"


@pytest.mark.parametrize("kind", ["command", "function"])
def test_a_timeout_ends_the_whole_tree(kind, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 5 * Path("began").exists(), sleep=time.sleep)
    monkeypatch.setattr("orchestrator.execution.processes.process.time", clock)
    function = Function(lambda params, script=DETACHES: os.system(script))
    objective = function if kind == "function" else Command(("sh", "-c", DETACHES))
    outcome = Evaluator(objective, timeout=4)(Trial(0, "{}"), threading.Event())
    assert outcome.error.startswith("timed out after 4 seconds")
    assert not psutil.pid_exists(int(Path("pid").read_text()))


def test_the_timeout_is_a_config_key():
    arguments = *ALONE, "trial.timeout=0.1", "budget.trials=1"
    done = addbo("run", write_command("sleep 600"), *arguments, ok=False)
    assert "timed out after 0.1 seconds" in done.stderr


@pytest.mark.parametrize(("kind", "ray"), [("command", "local"), ("function", "none")])
def test_killed_with_four_in_flight_it_reruns_those_four(kind, ray):
    if kind == "command":
        write_command("[ -e fixed ] || sleep 600; echo 1")
    else:
        code = "import os\ndef loss(p):\n    return os.system('[ -e fixed ] || sleep 600')"
        write_study(code, out="s")
    arguments = "parallel=4", "trial.cpus=0.25", "budget.trials=4", "mlflow.enabled=false"
    with started("run", "study.yaml", f"ray={ray}", *arguments) as process:
        until(lambda: sum(member.name() == "sleep" for member in process.family()) == 4)
        process.kill()
        until(lambda: not process.family(), 45)
    flying = [trial.params_json for trial in trials_in("s", "pending")]
    asked = json.loads(addbo("ask", "s").stdout)["id"]
    Path("fixed").touch()
    addbo("resume", "s", "ray=none", "parallel=1")
    assert [trial.params_json for trial in trials_in("s", "done")] == flying
    assert [trial.id for trial in trials_in("s", "pending")] == [asked] == [4]


def test_a_broken_script_stops_the_run_until_it_is_fixed():
    file = write_study("def loss(p):\n    raise OSError('no such table')", space=X, out="s")
    done = addbo("run", file, *ALONE, "budget.trials=25", ok=False)
    assert "all 10 trials failed. Trial 0: OSError: no such table" in done.stderr
    write_study("def loss(p):\n    return p['x']", space=X, out="s")
    addbo("run", file, *ALONE, "budget.trials=25")
    assert trials_in("s")[10].params == trials_in("s")[0].params
    assert len(trials_in("s", "done")) == 15 and Study.open("s").best.value < 0.01


def test_it_gives_up_only_when_every_option_has_failed():
    study = Study({"kind": Choice(list(range(14)))} | cube(1))
    with pytest.raises(ValueError, match="ZeroDivisionError"):
        study.optimize(lambda params: 1 / 0, trials=200)
    assert len({trial.params["kind"] for trial in study.trials}) == 14 == len(study.trials)


def test_the_time_budget_covers_resumes(monkeypatch):
    """By this clock, each trial takes 15 seconds, and nothing else takes any time."""
    clock = SimpleNamespace(monotonic=lambda: 15 * len(list(Path().glob("ran*"))))
    monkeypatch.setattr("orchestrator.execution.loop.scheduler.time", clock)
    file = write_command("touch ran$1; echo 1", "{trial_id}")
    for budget, count in [("1m", 4), ("1m", 4), ("75", 5)]:
        run([file, *ALONE, f"budget.time={budget}"])
        assert len(trials_in("s")) == count


def test_a_spent_time_budget_is_named():
    file = write_command("sleep 0.2; echo 1")  # one trial is enough to spend it
    assert "budget of time" in addbo("run", file, *ALONE, "budget.time=0.2").stdout


def test_an_exhausted_space_ends_the_run_normally():
    file = write_command("echo 1", space={"n": {"int": [1, 3]}})
    assert "space is exhausted" in addbo("run", file, *ALONE, "parallel=2").stdout
    assert "all 3 points" in addbo("ask", "s", ok=False).stderr


def test_processes_ask_and_tell_at_once():
    Study(cube(3), path="s").optimize(sphere, trials=10)
    with ThreadPoolExecutor(4) as pool:
        askers = pool.map(lambda _: addbo("ask", "s", "-n", 3), range(4))
    asked = [json.loads(line) for asker in askers for line in asker.stdout.splitlines()]
    assert sorted(trial["id"] for trial in asked) == list(range(10, 22))
    assert len({str(trial["params"]) for trial in asked}) == 12
    told = {10: "-1e-3", 11: "failed", 12: "nan", 13: '{"value": 7, "cost": 1}'}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda item: addbo("tell", "s", *item), told.items()))
    before = trials_in("s")
    assert [trial.value for trial in before[10:14]] == [-1e-3, None, None, 7]
    for arguments, message in [((10, 5), "already"), ((99, 5), "no trial"), ((14, "1,5"), "1,5")]:
        assert message in addbo("tell", "s", *arguments, ok=False).stderr
    assert trials_in("s") == before


def test_the_sqlite_example(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    few_commits = "task.space.batch.int=[500,1000]", "task.space.batch.default=1000"
    file = ROOT / "examples/sqlite/study.yaml"
    addbo("run", file, *ALONE, *few_commits, "budget.trials=2", "out=s")
    trials = trials_in("s", "done")
    assert len(trials) == 2 and trials[0].params["journal"] == "DELETE"
    assert all(trial.metrics["bytes"] > 0 for trial in trials)


def test_a_script_that_breaks_later_stops_the_run():
    study = Study(cube(2), optimizer="random")
    with pytest.raises(ValueError, match="the last 50 trials failed"):
        study.optimize(lambda params, trial: 1 / (trial.id == 0), trials=500)
    assert len(study.trials) == 51


def test_a_mistyped_metric_can_be_told_again():
    study = Study(cube(1), metric="p99")
    with pytest.raises(ValueError, match="no entry 'p99'"):
        study.tell(study.ask().id, {"P99": 1})
    study.tell(0, {"p99": 1})
    assert study.best.value == 1
