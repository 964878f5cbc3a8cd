"""Starts `confirm` or `simplify`, or goes on with one that was interrupted."""

import logging
import math
from dataclasses import replace
from typing import Any

from orchestrator.analysis.answer import checked, is_current, why_none
from orchestrator.analysis.outlook import is_early
from orchestrator.errors import UserError, whole
from orchestrator.execution.settings import Budget
from orchestrator.launch.run import Run, execute
from orchestrator.optimizers.checks import Check
from orchestrator.optimizers.checks.simplify import LEAST_TRIALS
from orchestrator.storage.ledger import Ledger

MOST_TRIALS = 10_000  # of one check
log = logging.getLogger("addbo")


def _new(ledger: Ledger, kind: str, size: int) -> Check:
    from orchestrator.analysis.insight import Insight
    from orchestrator.analysis.pick import Pick

    if ledger.goal.several:
        raise UserError(f"{kind} needs a single objective, and this study has several")
    if not ledger.best():
        raise UserError(f"there is nothing to {kind}: {why_none(ledger)}")
    if not (best := ledger.best_inside()):
        raise UserError(f"there is nothing to {kind}: no feasible trial lies in today's space yet")
    space, insights = ledger.space, Insight.each(ledger)
    if not space.defaults and kind == "simplify":
        raise UserError("simplify needs defaults, and no parameter has one")
    pick = None if is_early(ledger) else Pick.of(ledger, insights)  # as in the report
    trial = pick.trial if pick else best
    winner = space.completed({}, ledger.problem.view(trial))
    for own in ledger.store.metadata.checks:  # reruns may have changed the model's pick since
        if kind == "simplify" and own["kind"] == "confirm" and is_current(ledger, own):
            winner, trial = own["winner"], ledger.trials()[own["trial"]]
    if winner == ledger.problem.baseline:
        log.warning("no trial has beaten the defaults, so they are compared with themselves")
    if not space.defaults:
        log.warning("no parameter has a default, so the centre of the space stands for them")
    check = {"kind": kind, "trial": trial.id, "winner": winner, "defaults": ledger.problem.baseline}
    check |= {"version": ledger.store.version(), "after": ledger.finished()}
    if kind == "confirm":
        return check | {"pairs": whole("repeats", size, 2, MOST_TRIALS // 2)}
    lead = insights.get(ledger.goal.objectives[0].name)
    order = lead.order_of_changes(winner, ledger.problem.baseline) if lead else space.names
    return check | {"trials": whole("trials", size, LEAST_TRIALS, MOST_TRIALS), "order": order}


def check(ledger: Ledger, run: Run, kind: str, size: int) -> Any:
    """The caller has claimed the study. None if its trials are now for someone else to run."""
    run.check(ledger.stopping)
    store = ledger.store
    checks, last = store.metadata.checks, ledger.open_check()
    if last and last["kind"] == kind and size != (begun := last.get("pairs") or last["trials"]):
        log.warning("going on with the %s that was begun, with %d and not %d", kind, begun, size)
    if not run.evaluator and checks and is_current(ledger, checks[-1]):
        last = checks[-1]
    if not last or last["kind"] != kind:
        if not run.evaluator and (earlier := checked(ledger, kind)):
            log.warning("another %s begins. The last one gave:\n%s", kind, earlier)
        last = _new(ledger, kind, size) | {"name": f"{kind} {len(checks) + 1}"}
        store.update(checks=[*checks, last])
    if run.evaluator:
        ended, elapsed = store.metadata.ended, store.metadata.elapsed
        execute(ledger, replace(run, budget=Budget(0)))
        store.update(elapsed=elapsed, **({"ended": ended} if ended else {}))
    if isinstance(result := ledger.replay(last), list):
        return None
    if math.isnan(result.value + result.default):
        error = next((trial.error for trial in reversed(ledger.trials()) if trial.error), "")
        raise UserError(f"{result}. The last error: {error}")
    return result
