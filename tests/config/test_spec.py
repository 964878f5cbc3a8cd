from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from helpers import cube, sphere, write_study
from orchestrator import Int, Study
from orchestrator.config.document import TaskSpec
from orchestrator.config.run import RunSpec
from orchestrator.config.spec import StudySpec
from orchestrator.integrations.hydra.compose import with_hydra
from orchestrator.integrations.hydra.plans import make_plan
from orchestrator.integrations.hydra.resuming import plan_resume
from orchestrator.storage.metadata import Origin
from orchestrator.storage.store import Store


def plan_for(*arguments):
    (config,) = with_hydra([*map(str, arguments), "mlflow.enabled=false", "out=s"])
    return make_plan(config)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"budget": {"trails": 5}}, "unknown key 'budget.trails'. Did you mean 'budget.trials'?"),
        ({"budget": 100}, "budget must hold keys, but is 100"),
        ({"budget": {"trials": "5"}}, "budget.trials must be a whole number, not '5'"),
        ({"budget": {"trials": True}}, "budget.trials must be a whole number, not True"),
        ({"budget": {"steps": True}}, "budget.steps must be a finite number, not True"),
        ({"budget": {"steps": np.inf}}, "budget.steps must be a finite number, not inf"),
        ({"budget": {"time": "2GB"}}, "budget.time must be seconds or a time like 15m or 48h"),
        ({"trial": {"timeout": 0}}, "trial.timeout must be at least 0.001, not 0"),
        ({"parallel": 0}, "parallel must be at least 1, not 0"),
        ({"parallel": 1001}, "parallel must be at most 1,000, not 1001"),
        ({"trial": {"gpus": 1.5}}, "trial.gpus must be whole, or a fraction below 1, not 1.5"),
        ({"trial": {"resources": {"db": -1}}}, "trial.resources.db must be at least 0, not -1"),
        ({"trial": {"resources": {"GPU": 1}}}, "trial.resources cannot hold CPU or GPU"),
        ({"ray": {"mode": "clustr"}}, "unknown ray.mode 'clustr'. Did you mean 'cluster'?"),
        ({"ray": {"address": 6379}}, "ray.address must be text, not 6379"),
        ({"ray": {"upload": "maybe"}}, "ray.upload must be true or false, not 'maybe'"),
        ({"mlflow": {"files": "../x"}}, "mlflow.files takes patterns like '*.png', not '../x'"),
        ({"mlflow": {"uri": "other.db"}}, "the MLflow URI must be like sqlite:///mlflow.db"),
    ],
)
def test_a_bad_setting_is_named(given, message):
    with pytest.raises(ValueError) as raised:
        RunSpec.checked(given)
    assert str(raised.value).startswith(message)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"function": "m.py:f", "command": ["ls"]}, "give task.function or task.command, not both"),
        ({"setup": ["make"]}, "task.setup needs task.command"),
        ({"command": "ls -l"}, "task.command must be a list of arguments"),
        ({"command": ["ls"], "env": {"1A": 1}}, "task.env: '1A' cannot be the name of a variable"),
        ({"command": ["ls"], "env": {"A": {"x": None}}}, "task.env.A must be text"),
        ({"command": ["ls"], "read": {"a": "("}}, "task.read.a is no regular expression"),
        ({"switches": {"enabled": "a b"}}, "task.switches.forms must be like"),
        ({"switches": {"form": []}}, "unknown key 'task.switches.form'. Did you mean"),
    ],
)
def test_a_bad_task_is_named(given, message):
    with pytest.raises(ValueError) as raised:
        TaskSpec.checked(given, at="task")
    assert str(raised.value).startswith(message)


def test_numbers_may_come_from_numpy_or_yaml():
    budget = RunSpec.checked({"budget": {"trials": 1e3, "steps": np.int64(7)}}).budget
    assert (repr(budget.trials), budget.steps) == ("1000", 7)
    assert RunSpec.checked({"budget": {"time": timedelta(minutes=1)}}).budget.time == 60


@pytest.mark.parametrize(
    ("text", "seconds"), [("15m", 900), ("15min", 900), ("1h30m", 5400), ("1500 ms", 1.5)]
)
def test_budgets_and_parameters_take_the_same_durations(text, seconds):
    assert RunSpec.checked({"budget": {"time": text}}).budget.time == seconds
    assert Study({"wait": Int("1s", text)}).space["wait"].high == seconds


def test_python_names_its_own_arguments():
    study = Study(cube(2), optimizer="random")
    with pytest.raises(ValueError, match=r"^time_budget must be seconds"):
        study.optimize(sphere, time_budget="soon")
    for method in (study.optimize, study.confirm):
        with pytest.raises(ValueError, match=r"`trial_timeout`.*`time_budget`"):
            method(sphere, 5, timeout=60)
    study.optimize(sphere, 1, timeout=None)


def test_a_spec_is_plain_data():
    spec = plan_for(write_study(), "early_stopping.max_step=9", "trial.timeout=1m").spec
    dumped = spec.model_dump_json()
    assert StudySpec.model_validate_json(dumped).model_dump_json() == dumped


@pytest.mark.parametrize(
    ("task", "origin"),
    [
        ({}, Origin.FUNCTION),
        ({"function": None, "command": ["echo", "{x}"]}, Origin.COMMAND),
        ({"function": None}, Origin.BY_HAND),
    ],
)
def test_a_study_knows_its_origin(task, origin):
    plan_for(write_study(task=task)).record()
    assert Store(Path("s")).metadata.origin is origin


def test_a_resume_keeps_a_space_that_python_changed():
    plan_for(write_study()).record()
    Study.open("s").change_space(cube(4) | {"n": Int(1, 5, default=1)})
    (plan,) = plan_resume(Path("s").absolute(), [])
    assert list(plan.identity.problem.space.parameters) == ["x", "n"]
