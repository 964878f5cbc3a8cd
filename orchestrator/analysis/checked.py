"""What `confirm` and `simplify` have found, as far as it still holds."""

from typing import Any

from orchestrator.engine.checks.check import Check, Kind
from orchestrator.engine.checks.confirm import Confirmation
from orchestrator.engine.snapshot import Snapshot


def is_current(snapshot: Snapshot, check: Check) -> bool:
    """Whether the space, the objective and the search are all as they were when it began."""
    return snapshot.checks.applies(check) and check.after == snapshot.finished()


def _ended(snapshot: Snapshot, kind: Kind) -> list[tuple[Check, Any]]:
    """The checks of today's space and objective, with their results. The latest is first."""
    checks, found = snapshot.checks, []
    for check in reversed(checks.every):
        if check.kind == kind and checks.applies(check) and (result := checks.result(check)):
            found.append((check, result))
    return found


def checked(snapshot: Snapshot, kind: Kind) -> Any:
    """The result of the latest `confirm` or `simplify` that has ended, or None."""
    return next((result for _, result in _ended(snapshot, kind)), None)


def standing(snapshot: Snapshot) -> Confirmation | None:
    """What `confirm` has borne out, unless the search has moved on."""
    for check, result in _ended(snapshot, Kind.CONFIRM):
        if not is_current(snapshot, check) or result.refuted:
            return None
        if result.lucky_result is not None:  # it stands only if its reruns lead too
            leader = snapshot.ranking.leader()
            return result if leader and leader.id == result.trial else None
        if result.pairs > 1:
            return result
    return None


def stale_checks(snapshot: Snapshot) -> str | None:
    stale = []
    for kind in Kind:
        ended = _ended(snapshot, kind)
        if ended and not is_current(snapshot, ended[0][0]):
            stale.append(kind)
    return f"the search has gone on since {' and '.join(stale)} ran" if stale else None
