"""Whether a study's results are noisy, so that the best of them is partly luck."""

from orchestrator.analysis.outlook import is_early
from orchestrator.engine.repeats import repeats_differ
from orchestrator.engine.snapshot import Snapshot

# With fewer results than this, the model rates trials no better than their results do.
_LEAST_RESULTS = 20
# The search presses against a limit, so there the best trial has nearly always met it by luck.
_LEAST_RESULTS_WITH_LIMITS = 8


def reruns_differ(snapshot: Snapshot) -> bool | None:
    """Whether one setting gives different results. It is None until one has run twice."""
    by_trials = repeats_differ(snapshot.history)
    by_probe = snapshot.metadata.noisy.get(str(snapshot.versions.current.family))
    if by_trials or by_probe is None:
        return by_trials
    return by_probe


def has_enough_results(snapshot: Snapshot) -> bool:
    least = _LEAST_RESULTS_WITH_LIMITS if snapshot.goal.limits else _LEAST_RESULTS
    return snapshot.ranking.results >= least


def is_noisy(snapshot: Snapshot) -> bool:
    """Goes by reruns where there are any, and else by the optimiser's model, which may be wrong."""
    differ = reruns_differ(snapshot)
    if differ is None:
        has_no_model = not snapshot.state.private  # then one is fitted, if a limit is at stake
        is_suspected = snapshot.state.noisy or (has_no_model and bool(snapshot.goal.limits))
        return is_suspected and not is_early(snapshot)
    return differ and has_enough_results(snapshot)
