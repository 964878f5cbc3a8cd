"""Finds the fewest changes from the defaults that keep the winner's gain.

The changes stand in the model's order of importance. A search finds the shortest start of that
list that keeps the gain. Its last change is then needed, and the search repeats on the others. So
k changes of n take about k log n trials, and a pair that works only together is found too.
"""

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from orchestrator.engine.checks.bench import Bench
from orchestrator.engine.checks.check import Check
from orchestrator.errors import UserError
from orchestrator.space.options import unboxed
from orchestrator.space.parameters import same
from orchestrator.space.space import Params

LEAST_TRIALS = 6
_LOST = 0.04  # of the gain, at most: a little under a twentieth, for the sake of noise
_SIGMAS = 1.5  # of the noise: a result nearer than this to the bar is measured again
_REPEATS = 3  # of one point, at most
_RESERVED = 5  # trials for the changes' contributions, at most


@dataclass(frozen=True)
class Simplification:
    changes: dict[str, Any]  # from the defaults
    value: float  # with those
    params: dict[str, Any]  # all of them
    contributions: dict[str, float]  # what is lost without each change, as far as was measured
    default: float  # the defaults' value
    winner: float  # and the value with all its changes
    before: int  # the number of those

    def __str__(self) -> str:
        if math.isnan(self.default + self.winner):
            return "the defaults or the winner failed when they were rerun"
        if not self.changes:
            return (
                f"its few reruns show no clear gain: {self.winner:.6g} against {self.default:.6g}"
            )
        share = (self.value - self.default) / ((self.winner - self.default) or math.inf)
        return (
            f"{len(self.changes)} of {self.before} changes give {self.value:.6g}, which is "
            f"{share:.0%} of the gain: the defaults gave {self.default:.6g}, and "
            f"the winner {self.winner:.6g}"
        )


class _OutOfTrials(Exception):
    pass


@dataclass(frozen=True)
class _Ends:
    """The mean losses of the winner and of the defaults, and how sure their difference is."""

    winner: float
    default: float
    noise: float  # the standard deviation of one result
    pairs: int

    @property
    def gain(self) -> float:
        return self.default - self.winner

    @property
    def is_clear(self) -> bool:
        """By Student's t, at 1%."""
        return (
            self.gain
            > scipy.special.stdtrit(2 * self.pairs - 2, 0.99) * self.noise * (2 / self.pairs) ** 0.5
        )

    @property
    def bar(self) -> float:
        """The greatest loss that still keeps the gain."""
        allowance = min(_SIGMAS * self.noise, self.gain / 4)
        return self.winner + max(_LOST * self.gain, allowance)


def _measure_ends(bench: Bench, check: Check) -> _Ends:
    """Reruns both in pairs until the gain is clear, on at most a quarter of the trials."""
    both = [check.winner, check.defaults]
    bench.run([*both, *reversed(both)])
    pairs, most_pairs = 2, check.trials // 8
    while True:
        losses = np.array([list(map(bench.loss, bench.seen(params)[:pairs])) for params in both])
        winner, default = losses.mean(1).tolist()
        ends = _Ends(winner, default, float(losses.var(1, ddof=1).mean() ** 0.5), pairs)
        has_noise = ends.noise > 0  # not so if a rerun failed, which makes it NaN
        if ends.is_clear or not has_noise or pairs >= most_pairs:
            return ends
        bench.run(both)
        pairs += 1


