"""The one answer of a study: which trial to ship, and why. Every way out gives this one."""

from dataclasses import dataclass, field, replace
from enum import Enum

from orchestrator.analysis.checked import standing
from orchestrator.analysis.pick import Pick, model_pick
from orchestrator.engine.checks.confirm import Confirmation
from orchestrator.engine.ranking import Ranking
from orchestrator.engine.snapshot import Snapshot
from orchestrator.trial import Status, Trial

_LISTED = 5  # refuted trials that get a note each


class Basis(Enum):
    NONE = "none"  # there is no answer yet
    MEASURED = "measured"  # it has the best results
    MODEL = "model"  # under noise, the model rates it best
    CONFIRMED = "confirmed"  # `confirm` has rerun it, and has not refuted it
    IMPORTED = "imported"  # it is the best of a warm start, and nothing has run here


@dataclass(frozen=True, kw_only=True)
class Answer:
    """Only a feasible, unrefuted result of today's objective, in today's space, can be in it."""

    trials: list[Trial]  # the one to ship or, with several objectives, the front
    basis: Basis
    reason: str  # for people; without trials, why there are none
    expected: float | None = None  # of a rerun, by the model or by `confirm`
    chance: float | None = None  # that a rerun meets the limits, by the model
    notes: list[str] = field(default_factory=list)  # why other trials, which look better, are not

    @property
    def trial(self) -> Trial | None:
        return self.trials[0] if self.trials else None

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Answer":
        ranking = snapshot.ranking
        front, notes = ranking.front(), _passed_over(snapshot, ranking)
        if not front:
            return cls(
                trials=[], basis=Basis.NONE, reason=_why_none(snapshot, ranking), notes=notes
            )
        confirmation = standing(snapshot)
        if confirmation and confirmation.drifted_from is not None:
            notes.append(
                "the defaults no longer give their old result, so the objective has changed"
            )
        if confirmation:
            return _confirmed(snapshot, ranking, confirmation, notes)
        if all(trial.imported for trial in front) and not ranking.has_own_results:
            reason = "it is imported, and has not been run here"
            return cls(trials=front, basis=Basis.IMPORTED, reason=reason, notes=notes)
        pick = model_pick(snapshot)
        if pick and pick.trial is not None:
            return _picked(ranking, pick, notes)
        if pick and pick.doubtful:
            reason = "results are noisy, and no other that probably meets the limits beats these"
            safe = ranking.front(without=pick.doubtful)
            return cls(trials=safe, basis=Basis.MODEL, reason=reason, notes=notes)
        reason = _why_measured(snapshot, front[0])
        return cls(trials=front, basis=Basis.MEASURED, reason=reason, notes=notes)


def _why_measured(snapshot: Snapshot, leader: Trial) -> str:
    if snapshot.goal.several:
        return "nothing else is as good in every objective"
    result = f"mean of {len(leader.repeats)} results" if leader.repeats else "result"
    return f"it has the best {result}" + (" within the limits" if snapshot.goal.limits else "")


def _confirmed(
    snapshot: Snapshot, ranking: Ranking, found: Confirmation, notes: list[str]
) -> Answer:
    trial = ranking.setting(found.trial)
    if trial.imported:  # its own value may be of another objective
        reruns = (t for t in reversed(snapshot.trials) if t.check and t.status == Status.DONE)
        trial = replace(next(t for t in reruns if t.plain == found.params), value=found.value)
    verdict = "confirmed its gain" if found.confirmed else "found no clear gain, and no fault"
    return Answer(
        trials=[trial],
        basis=Basis.CONFIRMED,
        reason=f"reruns {verdict}: they gave {found.value:.6g}, the defaults {found.default:.6g}",
        expected=found.value,
        notes=notes,
    )


def _picked(ranking: Ranking, pick: Pick, notes: list[str]) -> Answer:
    assert pick.trial is not None
    reason = (
        "results are noisy, and the model rates this trial best. "
        f"It expects {pick.expected:.6g} from a rerun"
    )
    if pick.chance is not None:
        reason += f", with a {pick.chance:.0%} chance to meet the limits"
    leader = ranking.leader()
    if leader and leader.id != pick.trial:
        notes = [f"trial {leader.id} gave {leader.value:.6g}, but that may be luck", *notes]
    return Answer(
        trials=[ranking.setting(pick.trial)],
        basis=Basis.MODEL,
        reason=reason,
        expected=pick.expected,
        chance=pick.chance,
        notes=notes,
    )


def _passed_over(snapshot: Snapshot, ranking: Ranking) -> list[str]:
    refutations = [found for found in snapshot.checks.confirmations() if found.refuted]
    notes = [f"trial {found.trial} is refuted: {found.refuted}" for found in refutations[-_LISTED:]]
    if ranking.ignored:
        notes.append(f"{ranking.ignored} results are of another objective, and do not count")
    if snapshot.goal.several:
        return notes + _front_outside(snapshot, ranking)
    lowest, leader = ranking.observed(), ranking.leader()
    if not lowest or (leader and leader.value == lowest.value):
        return notes
    gave = f"trial {lowest.id} gave {lowest.value:.6g}"
    if reasons := snapshot.problem.outside(lowest):
        notes.append(f"{gave}, but lies outside today's space ({'; '.join(reasons[:3])})")
    elif lowest.id in ranking.flukes:
        notes.append(f"{gave}, but its reruns gave {ranking.flukes[lowest.id]:.6g}")
    elif lowest.imported:
        notes.append(f"{gave}, but that result is imported, and no rerun has borne it out")
    return notes


def _front_outside(snapshot: Snapshot, ranking: Ranking) -> list[str]:
    unbeaten = map(ranking.setting, ranking.scores.front().tolist())
    count = sum(bool(snapshot.problem.outside(trial)) for trial in unbeaten)
    return (
        [f"{count} trials of the front lie outside today's space, and are left out"]
        if count
        else []
    )


def _why_none(snapshot: Snapshot, ranking: Ranking) -> str:
    if not ranking.results:
        which = " since the objective changed" if ranking.ignored else " yet"
        return f"no trial has succeeded{which}"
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
