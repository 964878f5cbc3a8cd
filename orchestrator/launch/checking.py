"""Starts `confirm` or `simplify`, or goes on with one that was interrupted."""

import json
import logging
import math
from dataclasses import replace
from typing import Any

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.checked import checked, is_current, standing
from orchestrator.errors import UserError, whole
from orchestrator.execution.settings import Budget
from orchestrator.launch.run import Run, execute
from orchestrator.optimizers.checks import Check, Confirmation
from orchestrator.optimizers.checks.simplify import LEAST_TRIALS
from orchestrator.space.space import Params
from orchestrator.storage.ledger import Ledger

MOST_TRIALS = 10_000  # of one check
_MOST_CANDIDATES = 5  # that one call of `confirm` tries
log = logging.getLogger("addbo")


def _candidate(ledger: Ledger, kind: str) -> tuple[int, Params]:
    """The answer's trial, and its parameters as they run today."""
    answer = Answer.of(ledger)
    if not answer.trial:
        raise UserError(f"there is nothing to {kind}: {answer.reason}")
    return answer.trial.id, ledger.space.completed({}, ledger.problem.view(answer.trial))


def _result_of_defaults(ledger: Ledger) -> float | None:
    key = json.dumps(ledger.problem.baseline)
    results = (t for t in ledger.trials() if t.params_json == key and t.status == "done")
    return next((trial.value for trial in results if not (trial.outdated or trial.imported)), None)


def _order_of_changes(ledger: Ledger, winner: Params) -> list[str]:
    from orchestrator.analysis.insight import Insight

    lead = Insight.each(ledger).get(ledger.goal.objectives[0].name)
    return lead.order_of_changes(winner, ledger.problem.baseline) if lead else ledger.space.names


def _begin(ledger: Ledger, kind: str, size: int) -> Check:
    trial_id, winner = _candidate(ledger, kind)
    if not ledger.space.defaults and kind == "simplify":
        raise UserError("simplify needs defaults, and no parameter has one")
    if winner == ledger.problem.baseline:
        log.warning("no trial has beaten the defaults, so they are compared with themselves")
    if not ledger.space.defaults:
        log.warning("no parameter has a default, so the centre of the space stands for them")
    earlier = ledger.store.metadata.checks
    check: Check = {
        "name": f"{kind} {len(earlier) + 1}",
        "kind": kind,
        "trial": trial_id,
        "winner": winner,
        "defaults": ledger.problem.baseline,
        "version": ledger.store.version(),
        "objective_version": ledger.versions.current.number,
        "after": ledger.finished(),
    }
    if kind == "confirm":
        check["pairs"] = whole("repeats", size, 2, MOST_TRIALS // 2)
        check["default_before"] = _result_of_defaults(ledger)
        check["winner_before"] = ledger.ranking().setting(trial_id).value
    else:
        check["trials"] = whole("trials", size, LEAST_TRIALS, MOST_TRIALS)
        check["order"] = _order_of_changes(ledger, winner)
    ledger.store.update(checks=[*earlier, check])
    return check


def _unfinished(ledger: Ledger, kind: str, size: int, *, by_hand: bool) -> Check | None:
    """The check to go on with. By hand, that is also one whose result has yet to be given."""
    last = ledger.open_check()
    if last and last["kind"] == kind:
        begun = last.get("pairs") or last["trials"]
        if size != begun:
            log.warning("going on with the %s that was begun, with %d, not %d", kind, begun, size)
        return last
    if not by_hand:
        return None
    checks = ledger.store.metadata.checks
    if checks and checks[-1]["kind"] == kind and is_current(ledger, checks[-1]):
        return checks[-1]
    if earlier := checked(ledger, kind):
        log.warning("another %s begins. The last one gave:\n%s", kind, earlier)
    return None


def _run_what_is_due(ledger: Ledger, run: Run) -> None:
    """The trials of checks and rechecks. The study's time, and how it ended, stay as they were."""
    if run.evaluator:
        ended, elapsed = ledger.store.metadata.ended, ledger.store.metadata.elapsed
        execute(ledger, replace(run, budget=Budget(seconds=0)))
        ledger.store.update(elapsed=elapsed, **({"ended": ended} if ended else {}))


def _has_lost(ledger: Ledger, result: Confirmation) -> bool:
    """Whether the reruns have cost the trial its place as the answer."""
    return bool(result.refuted or (result.lucky_result is not None and not standing(ledger)))


def _has_next_candidate(ledger: Ledger) -> bool:
    """The defaults need no comparison with themselves."""
    return bool(Answer.of(ledger).trial) and _candidate(ledger, "")[1] != ledger.problem.baseline


def check(ledger: Ledger, run: Run, kind: str, size: int) -> Any:
    """The caller has claimed the study. None if its trials are now for someone else to run.

    When `confirm` refutes a trial it goes on to the next, and the result is that of the last.
    """
    run.check(ledger.stopping)
    if ledger.goal.several:
        raise UserError(f"{kind} needs a single objective, and this study has several")
    if ledger.store.metadata.suspicion or ledger.wants_recheck():
        _run_what_is_due(ledger, run)
    begun = _unfinished(ledger, kind, size, by_hand=not run.evaluator) or _begin(ledger, kind, size)
    for candidates in range(1, _MOST_CANDIDATES + 1):
        _run_what_is_due(ledger, run)
        result = ledger.replay(begun)
        if isinstance(result, list):
            return None
        if not (isinstance(result, Confirmation) and _has_lost(ledger, result)):
            break
        if candidates == _MOST_CANDIDATES or not _has_next_candidate(ledger):
            return result
        log.warning("%s. The next candidate follows", result)
        begun = _begin(ledger, kind, size)
    if math.isnan(result.value + result.default):
        error = next((trial.error for trial in reversed(ledger.trials()) if trial.error), "")
        raise UserError(f"{result}. The last error: {error}")
    return result
