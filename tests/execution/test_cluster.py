import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from clusters import cluster
from helpers import ALONE, addbo, free_port, runs_in, started, trials_in, until, write_study

WAITS = """
import os, time
from helper import SHIFT
def loss(params, trial):
    print("in", os.getcwd())
    trial.report(trial.id, 2)
    (trial.dir / "made.txt").write_text(open("data.txt").read())
    while os.path.exists(os.environ.get("GATE", "") + str(trial.id)):
        open(os.environ["GATE"] + "reached", "a").write("x")
        time.sleep(0.1)
    return float(((params["x"] - SHIFT) ** 2).sum())
"""


def write_project(code=WAITS, **keys):
    file = write_study(code, "project", optimizer="add_gp_ucb", **keys)
    Path("project/helper.py").write_text("SHIFT = 0.3")
    Path("project/data.txt").write_text("shipped")
    Path("project/.gitignore").write_text("data.txt")
    return file


def joining(nodes):
    gate = f"+ray.runtime_env.env_vars.GATE={Path('gate').absolute()}"
    return "ray=cluster", f"ray.address={nodes.address}", "mlflow.enabled=false", gate


def test_losing_a_worker_and_then_the_head_loses_nothing():
    file = write_project(budget={"trials": 16})
    addbo("run", file, *ALONE, "out=steady")
    Path("gate3").touch()
    Path("gate12").touch()
    with cluster(head_cpus=0) as nodes:
        worker = nodes.add_worker()
        with started("run", file, *joining(nodes), "+trial.resources.far=1", "out=s") as process:
            until(Path("gatereached").exists)
            nodes.kill(worker)
            Path("gate3").unlink()
            nodes.add_worker()
            until(lambda: len(trials_in("s")) == 13)
            nodes.kill(nodes.head)
        assert "a node was lost" in process.output()
        Path("gate12").unlink()
        nodes.start_head(cpus=1)
        addbo("resume", "s", f"ray.address={nodes.address}", "trial.resources={}")
    trials = trials_in("s")
    assert trials == trials_in("steady")
    assert len({trial.worker.partition("@")[2] for trial in trials}) == 3
    assert all(trial.curve == {2: trial.id} for trial in trials)
    assert Path("s/trials/5/made.txt").read_text() == "shipped"
    assert "runtime_resources" in Path("s/trials/5/stdout.txt").read_text()


def kill_relays(nodes):
    for process in nodes.head.family():
        if process.info["name"].startswith("ray::_relayed"):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def test_a_report_that_cannot_reach_the_head_does_not_fail_its_trial():
    code = WAITS.replace("time.sleep(0.1)", "trial.report(trial.id, 2)")
    file = write_project(code, budget={"trials": 3})
    Path("gate1").touch()
    with cluster(head_cpus=0) as nodes:
        nodes.add_worker()
        with started("run", file, *joining(nodes), "out=s") as process:
            until(Path("gatereached").exists)
            until(lambda: kill_relays(nodes) or process.poll() or trials_in("s", "failed"))
    assert not trials_in("s", "failed"), process.output()
    assert "resume" in process.output()
    Path("gate1").unlink()
    addbo("resume", "s", *ALONE)
    assert [trial.status for trial in trials_in("s")] == ["done"] * 3


FAULTY_FAN_OUT = """
import os, sys, time, ray
from pathlib import Path
from orchestrator import AddGPUCB, Float, Study
from orchestrator.execution.ray.fan_out import RayFanOut

ray.init(sys.argv[1])
home, here = ray.get_runtime_context().get_node_id(), Path.cwd()

def stalling(function, shared, items):
    def stalled(shared, item):  # away from the head, it waits until its node is killed
        mark = here / function.__name__
        if (here / "stall").read_text() == function.__name__:
            if ray.get_runtime_context().get_node_id() != home:
                mark.touch()
                time.sleep(600)
            while not mark.exists():  # or the head would finish before the other node starts
                time.sleep(0.1)
        return function(shared, item)
    return RayFanOut()(stalled, shared, items)

for path, fan_out in [("steady", lambda f, s, items: [f(s, i) for i in items]), ("s", stalling)]:
    study = Study({"x": Float(0, 1, size=8)}, optimizer=AddGPUCB(group_size=2, cycle=2), path=path)
    for count in range(14):
        while path == "s" and count == 11 and not Path("go").exists():
            time.sleep(0.1)
        trial = study._engine.ask(fan_out=fan_out)
        study.tell(trial.id, trial.params["x"].prod())
"""


