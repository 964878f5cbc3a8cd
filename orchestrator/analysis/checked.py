"""What `confirm` and `simplify` have found, as far as it still holds."""

from typing import Any

from orchestrator.optimizers.checks import Check, Confirmation
from orchestrator.storage.ledger import Ledger


def is_current(ledger: Ledger, check: Check) -> bool:
    """Whether the space, the objective and the search are all as they were when it began."""
    return ledger.applies(check) and check["after"] == ledger.finished()


def _ended(ledger: Ledger, kind: str) -> list[tuple[Check, Any]]:
    """The checks of today's space and objective, with their results. The latest is first."""
    checks = [c for c in ledger.store.metadata.checks if c["kind"] == kind and ledger.applies(c)]
    pairs = ((check, ledger.replay(check)) for check in reversed(checks))
    return [(check, result) for check, result in pairs if not isinstance(result, list)]


def checked(ledger: Ledger, kind: str) -> Any:
    """The result of the latest `confirm` or `simplify` that has ended, or None."""
    return next((result for _, result in _ended(ledger, kind)), None)


def standing(ledger: Ledger) -> Confirmation | None:
    """What `confirm` has borne out, unless the search has moved on."""
    for check, result in _ended(ledger, "confirm"):
        if not is_current(ledger, check) or result.refuted:
            return None
        if result.lucky_result is not None:  # it stands only if its reruns lead too
            leader = ledger.ranking().leader()
            return result if leader and leader.id == result.trial else None
        if result.pairs > 1:
            return result
    return None


def stale_checks(ledger: Ledger) -> str | None:
    stale = []
    for kind in ("confirm", "simplify"):
        ended = _ended(ledger, kind)
        if ended and not is_current(ledger, ended[0][0]):
            stale.append(kind)
    return f"the search has gone on since {' and '.join(stale)} ran" if stale else None
