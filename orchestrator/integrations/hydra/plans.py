"""Checks a composed config, naming the key at fault, and makes a plan of it."""

import copy
import inspect
import sys
import time
from collections.abc import Iterable
from contextlib import chdir, redirect_stdout
from dataclasses import fields, replace
from itertools import count
from pathlib import Path

from hydra.utils import get_object

from orchestrator.engine.continuing import identify
from orchestrator.engine.versioning import label_of
from orchestrator.errors import UserError, number, one_of, seconds, switch, whole
from orchestrator.execution.commands.command import Command
from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.function import Function
from orchestrator.execution.settings import MAX_PARALLEL, MAX_REPEATS, Budget, Needs, RaySettings
from orchestrator.integrations.hydra.compose import Config, packaged
from orchestrator.integrations.hydra.program import (
    COMMAND_KEYS,
    command_of,
    with_switches,
    without_args,
)
from orchestrator.integrations.mlflow.settings import MlflowSettings
from orchestrator.launch.plan import Plan
from orchestrator.launch.run import Run
from orchestrator.launch.warm_start import absolute
from orchestrator.optimizers import registry
from orchestrator.optimizers.protocol import Optimizer
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.secrecy import variables
from orchestrator.space.space import Space
from orchestrator.stopping.rule import stopping_for
from orchestrator.study import Callback
from orchestrator.task import Task

DEFAULT_TRIALS = 100  # when neither budget is set


def _section(config: Config, name: str, known: Iterable[str] | None = None) -> Config:
    section = config[name]
    if not isinstance(section, dict):
        raise UserError(f"{name} must hold keys, but is {section!r}")
    names = [f"{name}.{key}" for key in (section if known is None else known)]
    for key in section:
        one_of("key", f"{name}.{key}", names)
    return section


def _built_in_task(section: Config) -> Task:
    """Calls the section's `_target_` with its other keys."""
    target = get_object(section["_target_"])
    settings = {key: value for key, value in section.items() if key != "_target_"}
    for key in settings:
        one_of(f"setting of the task {target.__name__}:", key, inspect.signature(target).parameters)
    return target(**settings)


def _optimizer(config: Config, task: Task) -> Optimizer:
    settings = _section(config, "optimizer")
    if settings.get("groups") == "task":
        if not task.groups:
            raise UserError("optimizer.groups=task, but this task has no known groups")
        settings = settings | {"groups": task.groups}
    file = config.get("source", {}).get("file")
    return registry.build(settings, config["task"].get("root"), file and Path(file).parent)


def _own_task(section: Config) -> Task:
    function, command = section["function"], section["command"]
    objective: Function | Command | None = None
    if function and command:
        raise UserError("give task.function or task.command, not both")
    for key in (key for key in COMMAND_KEYS if section[key] and not command):
        raise UserError(f"task.{key} needs task.command")
    section |= {"space": with_switches(section), "switches": None}  # and so it is stored
    space = without_args(section["space"])
    if function:
        objective = Function(str(function))
    elif command:
        objective = command_of(section, Space(space))
    optimum = section["optimum"]
    return Task(
        space=space,
        objective=objective,
        direction=section["direction"],
        metric=section["metric"],
        constraints=section["constraints"] or [],
        objectives=section["objectives"],
        outcome_constraints=section["outcome_constraints"],
        optimum=None if optimum is None else number("task.optimum", optimum),
        groups=section["groups"],
    )


def new_folder() -> Path:
    stem = time.strftime("runs/%Y-%m-%d_%H-%M-%S")
    for attempt in count(1):
        try:
            (folder := Path(stem if attempt == 1 else f"{stem}_{attempt}")).mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder.absolute()


def _absolute(config: Config) -> Config:
    """A copy whose paths mean the same from any folder, so that it can be stored."""
    config = copy.deepcopy(config)
    for section, key in ((config, "out"), (config, "warm_start"), (config["task"], "root")):
        is_deferred = key == "warm_start" and str(section.get(key)).startswith("${")
        if section.get(key) is not None and not is_deferred:
            section[key] = absolute(section[key])
    config["mlflow"] = vars(MlflowSettings.of(config["mlflow"]))
    return config


