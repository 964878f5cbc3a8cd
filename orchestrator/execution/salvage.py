"""Stores the results of commands that had ended when their run was cut off."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from orchestrator.errors import UserError, printable
from orchestrator.execution.command import TEARDOWN
from orchestrator.execution.evaluator import Evaluator
from orchestrator.execution.folders import await_leftovers
from orchestrator.storage.ledger import Ledger

log = logging.getLogger("addbo")


@contextmanager
def salvaging(ledger: Ledger, evaluator: Evaluator) -> Iterator[None]:
    """Before a run, for an earlier one that was killed. After it, if it is stopped itself."""
    try:
        if evaluator.study:
            await_leftovers(evaluator.study / "trials")
        _store(ledger, evaluator)
        yield
    except BaseException:
        with suppress(UserError):  # the next run will try again
            _store(ledger, evaluator)
        raise


def _store(ledger: Ledger, evaluator: Evaluator) -> None:
    unfinished = [t for t in ledger.trials() if t.status == "pending" and t.owner == "runner"]
    for trial in unfinished:
        outcome = evaluator.salvage(trial)
        if outcome is None:
            continue
        ledger.tell(trial.id, outcome)
        if TEARDOWN in outcome.attributes:
            log.warning("trial %d: %s", trial.id, printable(outcome.attributes[TEARDOWN]))
