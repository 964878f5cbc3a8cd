import csv
import json
import os
import re
from pathlib import Path

import pytest
import yaml

from helpers import ALONE, addbo, cube, sphere, trials_in, write_study
from orchestrator import Study
from orchestrator.cli import _dispatch
from orchestrator.cli.parser import Commands
from orchestrator.integrations.hydra.compose import with_hydra
from orchestrator.integrations.hydra.groups import options
from orchestrator.integrations.hydra.plans import make_plan


def plan_for(*arguments):
    (config,) = with_hydra(list(map(str, arguments)))
    return make_plan(config)


def help_of(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        _dispatch([command, "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("command", Commands().names)
def test_every_command_has_help(command, capsys):
    assert f"usage: addbo {command}" in help_of(command, capsys)


@pytest.mark.parametrize("group", ["task", "optimizer", "ray", "experiment"])
def test_the_help_lists_each_groups_options(group, capsys):
    listed = re.search(rf"\n  {group} +((.*,\n)*.*)", help_of("run", capsys))[1]
    assert set(re.findall(r"\w+", listed)) - {"own"} == set(options(group)) - {"own"}


@pytest.mark.parametrize("task", sorted(set(options("task")) - {"own"}))
def test_every_task_gives_a_result(task):
    addbo("run", *ALONE, f"task={task}", "budget.trials=1", "out=s")
    assert len(trials_in("s", "done")) == 1


@pytest.mark.parametrize("optimizer", sorted(set(options("optimizer")) - {"own"}))
def test_every_optimizer_is_the_one_named(optimizer):
    name = plan_for(f"optimizer={optimizer}", "out=s").identity.optimizer["name"]
    assert name == optimizer.removesuffix("_known")


def test_the_papers_experiment_has_its_budget():
    assert plan_for("experiment=paper", "out=s").run.budget.trials == 300


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("budget.trails=5", "'budget.trials'"),
        ("+budget.trails=5", "'budget.trials'"),
        ("+sed=3", "'seed'"),
        ("optimiser=random", "'optimizer'"),
        ("optimizer=gpucb", "'gp_ucb'"),
        ("task=trimodel", "'trimodal'"),
        ("task.dims=3", "'task.dim'"),
        ("optimizer.kernel=matern", "optimizer=add_gp_ucb"),
        ("task.dim=3", "task.dim must be at least 6"),
        ("parallel=0", "parallel"),
        ("seed=1.5", "seed"),
        ("missing.yaml", "no file missing.yaml"),
    ],
)
def test_a_mistake_gets_its_remedy_and_makes_nothing(argument, message):
    with pytest.raises(ValueError, match=message):
        plan_for(argument)
    assert not list(Path().iterdir())


def test_a_mistyped_command_gets_the_nearest():
    assert "'status'" in addbo("stats", "x", ok=False).stderr


def test_a_users_function_from_run_to_export():
    code = "def loss(params):\n    print('chatter')\n    return float(params['x'].sum())\n"
    file = write_study(code, "project", optimizer="random", budget={"trials": 6}, out="s")
    done = addbo("run", file, *ALONE)
    best = Study.open("project/s").best
    assert f"Best       {best.value:.6g}" in done.stdout
    assert f"best {best.value:.6g}" in done.stderr
    assert "chatter" not in done.stdout
    assert Path("project/s/trials/0/stdout.txt").read_text() == "chatter\n"
    assert json.loads(addbo("best", "project/s", "--json").stdout) == {
        "id": best.id,
        "value": best.value,
        "params": {"x": best.params["x"].tolist()},
        "basis": "measured",
        "reason": "it has the best result",
    }
    header, *rows = csv.reader(addbo("export", "project/s").stdout.splitlines())
    assert header[:7] == ["id", "status", "value", "x[0]", "x[1]", "x[2]", "x[3]"]
    assert [float(row[2]) for row in rows] == [trial.value for trial in trials_in("project/s")]


def test_a_study_continues_only_as_itself():
    arguments = "run", *ALONE, "optimizer=random", "out=s"
    addbo(*arguments, "budget.trials=0")
    assert trials_in("s") == []
    addbo(*arguments, "budget.trials=3")
    assert "task.dim is 24, not 30" in addbo(*arguments, "task.dim=30", ok=False).stderr
    assert "seed is 0, not 1" in addbo("resume", "s", "seed=1", ok=False).stderr
    assert "budget.trials" in addbo("resume", "s", "budget.trial=9", ok=False).stderr
    addbo("resume", "s", "budget.trials=5")
    status = addbo("status", "s").stdout
    assert "5 done" in status and "budget.trials: 3 -> 5" in status


def test_the_tasks_own_groups():
    plan = plan_for("optimizer=add_gp_ucb_known", "task.dim=13", "out=s")
    assert sorted(map(len, plan.identity.optimizer["groups"])) == [1, 6, 6]
    with pytest.raises(ValueError, match="no known groups"):
        plan_for("task=lasso", "optimizer.groups=task")


def test_cfg_prints_the_config_and_runs_nothing():
    shown = yaml.safe_load(addbo("run", write_study(), "seed=3", "--cfg", "job").stdout)
    assert (shown["seed"], shown["task"]["function"]) == (3, "model.py:loss")
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task: [", "not valid YAML"),
        ("", "must hold keys"),
        ("budgets: {trials: 3}", "'budget'"),
        ("task: {funtion: a.py:f}", "task.function"),
        ("task: {function: a.py:f, space: {x: {float: [0, 1]}}}", "no file"),
        ("task: {space: {x: {float: [0, inf]}}}", "'x'.*upper bound"),
        ("task: {space: {x: {flaot: [0, 1]}}}", "'x'.*'float'"),
        ("task: {space: {x: {float: [0, 1]}}, direction: min}", "'minimize'"),
        ("task: {command: [echo, {x}], space: {x: {float: [0, 1]}}}", "quotes"),
    ],
)
def test_a_bad_file_is_explained(text, message):
    Path("study.yaml").write_text(text)
    with pytest.raises(ValueError, match=message):
        plan_for("study.yaml")


def test_a_study_does_not_take_over_a_users_trials_folder():
    Path("trials/0").mkdir(parents=True)
    assert "overwrite" in addbo("run", *ALONE, "out=.", ok=False).stderr
    assert Path("trials/0").exists()


def test_resume_explains_an_edited_file_and_a_moved_project():
    addbo("run", *ALONE, write_study(folder="old"), "budget.trials=1", "out=s")
    write_study(folder="old", seed=0)
    assert "study.yaml has changed" in addbo("resume", "s").stderr
    Path("old").rename("new")
    assert "task.root=" in addbo("resume", "s", ok=False).stderr
    addbo("resume", "s", "task.root=new", "budget.trials=2")
    assert len(trials_in("s", "done")) == 2


@pytest.mark.parametrize("arguments", [["--help"], ["status", "s"], ["best", "s"]])
def test_reading_a_study_loads_no_framework(arguments):
    Study(cube(2), path="s").optimize(sphere, trials=12)
    imports = addbo(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "orchestrator" in loaded and not loaded & {"ray", "mlflow", "hydra", "pydantic"}
