import json
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from pupils import SPACE, Pupil, source

from helpers import (
    ALONE,
    addbo,
    cube,
    history,
    runs_in,
    sphere,
    trials_in,
    write_study,
)
from orchestrator import EarlyStopping, Float, Study
from orchestrator.analysis.report.figures import Figures
from orchestrator.engine import related
from orchestrator.tasks.synthetic import trimodal


def test_a_run_holds_every_iteration(mlflow_db, sync):
    task = "task.dim=6", "task.group_size=3", "task.noise=3"
    addbo("run", *task, *ALONE, "optimizer=add_gp_ucb", "optimizer.group_size=2", "out=s",
          "budget.trials=12")  # fmt: skip
    sync("s")
    addbo("resume", "s", "budget.trials=20")
    sync("s")
    sync("s")  # which doubles nothing
    (run,), trials = runs_in(mlflow_db), trials_in("s")
    values = [trial.value for trial in trials]
    regret = np.array([trimodal(6, 3).optimum - t.metrics["noise_free"] for t in trials])
    expected = {
        "value": values,
        "best_value": np.maximum.accumulate(values),
        "regret": regret,
        "simple_regret": np.minimum.accumulate(regret),
        "cumulative_regret": regret.cumsum(),
        "n_groups": [3] * 20,
        "partition_id": [trial.partition_id for trial in trials],
    }
    for key, series in expected.items():
        np.testing.assert_allclose(history(mlflow_db, run, key), list(enumerate(series)))
    assert len(history(mlflow_db, run, "suggest_seconds")) == 20
    for key in ("log_marginal_likelihood", "information_gain"):
        assert len(history(mlflow_db, run, key)) == 10
    params, tags = run.data.params, run.data.tags
    assert (params["seed"], params["task.dim"], tags["now.budget.trials"]) == ("0", "6", "20")
    assert (tags["version.numpy"], run.info.status) == (np.__version__, "FINISHED")
    assert json.loads(tags["partition"]) == Study.open("s").partition
    table = json.loads(next(Path("mlflow-artifacts").rglob("iterations.json")).read_text())
    assert [row[0] for row in table["data"]] == list(range(20))
    assert json.loads(table["data"][-1][1]) == Study.open("s").partition


def test_without_an_optimum_nothing_is_called_regret(mlflow_db, mirror_here):
    study = Study(cube(2), optimizer="random")
    study.optimize(lambda p: {"value": sphere(p), "a[0]": 1, "a(0)": 2}, trials=5, mlflow=True)
    (run,) = runs_in(mlflow_db)
    assert not any("regret" in key for key in run.data.metrics)
    assert run.data.metrics["gap_to_best"] == study.trials[-1].value - study.best.value
    assert sorted(v for k, v in run.data.metrics.items() if k.startswith("metrics/a")) == [1, 2]


def test_each_related_study_has_a_tag_and_a_curve(mlflow_db, sync):
    study, odd = Study(SPACE, optimizer=Pupil(), path="s"), "../[old] #1"
    related.keep(study._engine.store, [source("staging"), source(odd)])
    study.optimize(lambda params: params["x"], trials=2)
    with patch.object(Figures, "of_report", return_value=[]):
        sync("s")
        (run,) = runs_in(mlflow_db)
        related.drop(study._engine.store, [odd])
        sync("s")
    assert history(mlflow_db, run, "agreement/staging") == [(0, 0.95), (1, 0.95)]
    assert sum(key.startswith("agreement/") for key in run.data.metrics) == 2
    assert f"    {odd}: agrees, but not on x" in run.data.tags["mlflow.note.content"]
    tags = runs_in(mlflow_db)[0].data.tags
    assert [tags[key] for key in tags if key.startswith("related.")] == [str(study.related[0])]


def test_a_deleted_experiment_is_explained(mlflow_db):
    from orchestrator.integrations.mlflow.backend import connect

    mlflow_db.delete_experiment(mlflow_db.create_experiment("gone"))
    with pytest.raises(ValueError, match="deleted"):
        connect(mlflow_db.tracking_uri, "gone")


