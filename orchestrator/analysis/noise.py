"""Whether a study's results are noisy, so that the best of them is partly luck."""

from orchestrator.analysis.outlook import is_early
from orchestrator.engine.repeats import repeats_differ
from orchestrator.engine.snapshot import Snapshot

# Results, below which the model rates trials no better than their results do. A limit is different:
# the search presses against it, so the best trial has nearly always met it by luck.
_LEAST, _LEAST_WITH_LIMITS = 20, 8


def reruns_differ(snapshot: Snapshot) -> bool | None:
    """Whether one setting gives different results. None until one has run twice."""
    seen = repeats_differ(snapshot.history)
    probed = snapshot.metadata.noisy.get(str(snapshot.versions.current.family))
    return seen or (seen if probed is None else probed)


def has_enough_results(snapshot: Snapshot) -> bool:
    return snapshot.ranking.results >= (_LEAST_WITH_LIMITS if snapshot.goal.limits else _LEAST)


def is_noisy(snapshot: Snapshot) -> bool:
    """By reruns where there are any, and else by the optimiser's model, which may be mistaken."""
    proof = reruns_differ(snapshot)
    if proof is None:
        return snapshot.state.noisy and not is_early(snapshot)
    return proof and has_enough_results(snapshot)
