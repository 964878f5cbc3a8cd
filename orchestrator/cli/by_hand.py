"""The commands with which people and schedulers act as the evaluator."""

import json
import sys
from pathlib import Path

from orchestrator.analysis.answer import results
from orchestrator.errors import UserError, whole
from orchestrator.execution.command import read_result
from orchestrator.execution.process import TrialFailure
from orchestrator.execution.settings import MAX_PARALLEL
from orchestrator.problem.results import judge
from orchestrator.storage.ledger import Ledger
from orchestrator.trial import Outcome


def ask(folder: Path, count: int) -> int:
    """Print new trials to evaluate, one JSON object a line."""
    ledger = Ledger.open(folder)
    for _ in range(whole("-n", count, 1, MAX_PARALLEL)):
        trial = ledger.ask()
        print(json.dumps({"id": trial.id, "params": json.loads(trial.params_json)}), flush=True)
    return 0


def step(folder: Path, trial_id: int, number: float, value: str) -> int:
    """Record a trial's result at one step, and print `stop` or `continue`."""
    try:
        result = read_result(value)
    except TrialFailure as error:
        raise UserError(str(error)) from None
    print("stop" if Ledger.open(folder).report(trial_id, result, number) else "continue")
    return 0


def tell(folder: Path, trial_id: int, value: str) -> int:
    """Record a trial's result."""
    ledger = Ledger.open(folder)
    if value.lower() in ("failed", "fail", "none", "null"):
        outcome = Outcome(error="it was told as failed")
    else:
        try:
            result = read_result(value)
        except TrialFailure as error:
            raise UserError(f"{error}. For a trial that failed, write: failed") from None
        outcome = judge(ledger.goal, result, strict=True)
    ledger.tell(trial_id, outcome)
    trial, goal = ledger.trials()[trial_id], ledger.goal
    told = outcome.value if goal.plain else results(goal, trial)
    told = {"failed": f"failed: {trial.error}", "stopped": "stopped"}.get(trial.status, told)
    broken = "".join(f"; it breaks {limit}" for limit in goal.broken(trial, ledger.baseline))
    print(f"trial {trial_id}: {told}{broken}", file=sys.stderr)
    return 0
