import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path

import pytest

from clusters import cluster
from helpers import ALONE, addbo, free_port, runs_in, started, trials_in, until, write_study
from orchestrator import Study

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


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    """A head with one CPU and the Jobs API, for all the tests that leave their head alive."""
    with ExitStack() as stack:
        with chdir(tmp_path_factory.mktemp("head")):  # its log goes there
            running = stack.enter_context(cluster(head_cpus=1, dashboard=True))
        yield running


on_shared_head = pytest.mark.xdist_group("one cluster")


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
    file = write_project(budget={"trials": 13})
    addbo("run", file, *ALONE, "out=steady")
    Path("gate3").touch()
    Path("gate11").touch()
    with cluster(head_cpus=0) as nodes:
        worker = nodes.add_worker()
        with started("run", file, *joining(nodes), "+trial.resources.far=1", "out=s") as process:
            until(Path("gatereached").exists)
            nodes.kill(worker)
            Path("gate3").unlink()
            nodes.add_worker()
            until(lambda: len(trials_in("s")) == 12)
            nodes.kill(nodes.head)
        assert "a node was lost" in process.output()
        Path("gate11").unlink()
        nodes.start_head(cpus=1)
        addbo("resume", "s", f"ray.address={nodes.address}", "trial.resources={}")
    trials = trials_in("s")
    assert trials == trials_in("steady")
    assert len({trial.worker.partition("@")[2] for trial in trials}) == 3
    assert all(trial.curve == {2: trial.id} for trial in trials)
    assert Path("s/trials/5/made.txt").read_text() == "shipped"
    assert "runtime_resources" in Path("s/trials/5/stdout.txt").read_text()


LOSES_TOUCH = """
import os

class Fatal(float):
    '''The process on the head that relays it dies as it unpickles it.'''
    def __reduce__(self):
        return os._exit, (1,)

def loss(params, trial):
    if trial.id == 1 and "GATE" in os.environ:
        trial.report(Fatal(1), 2)
    return 1
"""


@on_shared_head
def test_a_report_that_cannot_reach_the_head_does_not_fail_its_trial(nodes):
    file = write_project(LOSES_TOUCH, budget={"trials": 3})
    worker = nodes.add_worker()
    cut_off = addbo("run", file, *joining(nodes), "+trial.resources.far=1", "out=s", ok=False)
    nodes.kill(worker)
    assert "lost touch with the study's node" in cut_off.stderr
    assert [trial.status for trial in trials_in("s")] == ["done", "pending"]
    addbo("resume", "s", *ALONE, "trial.resources={}")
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
    for count in range(13):
        while path == "s" and count == 11 and not Path("go").exists():
            time.sleep(0.1)
        trial = study._engine.ask(fan_out=fan_out)
        study.tell(trial.id, trial.params["x"].prod())
"""


@on_shared_head
def test_losing_a_node_during_scoring_and_during_acquisition_changes_nothing(nodes):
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


@on_shared_head
def test_each_way_of_failing_to_join_says_what_to_do(nodes, monkeypatch):
    run = "run", "mlflow.enabled=false", "out=s"
    nowhere = f"ray.address=127.0.0.1:{free_port()}"
    assert "nothing answers" in addbo(*run, "ray=cluster", nowhere, ok=False).stderr

    join = *run, "ray=cluster", f"ray.address={nodes.address}"
    older = [sys.executable, "-c", OTHER_VERSION, *join]
    said = subprocess.run(older, capture_output=True, text=True, timeout=60).stderr
    assert "Install the cluster's versions" in said and "Traceback" not in said

    monkeypatch.setenv("RAY_AUTH_TOKEN", "0" * 32)
    assert "refused the token" in addbo(*join, ok=False).stderr
    submit = "run", write_project(), "ray=job", f"ray.address={nodes.url}"
    assert "refused the token" in addbo(*submit, ok=False).stderr


@on_shared_head
@pytest.mark.timeout(500)
def test_a_job_can_be_left_followed_fetched_and_continued(nodes, mlflow_db, monkeypatch):
    telling = WAITS.replace("    while os", "    print(os.environ.get('LOGIN'))\n    while os")
    file = write_project(telling, budget={"trials": 5})
    addbo("run", file, *ALONE, "budget.trials=7", "out=steady")
    Path("gate2").touch()
    monkeypatch.setenv("PW", "hunter2")
    job = "ray=job", f"ray.address={nodes.url}", f"ray.python={sys.executable}"
    job += ("+ray.runtime_env.env_vars.LOGIN=${oc.env:PW}",)
    Path("old.csv").write_text("x[0],tps\n0.5,1\n")
    addbo("run", file, *job, *joining(nodes)[-2:], "ray.detach=true", "related=old.csv", "out=s")
    Path("old.csv").unlink()
    until(Path("gatereached").exists)
    addbo("fetch", "s")
    assert len(trials_in("s", "done")) == 2
    Path("gate2").unlink()
    assert "5/5" in addbo("attach", "s").stderr
    addbo("resume", "s", "budget.trials=7", "ray.detach=false", "mlflow.enabled=true")
    assert list(Path(nodes.folder).glob("addbo-studies/*/study.db"))
    assert trials_in("s") == trials_in("steady")
    assert [source.name for source in Study.open("s").related] == ["old.csv"]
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
