"""What can be said of a study's structure and of its future, without a model."""

import math

import numpy as np

from orchestrator.analysis.progress import Progress
from orchestrator.space.parameters import count
from orchestrator.storage.ledger import Ledger

_EACH, _LEAST, _PLENTY = 2.5, 20, 300  # results: for each parameter, at least, and in any case
_WORTHWHILE = 0.02  # of the whole gain so far


def results_needed(ledger: Ledger) -> int:
    """Before which a model can tell neither noise nor interactions from what it has not seen."""
    varying = sum(count(parameter) != 1 for parameter in ledger.space.axes.values())
    return min(max(round(_EACH * varying), _LEAST), _PLENTY)


def is_early(ledger: Ledger) -> bool:
    return sum(t.status in ("done", "stopped") for t in ledger.trials()) < results_needed(ledger)


def joined(ledger: Ledger) -> list[list[str]]:
    """The groups of several parameters. An optimiser with no use for groups has none."""
    partition = ledger.state().partition
    unused = len(partition) == 1 and "groups" not in ledger.identity.optimizer
    return [] if unused else [group for group in partition if group[1:]]


def no_groups(ledger: Ledger) -> str:
    """Why none are shown. Finding none never shows that there are none."""
    optimizer = ledger.identity.optimizer
    if len(ledger.space.names) == 1:
        return "there is only one parameter"
    if optimizer.get("groups") != "learn":
        return f"this study's optimizer, {optimizer['name']}, does not look for groups"
    if is_early(ledger):
        return f"no groups found yet: it takes about {results_needed(ledger)} results to look"
    return "no groups found yet. Parameters may still work together where few trials lie"


def _is_exhausted(ledger: Ledger) -> bool:
    if (ended := ledger.store.metadata.ended) and "exhausted" in ended.reason:
        return True
    counts = [count(own) for own in ledger.space.axes.values()]
    if None in counts or ledger.problem.earlier or not np.isnan(ledger.space.domain.special).all():
        return False
    tried = {trial.params_json for trial in ledger.trials() if trial.status != "pending"}
    return math.prod(filter(None, counts)) <= len(tried)


def more_trials(progress: Progress) -> tuple[str, str] | None:
    """Whether more are likely to help, and why. The first gains would dwarf the rest."""
    ledger, key = progress.ledger, "hypervolume" if progress.goal.several else "best_value"
    pairs = zip(progress.rows, progress.trials, strict=True)
    rows, likely = (
        [row for row, trial in pairs if not trial.check],
        "More trials are likely to help",
    )
    if not (curve := [row[key] for row in rows if key in row]):
        return None
    if _is_exhausted(ledger):
        return "More trials cannot help", "every point of the space has been tried"
    if is_early(ledger):
        return likely, f"a space of this size needs about {results_needed(ledger)} results"
    if len(curve) <= (last := len(rows) // 3):
        return likely, f"the first usable result came only in the last {last} trials"
    begun = min(len(curve) // 10, 5)
    share = abs(curve[-1] - curve[-last - 1]) / (
        abs(curve[-1] - curve[min(begun, len(curve) - last - 1)]) or 1
    )
    why = f"the last {last} trials brought " + (
        f"{share:.1%} of the gain since the first few" if share else "no gain"
    )
    if share < _WORTHWHILE:
        return "More trials will probably add little", f"{why}. That is a trend, and no proof"
    return (
        ("More trials may help", f"{why}, but that may be luck")
        if ledger.state().noisy
        else (likely, why)
    )
