"""What can be said of a study's structure and of its future, without a model."""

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
    if optimizer.get("groups") != "learn":
        return f"this study's optimizer, {optimizer['name']}, does not look for groups"
    if is_early(ledger):
        return f"no groups found yet: it takes about {results_needed(ledger)} results to look"
    return "no groups found yet. Parameters may still work together where few trials lie"


def more_trials(progress: Progress) -> tuple[str, str] | None:
    """Whether more are likely to help, and why."""
    ledger, key = progress.ledger, "hypervolume" if progress.goal.several else "best_value"
    rows = (
        row for row, trial in zip(progress.rows, progress.trials, strict=True) if not trial.check
    )
    if not (curve := [row[key] for row in rows if key in row]):
        return None
    if (ended := ledger.store.metadata.ended) and "exhausted" in ended.reason:
        return "More trials cannot help", "every point of the space has been tried"
    if is_early(ledger):
        needed = results_needed(ledger)
        return (
            "More trials are likely to help",
            f"a space of this size needs about {needed} results",
        )
    last = max(len(curve) // 3, 1)
    then = curve[max(len(curve) - last - 1, 0)]
    share = abs(curve[-1] - then) / (abs(curve[-1] - curve[0]) or 1)
    why = (
        f"the last {last} trials brought {share:.1%} of the gain so far"
        if share
        else f"the last {last} trials brought no gain"
    )
    if share >= _WORTHWHILE:
        return "More trials are likely to help", why
    return "More trials will probably add little", f"{why}. That is a trend, and no proof"