def make_plan(config: Config) -> Plan:
    for key in config:
        one_of("key", key, [*packaged("config"), "task", "optimizer", "ray", "source"])
    built_in = "_target_" in _section(config, "task")
    config = _absolute(variables.concealed(config))
    if built_in:
        task = _built_in_task(config["task"])
    else:
        task = _own_task(_section(config, "task", packaged("task/own")))
    goal = Goal.of(task.metric, task.direction, task.objectives, task.outcome_constraints)
    if goal.several and task.optimum is not None:
        raise UserError("task.optimum needs a single objective")
    problem = Problem(Space(task.space, task.constraints), goal)
    optimizer, settings = _optimizer(config, task), config["task"] if built_in else None
    identity = identify(problem, optimizer, config["seed"], settings)
    stopping = stopping_for(goal, config["early_stopping"])
    if isinstance(task.objective, Command) and (read := task.objective.read):
        for name in (name for name, own in goal.outcomes.items() if own.metric or len(read) > 1):
            if name not in read:
                raise UserError(
                    f"task.read has no {name!r}. Set task.metric to one of {list(read)}"
                )
    run, out = _run(config, task), Path(config["out"] or new_folder())
    return Plan(
        config=config | {"out": str(out)},
        identity=identity,
        optimizer=optimizer,
        out=out,
        run=run,
        version=None if built_in else label_of(config["task"].get("version")),
        optimum=task.optimum,
        warm_start=config["warm_start"],
        enqueue=[]
        if (queued := config["enqueue"]) is None
        else [queued]
        if isinstance(queued, dict)
        else queued,
        mlflow=MlflowSettings(**config["mlflow"]),
        stopping=stopping,
    )


def _run(config: Config, task: Task) -> Run:
    budget = _section(config, "budget", ["trials", "time", "steps", "patience"])
    given = budget["trials"], budget["time"], budget["steps"], budget["patience"]
    limits = Budget.of(*given, "budget.") if given != (None,) * 4 else Budget(DEFAULT_TRIALS)
    trial = _section(config, "trial", ["timeout", "repeats", "cpus", "gpus", "resources"])
    timeout, needs = seconds("trial.timeout", trial["timeout"]), _needs(trial)
    parallel, ray = whole("parallel", config["parallel"], 1, MAX_PARALLEL), _ray(config)

    root = Path(config["task"].get("root") or Path.cwd())
    if task.objective and not root.is_dir():
        raise UserError(f"the task's folder {root} is gone. If it moved, add task.root=NEW_FOLDER")
    if isinstance(task.objective, Command):
        task.objective.check(root)
    elif task.objective:
        with chdir(Path.cwd()), redirect_stdout(sys.stderr):
            task.objective.load(root)
    names = [config["callbacks"]] if isinstance(config["callbacks"], str) else config["callbacks"]
    callbacks = [Callback(Function(str(name)), root) for name in names or ()]
    for callback in callbacks:
        with chdir(Path.cwd()), redirect_stdout(sys.stderr):
            callback.function.load(root)
    evaluator = None
    if task.objective:
        evaluator = Evaluator(
            task.objective,
            root=root,
            timeout=timeout,
            capture=True,
            repeats=whole("trial.repeats", trial["repeats"], 1, MAX_REPEATS),
        )
    return Run(
        evaluator=evaluator,
        budget=limits,
        parallel=parallel,
        mlflow=bool(config["mlflow"]["enabled"]),
        ray=ray,
        needs=needs,
        callbacks=callbacks,
        users="_target_" not in config["task"],
        upload=root if config["task"].get("root") else None,
    )


def _needs(trial: Config) -> Needs:
    resources = _section({"trial.resources": trial["resources"] or {}}, "trial.resources")
    if {"CPU", "GPU"} & set(resources):
        raise UserError("trial.resources cannot hold CPU or GPU: use trial.cpus and trial.gpus")
    amounts = {"cpus": trial["cpus"], "gpus": trial["gpus"]}
    for name, amount in (amounts | {f"resources.{k}": v for k, v in resources.items()}).items():
        if 0 < number(f"trial.{name}", amount, 0) < 1e-4 or (amount > 1 and amount % 1):
            raise UserError(f"trial.{name} must be whole, or a fraction below 1, not {amount}")
    return Needs(**amounts, resources=resources)


def _ray(config: Config) -> RaySettings:
    ray = RaySettings(**_section(config, "ray", (field.name for field in fields(RaySettings))))
    one_of("ray.mode", ray.mode, ["local", "cluster", "job", "none"])
    whole("ray.pack", ray.pack, 1)
    _section({"ray.runtime_env": ray.runtime_env}, "ray.runtime_env")
    for key in ("address", "storage", "python"):
        if not isinstance(value := getattr(ray, key), str):
            raise UserError(f"ray.{key} must be text, not {value!r}")
    if ray.cpus is not None:
        whole("ray.cpus", ray.cpus, 1)
    return replace(
        ray, upload=switch("ray.upload", ray.upload), detach=switch("ray.detach", ray.detach)
    )
