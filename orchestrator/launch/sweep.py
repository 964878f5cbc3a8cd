"""Runs a sweep's studies: side by side on Ray, or in turn without it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from orchestrator.analysis.sweeps import fix_sweep_references
from orchestrator.engine.engine import Engine
from orchestrator.errors import UserError
from orchestrator.integrations.mlflow.follower import follow
from orchestrator.launch.plan import Plan
from orchestrator.launch.run import Run, execute
from orchestrator.secrecy import variables
from orchestrator.storage.locks import claim
from orchestrator.storage.metadata import End, Ending


def _member(study: tuple[Path, Run], sharers: int = 1) -> str | None:
    """Runs one study, and returns what went wrong instead of raising it."""
    folder, run = study
    try:
        with claim(folder):
            engine = Engine.open(folder)
            try:  # one process follows the whole sweep into MLflow
                return execute(engine, replace(run, followed=True, sharers=sharers)).failure
            except UserError as error:
                engine.store.update(ended=Ending(End.FAILED, str(error)))
                raise
    except Exception as error:
        return str(error) if isinstance(error, UserError) else repr(error)


def _member_on_ray(study: tuple[Path, Run, str], sharers: int) -> str | None:
    """A worker has another environment, so the variables come along."""
    folder, run, parcel = study
    variables.adopt(parcel)
    return _member((folder, run), sharers)


def execute_sweep(
    plans: Sequence[Plan], display: Callable[[Sequence[Plan]], AbstractContextManager[None]]
) -> tuple[dict[Path, str], list[Path], dict[str, str]]:
    """Returns the studies' errors by folder, the folders logged to MLflow, and `follow`'s links."""
    errors: dict[Path, str] = {}
    for plan in plans:
        try:
            with plan.opened():
                pass
        except UserError as error:
            errors[plan.out] = str(error)
    ready = [plan for plan in plans if plan.out not in errors]
    tracked = [plan.out for plan in ready if plan.run.mlflow]
    with follow(tracked) as links, display(ready):
        errors |= {folder: error for folder, error in _members(ready) if error}
        if any(plan.identity.problem.goal.several for plan in ready):
            fix_sweep_references(ready[0].out.parent)
    return errors, tracked, links


def _members(plans: Sequence[Plan]) -> Iterator[tuple[Path, str | None]]:
    """Yields each study's folder as it ends, with its error if it has one."""
    busy = []
    for study in ((plan.out, plan.run) for plan in plans):
        folder, run = study
        if run.ray.mode != "none" and run.has_work(Engine.open(folder)):
            busy.append(study)
        else:
            yield folder, _member(study)
    if busy:
        from orchestrator.execution.ray.loops import side_by_side
        from orchestrator.execution.ray.session import connected

        _, first = busy[0]
        sent = [(*study, variables.parcel()) for study in busy]
        with connected(first.ray, first.upload):
            ended = side_by_side(_member_on_ray, sent, first.needs, first.parallel)
            for (folder, _, _), error in ended:
                yield folder, error
