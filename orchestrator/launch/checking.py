"""Starts `confirm` or `simplify`, or goes on with one that was interrupted."""

import json
import logging
import math
from dataclasses import replace
from typing import Any

from orchestrator.analysis.answer import Answer
from orchestrator.analysis.checked import checked, is_current, standing
from orchestrator.engine.checks.check import Check, Kind
from orchestrator.engine.checks.confirm import Confirmation
from orchestrator.engine.checks.simplify import LEAST_TRIALS
from orchestrator.engine.engine import Engine
from orchestrator.engine.snapshot import Snapshot
from orchestrator.errors import UserError
from orchestrator.execution.settings import Budget
from orchestrator.inputs.values import whole
from orchestrator.launch.run import Run, execute
from orchestrator.space.space import Params
from orchestrator.trial import Status, Trial

MOST_TRIALS = 10_000  # of one check
_MOST_CANDIDATES = 5  # that one call of `confirm` tries
log = logging.getLogger("addbo")


def _todays_params(snapshot: Snapshot, trial: Trial) -> Params:
    return snapshot.space.completed({}, snapshot.problem.view(trial))


def _result_of_defaults(snapshot: Snapshot) -> float | None:
    for trial in snapshot.history.at(json.dumps(snapshot.problem.baseline)):
        if trial.status == Status.DONE and not (trial.outdated or trial.imported):
            return trial.value
    return None


def _order_of_changes(snapshot: Snapshot, winner: Params) -> list[str]:
    from orchestrator.analysis.insight import Insight

    lead = Insight.each(snapshot).get(snapshot.goal.objectives[0].name)
    if lead is None:
        return snapshot.space.names
    return lead.order_of_changes(winner, snapshot.problem.baseline)


def _new_check(snapshot: Snapshot, kind: Kind, size: int) -> Check:
    answer = Answer.of(snapshot)
    if not answer.trial:
        raise UserError(f"there is nothing to {kind}: {answer.reason}")
    if not snapshot.space.defaults and kind is Kind.SIMPLIFY:
        raise UserError("simplify needs defaults, and no parameter has one")
    check = Check(
        name=f"{kind} {len(snapshot.checks.every) + 1}",
        kind=kind,
        trial=answer.trial.id,
        winner=_todays_params(snapshot, answer.trial),
        defaults=snapshot.problem.baseline,
        version=len(snapshot.problem.earlier),
        objective_version=snapshot.versions.current.number,
        after=snapshot.finished(),
    )
    if check.winner == check.defaults:
        log.warning("no trial has beaten the defaults, so they are compared with themselves")
    if not snapshot.space.defaults:
        log.warning("no parameter has a default, so the centre of the space stands for them")
    if kind is Kind.SIMPLIFY:
        trials = whole("trials", size, LEAST_TRIALS, MOST_TRIALS)
        return replace(check, trials=trials, order=_order_of_changes(snapshot, check.winner))
    return replace(
        check,
        pairs=whole("repeats", size, 2, MOST_TRIALS // 2),
        default_before=_result_of_defaults(snapshot),
        winner_before=answer.trial.value,
    )


def _begin(engine: Engine, kind: Kind, size: int) -> Check:
    snapshot = engine.snapshot()
    check = _new_check(snapshot, kind, size)
    engine.store.update(checks=[*snapshot.metadata.checks, vars(check)])
    return check


def _unfinished(snapshot: Snapshot, kind: Kind, size: int, *, by_hand: bool) -> Check | None:
    """The check to go on with. By hand, that is also one whose result has yet to be given."""
    begun = snapshot.checks.open()
    if begun and begun.kind is kind:
        if size != begun.size:
            log.warning(
                "going on with the %s that was begun, with %d, not %d", kind, begun.size, size
            )
        return begun
    if not by_hand:
        return None
    every = snapshot.checks.every
    if every and every[-1].kind is kind and is_current(snapshot, every[-1]):
        return every[-1]
    if earlier := checked(snapshot, kind):
        log.warning("another %s begins. The last one gave:\n%s", kind, earlier)
    return None


def _run_what_is_due(engine: Engine, run: Run) -> None:
    """The trials of checks and rechecks. The study's time, and how it ended, stay as they were."""
    if not run.evaluator:
        return
    before = engine.store.metadata
    execute(engine, replace(run, budget=Budget(seconds=0)))
    engine.store.update(elapsed=before.elapsed)
    if before.ended:
        engine.store.update(ended=before.ended)


def _has_lost(snapshot: Snapshot, result: object) -> bool:
    """Whether `confirm` has cost a trial its place as the answer."""
    if not isinstance(result, Confirmation):
        return False
    return bool(result.refuted) or (result.lucky_result is not None and not standing(snapshot))


def _has_next_candidate(snapshot: Snapshot) -> bool:
    """The defaults need no comparison with themselves."""
    trial = Answer.of(snapshot).trial
    return trial is not None and _todays_params(snapshot, trial) != snapshot.problem.baseline


def _unless_all_failed(snapshot: Snapshot, result: Any) -> Any:
    if result is not None and math.isnan(result.value + result.default):
        errors = [trial.error for trial in snapshot.trials if trial.error]
        last_error = errors[-1] if errors else ""
        raise UserError(f"{result}. The last error: {last_error}")
    return result


def check(engine: Engine, run: Run, kind: Kind, size: int) -> Any:
    """Runs a check on a claimed study. The result is None if someone else must run its trials.

    When `confirm` refutes a trial it goes on to the next, and the result is that of the last.
    """
    snapshot = engine.snapshot()
    run.check(snapshot.stopping)
    if snapshot.goal.several:
        raise UserError(f"{kind} needs a single objective, and this study has several")
    if snapshot.metadata.suspicion or snapshot.wants_recheck:
        _run_what_is_due(engine, run)
    current = _unfinished(engine.snapshot(), kind, size, by_hand=not run.evaluator)
    for candidate in range(1, _MOST_CANDIDATES + 1):
        current = current or _begin(engine, kind, size)
        _run_what_is_due(engine, run)
        snapshot = engine.snapshot()
        result = snapshot.checks.result(current)
        if not _has_lost(snapshot, result):
            return _unless_all_failed(snapshot, result)
        if candidate == _MOST_CANDIDATES or not _has_next_candidate(snapshot):
            break
        log.warning("%s. The next candidate follows", result)
        current = None
    return result
