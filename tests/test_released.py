"""Programs, configs and studies of release 0.1.0. Nothing in tests/released is ever updated."""

import runpy
import shutil
from pathlib import Path

import pytest

from helpers import ALONE, ROOT, addbo, history, runs_in, trials_in
from orchestrator.engine.engine import snapshot_of


@pytest.fixture(autouse=True)
def released_files(in_scratch_folder):
    shutil.copytree(ROOT / "tests/released", ".", dirs_exist_ok=True)


def test_its_program_runs(capsys):
    runpy.run_path("program.py")
    assert capsys.readouterr().out == "all is well\n"


def test_its_study_file_runs_and_continues_its_study():
    addbo("run", "study.yaml", *ALONE, "out=new")
    addbo("run", "study.yaml", *ALONE, "out=s")
    assert len(trials_in("new", "done")) == len(trials_in("s", "done")) == 23


def test_its_killed_study_resumes_whole_and_in_its_mlflow_run(mlflow_db):
    assert addbo("export", "s").stdout == Path("export.csv").read_text()
    snapshot = snapshot_of("s")
    before, state = list(snapshot.trials), snapshot.state
    assert state.private["fitted"] == 19 and state.partition[2] == ["solver"]
    tags = {"addbo.id": "d4c0e93ab48e44fc8d62ce1e7f53c18c", "addbo.iterations": "20"}
    old = mlflow_db.create_run(mlflow_db.create_experiment("released"), tags=tags)

    addbo("resume", "s", "task.root=.", "mlflow.enabled=true", "mlflow.uri=sqlite:///mlflow.db")
    after = trials_in("s")
    assert after[:20] == before[:20] and after[4].error.startswith("RuntimeError")
    assert (before[20].status, after[20].status) == ("pending", "done")
    assert after[20].params_json == before[20].params_json
    (run,) = runs_in(mlflow_db, "released")
    assert run.info.run_id == old.info.run_id
    assert history(mlflow_db, run, "metrics/p99") == [(t.id, t.metrics["p99"]) for t in after[20:]]


def test_its_sweep_is_found_again_and_goes_on_as_if_undisturbed():
    assert addbo("export", "sweep").stdout == Path("sweep.csv").read_text()
    sweep = "run", "-m", *ALONE, "optimizer=direct,random,add_gp_ucb", "task=hartmann", "task.dim=6"
    assert "0 new studies, and 3 that" in addbo(*sweep, "budget.trials=13", "out=sweep").stderr
    addbo(*sweep, "budget.trials=13", "out=new")
    for folder in Path("sweep").glob("optimizer=*"):
        values = [trial.value for trial in trials_in(Path("new", folder.name))]
        assert [trial.value for trial in trials_in(folder)] == pytest.approx(values)
