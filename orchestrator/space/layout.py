"""Lays parameters out as columns, and turns their conditions and constraints into a domain."""

import math
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from orchestrator.errors import UserError
from orchestrator.inputs.names import unknown
from orchestrator.inputs.values import is_finite
from orchestrator.space.checking import about
from orchestrator.space.columns import column_of, numbers_of, option_numbers, stand_in, width_of
from orchestrator.space.constraints import Constraint, Relation
from orchestrator.space.domain import Condition, Domain, Factor, Polynomial
from orchestrator.space.magnitudes import leeway
from orchestrator.space.parameters import (
    MAX_PARAMETERS,
    Choice,
    Int,
    Parameter,
    count,
    index_of,
    member,
)
from orchestrator.space.room import tighten

_MAX_COLUMNS = 2 * MAX_PARAMETERS
_TINY = 1e-300


class Layout:
    """Knows which columns each axis has."""

    def __init__(
        self,
        parameters: dict[str, Parameter],
        entries: dict[str, list[str]],
        axes: dict[str, Parameter],
    ) -> None:
        self.parameters = parameters
        self.entries = entries
        self.axes = axes
        self.columns: dict[str, slice] = {}
        self.dim = 0
        for axis, parameter in axes.items():
            self.columns[axis] = slice(self.dim, self.dim + width_of(parameter))
            self.dim = self.columns[axis].stop
        if self.dim > _MAX_COLUMNS:
            raise UserError(f"the space has over {_MAX_COLUMNS:,} parameters and options")

    def domain(self, rules: list[Constraint]) -> Domain:
        starts = np.array([*(columns.start for columns in self.columns.values()), self.dim])
        widths = np.diff(starts)
        by_axis = np.array(list(map(column_of, self.axes.values())), dtype=float)
        low, high, step, log = np.repeat(by_axis, widths, axis=0).T.copy()

        polynomials = [self._polynomial(rule) for rule in rules if self.is_polynomial(rule)]
        linear = [rule for rule in rules if not self.is_polynomial(rule)]
        A = np.zeros((len(linear), self.dim))
        lower, upper = np.zeros((2, len(linear)))
        for index, rule in enumerate(linear):
            A[index], bound = self._row(rule)
            lower[index], upper[index] = self._allowed_sums(rule, A[index], bound)

        domain = Domain(
            low=low,
            high=high,
            step=step,
            log=log > 0,
            starts=starts,
            conditions=tuple(self._conditions()),
            A=A,
            lower=lower,
            upper=upper,
            resting=np.repeat(np.where(widths > 1, 0.0, 0.5), widths),
            special=np.repeat(list(map(stand_in, self.axes.values())), widths),
            polynomials=tuple(polynomials),
        )
        return tighten(domain)

    # Conditions

    def _conditions(self) -> Iterator[Condition]:
        parents = {name: list(child.when or ()) for name, child in self.parameters.items()}
        try:
            parents_first = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            raise UserError(f"`when` goes in a circle: {' -> '.join(error.args[1])}") from None
        for name in parents_first:
            if name not in self.parameters:  # its child will refuse it
                continue
            for parent, values in (self.parameters[name].when or {}).items():
                with about(name):
                    condition = self._condition(name, parent, values)
                yield condition

    def _condition(self, child: str, parent: str, values: list[Any]) -> Condition:
        if parent not in self.axes:
            raise unknown("parameter in `when`", parent, self.axes)
        parameter = self.axes[parent]
        if not count(parameter) or parent not in self.parameters or not values:
            raise UserError(f"`when` needs values of a choice or an int, not {parent!r}")
        members = [member(parameter, value) for value in values]
        numbers: list[float]
        if isinstance(parameter, Choice):
            numbers = [index_of(parameter, value) for value in members]
        else:
            numbers = [numbers_of(parameter, value)[0] for value in members]
        entries = self.entries[child]
        return Condition(
            columns=np.arange(self.columns[entries[0]].start, self.columns[entries[-1]].stop),
            parent=self.columns[parent].start,
            width=width_of(parameter),
            values=np.array(numbers),
        )

    # Constraints

    def check(self, rule: Constraint) -> None:
        """Refuses a constraint that cannot be applied to these parameters."""
        for axis in sorted(rule.axes):
            if self.axes[axis].when:
                raise UserError(f"constraint {rule.text!r}: {axis!r} does not always exist")
            if not _is_always_a_number(self.axes[axis]):
                raise UserError(
                    f"constraint {rule.text!r}: {axis!r} is not a number, or not always finite"
                )
        if rule.relation is Relation.EQUAL and self.is_polynomial(rule):
            raise UserError(f"constraint {rule.text!r}: == takes no product and no ordered option")

    def is_polynomial(self, rule: Constraint) -> bool:
        """Whether the constraint is not linear in the columns."""
        return rule.has_products or any(_is_looked_up(self.axes[axis]) for axis in rule.axes)

    def _polynomial(self, rule: Constraint) -> Polynomial:
        terms = tuple(
            (coefficient, tuple(map(self._factor, factors)))
            for factors, coefficient in rule.coefficients.items()
        )
        bound = rule.bound
        if slack := leeway(rule, self.axes):
            bound += slack
        elif rule.relation is Relation.BELOW:
            bound -= 1e-12 * abs(bound) + _TINY
        return Polynomial(terms, bound)

    def _factor(self, axis: str) -> Factor:
        parameter = self.axes[axis]
        options = option_numbers(parameter) if isinstance(parameter, Choice) else None
        return Factor(self.columns[axis], options)

    def _row(self, rule: Constraint) -> tuple[np.ndarray, float]:
        """A linear constraint's coefficient for each column, and the bound on their sum."""
        row = np.zeros(self.dim)
        bound = rule.bound
        for (axis,), coefficient in rule.coefficients.items():
            parameter = self.axes[axis]
            columns = self.columns[axis]
            if not isinstance(parameter, Choice):
                row[columns] = coefficient
            elif width_of(parameter) > 1:
                row[columns] = coefficient * option_numbers(parameter)
            else:  # the column is 0 for the first option and 1 for the second
                numbers = option_numbers(parameter)
                row[columns] = coefficient * (numbers[-1] - numbers[0])
                bound -= coefficient * numbers[0]
        return row, bound

    def _allowed_sums(self, rule: Constraint, row: np.ndarray, bound: float) -> tuple[float, float]:
        """The least and the greatest sum that meet a linear constraint."""
        slack = leeway(rule, self.axes)
        if rule.relation is Relation.EQUAL:
            return bound - slack, bound + slack
        if rule.relation is Relation.BELOW and not slack:
            bound = self._just_below(rule, row, bound)
        return -np.inf, bound + slack

    def _just_below(self, rule: Constraint, row: np.ndarray, bound: float) -> float:
        """The bound with which `<=` does the work of `<`."""
        has_whole_columns = all(isinstance(self.axes[axis], Int | Choice) for axis in rule.axes)
        if has_whole_columns and not (row % 1).any():
            return math.ceil(bound) - 1
        largest_term = 0.0
        for (axis,), coefficient in rule.coefficients.items():
            column = column_of(self.axes[axis])
            size = max(abs(column.low), abs(column.high))
            largest_term = max(largest_term, abs(coefficient) * size)
        return bound - (1e-9 * largest_term or _TINY)


def _is_always_a_number(parameter: Parameter) -> bool:
    if isinstance(parameter, Choice):
        return all(is_finite(option) or isinstance(option, bool) for option in parameter.options)
    return math.isnan(stand_in(parameter))


def _is_looked_up(parameter: Parameter) -> bool:
    """Whether its one column holds a place among options, which need not be evenly spaced."""
    return isinstance(parameter, Choice) and parameter.ordered and len(parameter.options) > 2
