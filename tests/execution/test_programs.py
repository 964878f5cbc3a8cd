import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from helpers import ALONE, ROOT, addbo, started, trials_in, until
from orchestrator import Float, Study
from orchestrator.execution.commands.command import Command
from orchestrator.execution.commands.template import Templates


def write(task, **keys):
    config = {"task": {"space": {"x": {"float": [0, 1]}}} | task, "optimizer": "random", "out": "s"}
    Path("study.yaml").write_text(yaml.safe_dump(config | keys, sort_keys=False))
    return "study.yaml"


def test_a_dry_run_shows_flags_environment_and_files_and_makes_nothing():
    Path("db.in").write_text("mem = {mem} # {mem:kB}, {mem:d}\ngone = {gone}\n{ keep: {{x}} }\n")
    space = {
        "inline": {"choice": [True, False], "default": True, "arg": {True: "-fi", False: "-fno-i"}},
        "x": {"float": [0, 1], "default": 0.256, "arg": "--x {:.2f}"},
        "name": {"choice": ["a b; c"], "arg": "--name={}"},
        "mem": {"int": ["128MB", "8GB"], "default": "1GB"},
        "gone": {"int": [1, 2], "when": {"inline": False}, "arg": "-g{}"},
        "idle": {"bool": True},
    }
    task = {
        "command": ["echo", "{flags}"],
        "setup": ["sh", "-c", "echo --gone={gone}; echo {x}"],
        "env": {"OPTIONS": "-c mem={mem}", "GONE": "{gone}"},
        "files": {"etc/db.conf": "db.in"},
        "switches": {"forms": ["-f{}", "-fno-{}"], "enabled": "a", "disabled": ["b"]},
    }
    done = addbo("run", write(task | {"space": space}), "--dry-run")
    assert done.stdout.splitlines() == [
        "export OPTIONS='-c mem=1024MB'",
        "sh -c 'echo ; echo 0.256'",
        "echo -fi --x 0.26 '--name=a b; c' -fa -fno-b",
        *("", "# etc/db.conf", "mem = 1024MB # 1048576, 1073741824", "{ keep: {x} }"),
    ]
    assert "never reach the program: idle" in done.stderr and not Path("s").exists()


def test_patterns_read_repeats_are_averaged_and_the_winner_ships():
    Path("c.in").write_text("x = {x}\n")
    script = "echo . >> count; echo tps = 0; echo tps = $(wc -l < count) ok; "
    script += "echo lag 7ms >&2; rm -r {trial_dir}/*"
    task = {"command": ["sh", "-c", script], "read": {"tps": r"tps = (\d+)", "lag": r"lag (\d+)"}}
    write(task | {"metric": "tps", "files": {"c": "c.in"}}, trial={"repeats": 3})
    addbo("run", "study.yaml", *ALONE, "budget.trials=2")
    first, second = trials_in("s")
    assert (first.value, second.metrics) == (2, {"tps": 5, "lag": 7})
    assert [repeat["tps"] for repeat in second.repeats] == [4, 5, 6]
    assert addbo("best", "s", "--command", "--files", "out").stdout.startswith("sh -c 'echo . >>")
    assert Path("out/c").read_text() == f"x = {first.params['x']}\n"
    assert (
        "matches 'no'"
        in addbo("run", "study.yaml", *ALONE, "task.read.tps=no", "out=t", ok=False).stderr
    )


SERVER = {
    "setup": ["sh", "-c", "setsid sleep 600 & echo $! > pid; echo up {x:.0f} >> log"],
    "teardown": ["sh", "-c", "rm slow && sleep 1; kill $(cat pid) && echo down >> log"],
}


