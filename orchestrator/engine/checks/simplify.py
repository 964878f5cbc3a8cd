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
from scipy.special import stdtrit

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


class _Search:
    def __init__(self, bench: Bench, check: Check) -> None:
        self.bench, self.space, self.budget = bench, bench.problem.space, check.trials
        self.winner, defaults = self.space.flatten(check.winner), self.space.flatten(check.defaults)
        self.given = self.space.defaults | defaults
        self.start = self.winner | self.given  # a switched-on parameter may have no default
        self.changes = [
            a for a in check.order if a in self.winner and not same(self.start[a], self.winner[a])
        ]
        both = check.winner, check.defaults
        for pairs in range(2, max(self.budget // 8, 2) + 1):  # until the gain is clear
            bench.run([*both, *both[::-1]] if pairs == 2 else both)
            losses = np.array([list(map(bench.loss, bench.seen(own)[:pairs])) for own in both])
            self.best, self.default = losses.mean(1)
            self.noise, gain = float(losses.var(1, ddof=1).mean() ** 0.5), self.default - self.best
            self.gains = gain > stdtrit(2 * pairs - 2, 0.99) * self.noise * (2 / pairs) ** 0.5
            if self.gains or not self.noise > 0:
                break
        self.bar = self.best + max(_LOST * gain, min(_SIGMAS * self.noise, gain / 4))

    def params(self, changes: list[str]) -> Params | None:
        """A constraint that they would break brings its other parameters' changes along."""
        flat = self.start | {axis: self.winner[axis] for axis in changes}
        for _ in self.space.rules:
            for rule in self.space.broken(flat):
                flat |= {axis: self.winner[axis] for axis in rule.axes}
        with suppress(UserError):
            return self.space.validate(flat)
        return None

    def loss(self, params: Params) -> float:
        """The mean so far. NaN if a trial there has failed."""
        return float(np.mean(list(map(self.bench.loss, self.bench.seen(params)))))

    def keeps(self, changes: list[str], reserved: int) -> bool:
        if (params := self.params(changes)) is None:
            return False
        while (count := len(self.bench.seen(params))) < _REPEATS:
            if count and not abs(self.loss(params) - self.bar) < _SIGMAS * self.noise / count**0.5:
                break
            if self.bench.used.total() + reserved >= self.budget:
                if count:
                    break
                raise _OutOfTrials
            self.bench.run([params])
        feasible = [trial.feasible is not False for trial in self.bench.seen(params)]
        return self.loss(params) <= self.bar and 2 * sum(feasible) > len(feasible)

    def fewest(self) -> list[str]:
        """Throughout, the needed changes and the first `high` of the rest keep the gain."""
        needed, rest = list[str](), self.changes
        high = len(rest)
        with suppress(_OutOfTrials):
            while high:
                low, reserved = -1, min(len(needed) + 1, _RESERVED)
                while high - low > 1:  # it tries short lists first, since the order is mostly right
                    cut = 0 if low < 0 else min((low + high) // 2, 2 * low + 3)
                    low, high = (
                        (low, cut) if self.keeps(needed + rest[:cut], reserved) else (cut, high)
                    )
                if high:
                    needed, high = [rest[high - 1], *needed], high - 1
        return rest[:high] + needed


def simplify(bench: Bench, check: Check) -> Simplification:
    search, objective = _Search(bench, check), bench.problem.goal.objectives[0]
    params = (search.params(search.fewest()) or check.winner) if search.gains else check.defaults
    flat = search.space.flatten(params)
    changes = [a for a in check.order if a in flat and not same(search.given.get(a, ...), flat[a])]
    without = {
        a: own
        for a in changes
        if (own := search.params([b for b in changes if b != a])) and own != params
    }
    untried = {json.dumps(own): own for own in without.values() if not bench.seen(own)}
    bench.run(list(untried.values())[: max(search.budget - bench.used.total(), 0)])
    lost = {
        a: search.loss(own) - search.loss(params) for a, own in without.items() if bench.seen(own)
    }
    return Simplification(
        changes={axis: unboxed(flat[axis]) for axis in changes},
        value=objective.value(search.loss(params)),
        params={name: unboxed(value) for name, value in params.items()},
        contributions={axis: loss for axis, loss in lost.items() if not math.isnan(loss)},
        default=objective.value(float(search.default)),
        winner=objective.value(float(search.best)),
        before=sum(
            not same(search.given.get(axis, ...), own) for axis, own in search.winner.items()
        ),
    )
