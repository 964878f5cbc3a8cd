"""Stores that cannot be used, or only in part."""

import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import mlflow
import pytest

from helpers import ALONE, addbo, free_port, history, runs_in, trials_in, write_study
from orchestrator import Float, Study
from orchestrator.cli.mlflow import ui
from orchestrator.errors import UserError
from orchestrator.integrations.mlflow.database import check_schema

LINE = {"x": Float(0, 1)}


def logging_loss(params, trial):
    mlflow.log_metric("mine", trial.id)
    return 1


def execute(file, script):
    with closing(sqlite3.connect(file)) as db:
        db.executescript(script)


def test_an_older_database_is_read_but_never_changed(mlflow_db, empty_mlflow, sync, capsys):
    run = mlflow_db.create_run(mlflow_db.create_experiment("old")).info.run_id
    mlflow_db.log_param(run, "x", 0.5)
    mlflow_db.log_metric(run, "value", 2)
    mlflow_db.set_terminated(run)
    execute("mlflow.db", "DROP TABLE webhooks; UPDATE alembic_version SET version_num = 'old'")
    before = Path("mlflow.db").read_bytes()

    study = Study(LINE, optimizer="random", warm_start="mlflow.db", path="s")
    study.optimize(logging_loss, trials=2, mlflow=True)
    assert "another version of MLflow" in capsys.readouterr().err
    assert trials_in("s")[0].value == 2 and not trials_in("s", "failed")
    with pytest.raises(UserError, match="left as it is"):
        ui(Path("s"), free_port())
    assert Path("mlflow.db").read_bytes() == before

    Path("new.db").write_bytes(empty_mlflow.read_bytes())
    sync("s", "mlflow.uri=sqlite:///new.db")
    client = type(mlflow_db)(f"sqlite:///{Path.cwd()}/new.db")
    runs = {run.info.run_name: run for run in runs_in(client)}
    assert runs["trial 1"].data.metrics == {"mine": 1, "value": 1}


def test_another_programs_database_is_refused():
    execute("shop #1.db", "CREATE TABLE orders (id)")
    with pytest.raises(UserError, match="not an MLflow database"):
        check_schema("sqlite:///shop #1.db")


def test_threaded_trials_go_on_logging_after_the_experiment_is_deleted(mlflow_db, sync, capsys):
    both = threading.Barrier(2, timeout=60)

    def loss(params, trial):
        if trial.id > 1:
            return logging_loss(params, trial)
        both.wait()  # a trial that began after the deletion would wait for the other to end
        if trial.id == 0:
            mlflow_db.delete_experiment(mlflow_db.get_experiment_by_name("addbo").experiment_id)
        both.wait()
        return 1

    Study(LINE, optimizer="random", path="s").optimize(loss, trials=5, parallel=2, mlflow=True)
    assert "'addbo' was deleted" in capsys.readouterr().err and len(trials_in("s", "done")) == 5
    mlflow_db.restore_experiment("1")
    sync("s")
    mine = {run.info.run_name: run.data.metrics.get("mine") for run in runs_in(mlflow_db)}
    assert mine == {"s": None, "trial 2": 2, "trial 3": 3, "trial 4": 4}


def test_an_unwritable_root_costs_no_metric_and_sync_sends_the_files_later(mlflow_db, sync, capsys):
    def loss(params, trial):
        (trial.dir / "plot.txt").touch()
        return 1

    Path("root").touch()  # so no folder can be made in it
    mlflow_db.create_experiment("addbo", Path("root/artifacts").absolute().as_uri())
    Study(LINE, optimizer="random", path="s").optimize(loss, trials=2, mlflow={"files": "*.txt"})
    assert capsys.readouterr().err.count("cannot upload artifacts") == 1
    runs = {run.info.run_name: run for run in runs_in(mlflow_db)}
    assert history(mlflow_db, runs["s"], "value") == [(0, 1), (1, 1)]
    assert {run.info.status for run in runs.values()} == {"FINISHED"}

    Path("root").unlink()
    sync("s")
    assert len(list(Path("root").rglob("plot.txt"))) == 2
    assert {"config.yaml", "best.json", "report.html"} <= {f.name for f in Path("root").rglob("*")}


def test_a_trials_run_is_found_in_any_experiment(mlflow_db):
    from orchestrator.integrations.mlflow.backend import runs_anywhere

    run = mlflow_db.create_run(mlflow_db.create_experiment("first"), tags={"wanted": "yes"})
    rows = ", ".join(f"('e{number}', 'active', {2**50})" for number in range(1100))
    columns = "name, lifecycle_stage, creation_time"
    execute("mlflow.db", f"INSERT INTO experiments ({columns}) VALUES {rows}")
    (found,) = runs_anywhere(mlflow_db, "tags.wanted = 'yes'")
    assert found.info.run_id == run.info.run_id


def test_an_unusable_uri_in_the_environment_matters_only_if_it_is_used(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "./mlruns")
    addbo("run", write_study(optimizer="random"), *ALONE, "budget.trials=1", "out=s")
    assert "MLFLOW_TRACKING_URI must be" in addbo("sync", "s", ok=False).stderr


def test_an_unknown_experiment_of_the_users_is_refused(mlflow_db, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "7")
    with pytest.raises(UserError, match="cannot find your MLflow experiment 7"):
        Study(LINE).optimize(lambda params: 1, trials=1, mlflow=True)
