import csv
import json
from pathlib import Path

import pytest

from helpers import ALONE, addbo, runs_in, started, trials_in, until, write_study
from orchestrator import Study
from orchestrator.launch.copies import copy_studies
from orchestrator.storage.sweep import study_folders


def test_a_sweep_on_ray_is_killed_resumed_and_widened(mlflow_db):
    sweep = "run", "-m", write_study(), "optimizer=add_gp_ucb,random", "budget.trials=14", "out=s"
    sweep += ("mlflow.enabled=false",)  # at first: each pass would make every study's report
    with started(*sweep, "seed=1") as process:
        until(lambda: any(len(trials_in(folder)) > 3 for folder in Path("s").glob("*")))
        process.kill()
        until(lambda: not process.family(), 45)
    addbo("resume", "s", "ray=none")
    before = {folder: trials_in(folder)[-1].finished for folder in study_folders(Path("s"))}
    assert addbo(*sweep[:-1], "seed=range(2)").stdout.count("finished") == 4
    assert before == {folder: trials_in(folder)[-1].finished for folder in before}

    addbo(
        "run", "study.yaml", *ALONE, "optimizer=add_gp_ucb", "seed=1", "budget.trials=14", "out=a"
    )
    assert trials_in(next(Path("s").glob("optimizer=add_gp_ucb-*"))) == trials_in("a")
    rows = list(csv.DictReader(addbo("export", "s").stdout.splitlines()))
    assert len(rows) == 56 and len({row["study"] for row in rows}) == 4

    runs = runs_in(mlflow_db)
    (parent,) = (run for run in runs if "mlflow.parentRunId" not in run.data.tags)
    assert [run.data.tags.get("mlflow.parentRunId") for run in runs].count(parent.info.run_id) == 4
    table = json.loads(next(Path("mlflow-artifacts").rglob("summary.json")).read_text())
    assert len(table["data"]) == 4 and {"seed", "best_value"} < set(table["columns"])


def test_any_swept_values_give_valid_distinct_folders():
    values = ["a/b", "a b", "a_b", "../..", "x" * 400, "x" * 401]
    swept = "mlflow.experiment=" + ",".join(f"'{value}'" for value in values)
    addbo("run", "-m", swept, *ALONE, "budget.trials=0", "out=s")
    assert len(list(Path("s").glob("*/study.db"))) == 6
    assert "a/b" in addbo("status", "s").stdout
    assert "holds a sweep" in addbo("run", *ALONE, "out=s", ok=False).stderr
    assert "at most 1,000" in addbo("run", "-m", "seed=range(1000000000)", ok=False).stderr


def test_several_processes_make_one_mlflow_database():
    from contextlib import ExitStack

    from mlflow import MlflowClient

    with ExitStack() as stack:
        arguments = "run", "ray=none", "optimizer=random", "budget.trials=0"
        for process in [stack.enter_context(started(*arguments)) for _ in range(3)]:
            assert process.wait() == 0 and "warning" not in process.output()
    assert len(runs_in(MlflowClient(f"sqlite:///{Path('mlflow.db').absolute()}"))) == 3


def test_copies_that_went_separate_ways_are_not_merged():
    addbo("run", *ALONE, "budget.trials=2", "out=here")
    copy_studies(Path("here"), Path("there"))
    Study.open("here").add(trials_in("here")[0].params, 1)
    copy_studies(Path("there"), Path("here"))
    assert len(trials_in("here")) == 3
    Study.open("there").add(trials_in("here")[0].params, 2)
    with pytest.raises(ValueError, match="separately"):
        copy_studies(Path("there"), Path("here"))


def test_later_commands_find_their_studies_and_label_the_new_ones():
    sweep = "run", "-m", *ALONE, "out=s", "optimizer=random"
    addbo(*sweep, "seed=0", "budget.trials=1,2")
    assert "1 new studies, and 1 that" in addbo(*sweep, "seed=0,1", "budget.trials=2").stderr
    addbo(*sweep, "task.dim=30", "budget.trials=2")
    rows = list(csv.DictReader(addbo("export", "s").stdout.splitlines()))
    assert [row["setting:task.dim"] for row in rows] == ["24"] * 5 + ["30"] * 2


def test_a_study_waits_for_its_turn_only_while_its_sweep_runs():
    write_study("import time\ndef loss(params):\n    time.sleep(600)", optimizer="random")
    with started("run", "-m", "study.yaml", *ALONE, "seed=0,1", "out=s") as process:
        until(lambda: any(trials_in(folder) for folder in Path("s").glob("seed*")))
        first, second = addbo("status", "s").stdout.splitlines()[2:]
        assert "running" in first and "waiting" in second
        process.kill()
        until(lambda: not process.family())
    assert addbo("status", "s").stdout.count("interrupted") == 2