def test_the_study_and_its_trials_nest_under_the_users_own_run(mlflow_db, mirror_here):
    import mlflow

    def loss(params, trial):
        if trial.id % 2:
            mlflow.log_metric("own", trial.id)
        if trial.id == 2:
            trial.report(0.5, 1)
            trial.report(0.25, 2)
        if trial.id == 4:
            (trial.dir / "plot.txt").write_text("a plot")
        return params["x"]

    mlflow.set_experiment("mine")
    with mlflow.start_run(run_name="outer"):
        stopping = EarlyStopping(2)
        study = Study({"x": Float(0, 1)}, optimizer="random", early_stopping=stopping, path="s")
        study.optimize(loss, trials=3, mlflow=True)
        study.optimize(loss, trials=6, parallel=2, mlflow={"files": "*.txt"})
        mlflow.log_metric("after", 1)

    runs = {run.info.run_name: run for run in runs_in(mlflow_db, "mine")}
    assert set(runs) == {"outer", "s", *(f"trial {i}" for i in range(1, 6))}
    assert not runs_in(mlflow_db) and not runs_in(mlflow_db, "Default")
    assert runs["outer"].data.metrics == {"after": 1} and runs["outer"].info.status == "FINISHED"
    assert runs["s"].data.tags["mlflow.parentRunId"] == runs["outer"].info.run_id
    for trial in trials_in("s")[1:]:
        run = runs[f"trial {trial.id}"]
        assert run.data.tags["mlflow.parentRunId"] == runs["s"].info.run_id
        assert float(run.data.params["x"]) == run.data.metrics["value"] == trial.value
        assert run.data.metrics.get("own") == (trial.id if trial.id % 2 else None)
    assert history(mlflow_db, runs["trial 2"], "curve") == [(1, 0.5), (2, 0.25)]
    assert [f.path for f in mlflow_db.list_artifacts(runs["trial 4"].info.run_id)] == ["plot.txt"]


def assert_the_trial_has_its_own_run(client):
    runs = {run.info.run_name: run for run in runs_in(client)}
    assert runs["trial 0"].data.metrics == {"own": 5, "value": 1}
    assert runs["trial 0"].data.tags["mlflow.parentRunId"] == runs["s"].info.run_id


def test_a_command_logs_to_its_own_run_and_does_not_race_to_make_the_database():
    from mlflow import MlflowClient

    code = "import mlflow; mlflow.log_metric('own', 5); print(1)"
    command = {"function": None, "command": [sys.executable, "-c", code]}
    write_study(task=command, optimizer="random")
    addbo("run", "study.yaml", "budget.trials=1", "out=s", "ray=none")
    assert_the_trial_has_its_own_run(MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db"))


def test_a_trial_on_ray_logs_to_its_own_run(mlflow_db, local_ray, mirror_here):
    def loss(params):
        import mlflow

        mlflow.log_metric("own", 5)
        return 1

    Study(cube(1), optimizer="random", path="s").optimize(loss, trials=1, ray=True, mlflow=True)
    assert_the_trial_has_its_own_run(mlflow_db)


@pytest.mark.parametrize("source", ["mlflow:old", "mlflow.db"])
def test_a_warm_start_takes_an_experiments_finished_runs(mlflow_db, source):
    experiment = mlflow_db.create_experiment("old")
    for index, status in enumerate(["FINISHED", "FAILED", "KILLED"]):
        run = mlflow_db.create_run(experiment, index + 1).info.run_id
        mlflow_db.log_param(run, "x", index / 4)
        mlflow_db.log_metric(run, "loss", 2.5)
        mlflow_db.set_terminated(run, status)
    trials = Study({"x": Float(0, 1)}, metric="loss", warm_start=source).trials
    (name,) = Study({"x": Float(5, 6)}).add_related(source)
    assert name.endswith(source.rpartition("/")[2])
    assert [(t.params["x"], t.value) for t in trials] == [(0, 2.5), (0.25, None)]
