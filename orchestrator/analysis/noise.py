"""Whether a study's results are noisy, so that the best of them is partly luck."""

from orchestrator.analysis.outlook import is_early
from orchestrator.storage.ledger import Ledger

# Results, below which the model rates trials no better than their results do. A limit is different:
# the search presses against it, so the best trial has nearly always met it by luck.
_LEAST, _LEAST_WITH_LIMITS = 20, 8


def reruns_differ(ledger: Ledger) -> bool | None:
    """Whether one setting gives different results. None until one has run twice."""
    seen = ledger.reruns_differ()
    probed = ledger.store.metadata.noisy.get(str(ledger.versions.current.family))
    return seen or (seen if probed is None else probed)


def has_enough_results(ledger: Ledger) -> bool:
    return ledger.ranking().results >= (_LEAST_WITH_LIMITS if ledger.goal.limits else _LEAST)


def is_noisy(ledger: Ledger) -> bool:
    """By reruns where there are any, and else by the optimiser's model, which may be mistaken."""
    proof = reruns_differ(ledger)
    if proof is None:
        state = ledger.store.state()
        return bool(state and state.noisy) and not is_early(ledger)
    return proof and has_enough_results(ledger)
