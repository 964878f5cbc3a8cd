"""What becomes of one workload's result when it is told, and of the trial that it ends."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from orchestrator.engine import results
from orchestrator.errors import UserError
from orchestrator.problem.conventions import conform
from orchestrator.problem.goal import Goal
from orchestrator.problem.parts import OTHER_AGGREGATES, combined, refusal, workloads_of
from orchestrator.storage.store import Store
from orchestrator.trial import Outcome, Owner, Part, Status, Trial

_NO_RUN = Outcome()


def tell_parts(
    store: Store,
    goal: Goal,
    trial: Trial,
    told: Mapping[str, Outcome],
    *,
    by_hand: bool,
    has_lost: Callable[[Trial], bool],
) -> None:
    """Stores the parts, and ends the trial if they decide it. Call it in a transaction.

    By hand, what would fail the trial through a slip is refused, so that it can be told again.
    """
    trial = keep(store, goal, trial, told, by_hand=by_hand)
    if trial.status != Status.PENDING:
        _revise(store, goal, trial)
    elif is_decided(goal, trial, has_lost):
        end(store, goal, trial, by_hand=by_hand)


def keep(
    store: Store, goal: Goal, trial: Trial, told: Mapping[str, Outcome], *, by_hand: bool = False
) -> Trial:
    """Only stores the parts, and returns the trial with them. Call it in a transaction."""
    new = {name: _as_part(store, goal, trial, name, told[name], by_hand) for name in told}
    trial = replace(trial, parts=trial.parts | new)
    reason = _new_refusal(goal, trial, new)
    if reason and by_hand:
        raise UserError(f"{reason}. {OTHER_AGGREGATES}, or correct it, and tell it again")
    for name, part in new.items():
        store.parts.insert(trial.id, name, part)
    return trial


def is_decided(goal: Goal, trial: Trial, has_lost: Callable[[Trial], bool]) -> bool:
    """Whether it has failed, is whole or has lost. It is asked after each part."""
    if not trial.parts:
        return False
    if trial.parts.keys() >= workloads_of(goal).places.keys():
        return True
    has_failed = any(part.error is not None for part in trial.parts.values())
    latest = dict([next(reversed(trial.parts.items()))])
    return has_failed or bool(_new_refusal(goal, trial, latest)) or has_lost(trial)


def conclude(store: Store, goal: Goal, trial: Trial, run: Outcome) -> None:
    """Ends a trial whose parts a runner has kept. `run` covers its set-up and its tear-down."""
    new = {name: part for name, part in run.parts.items() if name not in trial.parts}
    end(store, goal, keep(store, goal, trial, new), by_hand=False, run=run)


def _as_part(
    store: Store, goal: Goal, trial: Trial, workload: str, outcome: Outcome, by_hand: bool
) -> Part:
    workloads_of(goal).named(workload)
    if workload in trial.parts:
        raise UserError(f"trial {trial.id} already has its result for {workload!r}")
    metadata = store.metadata
    outcome, conventions = conform(goal, outcome, metadata.conventions, strict=by_hand)
    if conventions != metadata.conventions:
        store.update(conventions=conventions)
    if by_hand and metadata.cost:
        results.check_cost(outcome, metadata.cost, goal, trial.owner)
    return replace(Part.of(outcome), finished=outcome.finished or time.time())


def _new_refusal(goal: Goal, trial: Trial, new: Mapping[str, Part]) -> str | None:
    """The earlier parts go together, so any one of them stands for all."""
    places = workloads_of(goal).places
    earlier = next((name for name in trial.parts if name in places), None)
    sample = {earlier: trial.parts[earlier]} if earlier else {}
    return refusal(goal, {**sample, **new})


def end(store: Store, goal: Goal, trial: Trial, *, by_hand: bool, run: Outcome = _NO_RUN) -> None:
    """Gives a pending trial the result of the parts that it has."""
    status, outcome, is_refused = combined(goal, trial.parts, store.metadata.cost)
    # An outage is judged by when a failure began, and earlier parts may be from before it.
    failed_at = (part.started for part in trial.parts.values() if part.error is not None)
    outcome = replace(
        outcome,
        attributes=outcome.attributes | run.attributes,
        worker=run.worker or outcome.worker,
        started=run.started or next(failed_at, outcome.started),
        finished=run.finished or outcome.finished,
    )
    may_be_outage = trial.owner == Owner.RUNNER and not (by_hand or is_refused)
    results.save(store, trial.id, status, outcome, may_be_outage=may_be_outage)


def fail(store: Store, goal: Goal, trial: Trial, failure: Outcome, *, by_hand: bool) -> None:
    """For a failure that is no workload's, such as that of a set-up. The parts are kept."""
    if failure.error is None:
        raise UserError("this study has workloads, so a result must name the one that gave it")
    so_far = combined(goal, trial.parts, store.metadata.cost).outcome
    failure = replace(failure, metrics=failure.metrics | so_far.metrics)
    may_be_outage = trial.owner == Owner.RUNNER and not by_hand
    results.save(store, trial.id, Status.FAILED, failure, may_be_outage=may_be_outage)


def _revise(store: Store, goal: Goal, trial: Trial) -> None:
    """A part may end after its trial was stopped, and so complete it. A failure stands."""
    status, outcome, _ = combined(goal, trial.parts, store.metadata.cost)
    if trial.status == Status.FAILED:
        status = Status.FAILED
        outcome = replace(outcome, value=None, error=trial.error, attributes=trial.attributes)
    store.trials.replace_result(trial.id, status, outcome)