def test_the_tear_down_follows_a_crash_and_finds_the_server_alive():
    write(SERVER | {"command": ["sh", "-c", "printf '\\033[31mred\\007' >&2; kill -SEGV $$"]})
    done = addbo("run", "study.yaml", *ALONE, "budget.trials=1", ok=False)
    assert "(SIGSEGV: Segmentation fault): red \n" in done.stderr
    assert Path("log").read_text().split()[::2] == ["up", "down"]
    assert "kill $(cat pid)" in Path("s/trials/0/command.sh").read_text()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_rerun_waits_for_the_old_trials_tear_down(stop):
    script = "test -e began && echo 1 && exit; touch slow began; sleep 600"
    with started(
        "run", write(SERVER | {"command": ["sh", "-c", script]}), *ALONE, "budget.trials=1"
    ) as run:
        until(Path("began").exists)
        run.send_signal(stop)
        run.wait()
        addbo("resume", "s")
    assert [line.split()[0] for line in Path("log").read_text().splitlines()] == ["up", "down"] * 2


def test_a_failed_set_up_is_named_and_the_command_does_not_run():
    write({"setup": ["sh", "-c", "echo no disk; exit 4"], "command": ["touch", "ran", "{x}"]})
    done = addbo("run", "study.yaml", *ALONE, "budget.trials=1", ok=False)
    assert (
        "status 4: the set-up sh failed (see setup.txt): no disk" in done.stderr
        and not Path("ran").exists()
    )


POOL = """
import multiprocessing
from orchestrator import Float, Study

def square(x):
    return x * x

def loss(params, trial):
    with multiprocessing.get_context(["fork", "spawn"][trial.id]).Pool(1) as pool:
        return pool.map(square, [3])

if __name__ == "__main__":
    (study := Study({"x": Float(0, 1)})).optimize(loss, trials=2, trial_timeout=100)
    print([trial.value or trial.error for trial in study.trials])
"""


def test_a_function_with_its_own_pool_runs_under_a_timeout():
    Path("script.py").write_text(POOL)
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "[9.0, 9.0]\n"


@pytest.mark.skipif(not shutil.which("gcc"), reason="it needs gcc")
def test_the_gcc_recipe():
    addbo("run", ROOT / "examples/gcc/study.yaml", *ALONE, "budget.trials=1", "out=all")
    (defaults,) = trials_in("all", "done")
    assert defaults.feasible and len(defaults.parts) == 7
    two = "task.workloads=[life.c,sort.c]"
    addbo("run", ROOT / "examples/gcc/study.yaml", *ALONE, two, "budget.trials=2", "out=s")
    found = json.loads(addbo("confirm", "s", "--json", "--repeats=2", "parallel=2").stdout)
    assert found["low"] <= found["gain"] <= found["high"] and len(found["params"]) == 50
    assert "-fno-unroll-loops" in Path("s/trials/0/workloads/life.c/command.sh").read_text()


def test_the_postgresql_recipe_fills_its_template():
    done = addbo(
        "run",
        ROOT / "examples/postgres/study.yaml",
        "--dry-run",
        env=os.environ | {"PATH": _with("initdb")},
    )
    assert "wal_buffers = -1\nmax_wal_size = 1024MB" in done.stdout and not done.stderr


def _with(program):
    Path(program).touch(0o755)
    return f"{Path.cwd()}:{os.environ['PATH']}"


@pytest.mark.parametrize(
    ("printed", "value"),
    [("1.5e-05 s", 1.5e-5), ("12,345.6", 12345.6), ("\x1b[32m12.5\x1b[0m", 12.5), ("0.5,123", 0.5)],
)
def test_a_pattern_reads_the_whole_number(printed, value):
    Path("stdout.txt").write_text(f"tps = {printed}")
    Path("stderr.txt").touch()
    assert Command([], read={"tps": re.compile(r"tps = ([\d.]+)")}).result(Path()) == {"tps": value}


def test_a_shells_variable_stays_in_a_template():
    assert Templates({"x": Float(0, 1)}).lines("x={x}; echo ${x}", {"x": 1}) == "x=1; echo ${x}"


@pytest.mark.parametrize("result", [{"error": "diverged", "code": 0}, {"epoch": 3, "loss": "0.2"}])
def test_a_stray_number_is_not_taken_for_the_objective(result):
    with pytest.raises(ValueError, match="set `metric`"):
        Study({"x": Float(0, 1)}).add({"x": 0}, result)
