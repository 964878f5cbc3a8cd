"""`run` and `resume`. Hydra is imported only once one of them runs."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from orchestrator.cli import display, jobs, shipping
from orchestrator.cli.bar import progress_bar
from orchestrator.engine.engine import Engine
from orchestrator.errors import UserError
from orchestrator.launch.plan import Plan
from orchestrator.launch.run import execute
from orchestrator.launch.sweep import execute_sweep
from orchestrator.storage.locks import claim
from orchestrator.storage.sweep import is_sweep


class SweepFailed(UserError):
    def __init__(self, message: str, errors: dict[Path, str]) -> None:
        super().__init__(message)
        self.errors = errors  # by the study's folder


def run(arguments: list[str]) -> int:
    """Start a study or, with -m, a sweep; or continue the one in `out`."""
    from orchestrator.integrations.hydra.compose import with_hydra
    from orchestrator.integrations.hydra.plans import make_plan

    if "--dry-run" in arguments:
        if {"-m", "--multirun"} & set(arguments):
            raise UserError("--dry-run shows one study: leave out -m")
        for config in with_hydra([word for word in arguments if word != "--dry-run"]):
            shipping.dry_run(make_plan(config | {"out": config["out"] or "runs/NEW"}))
        return 0

    def run_one(config: dict[str, Any]) -> Path:
        plan = make_plan(config)
        carry_out(plan.out, [plan], sweep=False)
        return plan.out

    for config in with_hydra(arguments, run_one):  # a multirun goes through our launcher instead
        run_one(config)
    return 0


def resume(folder: Path, overrides: list[str]) -> int:
    """Continue a study or a sweep where it stopped."""
    from orchestrator.integrations.hydra.sweeps import plan_resume

    folder = folder.resolve()
    carry_out(folder, plan_resume(folder, overrides), sweep=is_sweep(folder))
    return 0


def carry_out(folder: Path, plans: Sequence[Plan], *, sweep: bool) -> None:
    if plans[0].run.ray.mode == "job":
        jobs.submit(folder, plans)
    elif sweep:
        _run_sweep(folder, plans)
    else:
        _run_study(plans[0])


def _resume_command(folder: Path) -> str:
    return f"addbo resume {shlex.quote(str(folder))}"


@contextmanager
def _resumable(folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print(f"Stopped. Continue with: {_resume_command(folder)}", file=sys.stderr)
        raise


def _run_study(plan: Plan) -> None:
    with _resumable(plan.out), plan.opened() as engine:
        result = execute(engine, plan.run, progress_bar([plan]))
    display.summary(engine.snapshot())
    if plan.run.mlflow:
        display.where_in_mlflow(plan.out, plan.out, result.links.get("run"))
    if result.failure:
        raise UserError(f"{result.failure}\n{_advice(plan.out, [plan])}")


def _advice(folder: Path, failed: Sequence[Plan]) -> str:
    again = _resume_command(folder)
    with suppress(UserError):
        if not all(plan.run.has_work(Engine.open(plan.out)) for plan in failed):
            again += f" budget.trials={2 * max(plan.run.budget.trials for plan in failed)}"
    return f"Fix the cause, then continue with: {again}"


def _run_sweep(folder: Path, plans: Sequence[Plan]) -> None:
    with _resumable(folder), claim(folder):
        errors, tracked, links = execute_sweep(plans, progress_bar)
    display.sweep_summary(folder)
    if tracked:
        display.where_in_mlflow(folder, tracked[0], links.get("runs"))
    if errors:
        listed = "".join(f"\n  {out.name}: {text.splitlines()[0]}" for out, text in errors.items())
        raise SweepFailed(
            f"{len(errors)} of {len(plans)} studies failed:{listed}\n"
            + _advice(folder, [plan for plan in plans if plan.out in errors]),
            errors,
        )
