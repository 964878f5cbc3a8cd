"""What can be said of a study's structure and of its future, without a model."""

from orchestrator.analysis.progress import Progress
from orchestrator.engine.snapshot import Snapshot
from orchestrator.space.coverage import fewest_points, is_covered
from orchestrator.space.parameters import count
from orchestrator.trial import Status, Trial

_EACH, _LEAST, _PLENTY = 2.5, 20, 300  # results: for each parameter, at least, and in any case
_WORTHWHILE = 0.02  # of the whole gain so far
_LIKELY = "More trials are likely to help"


def results_needed(snapshot: Snapshot) -> int:
    """Before which a model can tell neither noise nor interactions from what it has not seen."""
    varying = sum(count(parameter) != 1 for parameter in snapshot.space.axes.values())
    return min(max(round(_EACH * varying), _LEAST), _PLENTY)


def is_early(snapshot: Snapshot) -> bool:
    results = sum(
        t.status in (Status.DONE, Status.STOPPED) and not t.outdated for t in snapshot.trials
    )
    return results < results_needed(snapshot)


def joined(snapshot: Snapshot) -> list[list[str]]:
    """The groups of several parameters. An optimiser with no use for groups has none."""
    partition = snapshot.state.partition
    unused = len(partition) == 1 and "groups" not in snapshot.identity.optimizer
    return [] if unused else [group for group in partition if group[1:]]


def no_groups(snapshot: Snapshot) -> str:
    """Why none are shown. Finding none never shows that there are none."""
    optimizer = snapshot.identity.optimizer
    if len(snapshot.space.names) == 1:
        return "there is only one parameter"
    if optimizer.get("groups") != "learn":
        return f"this study's optimizer, {optimizer['name']}, does not look for groups"
    if is_early(snapshot):
        return f"no groups found yet: it takes about {results_needed(snapshot)} results to look"
    return "no groups found yet. Parameters may still work together where few trials lie"


def _has_used_its_point(snapshot: Snapshot, trial: Trial, forgiven: int) -> bool:
    """A failure that was blamed on the objective leaves its point to be tried again."""
    if trial.status == Status.PENDING or (trial.status == Status.FAILED and trial.id < forgiven):
        return False
    return not (trial.outdated or snapshot.problem.outside(trial))


def _is_exhausted(snapshot: Snapshot) -> bool:
    trials, forgiven = snapshot.trials, snapshot.metadata.forgiven
    if fewest_points(snapshot.space) > len(trials):
        return False
    tried = [trial for trial in trials if _has_used_its_point(snapshot, trial, forgiven)]
    return is_covered(snapshot.space, [snapshot.problem.view(trial) for trial in tried])


def more_trials(progress: Progress) -> tuple[str, str] | None:
    """Whether more are likely to help, and why."""
    snapshot, key = progress.snapshot, "hypervolume" if progress.goal.several else "best_value"
    pairs = zip(progress.rows, progress.trials, strict=True)
    rows = [row for row, trial in pairs if not (trial.check or trial.outdated)]
    curve = [row[key] for row in rows if key in row]
    if not curve:
        return None
    if _is_exhausted(snapshot):
        return "More trials cannot help", "every point of the space has been tried"
    if is_early(snapshot):
        return _LIKELY, f"a space of this size needs about {results_needed(snapshot)} results"
    last = len(rows) // 3
    if len(curve) <= last:
        return _LIKELY, f"the first usable result came only in the last {last} trials"
    share = _share_of_gain(curve, last)
    gain = f"{share:.1%} of the gain since the first few" if share else "no gain"
    why = f"the last {last} trials brought {gain}"
    if share < _WORTHWHILE:
        return "More trials will probably add little", f"{why}. That is a trend, and no proof"
    if snapshot.state.noisy:
        return "More trials may help", f"{why}, but that may be luck"
    return _LIKELY, why


def _share_of_gain(curve: list[float], last: int) -> float:
    """That the last trials brought. The first few are left out, as their gains dwarf the rest."""
    begun = min(len(curve) // 10, 5, len(curve) - last - 1)
    whole_gain = abs(curve[-1] - curve[begun])
    return abs(curve[-1] - curve[-last - 1]) / (whole_gain or 1)
