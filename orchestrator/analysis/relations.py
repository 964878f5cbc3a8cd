"""How each related study, or earlier version, stands to today's objective."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.engine.snapshot import Snapshot
from orchestrator.engine.teachers import Kinship, Teacher
from orchestrator.optimizers.lessons import Agreement
from orchestrator.trial import Word

_LISTED = 6  # parameters that a sentence names
_STRONG = 0.6  # a correlation
_LIKELY, _UNLIKELY = 0.9, 0.2  # chances that a source helps
_BEYOND_LUCK = 2  # standard errors of a correlation


class Verdict(Word):
    UNUSED = "not used"
    UNTESTED = "too early to tell"
    UNCLEAR = "unclear so far"
    AGREES = "agrees"
    PARTLY = "agrees in part"
    DISAGREES = "does not agree"


@dataclass(frozen=True, kw_only=True)
class Relation:
    """One source that the study learns from, as of the last suggestion."""

    name: str
    kind: Kinship
    results: int  # of its own
    failures: int
    matched: list[str]  # today's parameters that it has
    missing: list[str]  # today's that it lacks
    left_out: list[str]  # its own that today's space lacks
    account: list[str]  # what was taken from it when it was read, and what was not
    verdict: Verdict
    reason: str  # for the verdict
    chance: float | None  # that it helps to predict today's results
    correlation: float | None  # of its predictions with them
    disputed: list[str]  # the parameters whose effect today differs from that in the source

    @property
    def contents(self) -> str:
        """Like `80 results; 4 of 5 parameters matched; it lacks x`."""
        trials = _counted(self.results, "result")
        if self.failures:
            trials += f" and {_counted(self.failures, 'failure')}"
        todays = _counted(len(self.matched) + len(self.missing), "parameter")
        parts = [trials, f"{len(self.matched)} of {todays} matched"]
        if self.missing:
            parts.append(f"it lacks {_listed(self.missing)}")
        if self.left_out:
            parts.append(f"left out {_listed(self.left_out)}")
        return "; ".join(parts)

    @property
    def agreement(self) -> str:
        """The verdict, with its exceptions and its reason."""
        if not self.disputed:
            return f"{self.verdict}: {self.reason}"
        if self.verdict in (Verdict.AGREES, Verdict.PARTLY):
            return f"{self.verdict}, but not on {_listed(self.disputed)}: {self.reason}"
        return f"{self.verdict}: {self.reason}; it differs on {_listed(self.disputed)}"

    def __str__(self) -> str:
        return f"{self.name}: {self.agreement} ({self.contents})"


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _listed(names: Sequence[str]) -> str:
    text = ", ".join(names[:_LISTED])
    return f"{text} and {len(names) - _LISTED} more" if len(names) > _LISTED else text


def relations(snapshot: Snapshot) -> list[Relation]:
    """Outdated trials are listed only once the optimiser has taken lessons."""
    agreements = {fields["name"]: Agreement(**fields) for fields in snapshot.state.agreements}
    return [
        _relation(snapshot, teacher, agreements.get(teacher.outline.name))
        for teacher in snapshot.teachers
        if teacher.kinship is Kinship.RELATED_STUDY or snapshot.metadata.learns
    ]


def _relation(snapshot: Snapshot, teacher: Teacher, agreement: Agreement | None) -> Relation:
    outline, space = teacher.outline, snapshot.space
    theirs = set(outline.axes)
    matched = [axis for axis in space.names if axis in theirs]
    if snapshot.metadata.learns is False:
        verdict, reason = Verdict.UNUSED, "this optimizer does not learn from related studies"
    elif not matched:
        verdict, reason = Verdict.UNUSED, "it has none of today's parameters"
    else:
        verdict, reason = _judged(agreement)
    return Relation(
        name=outline.name,
        kind=teacher.kinship,
        results=outline.results,
        failures=outline.failures,
        matched=matched,
        missing=[axis for axis in space.names if axis not in theirs],
        left_out=[axis for axis in outline.axes if axis not in space.axes],
        account=list(outline.account),
        verdict=verdict,
        reason=reason,
        chance=agreement.chance if agreement else None,
        correlation=agreement.correlation if agreement else None,
        disputed=list(agreement.disputed) if agreement else [],
    )


def _judged(agreement: Agreement | None) -> tuple[Verdict, str]:
    if agreement is None or not agreement.results:
        return Verdict.UNTESTED, "it has not been compared with today's results yet"
    results = _counted(agreement.results, "result")
    if agreement.correlation is None:
        return Verdict.UNTESTED, f"it has been compared with only {results}"
    reason = f"its predictions have a correlation of {agreement.correlation:.2f}"
    reason += f" with {results} here"
    if agreement.reversed:
        reason += ", taking its higher values as the better"
    return _verdict(agreement.correlation, agreement.results, agreement.chance), reason


def _verdict(correlation: float, results: int, chance: float) -> Verdict:
    """The correlation comes first: a source that repeats another agrees, though it adds nothing."""
    luck = _BEYOND_LUCK / math.sqrt(max(results - 1, 1))
    if correlation > luck:
        return Verdict.AGREES if correlation >= _STRONG else Verdict.PARTLY
    if correlation < -luck:
        return Verdict.DISAGREES
    if chance >= _LIKELY and correlation > 0:
        return Verdict.PARTLY
    is_ruled_out = chance <= _UNLIKELY and correlation < luck / 2
    return Verdict.DISAGREES if is_ruled_out else Verdict.UNCLEAR
