"""Against a real MLflow server, which starts only after the first study has run."""

import shutil
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

from helpers import addbo, free_port, history, listening, runs_in, started, until, write_study
from orchestrator.storage.ledger import Ledger

pytestmark = pytest.mark.xdist_group("server")
CODE = """
import os, time
def loss(params, trial):
    while trial.id == 2 and os.path.exists("hold"):
        time.sleep(0.05)
    return 1 / (not os.path.exists("broken"))
"""


@pytest.fixture(scope="module")
def server(empty_mlflow, tmp_path_factory):
    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.chdir(folder := tmp_path_factory.mktemp("server"))
        shutil.copy(empty_mlflow, "mlflow.db")
        write_study(CODE, optimizer="random")
        early = addbo(
            "run", "study.yaml", "ray=none", f"mlflow.uri={uri}", "budget.trials=6", "out=s"
        )
        process = stack.enter_context(started("ui", "--port", port))
        until(lambda: listening(port))
        yield SimpleNamespace(
            uri=uri, client=MlflowClient(uri), early=early, folder=folder, process=process
        )
        process.terminate()
        until(lambda: not process.family(), 45)


def test_an_outage_costs_one_warning_and_sync_catches_up_with_the_studys_own_duration(server):
    assert (
        server.early.stderr.count("cannot log to MLflow") == 1
        and "addbo sync" in server.early.stdout
    )
    assert b"MLflow" in urllib.request.urlopen(server.uri).read()
    assert {c.laddr.ip for p in server.process.family() for c in p.net_connections()} == {
        "127.0.0.1"
    }
    addbo("sync", server.folder / "s")
    (run,) = runs_in(server.client)
    assert len(history(server.client, run, "value")) == 6
    elapsed = Ledger.open(server.folder / "s").store.metadata.elapsed
    assert run.info.end_time - run.info.start_time == pytest.approx(1000 * elapsed, abs=1)
    assert "does not look for groups" in run.data.tags["mlflow.note.content"]
    assert "partition.png" not in [
        file.path for file in server.client.list_artifacts(run.info.run_id)
    ]


def test_one_run_goes_from_failed_through_running_to_finished(server):
    write_study(CODE, optimizer="random", mlflow={"uri": server.uri, "experiment": "life"})
    Path("broken").touch()
    addbo("run", "study.yaml", "ray=none", "budget.trials=1", "out=s", ok=False)
    (run,) = runs_in(server.client, "life")
    assert (
        run.info.status == "FAILED" and "ZeroDivisionError" in run.data.tags["mlflow.note.content"]
    )
    Path("broken").rename("hold")
    with started("resume", "s", "budget.trials=3") as process:
        until(lambda: "value" in runs_in(server.client, "life")[0].data.metrics)
        until(lambda: runs_in(server.client, "life")[0].info.status == "RUNNING")
        Path("hold").unlink()
        assert process.wait(120) == 0
    (run,) = runs_in(server.client, "life")
    assert run.info.status == "FINISHED" and history(server.client, run, "value") == [
        (1, 1),
        (2, 1),
    ]


def test_a_sweeps_runs_can_be_told_apart_and_compared(server, request):
    seeds = 50 if request.config.option.long else 6
    where = f"mlflow.uri={server.uri}", "mlflow.experiment=many", "out=s"
    addbo(
        "run",
        "-m",
        "ray=none",
        "optimizer=random,direct",
        f"seed=range({seeds})",
        "budget.trials=1",
        *where,
    )
    runs = {run.info.run_name: run for run in runs_in(server.client, "many")}
    parent, child = runs.pop("s"), runs["random seed=2"]
    assert len(runs) == parent.data.metrics["studies"] == 2 * seeds
    assert all(
        run.data.tags["sweep"] == "s" and run.info.status == "FINISHED" for run in runs.values()
    )
    assert (child.data.tags["optimizer"], child.data.tags["seed"]) == ("random", "2")
    assert parent.data.params["task.dim"] == "24" and "seed" not in parent.data.params
    assert "by the median simple regret" in parent.data.tags["mlflow.note.content"]
