"""A search space as arrays: which points of the unit cube are valid, and what they stand for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

_GAP = 0.3  # of the cube, below a range whose column has a special value, which lies at 0
_FEW = 6  # a grid of up to so many values may be a choice in disguise, and is searched as one


@dataclass(frozen=True)
class Condition:
    """`columns` are active only while `parent` is active and has one of `values`."""

    columns: np.ndarray
    parent: int  # a column
    width: int  # above 1 for a one-hot parent, whose value is the place of its 1
    values: np.ndarray


@dataclass(frozen=True)
class Factor:
    """A parameter's number, read from its columns."""

    columns: slice
    options: np.ndarray | None  # a choice's

    def of(self, V: np.ndarray) -> np.ndarray:
        own = V[:, self.columns]
        if self.options is None:
            return own[:, 0]
        return (
            own @ self.options
            if own.shape[1] > 1
            else self.options[np.rint(own[:, 0]).astype(int).clip(0, len(self.options) - 1)]
        )


@dataclass(frozen=True)
class Polynomial:
    """A constraint that is not linear in the columns: Σ coefficient · Π factors <= bound."""

    terms: tuple[tuple[float, tuple[Factor, ...]], ...]
    bound: float

    def is_broken(self, V: np.ndarray) -> np.ndarray:
        terms = np.array([c * np.prod([f.of(V) for f in factors], 0) for c, factors in self.terms])
        return terms.sum(0) > self.bound + 1e-15 * np.abs(terms).sum(0)


