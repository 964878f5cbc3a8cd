"""Lays parameters out as columns, and turns their conditions and constraints into a domain."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter

import numpy as np

from orchestrator.errors import UserError, is_finite, unknown
from orchestrator.space import parameters as kinds
from orchestrator.space.columns import column_of, numbers_of, option_numbers, stand_in, width_of
from orchestrator.space.constraints import TIMES, Constraint
from orchestrator.space.domain import Condition, Domain, Factor, Polynomial
from orchestrator.space.feasible import tighten
from orchestrator.space.magnitudes import leeway
from orchestrator.space.parameters import MAX_PARAMETERS, Choice, Int, Parameter


@contextmanager
def about(name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"parameter {name!r}: {error}") from None


class Grid:
    def __init__(
        self,
        parameters: dict[str, Parameter],
        entries: dict[str, list[str]],
        axes: dict[str, Parameter],
    ) -> None:
        self.parameters, self.entries, self.axes = parameters, entries, axes
        self._starts = np.cumsum([0, *map(width_of, self.axes.values())])
        self.first = dict(zip(axes, self._starts.tolist(), strict=False))
        if self._starts[-1] > 2 * MAX_PARAMETERS:
            raise UserError(f"the space has over {2 * MAX_PARAMETERS:,} parameters and options")

    def domain(self, rules: list[Constraint]) -> Domain:
        columns = [column_of(p) for p in self.axes.values() for _ in range(width_of(p))]
        low, high, step, log = np.array(columns, dtype=float).T.copy()
        polynomials = tuple(map(self._polynomial, filter(self.is_polynomial, rules)))
        special = np.array([stand_in(p) for p in self.axes.values() for _ in range(width_of(p))])
        rows = np.array(
            [self._row(rule) for rule in rules[: len(rules) - len(polynomials)]]
        ).reshape(-1, len(low) + 2)
        A, lower, upper = rows[:, 2:].copy(), rows[:, 0].copy(), rows[:, 1].copy()
        conditions = tuple(self._conditions())
        grid, widths = (low, high, step, log > 0, self._starts), np.diff(self._starts)
        middle = np.repeat(np.where(widths > 1, 0.0, 0.5), widths)
        return tighten(Domain(*grid, conditions, A, lower, upper, middle, special, polynomials))

    def _conditions(self) -> Iterator[Condition]:
        parents = {name: list(p.when or ()) for name, p in self.parameters.items()}
        try:
            order = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            raise UserError(f"`when` goes in a circle: {' -> '.join(error.args[1])}") from None
        for name in (name for name in order if parents.get(name)):
            child = self.parameters[name]
            first = self.first[self.entries[name][0]]
            columns = first + np.arange(width_of(child) * (child.size or 1))
            for axis, values in (child.when or {}).items():
                with about(name):
                    if axis not in self.axes:
                        raise unknown("parameter in `when`", axis, self.axes)
                    parent = self.axes[axis]
                    if not kinds.count(parent) or axis not in self.parameters or not values:
                        raise UserError(f"`when` needs values of a choice or an int, not {axis!r}")
                    levels = [kinds.member(parent, value) for value in values]
                place = (
                    kinds.index_of
                    if isinstance(parent, Choice)
                    else lambda p, v: numbers_of(p, v)[0]
                )
                levels = [place(parent, value) for value in levels]
                yield Condition(columns, self.first[axis], width_of(parent), np.array(levels))

    def is_polynomial(self, rule: Constraint) -> bool:
        """Whether it is not linear in the columns. Refuses one that cannot be applied."""
        found = any(TIMES in key for key in rule.coefficients)
        for axis in sorted(rule.axes):
            parameter = self.axes[axis]
            options = parameter.options if isinstance(parameter, Choice) else ()
            if parameter.when:
                raise UserError(f"constraint {rule.text!r}: {axis!r} does not always exist")
            numeric = all(is_finite(option) or isinstance(option, bool) for option in options)
            if not numeric or not np.isnan(stand_in(parameter)):
                raise UserError(
                    f"constraint {rule.text!r}: {axis!r} is not a number, or not always finite"
                )
            found |= width_of(parameter) == 1 and len(options) > 2
        if found and rule.relation == "==":
            raise UserError(f"constraint {rule.text!r}: == takes no product and no ordered option")
        return found

    def _polynomial(self, rule: Constraint) -> Polynomial:
        def factor(axis: str) -> Factor:
            parameter, first = self.axes[axis], self.first[axis]
            options = option_numbers(parameter) if isinstance(parameter, Choice) else None
            return Factor(slice(first, first + width_of(parameter)), options)

        terms = tuple(
            (c, tuple(map(factor, key.split(TIMES)))) for key, c in rule.coefficients.items()
        )
        margin = 1e-12 * abs(rule.bound) + 1e-300 if rule.relation == "<" else 0.0
        return Polynomial(terms, rule.bound + (leeway(rule, self.axes) or -margin))

    def _row(self, rule: Constraint) -> np.ndarray:
        """The constraint's lower and upper bound, then its coefficient for each column."""
        row, bound = np.zeros(self._starts[-1]), rule.bound
        for axis, factor in rule.coefficients.items():
            parameter, first = self.axes[axis], self.first[axis]
            if not isinstance(parameter, Choice):
                row[first] = factor
            elif width_of(parameter) > 1:
                row[first : first + width_of(parameter)] = factor * option_numbers(parameter)
            else:
                numbers = option_numbers(parameter)
                row[first] = factor * (numbers[-1] - numbers[0])
                bound -= factor * numbers[0]
        slack = leeway(rule, self.axes)
        if rule.relation == "<" and not slack:
            counted = all(isinstance(self.axes[axis], Int | Choice) for axis in rule.coefficients)
            ends = (
                f * e for a, f in rule.coefficients.items() for e in column_of(self.axes[a])[:2]
            )
            gap = 1e-9 * max(map(abs, ends), default=0) or 1e-300
            bound = math.ceil(bound) - 1 if counted and not (row % 1).any() else bound - gap
        return np.r_[bound - slack if rule.relation == "==" else -np.inf, bound + slack, row]