class _Search:
    """A list of changes names the axes that take the winner's values. The rest are the defaults."""

    def __init__(self, bench: Bench, check: Check, ends: _Ends) -> None:
        self.bench, self.check, self.ends = bench, check, ends
        self.space = bench.problem.space
        self.winner = self.space.flatten(check.winner)
        self.defaults = self.space.defaults | self.space.flatten(check.defaults)
        self._unchanged = self.winner | self.defaults  # a switched-on axis may have no default

    def is_changed(self, axis: str, value: Any) -> bool:
        return axis not in self.defaults or not same(self.defaults[axis], value)

    def params(self, changes: list[str]) -> Params | None:
        """A constraint that they would break brings its other parameters' changes along."""
        flat = self._unchanged | {axis: self.winner[axis] for axis in changes}
        for _ in self.space.rules:
            for rule in self.space.broken(flat):
                flat |= {axis: self.winner[axis] for axis in rule.axes}
        try:
            return self.space.validate(flat)
        except UserError:
            return None

    def loss(self, params: Params) -> float:
        """The mean so far. NaN if a trial there has failed."""
        return float(np.mean([self.bench.loss(trial) for trial in self.bench.seen(params)]))

    def _is_in_doubt(self, params: Params) -> bool:
        """Whether another trial there could change on which side of the bar it lies."""
        count = len(self.bench.seen(params))
        if count == 0:
            return True
        margin = _SIGMAS * self.ends.noise / count**0.5
        return count < _REPEATS and abs(self.loss(params) - self.ends.bar) < margin

    def _keeps_gain(self, changes: list[str], reserved: int) -> bool:
        """It leaves `reserved` trials unspent."""
        params = self.params(changes)
        if params is None:
            return False
        while self._is_in_doubt(params) and self.bench.used.total() + reserved < self.check.trials:
            self.bench.run([params])
        trials = self.bench.seen(params)
        if not trials:
            raise _OutOfTrials
        within_limits = sum(trial.feasible is not False for trial in trials)
        return self.loss(params) <= self.ends.bar and 2 * within_limits > len(trials)

    def fewest(self) -> list[str]:
        """Throughout, the needed changes and the first `enough` of the others keep the gain."""
        others = [
            axis
            for axis in self.check.order
            if axis in self.winner and not same(self._unchanged[axis], self.winner[axis])
        ]
        needed: list[str] = []
        enough = len(others)
        too_few = -1
        with suppress(_OutOfTrials):
            while enough:
                if enough == too_few + 1:  # so the last of those is needed
                    enough -= 1
                    needed.insert(0, others[enough])
                    too_few = -1
                    continue
                length = _next_length(too_few, enough)
                reserved = min(len(needed) + 1, _RESERVED)
                if self._keeps_gain(needed + others[:length], reserved):
                    enough = length
                else:
                    too_few = length
        return others[:enough] + needed

    def contributions(self, params: Params, changes: list[str]) -> dict[str, float]:
        """What is lost without each change, as far as the remaining trials can measure it."""
        without = {}
        for axis in changes:
            reduced = self.params([other for other in changes if other != axis])
            if reduced and reduced != params:
                without[axis] = reduced
        untried = {json.dumps(p): p for p in without.values() if not self.bench.seen(p)}
        room = max(self.check.trials - self.bench.used.total(), 0)
        self.bench.run(list(untried.values())[:room])

        measured = {axis: reduced for axis, reduced in without.items() if self.bench.seen(reduced)}
        lost = {axis: self.loss(reduced) - self.loss(params) for axis, reduced in measured.items()}
        return {axis: loss for axis, loss in lost.items() if not math.isnan(loss)}


def _next_length(too_few: int, enough: int) -> int:
    """A bisection that tries short lists first, since the order is mostly right."""
    if too_few < 0:
        return 0
    return min((too_few + enough) // 2, 2 * too_few + 3)


def simplify(bench: Bench, check: Check) -> Simplification:
    ends = _measure_ends(bench, check)
    search = _Search(bench, check, ends)
    params = check.defaults
    if ends.is_clear:
        params = search.params(search.fewest()) or check.winner
    flat = search.space.flatten(params)
    changes = [axis for axis in check.order if axis in flat and search.is_changed(axis, flat[axis])]
    contributions = search.contributions(params, changes)
    objective = bench.problem.goal.objectives[0]
    return Simplification(
        changes={axis: unboxed(flat[axis]) for axis in changes},
        value=objective.value(search.loss(params)),
        params={name: unboxed(value) for name, value in params.items()},
        contributions=contributions,
        default=objective.value(ends.default),
        winner=objective.value(ends.winner),
        before=sum(search.is_changed(axis, value) for axis, value in search.winner.items()),
    )