@dataclass(frozen=True)
class Domain:
    """Each column holds a number from `low` to `high`, on a grid where its `step` is not 0.

    An axis is one scalar parameter: one column or, for three or more options, a one-hot block.
    The constraints are `lower <= A v <= upper`, on values v and not on the cube.
    """

    low: np.ndarray
    high: np.ndarray
    step: np.ndarray
    log: np.ndarray
    starts: np.ndarray  # axis a owns the columns from starts[a] to starts[a + 1]
    conditions: tuple[Condition, ...]  # a parent's come before its children's
    A: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    resting: np.ndarray  # where each column lies in the cube while it is inactive or constant
    special: np.ndarray  # a number that stands for a column's value outside its range, or NaN
    polynomials: tuple[Polynomial, ...] = ()

    @property
    def dim(self) -> int:
        return len(self.low)

    @property
    def axes(self) -> int:
        return len(self.starts) - 1

    def columns(self, axes: list[int]) -> list[int]:
        if self.axes == self.dim:
            return axes
        return [c for a in axes for c in range(self.starts[a], self.starts[a + 1])]

    @cached_property
    def one_hot(self) -> np.ndarray:
        return np.repeat(np.diff(self.starts) > 1, np.diff(self.starts))

    @cached_property
    def axis_of(self) -> np.ndarray:
        return np.repeat(np.arange(self.axes), np.diff(self.starts))

    @cached_property
    def levels(self) -> np.ndarray:
        """For each axis, its number of options or, on a short grid, of values. Otherwise 0."""
        first, width = self.starts[:-1], np.diff(self.starts)
        with np.errstate(all="ignore"):
            steps = np.where(self.high > self.low, (self.high - self.low) / self.step, 0)[first]
        steps[self._gap[first] > 0] = np.inf
        return np.where(
            width > 1, width, np.where(steps < _FEW - 0.5, np.rint(steps) + 1, 0)
        ).astype(int)

    @cached_property
    def smooth(self) -> np.ndarray:
        """The columns of the axes without `levels`."""
        return self.levels[self.axis_of] == 0

    @cached_property
    def discrete_share(self) -> float:
        """Of the axes that can vary, those with `levels`."""
        return float((self.levels > 1).sum() / max((self.levels != 1).sum(), 1))

    def level_of(self, Z: np.ndarray, strata: np.ndarray) -> np.ndarray:
        """(m, axes): each axis's level or, if it has none, which of its equal strata it is in."""
        first = self.starts[:-1]
        values = self.relaxed(Z)[:, first] / 2 - self.low[first] / 2  # halves cannot overflow
        counted = values / np.where(self.levels > 1, self.step[first] / 2, np.inf)
        level = np.where(self.levels > 0, np.rint(counted), np.floor(Z[:, first] * strata))
        for block in self.blocks:
            level[:, self.axis_of[block.start]] = Z[:, block].argmax(1)
        return level.clip(0, strata - 1).astype(int)

    def at_level(self, level: np.ndarray, strata: np.ndarray, within: Any = 0.5) -> np.ndarray:
        """The inverse of `level_of`. `within` is the place in a stratum, from 0 to 1."""
        own = level[:, self.axis_of]
        option = np.arange(self.dim) - self.starts[self.axis_of]
        exact = self.points(np.where(self.one_hot, own == option, self.low + own * self.step))
        return np.where(self.smooth, ((level + within) / strata)[:, self.axis_of], exact)

    def active(self, Z: np.ndarray) -> np.ndarray:
        """(m, axes): whether each parameter exists."""
        if not self.conditions:
            return np.ones((len(Z), self.axes), dtype=bool)
        return ~np.isnan(self.values(Z)[:, self.starts[:-1]])

    def activated(self, z: np.ndarray, axes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The point with parents changed so that the marked axes exist, as far as all can."""
        z, wanted = z.copy(), axes[self.axis_of]
        for rule in (rule for rule in self.conditions[::-1] if wanted[rule.columns].any()):
            parent, V = (
                slice(rule.parent, rule.parent + rule.width),
                self.unconditional.values(z[None]),
            )
            wanted[parent], value = True, rng.choice(rule.values)
            if not self._holds(rule, V)[0]:
                V[0, parent] = np.arange(rule.width) == value if rule.width > 1 else value
                z[parent] = self.points(V)[0, parent]
        return z

    @cached_property
    def unconditional(self) -> "Domain":
        return replace(self, conditions=())

    @cached_property
    def blocks(self) -> list[slice]:
        wide = np.flatnonzero(np.diff(self.starts) > 1)
        return [slice(self.starts[a], self.starts[a + 1]) for a in wide]

    @cached_property
    def continuous(self) -> bool:
        plain = (self.step == 0) & (self.low < self.high) & (self._gap == 0)
        return not self.conditions and bool(plain.all())

    @property
    def constrained(self) -> bool:
        return bool(len(self.A) or self.polynomials)

    @cached_property
    def _gap(self) -> np.ndarray:
        return np.where(np.isnan(self.special), 0, _GAP)

    @cached_property
    def _ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Half of the scaled values at 0 and 1: halves cannot overflow when subtracted.

        Grids reach half a step further, so that their end levels get a full share of the cube.
        """
        margin = np.where(self.one_hot, 0, self.step / 2)
        first = np.where(self.log, np.maximum(self.low - margin, self.low / 2), self.low - margin)
        first, last = self._scaled(first) / 2, self._scaled(self.high + margin) / 2
        return first - (last - first) * (self._gap / (1 - self._gap)), last

    def _scaled(self, V: np.ndarray) -> np.ndarray:
        return np.log(V, where=self.log, out=np.array(V, dtype=float))

    def relaxed(self, Z: np.ndarray) -> np.ndarray:
        """The values at Z, before any rounding."""
        first, last = self._ends
        V = 2 * (first * (1 - Z) + last * Z)
        return np.exp(V, where=self.log, out=V)

    def stretch(self, Z: np.ndarray) -> np.ndarray:
        """The derivative of `relaxed`."""
        first, last = self._ends
        return 2 * (last - first) * np.where(self.log, self.relaxed(Z), 1)

    def values(self, Z: np.ndarray) -> np.ndarray:
        """The valid values nearest to Z (m, D); NaN where a column is not active."""
        V = np.where(Z <= 0, self.low, np.where(Z >= 1, self.high, self.relaxed(Z.clip(0, 1))))
        grid = self.step > 0
        low, step = self.low[grid], self.step[grid]
        V[:, grid] = low + step * np.rint((V[:, grid] - low) / step)
        V = np.where(Z.clip(0) < self._gap * 2 / 3, self.special, V.clip(self.low, self.high))
        for block in self.blocks:
            V[:, block] = Z[:, block].argmax(1)[:, None] == np.arange(block.stop - block.start)
        return self.deactivate(V)

    def _holds(self, rule: Condition, V: np.ndarray) -> np.ndarray:
        parent = V[:, rule.parent : rule.parent + rule.width]
        if rule.width > 1:
            return (parent[:, rule.values] == 1).any(1)
        return (np.abs(parent - rule.values) <= self.step[rule.parent] / 4).any(1)

    def deactivate(self, V: np.ndarray) -> np.ndarray:
        for rule in self.conditions:
            V[np.ix_(~self._holds(rule, V), rule.columns)] = np.nan
        return V

    def points(self, V: np.ndarray) -> np.ndarray:
        """Where the values V lie in the cube. NaN stands for an inactive column."""
        Z = self.unbounded(V)
        return np.where(np.isnan(Z), self.resting, Z.clip(0, 1))

    def unbounded(self, V: np.ndarray) -> np.ndarray:
        """The same without clipping, and NaN where a column is inactive or has no width."""
        first, last = self._ends
        scaled = self._scaled(np.where(special := self.special == V, self.low, V))
        return np.where(
            special, 0, (scaled / 2 - first) / np.where(last > first, last - first, np.nan)
        )

    def beyond(self, V: np.ndarray) -> np.ndarray:
        """Points for values that may lie outside the ranges. They keep their order, and stay
        within half a side of the cube, where the model's polynomials are still tame."""
        with np.errstate(all="ignore"):
            V = np.where(self.log & (self.special != V), np.maximum(V, 1e-300), V)
            Z, away = self.unbounded(V), np.nan_to_num(self._scaled(V) - self._scaled(self.low))
            Z = Z.clip(0, 1) + np.tanh(2 * (Z - Z.clip(0, 1))) / 2
            fixed = self.resting + away / np.abs(away).max(0, initial=1e-300) / 2
        return np.where((self.low == self.high) | np.isnan(Z), fixed, Z)

    def snap(self, Z: np.ndarray) -> np.ndarray:
        return Z.clip(0, 1) if self.continuous else self.points(self.values(Z))

    @cached_property
    def _tolerance(self) -> np.ndarray:
        """Relative. An equality of real numbers cannot be hit more closely by a solver."""
        real = np.count_nonzero(self.A[:, self.step == 0], 1) > 0
        return np.where(real & (self.lower == self.upper), 1e-10, 1e-15)

    def violations(self, V: np.ndarray) -> np.ndarray:
        """(m, constraints): whether each is broken by more than rounding."""
        V = np.nan_to_num(V)
        sums = V @ self.A.T
        slack = np.abs(V) @ np.abs(self.A).T * self._tolerance
        linear = (sums > self.upper + slack) | (sums < self.lower - slack)
        return np.column_stack([linear, *(rule.is_broken(V) for rule in self.polynomials)])

    def feasible(self, Z: np.ndarray) -> np.ndarray:
        if not self.constrained:
            return np.ones(len(Z), dtype=bool)
        return self.violations(self.values(Z)).sum(1) == 0
