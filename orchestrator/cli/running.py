"""`run` and `resume`. Hydra is imported only once one of them runs."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from orchestrator.cli import display, jobs, shipping
from orchestrator.cli.bar import progress_bar
from orchestrator.config.stored import Config
from orchestrator.engine.engine import Engine
from orchestrator.errors import UserError
from orchestrator.execution.settings import RayMode
from orchestrator.launch.plan import Plan
from orchestrator.launch.run import execute
from orchestrator.launch.sweep import SweepFailed, execute_sweep
from orchestrator.storage.locks import claim
from orchestrator.storage.sweep import is_sweep


def run(arguments: list[str]) -> int:
    """Start a study or, with -m, a sweep; or continue the one in `out`."""
    from orchestrator.integrations.hydra.compose import with_hydra

    if "--dry-run" in arguments:
        _dry_run([word for word in arguments if word != "--dry-run"])
        return 0
    run_sweep = partial(carry_out, sweep=True)
    for config in with_hydra(arguments, run_study=_run_config, run_sweep=run_sweep):
        _run_config(config)
    return 0


def _dry_run(arguments: list[str]) -> None:
    from orchestrator.integrations.hydra.compose import with_hydra
    from orchestrator.integrations.hydra.plans import make_plan

    if {"-m", "--multirun"} & set(arguments):
        raise UserError("--dry-run shows one study: leave out -m")
    for config in with_hydra(arguments):
        shipping.dry_run(make_plan(config | {"out": config["out"] or "runs/NEW"}))


def _run_config(config: Config) -> Path:
    """Runs one study, and returns its folder."""
    from orchestrator.integrations.hydra.plans import make_plan

    plan = make_plan(config)
    carry_out(plan.out, [plan], sweep=False)
    return plan.out


def resume(folder: Path, overrides: list[str]) -> int:
    """Continue a study or a sweep where it stopped."""
    from orchestrator.integrations.hydra.resuming import plan_resume

    folder = folder.resolve()
    carry_out(folder, plan_resume(folder, overrides), sweep=is_sweep(folder))
    return 0


def carry_out(folder: Path, plans: Sequence[Plan], *, sweep: bool) -> None:
    """Runs the plans here, or submits them to a cluster."""
    if plans[0].run.ray.mode is RayMode.JOB:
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
        display.where_in_mlflow(plan.out, plan.out, result.logged.run_page)
    if result.failure:
        raise UserError(f"{result.failure}\n{_advice(plan.out, [plan])}")


def _advice(folder: Path, failed: Sequence[Plan]) -> str:
    """How to go on. If the failures have spent the budget, that takes a larger one."""
    again = _resume_command(folder)
    with suppress(UserError):
        if not all(plan.run.has_work(Engine.open(plan.out)) for plan in failed):
            again += _larger_budget(failed)
    return f"Fix the cause, then continue with: {again}"


def _larger_budget(plans: Sequence[Plan]) -> str:
    """The overrides that double it."""
    budgets = [plan.spec.run.budget for plan in plans if plan.spec.run]
    overrides = ""
    for key in ("trials", "time", "cost"):
        if largest := max(getattr(budget, key) or 0 for budget in budgets):
            overrides += f" budget.{key}={2 * largest:.10g}"
    return overrides


def _run_sweep(folder: Path, plans: Sequence[Plan]) -> None:
    with _resumable(folder), claim(folder):
        result = execute_sweep(plans, progress_bar)
    display.sweep_summary(folder)
    if result.tracked:
        display.where_in_mlflow(folder, result.tracked[0], result.logged.experiment_page)
    if not result.errors:
        return
    lines = [f"{len(result.errors)} of {len(plans)} studies failed:"]
    for out, error in result.errors.items():
        lines.append(f"  {out.name}: {error.splitlines()[0]}")
    lines.append(_advice(folder, [plan for plan in plans if plan.out in result.errors]))
    raise SweepFailed("\n".join(lines), result.errors)
