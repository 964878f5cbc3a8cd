"""The sentences with which an answer explains itself."""

from orchestrator.engine.checks.wording import listed
from orchestrator.engine.snapshot import Snapshot
from orchestrator.trial import Trial

_MAX_REFUTED = 5  # trials that get a note each


def why_measured(snapshot: Snapshot, leader: Trial) -> str:
    """Explains an answer that rests on results alone."""
    if snapshot.goal.several:
        return "nothing else is as good in every objective"
    result = f"mean of {len(leader.repeats)} results" if leader.repeats else "result"
    if snapshot.goal.limits:
        return f"it has the best {result} within the limits"
    return f"it has the best {result}"


def why_none(snapshot: Snapshot) -> str:
    """Explains why there is no answer."""
    ranking = snapshot.ranking
    if not ranking.results:
        when = "since the objective changed" if ranking.ignored else "yet"
        return f"no trial has succeeded {'on every workload ' if snapshot.workloads else ''}{when}"
    if snapshot.goal.relative and not snapshot.baseline:
        return "the limits depend on the defaults, which have given no result yet. They run next"
    if ranking.scores.feasible.any():
        return "no feasible trial lies in today's space yet"
    if miss := ranking.nearest_miss():
        broken = ", and ".join(snapshot.goal.broken(miss, snapshot.baseline))
        return (
            f"no trial is feasible yet. The nearest miss is trial {miss.id}, which breaks {broken}"
        )
    return "reruns have ruled out every trial so far"


def passed_over(snapshot: Snapshot) -> list[str]:
    """Explains why trials that look better than the answer are not it."""
    refuted = [found for found in snapshot.checks.confirmations() if found.refuted]
    notes = []
    for found in refuted[-_MAX_REFUTED:]:
        notes.append(f"trial {found.trial} is refuted: {found.refuted}")
    if snapshot.goal.several:
        for row, means in list(snapshot.ranking.flukes.items())[-_MAX_REFUTED:]:
            notes.append(f"trial {row} was lucky, and counts with its reruns: {listed(means)}")
    if ignored := snapshot.ranking.ignored:
        notes.append(f"{ignored} results are of another objective, and do not count")
    note = _front_outside(snapshot) if snapshot.goal.several else _better_result(snapshot)
    if note:
        notes.append(note)
    return notes


def _better_result(snapshot: Snapshot) -> str | None:
    """Says what is wrong with the best single result, if it does not lead."""
    ranking = snapshot.ranking
    best = ranking.observed()
    leader = ranking.leader()
    if not best or (leader and leader.value == best.value):
        return None
    gave = f"trial {best.id} gave {best.value:.6g}"
    if reasons := snapshot.problem.outside(best):
        return f"{gave}, but lies outside today's space ({'; '.join(reasons[:3])})"
    if best.id in ranking.flukes:
        return f"{gave}, but its reruns gave {listed(ranking.flukes[best.id])}"
    if best.imported:
        return f"{gave}, but that result is imported, and no rerun has borne it out"
    return None


def _front_outside(snapshot: Snapshot) -> str | None:
    ranking = snapshot.ranking
    unbeaten = [ranking.setting(row) for row in ranking.scores.front().tolist()]
    outside = [trial for trial in unbeaten if snapshot.problem.outside(trial)]
    if not outside:
        return None
    return f"{len(outside)} trials of the front lie outside today's space, and are left out"
