"""Stores the results of commands that had ended when their run was cut off."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from orchestrator.engine.engine import Engine
from orchestrator.errors import UserError
from orchestrator.execution.commands.command import TEARDOWN
from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.folders import await_leftovers
from orchestrator.execution.workloads.salvage import salvage_parts
from orchestrator.inputs.text import printable
from orchestrator.trial import Owner, Status

log = logging.getLogger("addbo")


@contextmanager
def salvaging(engine: Engine, evaluator: Evaluator) -> Iterator[None]:
    """Stores what an earlier run left, and what this block leaves if it is cut off too."""
    try:
        if evaluator.study:
            await_leftovers(evaluator.study / "trials")
        _store(engine, evaluator)
        yield
    except BaseException:
        with suppress(UserError):  # the next run will try again
            _store(engine, evaluator)
        raise


def _store(engine: Engine, evaluator: Evaluator) -> None:
    ours = [trial for trial in engine.snapshot().trials if trial.owner == Owner.RUNNER]
    for trial in ours:
        if trial.status != Status.PENDING:
            continue
        if evaluator.workloads:
            outcome = salvage_parts(engine, evaluator, trial)
        else:
            outcome = evaluator.salvage(trial)
        if outcome is None:
            continue
        engine.tell(trial.id, outcome)
        if TEARDOWN in outcome.attributes:
            log.warning("trial %d: %s", trial.id, printable(outcome.attributes[TEARDOWN]))
