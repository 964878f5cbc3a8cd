"""What `confirm` and `simplify` have found, as far as it still holds."""

from typing import Any, NamedTuple

from orchestrator.engine.checks.check import Check, Kind
from orchestrator.engine.checks.confirm import Confirmation
from orchestrator.engine.snapshot import Snapshot


class _Ended(NamedTuple):
    check: Check
    result: Any  # a Confirmation or a Simplification, by the check's kind


def is_current(snapshot: Snapshot, check: Check) -> bool:
    """Whether the space, the objective and the search are all as they were when it began."""
    return snapshot.checks.applies(check) and check.after == snapshot.finished()


def checked(snapshot: Snapshot, kind: Kind) -> Any:
    """Gives the result of the latest `confirm` or `simplify` that has ended, or None."""
    ended = _ended(snapshot, kind)
    return ended[0].result if ended else None


def latest_confirmations(snapshot: Snapshot) -> list[Confirmation]:
    """Gives the latest result for the answer, and for each trial that was chosen, in order."""
    by_trial: dict[int, Confirmation] = {}
    has_answer = False
    for check, result in _ended(snapshot, Kind.CONFIRM):
        if check.is_chosen or not has_answer:
            by_trial.setdefault(result.trial, result)
        has_answer |= not check.is_chosen
    return list(reversed(by_trial.values()))


def standing(snapshot: Snapshot) -> Confirmation | None:
    """Gives the answer that `confirm` has borne out, unless the search has moved on."""
    refuted = {found.trial for found in snapshot.checks.confirmations() if found.refuted}
    for check, result in _ended(snapshot, Kind.CONFIRM):
        if check.is_chosen:  # a comparison with the defaults does not make that trial the best
            continue
        if not is_current(snapshot, check) or result.trial in refuted:
            return None
        if result.lucky_result is not None:  # it stands only if its reruns lead too
            leader = snapshot.ranking.leader()
            return result if leader and leader.id == result.trial else None
        if result.pairs > 1:
            return result
    return None


def stale_checks(snapshot: Snapshot) -> str | None:
    """Warns if the latest check of either kind is older than some of the search."""
    stale = []
    for kind in Kind:
        ended = _ended(snapshot, kind)
        if ended and not is_current(snapshot, ended[0].check):
            stale.append(kind)
    return f"the search has gone on since {' and '.join(stale)} ran" if stale else None


def _ended(snapshot: Snapshot, kind: Kind) -> list[_Ended]:
    """Lists the checks of today's space and objective that have a result, the latest first."""
    checks = snapshot.checks
    ended = []
    for check in reversed(checks.every):
        if check.kind != kind or not checks.applies(check):
            continue
        if result := checks.result(check):
            ended.append(_Ended(check, result))
    return ended
