"""An edit of the workloads: every part is kept, and each trial's result is combined anew."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from orchestrator.engine import parts
from orchestrator.engine.completing import to_complete
from orchestrator.engine.results import blame
from orchestrator.engine.snapshot import Snapshot
from orchestrator.engine.subsets import with_result
from orchestrator.errors import UserError
from orchestrator.problem import Problem
from orchestrator.problem.goal import Goal
from orchestrator.problem.parts import combined, refusal, workloads_of
from orchestrator.problem.workloads import Workloads
from orchestrator.storage.store import Store
from orchestrator.trial import Status, Trial

_LISTED = 5  # workloads that a sentence names


def workload_edits(old: Workloads | None, new: Workloads | None) -> Iterator[str]:
    """Another order of the same workloads is no edit."""
    old_names = old.places if old else {}
    new_names = new.places if new else {}
    if added := [name for name in new_names if name not in old_names]:
        yield f"added {_listed(added)}"
    if dropped := [name for name in old_names if name not in new_names]:
        yield f"dropped {_listed(dropped)}"
    if not (old and new):
        return
    if old.aggregate != new.aggregate:
        yield f"changed the aggregate from {old.aggregate} to {new.aggregate}"
    if old.each != new.each:
        yield f"changed `each` from {old.spec()['each']!r} to {new.spec()['each']!r}"


def _listed(names: Sequence[str]) -> str:
    if len(names) == 1:
        return f"the workload {names[0]}"
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return f"the workloads {', '.join(names[:_LISTED])}{more}"


def check_workloads(before: Snapshot, wanted: Problem) -> None:
    """Refuses an edit under which the results so far would mean nothing."""
    old, new = before.workloads, wanted.workloads
    trials = [trial for trial in before.trials if trial.status != Status.FAILED]
    if trials and old and not new:
        raise UserError(f"this study has {_listed(old.names)}, so `workloads` must be given")
    if trials and new and not old:
        raise UserError(
            "workloads cannot be added to a study whose results name none. Use another folder, "
            "and give this one as `related`"
        )
    if not (old and new and old.aggregate != new.aggregate):
        return
    for trial in trials:
        if not trial.outdated and (reason := refusal(wanted.goal, trial.parts)):
            raise UserError(f"the aggregate stays {old.aggregate}: in trial {trial.id}, {reason}")


def recombine(store: Store, before: Snapshot, after: Problem) -> None:
    """Call it in the transaction that stores the new problem."""
    if not (before.workloads and after.workloads) or before.goal == after.goal:
        return
    goal, cost = after.goal, before.metadata.cost
    blame(store)  # a failure that is in doubt has no iteration, and may now become a result
    judged = []
    for trial in before.trials:
        if trial.status == Status.PENDING:
            _end_if_whole(store, goal, trial)
        elif _follows_from_parts(before.goal, trial):
            status, outcome, _ = combined(goal, trial.parts, cost)
            outcome = replace(outcome, attributes=trial.attributes, finished=trial.finished)
            store.trials.replace_result(trial.id, status, outcome)
            judged.append(with_result(trial, status, outcome))
    store.update(to_complete=to_complete(before.history, after, judged))
    store.update(hypervolume_reference=None)  # it was of the old values


def _end_if_whole(store: Store, goal: Goal, trial: Trial) -> None:
    if trial.parts.keys() >= workloads_of(goal).places.keys():
        parts.end(store, goal, trial, by_hand=True)


def _follows_from_parts(goal: Goal, trial: Trial) -> bool:
    """A failure that was no workload's, such as that of a set-up, stands."""
    return trial.status != Status.FAILED or combined(goal, trial.parts).status == Status.FAILED
