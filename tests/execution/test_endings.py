"""What is kept, and what is ended, when a trial or its run is cut short."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from helpers import ALONE, addbo, cube, started, trials_in, until, write_study
from orchestrator import EarlyStopping, Study, Trial
from orchestrator.execution.commands.command import TEARDOWN, Command
from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.function import Function

WAIT = "touch $T/began{trial_id}; until [ -e $T/go ]; do sleep 0.02; done"


def write_command(script, teardown=None, **keys):
    task = {"function": None, "command": ["sh", "-c", script], "env": {"T": str(Path.cwd())}}
    task["teardown"] = teardown and ["sh", "-c", teardown]
    return write_study(task=task, optimizer="random", out="s", **keys)


@pytest.fixture
def late_once_begun(monkeypatch):
    """The clock jumps when the file `began` appears."""
    clock = SimpleNamespace(monotonic=lambda: 5 * Path("began").exists(), sleep=time.sleep)
    monkeypatch.setattr("orchestrator.execution.processes.process.time", clock)


def test_a_slow_and_failing_tear_down_leaves_the_result(late_once_begun):
    slow = "sleep 0.2; touch began; sleep 0.2; echo busy; exit 1"
    command = Command(["echo", "7"], teardown=[["sh", "-c", slow], ["true"]])
    outcome = Evaluator(command, timeout=4)(Trial(0, "{}"), threading.Event())
    assert outcome.value == 7
    assert outcome.attributes == {TEARDOWN: "the tear-down sh failed (see setup.txt): busy"}


def test_the_tear_down_follows_a_timeout_and_finds_the_server_alive(late_once_begun):
    command = Command(
        ["sh", "-c", "touch began; sleep 600"],
        setup=[["sh", "-c", "setsid sleep 600 & echo $! > pid"]],
        teardown=[["sh", "-c", "kill $(cat pid) && touch down"]],
    )
    outcome = Evaluator(command, timeout=4)(Trial(0, "{}"), threading.Event())
    assert outcome.error.startswith("timed out") and Path("down").exists()


def test_a_function_whose_exit_hangs_keeps_its_result(late_once_begun):
    def loss(params):
        import atexit

        atexit.register(os.system, "sleep 0.5; touch began; sleep 600")
        return 7

    assert Evaluator(Function(loss), timeout=4)(Trial(0, "{}"), threading.Event()).value == 7


@pytest.mark.parametrize(
    ("stop", "parallel"), [(signal.SIGINT, 1), (signal.SIGTERM, 2), (signal.SIGKILL, 1)]
)
def test_a_result_survives_a_stop_during_its_tear_down(stop, parallel):
    file = write_command("echo . >> $T/runs; echo 7", f"{WAIT}; exit 1", parallel=parallel)
    with started("run", file, *ALONE, "budget.trials=1") as run:
        until(Path("began0").exists)
        run.send_signal(stop)
        if stop != signal.SIGINT:  # a lone trial's tear-down is waited for
            run.wait()
        Path("go").touch()
        run.wait()
        if stop == signal.SIGKILL:
            addbo("resume", "s")
        until(lambda: not run.family())
    (trial,) = trials_in("s")
    assert (trial.value, Path("runs").read_text()) == (7, ".\n")
    assert ("not finished" if parallel > 1 else "failed") in trial.attributes[TEARDOWN]


def test_what_a_command_prints_when_told_to_stop_is_no_result():
    file = write_command(f"trap 'echo 0; exit 0' TERM; {WAIT}; echo 7", "true")
    with started("run", file, *ALONE, "budget.trials=1") as run:
        until(Path("began0").exists)
        run.terminate()
        run.wait()
    Path("go").touch()
    addbo("resume", "s")
    assert [trial.value for trial in trials_in("s")] == [7]


PARENT = """
import multiprocessing, os, subprocess, time

def loss(params):
    subprocess.Popen(["/bin/sleep", "600"], env={})
    subprocess.run("setsid sleep 600 &", shell=True)
    multiprocessing.get_context("fork").Process(target=detach).start()
    os.system("echo $$ > began; sleep 600")

def detach():
    os.setsid()
    time.sleep(600)
"""


@pytest.mark.parametrize(
    ("stop", "ray"),
    [
        (signal.SIGTERM, "none"),
        (signal.SIGHUP, "none"),
        (signal.SIGKILL, "none"),
        (signal.SIGKILL, "local"),
    ],
)
def test_a_functions_processes_end_with_the_run(stop, ray):
    with started("run", write_study(PARENT), f"ray={ray}", ALONE[1], "out=s") as run:
        until(Path("began").exists)
        children = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(stop)
        assert run.wait() == (-stop if stop == signal.SIGKILL else 130)
        until(lambda: not run.family() and not any(map(is_alive, children)), 45)
    assert [trial.status for trial in trials_in("s")] == ["pending"]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_an_interrupt_in_python_ends_only_what_the_function_started():
    children = [subprocess.Popen(["sleep", "600"])]

    def loss(params):
        children.append(subprocess.Popen(["sleep", "600"]))
        raise KeyboardInterrupt

    try:
        with pytest.raises(KeyboardInterrupt):
            Study(cube(1)).optimize(loss, trials=1)
        assert [child.poll() for child in children] == [None, -signal.SIGTERM]
    finally:
        for child in children:
            child.kill()
            child.wait()


def test_a_run_under_nohup_outlasts_its_terminal():
    file = write_command(f"{WAIT}; echo 7")
    arguments = sys.executable, "-m", "orchestrator", "run", file, *ALONE, "budget.trials=1"
    with started(*arguments, program="nohup") as run:
        until(Path("began0").exists)
        run.send_signal(signal.SIGHUP)
        Path("go").touch()
        assert run.wait() == 0


def test_a_command_that_gives_up_does_not_win():
    steps = "$(seq $(( {trial_id} ? 2 : 10 )))"
    line = """printf '{"step": %s, "loss": %s}\\n' $step $(( 5 - {trial_id} ))"""
    file = write_command(f"for step in {steps}; do {line}; done", early_stopping={"max_step": 10})
    addbo("run", file, *ALONE, "budget.trials=2")
    assert "gave up after step 2" in trials_in("s")[1].error
    assert Study.open("s").best.id == 0


@pytest.mark.parametrize(
    ("steps", "result", "status"),
    [
        ([1, 2], 2, "failed"),
        ([1, 2], 1, "failed"),
        (range(1, 10), 9, "failed"),
        (range(9), 8, "failed"),
        (range(10), 9, "done"),
        ([3, 6, 9], 9, "done"),
        ([1, 2, 10], 10, "done"),
        ([1, 2], 0.5, "done"),  # a result of its own
        (range(1, 7), 3, "done"),  # it went back to an earlier step
        ([], 1, "done"),
    ],
)
def test_a_function_that_ends_early(steps, result, status):
    def loss(params, trial):
        for step in steps if trial.id else range(1, 11):
            trial.report(step, step)
        return result if trial.id else 10

    study = Study(cube(1), early_stopping=EarlyStopping(max_step=10, min_step=9.5))
    study.optimize(loss, trials=2)
    assert study.trials[1].status == status
