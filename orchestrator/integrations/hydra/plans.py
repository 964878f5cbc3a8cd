"""Makes a plan of a composed config: its `StudySpec`, and the code that it names, loaded."""

import copy
import inspect
import sys
import time
from contextlib import chdir, redirect_stdout
from pathlib import Path

from hydra.utils import get_object

from orchestrator.config import program
from orchestrator.config.document import Document, TaskSpec
from orchestrator.config.patterns import workload_names
from orchestrator.config.run import RunSpec
from orchestrator.config.spec import StudySpec
from orchestrator.config.stored import Config
from orchestrator.engine.continuing import identify
from orchestrator.errors import UserError
from orchestrator.execution.commands.command import Command
from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.function import Function
from orchestrator.inputs.names import one_of
from orchestrator.launch.plan import Plan
from orchestrator.launch.run import Run
from orchestrator.launch.warm_start import absolute, each_absolute
from orchestrator.optimizers import registry
from orchestrator.optimizers.protocol import Optimizer
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.problem.workloads import Workloads
from orchestrator.secrecy import variables
from orchestrator.space.space import Space
from orchestrator.storage.metadata import Origin
from orchestrator.study import Callback
from orchestrator.task import Task


def make_plan(config: Config) -> Plan:
    """Checks the whole config. Only then does it make a folder, if the config names none."""
    config = copy.deepcopy(variables.concealed(config))
    document = Document.checked(config)
    _make_paths_absolute(config)
    config["related"] = each_absolute(document.related) or None
    config["mlflow"] = document.mlflow.model_dump()

    is_built_in = Origin.of_task(config["task"]) is Origin.BUILT_IN_TASK
    task = _built_in_task(config["task"]) if is_built_in else _users_task(config["task"])
    goal = Goal.of(
        task.metric, task.direction, task.objectives, task.outcome_constraints, task.workloads
    )
    problem = Problem(Space(task.space, task.constraints), goal)
    optimizer = _optimizer(document, task, config["task"].get("root"))
    task_settings = config["task"] if is_built_in else None
    settings = document.run_spec()
    if settings.budget.cost and not task.cost:
        raise UserError(
            "budget.cost needs task.cost, the name of a metric. For time, set budget.time"
        )
    spec = StudySpec.checked(
        {
            "identity": identify(problem, optimizer, document.seed, task_settings),
            "version": config["task"].get("version"),
            "early_stopping": document.early_stopping,
            "cost": task.cost,
            "optimum": task.optimum,
            "warm_start": config.get("warm_start"),
            "related": config["related"] or [],
            "enqueue": document.enqueue,
            "run": settings,
            "config": config,
        }
    )
    _check_metrics_are_read(task, goal)

    given_root = config["task"].get("root")
    root = Path(given_root or Path.cwd())
    run = Run.of(
        settings,
        _evaluator(task, root, settings),
        callbacks=[Callback(_loaded(Function(name), root), root) for name in document.callbacks],
        users=not is_built_in,
        upload=root if given_root else None,
    )
    run.check(spec.early_stopping, spec.workloads)
    out = Path(config.get("out") or new_folder())
    return Plan(spec=spec, out=out, optimizer=optimizer, run=run).placed_in(out)


def new_folder() -> Path:
    """Makes a folder under runs/, named by the time."""
    stem = time.strftime("runs/%Y-%m-%d_%H-%M-%S")
    folder = Path(stem)
    attempt = 1
    while True:
        try:
            folder.mkdir(parents=True)
            return folder.absolute()
        except FileExistsError:
            attempt += 1
            folder = Path(f"{stem}_{attempt}")


def _make_paths_absolute(config: Config) -> None:
    """A stored config must mean the same from any folder."""
    places = [(config, "out"), (config["task"], "root")]
    if not str(config.get("warm_start")).startswith("${"):  # a variable is read when it is needed
        places.append((config, "warm_start"))
    for section, key in places:
        if section.get(key) is not None:
            section[key] = absolute(section[key])


def _built_in_task(section: Config) -> Task:
    """Calls the section's `_target_` with its other keys."""
    settings = dict(section)
    target = get_object(settings.pop("_target_"))
    for key in settings:
        one_of(f"setting of the task {target.__name__}:", key, inspect.signature(target).parameters)
    return target(**settings)


def _users_task(section: Config) -> Task:
    """Also writes the section's switches out as parameters, which is how they are stored."""
    spec = TaskSpec.checked(section, at="task")
    entries = program.whole_space(spec)
    section |= {"space": entries, "switches": None}
    objective: Function | Command | None = None
    if spec.function:
        objective = Function(spec.function)
    elif spec.command:
        objective = program.command_of(spec, entries)
    return Task(
        space=program.without_program_keys(entries),
        objective=objective,
        direction=spec.direction,
        metric=spec.metric or (None if spec.objectives else spec.timed),
        cost=spec.cost,
        constraints=spec.constraints or [],
        objectives=spec.objectives,
        outcome_constraints=spec.outcome_constraints,
        workloads=_workloads(spec),
        optimum=spec.optimum,
        groups=spec.groups,
    )


def _workloads(spec: TaskSpec) -> Workloads | None:
    """The config keeps a pattern, so each run has the files that match it then."""
    names = None
    if spec.workloads is not None:
        names = workload_names(spec.workloads, Path(spec.root or "."), "task.workloads")
    return Workloads.of(names, spec.aggregate, spec.each)


def _optimizer(document: Document, task: Task, root: str | None) -> Optimizer:
    """A user's class is looked for in the task's folder, and beside the config's file."""
    settings = document.optimizer
    if settings.get("groups") == "task":
        if not task.groups:
            raise UserError("optimizer.groups=task, but this task has no known groups")
        settings = settings | {"groups": task.groups}
    file = document.source.get("file")
    return registry.build(settings, root, Path(file).parent if file else None)


def _check_metrics_are_read(task: Task, goal: Goal) -> None:
    """A single pattern may have any name, if the goal names no metric."""
    if not (isinstance(task.objective, Command) and task.objective.read):
        return
    patterns = list(task.objective.read)
    if task.objective.timed:
        patterns.append(task.objective.clock)
    for name, outcome in goal.measured.outcomes.items():
        if name not in patterns and (outcome.metric or len(patterns) > 1):
            raise UserError(f"task.read has no {name!r}. Set task.metric to one of {patterns}")
    if task.cost and task.cost not in patterns:
        raise UserError(f"task.read has no {task.cost!r}, which task.cost names")


def _loaded(function: Function, root: Path) -> Function:
    """Imports it now, so that a fault shows before any trial. That must not move or print."""
    with chdir(Path.cwd()), redirect_stdout(sys.stderr):
        function.load(root)
    return function


def _evaluator(task: Task, root: Path, settings: RunSpec) -> Evaluator | None:
    if task.objective is None:
        return None
    if not root.is_dir():
        raise UserError(f"the task's folder {root} is gone. If it moved, add task.root=NEW_FOLDER")
    workloads = task.workloads.names if task.workloads else ()
    if isinstance(task.objective, Command):
        task.objective.check(root, workloads)
    else:
        _loaded(task.objective, root)
    trial = settings.trial
    return Evaluator(
        task.objective,
        root=root,
        timeout=trial.seconds,
        capture=True,
        repeats=trial.repeats,
        workloads=workloads,
    )
