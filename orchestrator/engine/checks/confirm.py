"""Measures the winner and the defaults afresh, in pairs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from orchestrator.engine.checks.bench import Bench
from orchestrator.engine.checks.check import Check
from orchestrator.engine.checks.gains import Gain, beyond_each, losers, paired_gain, paired_gains
from orchestrator.engine.checks.wording import listed
from orchestrator.problem.goal import Goal, Objective
from orchestrator.space.options import unboxed
from orchestrator.trial import Status, Trial

_EXCESS_CRASHES = 0.2  # of its reruns, by which a winner may fail more often than the defaults
_ROUNDING = 1e-9  # of a value


@dataclass(frozen=True, kw_only=True)
class Confirmation(Gain):
    """Its own numbers are those of the first objective."""

    objectives: dict[str, Gain]
    workloads: dict[str, Gain]  # in the first objective; empty if the study has none
    params: dict[str, Any]
    trial: int  # which found them
    pairs: int  # in which both succeeded
    failed: int  # trials
    feasible: int  # of the winner's trials in those pairs
    refuted: str | None = None  # why the trial must not be shipped, if it must not
    always_failed: bool = False  # whether the winner did, in its reruns

    @property
    def confirmed(self) -> bool:
        """Whether the gain is clear in some objective, and nothing speaks against the trial."""
        return any(found.low > 0 for found in self.objectives.values()) and not self.refuted

    @property
    def was_lucky(self) -> bool:
        """Whether any of its results in the search was a fluke."""
        return any(found.lucky_result is not None for found in self.objectives.values())

    def __str__(self) -> str:
        sentences = []
        if self.refuted:
            sentences.append(f"trial {self.trial} is refuted: {self.refuted}")
        elif self.pairs < 2:
            return f"trial {self.trial} is not confirmed: {self.failed} of the reruns failed"
        if self.pairs >= 2:
            sentences += self._gain() if len(self.objectives) == 1 else self._gains()
            sentences += losers(self.workloads)
        if not self.refuted:
            sentences += self._flaws()
        if before := self._listed(lambda found: found.drifted_from):
            sentences.append(
                f"The defaults gave {before} before, so the objective seems to have "
                "changed. If it has, give it a new `version` and run again"
            )
        return ". ".join(sentences)

    def _listed(self, number_of: Callable[[Gain], float | None]) -> str:
        return listed({name: number_of(found) for name, found in self.objectives.items()})

    def _gain(self) -> list[str]:
        subject = "It" if self.refuted else f"trial {self.trial}"
        verb = "gains" if self.low > 0 or self.refuted else "shows no clear gain:"
        return [f"{subject} {verb} {self.interval()} with 95% confidence", self._means()]

    def _gains(self) -> list[str]:
        subject = "It" if self.refuted else f"trial {self.trial}"
        gains = [f"in {name} {found.interval()}" for name, found in self.objectives.items()]
        return [f"{subject} gains, with 95% confidence, {'; '.join(gains)}", self._means()]

    def _means(self) -> str:
        winner = self._listed(lambda found: found.value)
        defaults = self._listed(lambda found: found.default)
        return f"In {self.pairs} pairs of reruns it gave {winner}, and the defaults {defaults}"

    def _flaws(self) -> list[str]:
        sentences = []
        if self.feasible < self.pairs:
            sentences.append(f"It met the limits in {self.feasible} of them")
        if self.failed:
            sentences.append(f"{self.failed} reruns failed")
        if lucky := self._listed(lambda found: found.lucky_result):
            sentences.append(f"Its {lucky} in the search was a fluke")
        return sentences


def _done(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.status == Status.DONE]


def _within_limits(trials: Sequence[Trial]) -> int:
    return sum(trial.feasible is not False for trial in _done(trials))


def _refutation(
    winner: Sequence[Trial], defaults: Sequence[Trial], *, is_worse: bool
) -> str | None:
    """If every rerun of both has failed, the system is down, and that refutes nothing."""
    if not _done([*winner, *defaults]):
        return None
    reruns, results = len(winner), len(_done(winner))
    excess_crashes = len(_done(defaults)) - results
    if 2 * results < reruns or excess_crashes > max(_EXCESS_CRASHES * reruns, 1):
        return f"it failed in {reruns - results} of {reruns} reruns"
    if 2 * _within_limits(winner) <= results:
        return f"it met the limits in {_within_limits(winner)} of {results} reruns"
    defaults_could_ship = 2 * _within_limits(defaults) > len(defaults)
    if is_worse and defaults_could_ship:
        return "it is worse than the defaults"
    return None


def _if_unlike(before: float, values: np.ndarray) -> float | None:
    """The old result, if it lies outside the reruns' 99.8% interval of prediction."""
    if math.isnan(before) or len(values) < 2:
        return None
    error = values.std(ddof=1) * math.sqrt(1 + 1 / len(values))
    margin = scipy.special.stdtrit(len(values) - 1, 0.999) * error + _ROUNDING * abs(before)
    return before if abs(values.mean() - before) > margin else None