def test_losing_a_node_during_scoring_and_during_acquisition_changes_nothing():
    with cluster(head_cpus=1) as nodes:
        worker = nodes.add_worker()
        Path("stall").write_text("score_partition")
        with started("-c", FAULTY_FAN_OUT, nodes.address, program=sys.executable) as process:
            until(Path("score_partition").exists)
            nodes.kill(worker)
            until(lambda: len(trials_in("s")) == 11)
            worker = nodes.add_worker()
            Path("stall").write_text("maximise_group")
            Path("go").touch()
            until(Path("maximise_group").exists)
            nodes.kill(worker)
            assert process.wait() == 0, process.output()
    assert trials_in("s") == trials_in("steady") != []


OTHER_VERSION = """
import sys, ray
from orchestrator.cli import main
ray.__version__ = "2.0.0"
sys.exit(main())
"""


def test_each_way_of_failing_to_join_says_what_to_do():
    run = "run", "ray=cluster", "mlflow.enabled=false", "out=s"
    wrong = addbo(*run, f"ray.address=127.0.0.1:{free_port()}", ok=False, timeout=60)
    assert "nothing answers" in wrong.stderr
    with cluster(head_cpus=1) as nodes:
        run += (f"ray.address={nodes.address}",)
        stranger = os.environ | {"RAY_AUTH_TOKEN": "0" * 32}
        assert "refused the token" in addbo(*run, ok=False, env=stranger, timeout=60).stderr
        older = [sys.executable, "-c", OTHER_VERSION, *run]
        said = subprocess.run(older, capture_output=True, text=True, timeout=60).stderr
        assert "Install the cluster's versions" in said and "Traceback" not in said


@pytest.mark.timeout(500)
def test_a_job_can_be_left_followed_fetched_and_continued(mlflow_db, monkeypatch):
    telling = WAITS.replace("    while os", "    print(os.environ.get('LOGIN'))\n    while os")
    file = write_project(telling, budget={"trials": 5})
    addbo("run", file, *ALONE, "budget.trials=7", "out=steady")
    Path("gate2").touch()
    with cluster(head_cpus=1, dashboard=True) as nodes:
        job = "ray=job", f"ray.address={nodes.url}", f"ray.python={sys.executable}"
        stranger = os.environ | {"RAY_AUTH_TOKEN": "0" * 32}
        assert "refused the token" in addbo("run", file, *job, ok=False, env=stranger).stderr
        monkeypatch.setenv("PW", "hunter2")
        job += ("+ray.runtime_env.env_vars.LOGIN=${oc.env:PW}",)
        addbo("run", file, *job, *joining(nodes)[-2:], "ray.detach=true", "out=s")
        until(Path("gatereached").exists)
        addbo("fetch", "s")
        assert len(trials_in("s", "done")) == 2
        Path("gate2").unlink()
        assert "5/5" in addbo("attach", "s").stderr
        addbo("resume", "s", "budget.trials=7", "ray.detach=false", "mlflow.enabled=true")
        assert list(Path(nodes.folder).glob("addbo-studies/*/study.db"))
    assert trials_in("s") == trials_in("steady")
    assert "${oc.env:PW}" in Path("s/trials/6/stdout.txt").read_text()
    assert not any(b"hunter2" in f.read_bytes() for f in Path("s").rglob("*") if f.is_file())
    assert Path("s/trials/6/made.txt").read_text() == "shipped"
    (run,) = (run for run in runs_in(mlflow_db) if "trial" not in run.data.tags)
    assert len(mlflow_db.get_metric_history(run.info.run_id, "value")) == 7


def test_a_head_with_another_addbo_refuses_the_job():
    job = [sys.executable, "-m", "orchestrator.cli.on_head", "0.0.1", "run", "s"]
    done = subprocess.run(job, capture_output=True, text=True)
    assert done.returncode == 1 and "the submitter 0.0.1. Install the same" in done.stderr
    assert not Path("s").exists()
