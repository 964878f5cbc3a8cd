"""The commands with which people and schedulers act as the evaluator."""

import json
import sys
from pathlib import Path
from typing import Any

from orchestrator.analysis.wording import results
from orchestrator.engine import queue
from orchestrator.engine.engine import Engine
from orchestrator.errors import UserError, one_of, whole
from orchestrator.exchange.cells import typed
from orchestrator.execution.commands.command import read_result
from orchestrator.execution.processes.process import TrialFailure
from orchestrator.execution.settings import MAX_PARALLEL
from orchestrator.problem.results import judge
from orchestrator.space.options import strict_json
from orchestrator.trial import Outcome


def _read(text: str, advice: str = "") -> Any:
    try:
        return read_result(text)
    except TrialFailure as error:
        raise UserError(f"{error}{advice}") from None


def ask(folder: Path, count: int) -> int:
    """Print new trials to evaluate, one JSON object a line."""
    engine = Engine.open(folder)
    for _ in range(whole("-n", count, 1, MAX_PARALLEL)):
        trial = engine.ask()
        print(strict_json({"id": trial.id, "params": trial.plain}), flush=True)
    return 0


def enqueue(folder: Path, settings: list[str]) -> int:
    """Make these the next trial's parameters; the others are as in the best trial."""
    engine, params = Engine.open(folder), dict[str, Any]()
    for setting in settings:
        name, given, text = setting.partition("=")
        if setting.lstrip().startswith("{"):
            params |= _read(setting)
        elif not given:
            raise UserError(f"write NAME=VALUE, or a JSON object; not {setting!r}")
        elif (vector := engine.problem.space.parameters.get(name)) and vector.size:
            params[name] = [typed(vector, own) for own in text.strip("[]").split(",")]
        else:
            params[name] = typed(
                engine.problem.space.axes[one_of("parameter", name, engine.problem.space.axes)],
                text,
            )
    queue.enqueue(engine.store, engine.snapshot(), [params])
    print(
        f"{json.dumps(params)} is number {len(engine.store.metadata.queue)} in the queue",
        file=sys.stderr,
    )
    return 0


def step(folder: Path, trial_id: int, number: float, value: str) -> int:
    """Record a trial's result at one step, and print `stop` or `continue`."""
    print("stop" if Engine.open(folder).report(trial_id, _read(value), number) else "continue")
    return 0


def tell(folder: Path, trial_id: int, value: str) -> int:
    """Record a trial's result."""
    engine = Engine.open(folder)
    if value.lower() in ("failed", "fail", "none", "null"):
        outcome = Outcome(error="it was told as failed")
    else:
        result = _read(value, ". For a trial that failed, write: failed")
        outcome = judge(engine.problem.goal, result, strict=True)
    engine.tell(trial_id, outcome, by_hand=True)
    trial, goal = engine.trial(trial_id), engine.problem.goal
    told = outcome.value if goal.plain else results(goal, trial)
    told = {"failed": f"failed: {trial.error}", "stopped": "stopped"}.get(trial.status, told)
    broken = "".join(
        f"; it breaks {limit}" for limit in goal.broken(trial, engine.snapshot().baseline)
    )
    print(f"trial {trial_id}: {told}{broken}", file=sys.stderr)
    return 0
