"""`run` and `resume`. Hydra is imported only once one of them runs."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator import launch
from orchestrator.cli import display, jobs
from orchestrator.errors import UserError
from orchestrator.ledger import Ledger, claim
from orchestrator.plan import Plan
from orchestrator.sweep import is_sweep
from orchestrator.tracking import follower


def run(arguments: list[str]) -> int:
    """Start a study or, with -m, a sweep; or continue the one in `out`."""
    from orchestrator.config.compose import with_hydra
    from orchestrator.config.plans import make_plan

    for config in with_hydra(arguments):  # a multirun goes through our launcher instead
        plan = make_plan(config)
        carry_out(plan.out, [plan], sweep=False)
    return 0


def resume(folder: Path, overrides: list[str]) -> int:
    """Continue a study or a sweep where it stopped."""
    from orchestrator.config.sweeps import plan_resume

    folder = folder.resolve()
    carry_out(folder, plan_resume(folder, overrides), sweep=is_sweep(folder))
    return 0


def carry_out(folder: Path, plans: Sequence[Plan], *, sweep: bool) -> None:
    if plans[0].ray.mode == "job":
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


def _tracked(plans: Sequence[Plan]) -> list[Path]:
    return [plan.out for plan in plans if plan.config["mlflow"]["enabled"]]


def _run_study(plan: Plan) -> None:
    with (
        _resumable(plan.out),
        launch.opened(plan) as ledger,
        follower.follow(_tracked([plan])) as logged,
        display.progress_bar([plan]),
    ):
        error = launch.execute(plan, ledger)
    display.summary(ledger)
    if _tracked([plan]):
        display.where_in_mlflow(plan.out, ledger.store.get("mlflow")["uri"], logged.get("run"))
    if error:
        raise UserError(f"{error}\n{_advice(plan.out, [plan])}")


def _advice(folder: Path, failed: Sequence[Plan]) -> str:
    again = _resume_command(folder)
    with suppress(UserError):
        if not all(launch.has_work(plan, Ledger.open(plan.out)) for plan in failed):
            again += f" budget.trials={2 * max(plan.budget.trials for plan in failed)}"
    return f"Fix the cause, then continue with: {again}"


def _run_sweep(folder: Path, plans: Sequence[Plan]) -> None:
    errors: dict[Path, str] = {}
    with _resumable(folder), claim(folder):
        for plan in plans:
            try:
                with launch.opened(plan):
                    pass
            except UserError as error:
                errors[plan.out] = str(error)
        ready = [plan for plan in plans if plan.out not in errors]
        with follower.follow(_tracked(ready)) as logged, display.progress_bar(ready):
            errors |= {out: error for out, error in launch.execute_sweep(ready) if error}
    display.sweep_summary(folder)
    if tracked := _tracked(ready):
        uri = Ledger.open(tracked[0]).store.get("mlflow")["uri"]
        display.where_in_mlflow(folder, uri, logged.get("runs"))
    if errors:
        listed = "".join(f"\n  {out.name}: {text.splitlines()[0]}" for out, text in errors.items())
        raise UserError(
            f"{len(errors)} of {len(plans)} studies failed:{listed}\n"
            + _advice(folder, [plan for plan in plans if plan.out in errors])
        )
