"""Finds the fewest changes from the defaults that keep the winner's gain.

The changes stand in the model's order of importance. A search finds the shortest start of that
list that keeps the gain. Its last change is then needed, and the search repeats on the others. So
k changes of n take about k log n trials, and a pair that works only together is found too.
"""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from orchestrator.engine.checks.bench import Bench
from orchestrator.engine.checks.check import Check
from orchestrator.engine.checks.gains import Gain, losers, unpaired_gains
from orchestrator.engine.checks.wording import listed
from orchestrator.errors import UserError
from orchestrator.space.options import unboxed
from orchestrator.space.parameters import same
from orchestrator.space.space import Params

LEAST_TRIALS = 6
_LOST = 0.04  # of the gain, at most: a little under a twentieth, for the sake of noise
_SIGMAS = 1.5  # of the noise: a result nearer than this to the bar is measured again
_REPEATS = 3  # of one point, at most
_RESERVED = 5  # trials for the changes' contributions, at most


@dataclass(frozen=True, kw_only=True)
class Kept:
    """What the fewer changes keep of one objective."""

    value: float  # with those
    contributions: dict[str, float]  # what is lost without each change, as far as was measured
    default: float  # the defaults' value
    winner: float  # and the value with all its changes


@dataclass(frozen=True, kw_only=True)
class Simplification(Kept):
    """Its own numbers are those of the first objective."""

    objectives: dict[str, Kept]
    workloads: dict[str, Gain]  # over the defaults; empty without workloads, or without changes
    changes: dict[str, Any]  # from the defaults
    params: dict[str, Any]  # all of them
    trial: int  # which found the winner
    before: int  # the number of the winner's changes

    def __str__(self) -> str:
        return ". ".join([self._summary(), *losers(self.workloads)])

    def _summary(self) -> str:
        if math.isnan(self.default + self.winner):
            return "the defaults or the winner failed when they were rerun"
        value = self._listed(lambda kept: kept.value)
        default = self._listed(lambda kept: kept.default)
        winner = self._listed(lambda kept: kept.winner)
        if not self.changes:
            return f"its few reruns show no clear gain: {winner} against {default}"
        result = f"{len(self.changes)} of {self.before} changes give {value}"
        if len(self.objectives) > 1:
            return f"{result}: the defaults gave {default}, and trial {self.trial} {winner}"
        share = (self.value - self.default) / ((self.winner - self.default) or math.inf)
        return (
            f"{result}, which is {share:.0%} of the gain: the defaults gave {default}, and "
            f"the winner {winner}"
        )

    def lost_without(self, axis: str) -> str:
        """What is lost without that change, as text. It is empty if that was not measured."""
        return self._listed(lambda kept: kept.contributions.get(axis), digits=4)

    def _listed(self, number_of: Callable[[Kept], float | None], digits: int = 6) -> str:
        return listed({name: number_of(kept) for name, kept in self.objectives.items()}, digits)


class _OutOfTrials(Exception):
    pass


@dataclass(frozen=True)
class _Ends:
    """The mean losses of the winner and of the defaults, and how sure their difference is.

    Each array has an entry for each objective.
    """

    winner: np.ndarray
    default: np.ndarray
    noise: np.ndarray  # the standard deviation of one result
    pairs: int

    @property
    def gain(self) -> np.ndarray:
        return self.default - self.winner

    @property
    def is_clear(self) -> np.ndarray:
        """By Student's t, at 1%."""
        error = self.noise * (2 / self.pairs) ** 0.5
        return self.gain > scipy.special.stdtrit(2 * self.pairs - 2, 0.99) * error

    @property
    def bar(self) -> np.ndarray:
        """The greatest loss that still keeps the gain or, where there is none, adds no harm."""
        most = np.where(self.is_clear, self.gain / 4, np.inf)
        allowance = np.minimum(_SIGMAS * self.noise, most)
        return self.winner + np.maximum(_LOST * np.abs(self.gain), allowance)


def _measure_ends(bench: Bench, check: Check) -> _Ends:
    """Reruns both in pairs until the gain is clear, on at most a quarter of the trials."""
    both = [check.winner, check.defaults]
    bench.run([*both, *reversed(both)])
    pairs, most_pairs = 2, check.trials // 8
    while True:
        losses = np.array([list(map(bench.losses, bench.seen(params)[:pairs])) for params in both])
        winner, default = losses.mean(1)
        ends = _Ends(winner, default, losses.var(1, ddof=1).mean(0) ** 0.5, pairs)
        has_noise = (ends.noise > 0).any()  # not so if a rerun failed, which makes it NaN
        if ends.is_clear.any() or not has_noise or pairs >= most_pairs:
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

    def losses(self, params: Params) -> np.ndarray:
        """The mean so far of each objective. NaN if a trial there has failed."""
        return np.mean([self.bench.losses(trial) for trial in self.bench.seen(params)], 0)

    def _is_in_doubt(self, params: Params) -> bool:
        """Whether another trial there could change on which side of the bar it lies."""
        count = len(self.bench.seen(params))
        if count == 0:
            return True
        margin = _SIGMAS * self.ends.noise / count**0.5
        is_near = np.abs(self.losses(params) - self.ends.bar) < margin
        return count < _REPEATS and bool(is_near.any())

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
        is_below_bar = bool((self.losses(params) <= self.ends.bar).all())
        return is_below_bar and 2 * within_limits > len(trials)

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

    def contributions(self, params: Params, changes: list[str]) -> dict[str, np.ndarray]:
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
        with_all = self.losses(params)
        lost = {axis: self.losses(reduced) - with_all for axis, reduced in measured.items()}
        return {axis: losses for axis, losses in lost.items() if not np.isnan(losses).any()}


def _next_length(too_few: int, enough: int) -> int:
    """A bisection that tries short lists first, since the order is mostly right."""
    if too_few < 0:
        return 0
    return min((too_few + enough) // 2, 2 * too_few + 3)


def _gains_by_workload(bench: Bench, check: Check, params: Params) -> dict[str, Gain]:
    if params == check.defaults:
        return {}
    others = [] if params == check.winner else bench.seen(check.winner)
    chosen, defaults = bench.seen(params), bench.seen(check.defaults)
    return unpaired_gains(bench.problem.goal, chosen, defaults, others)


def simplify(bench: Bench, check: Check) -> Simplification:
    ends = _measure_ends(bench, check)
    search = _Search(bench, check, ends)
    params = check.defaults
    if ends.is_clear.any():
        params = search.params(search.fewest()) or check.winner
    flat = search.space.flatten(params)
    changes = [axis for axis in check.order if axis in flat and search.is_changed(axis, flat[axis])]
    contributions = search.contributions(params, changes)
    objectives = {}
    for place, objective in enumerate(bench.problem.goal.objectives):
        objectives[objective.name] = Kept(
            value=float(objective.value(search.losses(params)[place])),
            contributions={axis: float(lost[place]) for axis, lost in contributions.items()},
            default=float(objective.value(ends.default[place])),
            winner=float(objective.value(ends.winner[place])),
        )
    first, *_ = objectives.values()
    return Simplification(
        **vars(first),
        objectives=objectives,
        workloads=_gains_by_workload(bench, check, params),
        changes={axis: unboxed(flat[axis]) for axis in changes},
        params={name: unboxed(value) for name, value in params.items()},
        trial=check.trial,
        before=sum(search.is_changed(axis, value) for axis, value in search.winner.items()),
    )
