"""The commands that turn a search into something to ship."""

import json
import sys
from pathlib import Path
from typing import Any

from orchestrator.analysis.records import check_record
from orchestrator.cli import display
from orchestrator.engine.checks.check import Kind
from orchestrator.engine.engine import Engine
from orchestrator.engine.versioning import declare
from orchestrator.errors import UserError
from orchestrator.execution.commands.command import Call, Command
from orchestrator.execution.settings import Budget
from orchestrator.launch.checking import check
from orchestrator.launch.plan import Plan
from orchestrator.launch.run import Run
from orchestrator.space.options import strict_json
from orchestrator.storage.locks import claim
from orchestrator.storage.outputs import write_outputs
from orchestrator.trial import Trial


def _call(plan: Plan, trial: Trial, folder: Path) -> Call:
    if not isinstance(command := getattr(plan.run.evaluator, "objective", None), Command):
        raise UserError("this study has no task.command")
    return command.call(trial, folder)


def dry_run(plan: Plan) -> None:
    """Prints what the defaults would run."""
    trial = Trial(0, json.dumps(plan.identity.problem.baseline))
    if not plan.config["task"].get("command"):
        print(strict_json(trial.plain))
        return
    print(call := _call(plan, trial, plan.out / "trials" / "0"))
    for name, text in call.files.items():
        print(f"\n# {name}\n{text.encode(errors='replace').decode().rstrip()}")


def stored_call(folder: Path, trial: Trial, files: Path | None) -> Call:
    """What runs that trial's parameters, with its files in that folder or else in its own."""
    from orchestrator.integrations.hydra.resuming import plan_resume

    (plan,) = plan_resume(folder, [])
    return _call(plan, trial, files.absolute() if files else plan.out / "trials" / str(trial.id))


def write_files(study: Path, call: Call, folder: Path) -> None:
    """All or none."""
    files = {
        folder / name: text.encode(errors="surrogateescape") for name, text in call.files.items()
    }
    write_outputs(study, files)


def _check(folder: Path, kind: Kind, size: int, overrides: list[str], as_json: bool) -> Any:
    engine, run = Engine.open(folder), Run(evaluator=None, budget=Budget(0))
    if engine.store.metadata.config:
        from orchestrator.integrations.hydra.resuming import plan_resume

        run = plan_resume(folder.resolve(), overrides)[0].run
    if run.ray.mode == "job":
        raise UserError(f"{kind} is not submitted as a job. Add ray=cluster, ray=local or ray=none")
    with claim(folder):
        declare(engine, run.fingerprint())
        if (result := check(engine, run, kind, size)) is None:
            how = (
                "`addbo ask` or `Study.optimize`"
                if engine.store.metadata.fixed is None
                else "the app's command"
            )
            print(
                f"The next trials are for {kind}. Run them by {how}, then repeat this",
                file=sys.stderr,
            )
            return None
    if as_json:
        print(strict_json(check_record(engine.snapshot(), result)))
    elif kind == Kind.CONFIRM:
        display.confirmation(result)
    else:
        display.simplification(engine.snapshot(), result)
    return result


def confirm(folder: Path, repeats: int, overrides: list[str], as_json: bool) -> int:
    """Rerun the winner and the defaults, and give the gain with its interval."""
    _check(folder, Kind.CONFIRM, repeats, overrides, as_json)
    return 0


def simplify(folder: Path, trials: int, overrides: list[str], as_json: bool) -> int:
    """Find the fewest changes from the defaults that keep the gain."""
    _check(folder, Kind.SIMPLIFY, trials, overrides, as_json)
    return 0
