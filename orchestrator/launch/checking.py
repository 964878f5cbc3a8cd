"""Starts `confirm` or `simplify`, or goes on with one that was interrupted."""

from dataclasses import replace
from typing import Any

from orchestrator.analysis.answer import why_none
from orchestrator.errors import UserError, whole
from orchestrator.execution.settings import Budget
from orchestrator.launch.run import Run, execute
from orchestrator.optimizers.checks import Check
from orchestrator.optimizers.checks.simplify import LEAST_TRIALS
from orchestrator.storage.ledger import Ledger

MOST_TRIALS = 10_000  # of one check


def _new(ledger: Ledger, kind: str, size: int) -> Check:
    from orchestrator.analysis.insight import Insight, Pick

    if ledger.goal.several:
        raise UserError(f"{kind} needs a single objective, and this study has several")
    if not (best := ledger.best()):
        raise UserError(f"there is nothing to {kind}: {why_none(ledger)}")
    space, insights = ledger.space, Insight.each(ledger)
    if not space.defaults and kind == "simplify":
        raise UserError("simplify needs defaults, and no parameter has one")
    trial = pick.trial if (pick := Pick.of(ledger, insights)) else best
    winner = space.completed({}, ledger.problem.view(trial))
    if earlier := [own for own in ledger.store.metadata.checks if own["kind"] == "confirm"]:
        since = (
            ledger.finished() == earlier[-1]["after"]
            and earlier[-1]["version"] == ledger.store.version()
        )
        if since and kind == "simplify":  # the reruns may have changed the model's pick
            winner, trial = earlier[-1]["winner"], ledger.trials()[earlier[-1]["trial"]]
    check = {"kind": kind, "trial": trial.id, "winner": winner, "defaults": ledger.problem.baseline}
    check |= {"version": ledger.store.version(), "after": ledger.finished()}
    if kind == "confirm":
        return check | {"pairs": whole("repeats", size, 2, MOST_TRIALS // 2)}
    lead = insights.get(ledger.goal.objectives[0].name)
    order = lead.order_of_changes(winner, ledger.problem.baseline) if lead else space.names
    return check | {"trials": whole("trials", size, LEAST_TRIALS, MOST_TRIALS), "order": order}


def check(ledger: Ledger, run: Run, kind: str, size: int) -> Any:
    """The caller has claimed the study. None if its trials are now for someone else to run."""
    store = ledger.store
    checks, last = store.metadata.checks, ledger.open_check()
    if (
        not run.evaluator
        and checks
        and checks[-1]["kind"] == kind
        and checks[-1]["after"] == ledger.finished()
        and checks[-1]["version"] == store.version()
    ):
        last = checks[-1]
    if not last or last["kind"] != kind:
        last = _new(ledger, kind, size) | {"name": f"{kind} {len(checks) + 1}"}
        store.update(checks=[*checks, last])
    if run.evaluator:
        ended, elapsed = store.metadata.ended, store.metadata.elapsed
        execute(ledger, replace(run, budget=Budget(0)))
        store.update(elapsed=elapsed, **({"ended": ended} if ended else {}))
    return None if isinstance(result := ledger.replay(last), list) else result
