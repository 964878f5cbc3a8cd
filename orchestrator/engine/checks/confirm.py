"""Measures the winner and the defaults afresh, in pairs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from orchestrator.engine.checks.bench import Bench
from orchestrator.engine.checks.check import Check
from orchestrator.space.options import unboxed
from orchestrator.trial import Status, Trial

_EXCESS_CRASHES = 0.2  # of its reruns, by which a winner may fail more often than the defaults
_ROUNDING = 1e-9  # of a value


@dataclass(frozen=True)
class Confirmation:
    """The gain is in the objective's units, and positive when the winner is better."""

    gain: float  # NaN if fewer than two pairs succeeded
    low: float  # with 95% confidence
    high: float
    params: dict[str, Any]
    trial: int  # which found them
    value: float  # the winner's mean
    default: float  # and the defaults'
    pairs: int  # in which both succeeded
    failed: int  # trials
    feasible: int  # of the winner's trials in those pairs
    refuted: str | None = None  # why the trial must not be shipped, if it must not
    drifted_from: float | None = None  # the defaults' old result, if they no longer give it
    lucky_result: float | None = None  # the winner's result in the search, if it was a fluke
    always_failed: bool = False  # whether the winner did, in its reruns

    @property
    def confirmed(self) -> bool:
        """Whether the gain is clear, and nothing speaks against the trial."""
        return self.low > 0 and not self.refuted

    def __str__(self) -> str:
        sentences = []
        if self.refuted:
            sentences.append(f"trial {self.trial} is refuted: {self.refuted}")
        elif self.pairs < 2:
            return f"trial {self.trial} is not confirmed: {self.failed} of the reruns failed"
        if self.pairs >= 2:
            sentences += self._gain()
        if self.failed and not self.refuted:
            sentences.append(f"{self.failed} reruns failed")
        if self.lucky_result is not None and not self.refuted:
            sentences.append(f"Its {self.lucky_result:.6g} in the search was a fluke")
        if self.drifted_from is not None:
            sentences.append(
                f"The defaults gave {self.drifted_from:.6g} before, so the objective seems to have "
                "changed. If it has, give it a new `version` and run again"
            )
        return ". ".join(sentences)

    def _gain(self) -> list[str]:
        subject = "It" if self.refuted else f"trial {self.trial}"
        verb = "gains" if self.low > 0 or self.refuted else "shows no clear gain:"
        share = f" ({self.gain / self.default:.1%})" if min(self.default, self.value) > 0 else ""
        sentences = [
            f"{subject} {verb} {self.gain:.4g}{share}, from {self.low:.4g} to {self.high:.4g} "
            "with 95% confidence",
            f"In {self.pairs} pairs of reruns it gave {self.value:.6g}, and the defaults "
            f"{self.default:.6g}",
        ]
        if self.feasible < self.pairs and not self.refuted:
            sentences.append(f"It met the limits in {self.feasible} of them")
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


def _if_unlike(before: float | None, reruns: Sequence[Trial]) -> float | None:
    """The old result, if it lies outside the reruns' 99.8% interval of prediction."""
    values = np.array([trial.value for trial in _done(reruns)])
    if before is None or len(values) < 2:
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


def confirm(bench: Bench, check: Check) -> Confirmation:
    """Student's interval on the pairs' differences."""
    winner, defaults = _rerun(bench, check)
    pairs = [pair for pair in zip(winner, defaults, strict=True) if len(_done(pair)) == 2]
    losses = np.full((2, 2), np.nan)
    if len(pairs) >= 2:
        losses = np.array([list(map(bench.loss, pair)) for pair in pairs])
    gains = losses[:, 1] - losses[:, 0]
    gain = float(gains.mean())
    margin = float(
        scipy.special.stdtrit(len(gains) - 1, 0.975) * gains.std(ddof=1) / len(gains) ** 0.5
    )
    value, default = bench.problem.goal.objectives[0].value(losses.mean(0)).tolist()
    is_worse = gain + margin < 0 and check.winner != check.defaults
    drifted_from = _if_unlike(check.default_before, defaults)
    lucky_result = _if_unlike(check.winner_before, winner)
    loss = bench.problem.goal.objectives[0].loss
    is_fluke = (
        drifted_from is None and lucky_result is not None and loss(lucky_result) < loss(value)
    )
    return Confirmation(
        gain=gain,
        low=gain - margin,
        high=gain + margin,
        params={name: unboxed(stored) for name, stored in check.winner.items()},
        trial=check.trial,
        value=value,
        default=default,
        pairs=len(pairs),
        failed=2 * check.pairs - len(_done([*winner, *defaults])),
        feasible=_within_limits([trial for trial, _ in pairs]),
        refuted=_refutation(winner, defaults, is_worse=is_worse),
        always_failed=not _done(winner),
        drifted_from=drifted_from,
        lucky_result=lucky_result if is_fluke else None,
    )
