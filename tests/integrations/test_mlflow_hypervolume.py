"""A curve of hypervolumes has one reference point, and so has a sweep."""

from pathlib import Path

import moocore
import pytest

from helpers import ALONE, addbo, history, runs_in, write_study
from orchestrator import Float, Study
from orchestrator.analysis.progress import Progress
from orchestrator.analysis.sweeps import sweep_table
from orchestrator.engine.engine import snapshot_of
from orchestrator.storage.sweep import Sweep

OBJECTIVES = {"a": "minimize", "b": "minimize"}


def study_of(*results):
    study = Study({"x": Float(0, 1)}, objectives=OBJECTIVES, optimizer="random", path="s")
    for result in results:
        study.tell(study.ask().id, result)
    return study


def test_worse_trials_leave_the_hypervolume_as_it_is():
    volumes = {study_of((worse, worse)).hypervolume for worse in (1, 10, 100, 1000)}
    assert volumes == {1}


def test_a_front_that_spreads_is_measured_anew_from_its_first_trial():
    study_of((1, 2), (2, 1))
    progress = Progress(snapshot_of("s"))
    study_of((0, 5))
    assert progress.update(snapshot_of("s")).front.reference.tolist() == [4, 9]
    assert [row["hypervolume"] for row in progress.rows] == [21, 23, 27]


def test_a_logged_curve_keeps_its_reference_when_the_study_goes_on(mlflow_db, sync):
    study_of((1, 2), (2, 1), (50, 50))
    sync("s")
    study = study_of((0, 90), (0, 0))
    sync("s")
    (run,) = runs_in(mlflow_db)
    assert history(mlflow_db, run, "hypervolume") == list(enumerate([2, 3, 3, 3, 9]))
    assert (study.hypervolume, run.data.tags["hypervolume_reference"]) == (9, "a=3, b=3")


def test_a_sweeps_runs_and_table_share_a_reference(mlflow_db, sync):
    code = "def loss(params):\n    return {'a': params['x'][0], 'b': params['x'][1]}\n"
    file = write_study(code, task={"objectives": OBJECTIVES}, optimizer="random")
    addbo("run", file, "-m", "seed=0,1", *ALONE, "budget.trials=3", "out=s")
    sync("s")
    runs = {run.data.tags.get("study"): run for run in runs_in(mlflow_db)}
    rows = sweep_table(Sweep(Path("s")))
    reference = snapshot_of(Path("s", rows[0]["study"])).metadata.hypervolume_reference
    for row in rows:
        folder = Path("s", row["study"]).absolute()
        study = Study.open(folder)
        front = [[trial.metrics["a"], trial.metrics["b"]] for trial in study.pareto]
        found = [
            row["hypervolume"],
            study.hypervolume,
            runs[str(folder)].data.metrics["hypervolume"],
        ]
        assert found == pytest.approx([moocore.hypervolume(front, ref=reference)] * 3)