def _rerun(bench: Bench, check: Check) -> tuple[list[Trial], list[Trial]]:
    """The winner's trials and the defaults'. Their order alternates, so that drift cancels."""
    sides = []
    for pair in range(check.pairs):
        sides += ["winner", "defaults"] if pair % 2 == 0 else ["defaults", "winner"]
    reruns: dict[str, list[Trial]] = {"winner": [], "defaults": []}
    for side, trial in zip(sides, bench.run([getattr(check, side) for side in sides]), strict=True):
        reruns[side].append(trial)
    return reruns["winner"], reruns["defaults"]


def _gain_in(
    objective: Objective,
    goal: Goal,
    check: Check,
    winner: Sequence[Trial],
    defaults: Sequence[Trial],
) -> Gain:
    """Student's interval on the pairs' differences."""

    def values(trials: Sequence[Trial]) -> np.ndarray:
        return np.array([goal.values(trial)[objective.name] for trial in trials])

    def before(results: Sequence[float] | None) -> float:
        place = goal.objectives.index(objective)
        return math.nan if results is None else float(np.ravel(results)[place])

    found = paired_gain(objective, np.c_[values(winner), values(defaults)])
    drifted_from = _if_unlike(before(check.default_before), values(_done(defaults)))
    unlike = _if_unlike(before(check.winner_before), values(_done(winner)))
    was_better = unlike is not None and objective.loss(unlike) < objective.loss(found.value)
    return replace(
        found,
        drifted_from=drifted_from,
        lucky_result=unlike if was_better and drifted_from is None else None,
    )


def _is_worse(gains: Sequence[Gain]) -> bool:
    """Clearly so in one objective, with no gain in another to make up for it."""
    return any(found.high < 0 for found in gains) and all(found.gain <= 0 for found in gains)


def confirm(bench: Bench, check: Check) -> Confirmation:
    goal = bench.problem.goal
    winner, defaults = _rerun(bench, check)
    pairs = [pair for pair in zip(winner, defaults, strict=True) if len(_done(pair)) == 2]
    gains = [_gain_in(objective, goal, check, winner, defaults) for objective in goal.objectives]
    is_worse = _is_worse(gains) and check.winner != check.defaults
    beyond = beyond_each(goal, winner, defaults) if check.winner != check.defaults else None
    return Confirmation(
        **vars(gains[0]),
        objectives=dict(zip(goal.outcomes, gains, strict=False)),
        workloads=paired_gains(goal, winner, defaults),
        params={name: unboxed(stored) for name, stored in check.winner.items()},
        trial=check.trial,
        pairs=len(pairs),
        failed=2 * check.pairs - len(_done([*winner, *defaults])),
        feasible=_within_limits([trial for trial, _ in pairs]),
        refuted=beyond or _refutation(winner, defaults, is_worse=is_worse),
        always_failed=not _done(winner),
    )
