"""What can be said of a study's structure and of its future, without a model."""

from dataclasses import dataclass
from enum import StrEnum

from orchestrator.analysis.progress import Progress
from orchestrator.engine.snapshot import Snapshot
from orchestrator.space.coverage import fewest_points, is_covered
from orchestrator.space.parameters import count
from orchestrator.trial import Status, Trial

_RESULTS_PER_PARAMETER = 2.5
_LEAST_RESULTS = 20  # that any space needs
_PLENTY_OF_RESULTS = 300  # for any space
_WORTHWHILE = 0.02  # as a share of the whole gain so far


class Prospect(StrEnum):
    NONE = "more trials cannot help"
    LITTLE = "more trials will probably add little"
    UNSURE = "more trials may help"
    LIKELY = "more trials are likely to help"


@dataclass(frozen=True)
class Outlook:
    prospect: Prospect
    why: str


def results_needed(snapshot: Snapshot) -> int:
    """With fewer results, a model cannot tell noise or interactions from what it has not seen."""
    varying = sum(count(parameter) != 1 for parameter in snapshot.space.axes.values())
    needed = round(_RESULTS_PER_PARAMETER * varying)
    return min(max(needed, _LEAST_RESULTS), _PLENTY_OF_RESULTS)


def is_early(snapshot: Snapshot) -> bool:
    todays = [trial for trial in snapshot.trials if not trial.outdated]
    results = sum(trial.status in (Status.DONE, Status.STOPPED) for trial in todays)
    return results < results_needed(snapshot)


def uses_groups(snapshot: Snapshot) -> bool:
    """An optimiser with no use for groups leaves all the parameters in one."""
    return len(snapshot.state.partition) != 1 or "groups" in snapshot.identity.optimizer


def joined(snapshot: Snapshot) -> list[list[str]]:
    """Lists the groups of several parameters."""
    if not uses_groups(snapshot):
        return []
    return [group for group in snapshot.state.partition if len(group) > 1]


def no_groups(snapshot: Snapshot) -> str:
    """Says why no groups are shown. Finding none never shows that there are none."""
    optimizer = snapshot.identity.optimizer
    if len(snapshot.space.names) == 1:
        return "there is only one parameter"
    if optimizer.get("groups") != "learn":
        return f"this study's optimizer, {optimizer['name']}, does not look for groups"
    if is_early(snapshot):
        return f"no groups found yet: it takes about {results_needed(snapshot)} results to look"
    return "no groups found yet. Parameters may still work together where few trials lie"


def more_trials(progress: Progress) -> Outlook | None:
    """Says whether more are likely to help. Before any usable result, nothing can be said."""
    snapshot = progress.snapshot
    searched = [
        row
        for row, trial in zip(progress.rows, progress.trials, strict=True)
        if not (trial.check or trial.outdated)
    ]
    key = "hypervolume" if progress.goal.several else "best_value"
    curve = [row[key] for row in searched if key in row]
    if not curve:
        return None
    if _is_exhausted(snapshot):
        return Outlook(Prospect.NONE, "every point of the space has been tried")
    if is_early(snapshot):
        why = f"a space of this size needs about {results_needed(snapshot)} results"
        return Outlook(Prospect.LIKELY, why)
    return _by_trend(curve, recent=len(searched) // 3, noisy=snapshot.state.noisy)


def _by_trend(curve: list[float], *, recent: int, noisy: bool) -> Outlook:
    """Judges by what the `recent` last trials have added to the curve of the best so far."""
    if len(curve) <= recent:
        why = f"the first usable result came only in the last {recent} trials"
        return Outlook(Prospect.LIKELY, why)
    share = _share_of_gain(curve, recent)
    gain = f"{share:.1%} of the gain since the first few" if share else "no gain"
    why = f"the last {recent} trials brought {gain}"
    if share < _WORTHWHILE:
        return Outlook(Prospect.LITTLE, f"{why}. That is a trend, and no proof")
    if noisy:
        return Outlook(Prospect.UNSURE, f"{why}, but that may be luck")
    return Outlook(Prospect.LIKELY, why)


def _share_of_gain(curve: list[float], recent: int) -> float:
    """The first few trials are left out of the whole, since their gains dwarf the rest."""
    before_recent = len(curve) - recent - 1
    start = min(len(curve) // 10, 5, before_recent)
    whole_gain = abs(curve[-1] - curve[start])
    recent_gain = abs(curve[-1] - curve[before_recent])
    return recent_gain / (whole_gain or 1)


def _is_exhausted(snapshot: Snapshot) -> bool:
    if fewest_points(snapshot.space) > len(snapshot.trials):
        return False
    tried = [trial for trial in snapshot.trials if _has_used_its_point(snapshot, trial)]
    return is_covered(snapshot.space, [snapshot.problem.view(trial) for trial in tried])


def _has_used_its_point(snapshot: Snapshot, trial: Trial) -> bool:
    """A failure that was blamed on the objective leaves its point to be tried again."""
    is_forgiven = trial.status == Status.FAILED and trial.id < snapshot.metadata.forgiven
    if trial.status == Status.PENDING or is_forgiven:
        return False
    return not (trial.outdated or snapshot.problem.outside(trial))
