"""A study's named parameters, and their translation to and from the unit cube."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import compress, islice
from typing import Any

import numpy as np

from orchestrator.errors import UserError
from orchestrator.inputs.names import unknown
from orchestrator.space.candidates import candidates
from orchestrator.space.checking import about, checked
from orchestrator.space.columns import nearest_numbers, numbers_of, value_of, width_of
from orchestrator.space.constraints import Constraint, Names, parse
from orchestrator.space.feasible import project
from orchestrator.space.layout import Layout
from orchestrator.space.magnitudes import is_large, is_whole, origin_of
from orchestrator.space.options import boxed
from orchestrator.space.parameters import (
    MAX_PARAMETERS,
    NO_DEFAULT,
    Choice,
    Parameter,
    member,
    misfit,
    plain,
)
from orchestrator.space.regions import likely_regions
from orchestrator.space.spec import from_spec, to_spec

Params = dict[str, Any]  # values by name or, in a variable called `flat`, by axis
_ATTEMPTS = 60  # at a point with the defaults that meets a constraint on large numbers


class Space:
    """An axis is a scalar parameter or one entry of a vector, named like `w[3]`."""

    def __init__(self, parameters: Mapping[str, Any], constraints: Sequence[str] = ()) -> None:
        if not isinstance(parameters, Mapping) or not parameters:
            raise UserError("the space must map at least one name to a parameter")
        self.parameters: dict[str, Parameter] = {}
        self.entries: dict[str, list[str]] = {}  # each parameter's axes
        self.axes: dict[str, Parameter] = {}
        for name, parameter in parameters.items():
            self._add(name, parameter)
        self.names = list(self.axes)
        self.defaults = self._given_defaults()  # by axis

        layout = Layout(self.parameters, self.entries, self.axes)
        self.columns = layout.columns  # of each axis
        rules = parse(constraints, self._usable_names())
        for rule in rules:
            layout.check(rule)
        self.rules = sorted(rules, key=layout.is_polynomial)  # in the order of `Domain.violations`
        self.constraints = [constraints] if isinstance(constraints, str) else list(constraints)

        # A branch that is switched on starts at its defaults or, without any, in the middle.
        domain = layout.domain(self.rules)
        resting = domain.points(self.values_of([self.defaults]))[0]
        self.domain = replace(domain, resting=resting)

    def _add(self, name: str, given: Any) -> None:
        if not isinstance(name, str) or not name:
            raise UserError(f"a parameter's name must be text, not {name!r}: put it in quotes")
        with about(name):
            parameter = checked(given if isinstance(given, Parameter) else from_spec(given))
            axes = [name]
            if parameter.size:
                axes = [f"{name}[{index}]" for index in range(parameter.size)]
            if clash := self.axes.keys() & {name, *axes}:
                raise UserError(f"the name {min(clash)!r} is used twice")
        if len(self.axes) + len(axes) > MAX_PARAMETERS:
            raise UserError(f"the space has over {MAX_PARAMETERS:,} parameters, which is the limit")
        self.parameters[name] = parameter
        self.entries[name] = axes
        self.axes.update(dict.fromkeys(axes, parameter))

    def _given_defaults(self) -> Params:
        by_name = {
            name: parameter.default
            for name, parameter in self.parameters.items()
            if parameter.default is not NO_DEFAULT
        }
        return self.flatten(by_name)

    def _usable_names(self) -> Names:
        """A constraint may name an axis, or a whole vector."""
        everything = self.axes | self.parameters
        return Names(
            entries={axis: [axis] for axis in self.axes} | self.entries,
            with_units=[name for name, parameter in everything.items() if parameter.unit],
            origins={
                axis: origin_of(parameter)
                for axis, parameter in self.axes.items()
                if is_large(parameter) or origin_of(parameter)
            },
        )

    def spec(self) -> dict[str, Any]:
        """The parameters as JSON. This is the space's identity, so it leaves out the beliefs."""
        return {name: to_spec(parameter) for name, parameter in self.parameters.items()}

    @property
    def beliefs(self) -> dict[str, Any]:
        """The `likely` of each parameter that has one, as JSON."""
        return {
            name: plain(parameter.likely)
            for name, parameter in self.parameters.items()
            if parameter.likely is not NO_DEFAULT
        }

    @cached_property
    def likely(self) -> dict[int, np.ndarray]:
        """Where the beliefs lie in the cube, by the index of each axis that has one.

        An axis of one column has a (k, 2) array of separate intervals [low, high], in rising order.
        They cover the whole cell of a discrete value, while one value of a continuum has no width.
        A one-hot axis has a boolean for each of its columns.
        """
        return likely_regions(self.axes.values(), self.domain)

    @property
    def centre(self) -> np.ndarray:
        """The middle of the cube."""
        return np.full(self.domain.dim, 0.5)

    # Values by name, and by axis

    def flatten(self, params: Mapping[str, Any]) -> Params:
        """The values by axis."""
        flat: Params = {}
        for name, value in params.items():
            size = self.parameters[name].size if name in self.parameters else None
            if not size:
                flat[name] = value
                continue
            entries = plain(value)
            if not isinstance(entries, list) or len(entries) != size:
                raise UserError(f"parameter {name!r}: expected {size} values")
            flat.update(zip(self.entries[name], entries, strict=True))
        return flat

    def nest(self, flat: Params) -> Params:
        """The inverse of `flatten`. It leaves out a vector whose first or last entry is missing."""
        params = {}
        for name, axes in self.entries.items():
            if axes[0] not in flat or axes[-1] not in flat:
                continue
            is_vector = self.parameters[name].size is not None
            params[name] = [flat[axis] for axis in axes] if is_vector else flat[name]
        return params

    def stored(self, params: Mapping[str, Any]) -> Params:
        """The parameters with each tuple, list or dict that is an option in its box, for JSON."""
        stored = dict(params)
        for name, value in params.items():
            is_scalar = name in self.parameters and not self.parameters[name].size
            if is_scalar and isinstance(value, tuple | list | dict):
                stored[name] = boxed(value)
        return stored

    # To the cube, and back

    def values_of(self, flats: Sequence[Params]) -> np.ndarray:
        """(m, D): the columns for valid values by axis, with NaN where one is missing."""
        columns: list[Any] = []
        for axis, parameter in self.axes.items():
            columns += _columns_of_axis(axis, parameter, flats)
        return np.array(columns, dtype=float).T.copy()

    def encode(self, params: Mapping[str, Any]) -> np.ndarray:
        """The point of valid parameters."""
        return self.encode_flat([self.flatten(params)])[0]

    def encode_flat(self, flats: Sequence[Params]) -> np.ndarray:
        """(m, D): the points of valid values by axis."""
        values = self.values_of(flats)
        if self.domain.conditions:  # a trial from before a `when` has values that it switches off
            values[self._inactive(values)] = np.nan
        return self.domain.points(values)

    def _inactive(self, values: np.ndarray) -> np.ndarray:
        """(m, D): which columns a `when` switches off."""
        return np.isnan(self.domain.deactivate(np.nan_to_num(values)))

    def locate(self, strays: Sequence[Params]) -> np.ndarray:
        """Points for values by axis that do not fit: some may be missing, or out of range."""
        rows = []
        for flat in strays:
            row = []
            for axis, parameter in self.axes.items():
                row += nearest_numbers(parameter, flat.get(axis, NO_DEFAULT))
            rows.append(row)
        return self.domain.beyond(np.array(rows, dtype=float))

    def decode(self, point: np.ndarray, exact: Params | None = None) -> Params:
        """The parameters nearest to the point. `exact` replaces the values of active axes."""
        values = self.domain.values(point[None])[0].tolist()
        flat = {}
        for axis, parameter in self.axes.items():
            numbers = values[self.columns[axis]]
            if math.isnan(numbers[0]):
                continue
            if exact and axis in exact:
                flat[axis] = exact[axis]
            else:
                flat[axis] = value_of(parameter, numbers)
        return self.nest(flat)

    # Judging given values

    def validate(self, params: Mapping[str, Any]) -> Params:
        """The parameters in their own types, or an error that says why they are not in the space.

        A value for a parameter whose `when` does not hold is left out.
        """
        flat = self._members(params)
        inactive = self._inactive(self.values_of([flat]))[0]
        for axis, columns in self.columns.items():
            if inactive[columns.start]:
                flat.pop(axis, None)
            elif axis not in flat:
                raise UserError(f"parameter {axis!r} has no value")
        if broken := self.broken(flat):
            raise UserError(f"the values break the constraint {broken[0].text!r}")
        return self.nest(flat)

    def _members(self, params: Mapping[str, Any]) -> Params:
        """The values by axis and in their own types, or an error if an axis cannot take one."""
        if not isinstance(params, Mapping):
            raise UserError(f"params must map names to values, but is {params!r}")
        flat = self.flatten(params)
        for axis, value in flat.items():
            if axis not in self.axes:
                raise unknown("parameter", axis, self.axes)
            with about(axis):
                flat[axis] = member(self.axes[axis], value)
        return flat

    def misfits(self, flat: Params) -> list[str]:
        """Why values by axis, of which some may be missing, could not be suggested."""
        reasons = []
        for axis, value in flat.items():
            if axis not in self.axes:
                continue
            if reason := misfit(self.axes[axis], value):
                reasons.append(f"{axis}: {reason}")
        if reasons:
            return reasons
        return [f"it breaks {rule.text!r}" for rule in self.broken(flat)]

    def broken(self, flat: Params) -> list[Constraint]:
        """The constraints that valid values by axis break. A missing one is at its default."""
        if not self.rules:
            return []
        values = self.values_of([flat])
        resting = self.domain.values(self.domain.resting[None])
        violations = self.domain.violations(np.where(np.isnan(values), resting, values))[0]
        for index, rule in enumerate(self.rules):
            if rule.exact and self._has_whole_numbers(rule, flat):
                violations[index] = not self._holds_exactly(rule, flat)
        return list(compress(self.rules, violations))

    def _has_whole_numbers(self, rule: Constraint, flat: Params) -> bool:
        return all(axis in flat and is_whole(self.axes[axis]) for axis in rule.axes)

    def _holds_exactly(self, rule: Constraint, flat: Params) -> bool:
        offsets = {axis: Fraction(flat[axis] - origin_of(self.axes[axis])) for axis in rule.axes}
        return rule.holds_exactly(offsets)

    # Finding valid parameters

    def points_near(self, point: np.ndarray, rng: np.random.Generator) -> Iterator[Params]:
        """Valid parameters: the nearest to the point, some further away, and at last all."""
        has_large_numbers = any(rule.exact for rule in self.rules)
        for candidate in candidates(self.domain, point, rng):
            params = self.decode(candidate)
            if has_large_numbers and self.broken(self.flatten(params)):
                continue
            yield params

    def with_defaults(self, point: np.ndarray) -> Params:
        """The defaults where they are given, and the point's values elsewhere."""
        start = self._pinned(point, self.defaults)
        params = self.decode(start, self.defaults)
        if not any(rule.exact for rule in self.broken(self.flatten(params))):
            return params

        # Rounding has hidden that a constraint on large numbers is broken, so look nearby.
        for near in islice(self.points_near(start, np.random.default_rng(0)), _ATTEMPTS):
            pinned = self._pinned(self.encode(near), self.defaults)
            params = self.decode(pinned, self.defaults)
            if not self.broken(self.flatten(params)):
                return params
        what = "no point with the defaults" if self.defaults else "no point"
        raise UserError(f"{what} satisfies the constraints: {'; '.join(self.constraints)}")

    def completed(self, given: Mapping[str, Any], others: Params) -> Params:
        """Valid parameters that have the given values, and are otherwise near `others`, by axis."""
        others = {axis: value for axis, value in others.items() if axis in self.axes}
        wanted = self._with_parents(self._members(given), others)
        start = self.locate([others])[0].clip(0, 1)
        point = self._pinned(start, wanted, what="the values")

        # A trip through the cube would round the other values, so first try to keep them exactly.
        fitting = {
            axis: value for axis, value in others.items() if not misfit(self.axes[axis], value)
        }
        for exact in (fitting | wanted, wanted):
            try:
                params = self.validate(self.decode(point, exact))
            except UserError:
                continue
            if wanted.keys() <= self.flatten(params).keys():
                return params
        raise UserError(f"`when` does not let these exist together: {dict(given)!r:.200}")

    def _with_parents(self, flat: Params, preferred: Params) -> Params:
        """Adds values of parents under which these axes exist, if possible the preferred ones."""
        flat = dict(flat)
        waiting = deque(flat)
        while waiting:
            child = self.axes[waiting.popleft()]
            for parent, values in (child.when or {}).items():
                if parent in flat:
                    continue
                value = preferred.get(parent, NO_DEFAULT)
                flat[parent] = value if value in values else values[0]
                waiting.append(parent)
        return flat

    def _pinned(self, point: np.ndarray, flat: Params, *, what: str = "the defaults") -> np.ndarray:
        """The nearest feasible point that has those values. An error calls them `what`."""
        domain = self.domain
        given = self.values_of([flat])[0]
        is_free = np.isnan(given)
        keeps_range = is_free | (given == domain.special)  # no constraint moves a special value
        narrowed = replace(
            domain,
            low=np.where(keeps_range, domain.low, given),
            high=np.where(keeps_range, domain.high, given),
        )
        start = np.where(is_free, point, domain.points(given))
        moved = project(narrowed, start)
        if moved is None:
            raise UserError(f"{what} break the constraints: {'; '.join(self.constraints)}")
        return np.where(is_free, moved, start)


def _columns_of_axis(axis: str, parameter: Parameter, flats: Sequence[Params]) -> list[list[float]]:
    """One list for each of the axis's columns, with a number from each of the flats."""
    needs_translation = (
        isinstance(parameter, Choice) or parameter.special is not NO_DEFAULT or origin_of(parameter)
    )
    if not needs_translation:  # the usual case, and far quicker
        return [[flat.get(axis, np.nan) for flat in flats]]
    width = width_of(parameter)
    absent = [np.nan] * width
    rows = [numbers_of(parameter, flat[axis]) if axis in flat else absent for flat in flats]
    return [[row[place] for row in rows] for place in range(width)]
