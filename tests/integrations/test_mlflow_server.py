"""Against a real MLflow server, which starts only after the first study has run."""

import os
import shutil
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from mlflow import MlflowClient

from helpers import (
    ALONE,
    addbo,
    free_port,
    history,
    listening,
    runs_in,
    started,
    until,
    write_study,
)
from orchestrator import Float, Study
from orchestrator.engine.engine import snapshot_of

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


def test_an_outage_costs_one_warning_and_sync_catches_up_with_the_studys_own_duration(server, sync):
    assert (
        server.early.stderr.count("cannot log to MLflow") == 1
        and "addbo sync" in server.early.stdout
    )
    assert b"MLflow" in urllib.request.urlopen(server.uri).read()
    assert {c.laddr.ip for p in server.process.family() for c in p.net_connections()} == {
        "127.0.0.1"
    }
    sync(server.folder / "s")
    (run,) = runs_in(server.client)
    assert len(history(server.client, run, "value")) == 6
    elapsed = snapshot_of(server.folder / "s").metadata.elapsed
    assert run.info.end_time - run.info.start_time == pytest.approx(1000 * elapsed, abs=1)
    assert "does not look for groups" in run.data.tags["mlflow.note.content"]
    assert "partition.png" not in [
        file.path for file in server.client.list_artifacts(run.info.run_id)
    ]


def test_one_run_goes_from_failed_through_running_to_finished(server, sync):
    write_study(CODE, optimizer="random", mlflow={"uri": server.uri, "experiment": "life"})
    Path("broken").touch()
    addbo("run", "study.yaml", *ALONE, "budget.trials=1", "out=s", ok=False)
    sync("s")
    (run,) = runs_in(server.client, "life")
    assert (
        run.info.status == "FAILED" and "ZeroDivisionError" in run.data.tags["mlflow.note.content"]
    )
    Path("broken").rename("hold")
    with started("resume", "s", "budget.trials=3", "mlflow.enabled=true") as process:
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


@contextmanager
def gateway(server, status_of):
    """The server behind a proxy. `status_of` a request may delay it, or give an error for it."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content = status_of(self), b"{}"
            if not status:
                kind = {"Content-Type": self.headers.get("Content-Type")}
                got = requests.request(
                    self.command, server.uri + self.path, data=body, headers=kind
                )
                status, content = got.status_code, got.content
            self.send_response(status)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = forward

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


LOGS_THROUGH_AN_OUTAGE = """
import os, pathlib, time
import mlflow
from orchestrator import Float, Study

def loss(params, trial):
    mlflow.log_metric("mine", trial.id)
    mlflow.log_text("a note", "note.txt")
    if trial.id == 1:
        os.remove("down")
        while "parent" not in pathlib.Path("s/.mlflow.json").read_text():
            time.sleep(0.1)
    return 1

mlflow.set_tracking_uri(os.environ["URI"])
mlflow.set_experiment("outage")
with mlflow.start_run(run_name="outer"):
    open("down", "w").close()
    Study({"x": Float(0, 1)}, optimizer="random", path="s").optimize(loss, trials=3, mlflow=True)
    mlflow.log_metric("after", 1)
"""


def test_what_trials_log_during_an_outage_at_the_start_arrives_later(server):
    with gateway(server, lambda _: Path("down").exists() and 503) as uri:
        program = [sys.executable, "-c", LOGS_THROUGH_AN_OUTAGE]
        subprocess.run(program, env=os.environ | {"URI": uri}, check=True)
    runs = {run.info.run_name: run for run in runs_in(server.client, "outage")}
    assert set(runs) == {"outer", "s", "trial 0", "trial 1", "trial 2"}
    assert runs["outer"].data.metrics == {"after": 1}
    assert runs["s"].data.tags["mlflow.parentRunId"] == runs["outer"].info.run_id
    for number in range(3):
        run = runs[f"trial {number}"]
        assert run.data.metrics == {"mine": number, "value": 1}
        assert run.data.tags["mlflow.parentRunId"] == runs["s"].info.run_id
        assert len(list(server.folder.rglob(f"{run.info.run_id}/artifacts/note.txt"))) == 1
    assert [path.name for path in Path().iterdir()] == ["s"]


def test_metrics_do_not_wait_for_an_upload_that_outlasts_their_timeout(server, mirror_here, capsys):
    os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"] = "3"  # `mirror_here` restores the environment

    def hold_the_config(request):
        if request.path.endswith("config.yaml"):
            until(lambda: "value" in runs_in(server.client, "slow")[0].data.metrics)
            time.sleep(3.2)

    with gateway(server, hold_the_config) as uri:
        study = Study({"x": Float(0, 1)}, optimizer="random", path="s")
        study.optimize(lambda params: 1, trials=2, mlflow={"uri": uri, "experiment": "slow"})
    (run,) = runs_in(server.client, "slow")
    assert "cannot upload" not in capsys.readouterr().err
    assert list(server.folder.rglob(f"{run.info.run_id}/artifacts/config.yaml"))


def test_a_warm_start_from_a_server_leaves_the_environment_as_it_was(server):
    run = server.client.create_run(server.client.create_experiment("earlier")).info.run_id
    server.client.log_param(run, "x", 0.5)
    server.client.log_metric(run, "loss", 2)
    server.client.set_terminated(run)
    before = dict(os.environ)
    study = Study({"x": Float(0, 1)}, metric="loss", warm_start=f"{server.uri}#earlier")
    assert [trial.value for trial in study.trials] == [2] and os.environ == before
