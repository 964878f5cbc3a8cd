"""A study's named parameters, and their translation to and from the unit cube."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import compress, islice
from typing import Any

import numpy as np

from orchestrator.errors import UserError, unknown
from orchestrator.space import magnitudes
from orchestrator.space import parameters as kinds
from orchestrator.space.columns import (
    misfit,
    nearest_numbers,
    numbers_of,
    value_of,
    width_of,
)
from orchestrator.space.constraints import Constraint, parse
from orchestrator.space.feasible import candidates, project
from orchestrator.space.grid import Grid, about
from orchestrator.space.options import boxed
from orchestrator.space.parameters import MAX_PARAMETERS, NO_DEFAULT, Choice, Parameter
from orchestrator.space.spec import from_spec, to_spec

Params = dict[str, Any]
_PROBES, _ROOM = 60, 5  # from so many random points, so many distinct feasible ones must be found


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
        grid = Grid(self.parameters, self.entries, self.axes)
        self._first = grid.first
        self.rules = sorted(self._parse(constraints), key=grid.is_polynomial)  # the domain's order
        self.constraints = [constraints] if isinstance(constraints, str) else list(constraints)
        self.defaults = {
            axis: value
            for name, p in self.parameters.items()
            if p.default is not NO_DEFAULT
            for axis, value in self.flatten({name: p.default}).items()
        }
        domain = grid.domain(self.rules)
        # So a branch that is switched on starts at its defaults or, without any, in the middle.
        self.domain = replace(domain, resting=domain.points(self._values(self.defaults))[0])

    def _add(self, name: str, given: Any) -> None:
        if not isinstance(name, str) or not name:
            raise UserError(f"a parameter's name must be text, not {name!r}: put it in quotes")
        with about(name):
            parameter = kinds.checked(given if isinstance(given, Parameter) else from_spec(given))
            axes = [f"{name}[{i}]" for i in range(parameter.size)] if parameter.size else [name]
            if clash := self.axes.keys() & {name, *axes}:
                raise UserError(f"the name {min(clash)!r} is used twice")
        if len(self.axes) + len(axes) > MAX_PARAMETERS:
            raise UserError(f"the space has over {MAX_PARAMETERS:,} parameters, which is the limit")
        self.parameters[name], self.entries[name] = parameter, axes
        self.axes.update(dict.fromkeys(axes, parameter))

    def _parse(self, constraints: Sequence[str]) -> list[Constraint]:
        entries = {name: [name] for name in self.names} | self.entries
        measured = [name for name, p in (self.axes | self.parameters).items() if p.unit]
        origins = {
            axis: magnitudes.origin_of(parameter)
            for axis, parameter in self.axes.items()
            if magnitudes.is_large(parameter) or magnitudes.origin_of(parameter)
        }
        return parse(constraints, entries, measured, origins)

    def check_feasible(self) -> None:
        """Refuses constraints that nothing satisfies, or that the defaults break."""
        for name, parameter in self.parameters.items():
            with about(name):
                magnitudes.check_step(parameter)
                for parent, values in (parameter.when or {}).items():
                    self._check_condition(parent, values)
        for rule in self.rules:
            if magnitudes.is_blurred(rule, self.axes):
                self._check_room(rule)
        centre = np.full(self.domain.dim, 0.5)
        if project(self.domain, centre) is None:
            raise UserError(f"no point satisfies the constraints: {'; '.join(self.constraints)}")
        self.with_defaults(centre)

    def _check_condition(self, parent: str, values: list[Any]) -> None:
        """Refuses a value of a wide range that the search cannot land on."""
        parameter, column = self.axes[parent], self._first[parent]
        if not magnitudes.is_wide(parameter):
            return
        domain = self.domain.unconditional
        for given in values:
            value = kinds.member(parameter, given)
            if kinds.is_special(parameter, value):
                continue
            numbers = self._values({parent: value})
            found = domain.values(domain.points(numbers))[0, column]
            is_small = abs(found) / domain.step[column] <= magnitudes.EXACT_STEPS
            if not is_small or found != numbers[0, column]:
                raise UserError(
                    f"`when` cannot tell {given!r} from its neighbours, because the range of "
                    f"{parent!r} is too wide. Make it a `special` value, or narrow the range"
                )

    def _check_room(self, rule: Constraint) -> None:
        """Refuses a constraint on wide ranges if the search can land on few of its values."""
        found = set()
        for start in np.random.default_rng(0).random((_PROBES, self.domain.dim)):
            point = project(self.domain, start)
            if point is None:
                continue
            flat = self.flatten(self.decode(point))
            if not self.broken(flat):
                found.add(tuple(flat[axis] for axis in sorted(rule.axes)))
            if len(found) == _ROOM:
                return
        raise UserError(
            f"constraint {rule.text!r} leaves too little of such wide ranges for the search to "
            "find. Narrow the ranges to the values that it allows"
        )

    def spec(self) -> dict[str, Any]:
        return {name: to_spec(parameter) for name, parameter in self.parameters.items()}

    def flatten(self, params: Mapping[str, Any]) -> Params:
        """The values by axis."""
        flat: Params = {}
        for name, value in params.items():
            if name in self.parameters and (size := self.parameters[name].size):
                if not isinstance(value := kinds.plain(value), list) or len(value) != size:
                    raise UserError(f"parameter {name!r}: expected {size} values")
                flat.update(zip(self.entries[name], value, strict=True))
            else:
                flat[name] = value
        return flat

    def nest(self, flat: Params) -> Params:
        return {
            name: [flat[axis] for axis in axes] if self.parameters[name].size else flat[name]
            for name, axes in self.entries.items()
            if axes[0] in flat and axes[-1] in flat
        }

    def _values(self, *flats: Params) -> np.ndarray:
        columns: list[Any] = []
        for axis, p in self.axes.items():
            if isinstance(p, Choice) or p.special is not NO_DEFAULT or magnitudes.origin_of(p):
                absent = [np.nan] * width_of(p)
                rows = [numbers_of(p, flat[axis]) if axis in flat else absent for flat in flats]
                columns += [[row[place] for row in rows] for place in range(len(absent))]
            else:
                columns.append([flat.get(axis, np.nan) for flat in flats])
        return np.array(columns, dtype=float).T.copy()

    def encode(self, params: Mapping[str, Any]) -> np.ndarray:
        """The point of valid parameters."""
        return self.encode_flat([self.flatten(params)])[0]

    def encode_flat(self, flats: Sequence[Params]) -> np.ndarray:
        values = self._values(*flats)
        if self.domain.conditions:  # a trial from before a `when` has values that it switches off
            values[np.isnan(self.domain.deactivate(np.nan_to_num(values)))] = np.nan
        return self.domain.points(values)

    def locate(self, strays: Sequence[Params]) -> np.ndarray:
        """Points for values by axis that do not fit: some may be missing, or out of range."""
        rows = [
            [n for a, p in self.axes.items() for n in nearest_numbers(p, flat, a)]
            for flat in strays
        ]
        return self.domain.beyond(np.array(rows, dtype=float))

    def misfits(self, flat: Params) -> list[str]:
        """Why values by axis, of which some may be missing, could not be suggested."""
        found = [
            f"{a}: {why}" for a in flat if a in self.axes and (why := misfit(self.axes[a], flat[a]))
        ]
        return found or [f"it breaks {rule.text!r}" for rule in self.broken(flat)]

    def broken(self, flat: Params) -> list[Constraint]:
        """The constraints that valid values by axis break. A missing one is at its default."""
        if not self.rules:
            return []
        values, resting = self._values(flat), self.domain.values(self.domain.resting[None])
        violations = self.domain.violations(np.where(np.isnan(values), resting, values))[0]
        for index, rule in enumerate(self.rules):
            if rule.exact and self._has_whole_numbers(rule, flat):
                origins = {axis: magnitudes.origin_of(self.axes[axis]) for axis in rule.axes}
                numbers = {axis: Fraction(flat[axis] - origins[axis]) for axis in rule.axes}
                violations[index] = not rule.holds_exactly(numbers)
        return list(compress(self.rules, violations))

    def _has_whole_numbers(self, rule: Constraint, flat: Params) -> bool:
        return all(axis in flat and magnitudes.is_whole(self.axes[axis]) for axis in rule.axes)

    def points_near(self, point: np.ndarray, rng: np.random.Generator) -> Iterator[Params]:
        """Valid parameters: the nearest to the point, some further away, and at last all."""
        has_large_numbers = any(rule.exact for rule in self.rules)
        for params in map(self.decode, candidates(self.domain, point, rng)):
            if not (has_large_numbers and self.broken(self.flatten(params))):
                yield params

    def completed(self, given: Mapping[str, Any], others: Params) -> Params:
        """Valid parameters that have the given values, and are otherwise near those by axis."""
        wanted = self._checked(given)
        others = {a: v for a, v in others.items() if a in self.axes}
        for axis in (waiting := list(wanted)):  # a parent takes a value under which they exist
            for parent, values in (self.axes[axis].when or {}).items():
                if parent not in wanted:
                    kept = others.get(parent, NO_DEFAULT)
                    wanted[parent] = kept if kept in values else values[0]
                    waiting.append(parent)
        start = self.locate([others])[0].clip(0, 1)
        point = self._pinned(start, wanted, "the values")
        fitting = {a: v for a, v in others.items() if not misfit(self.axes[a], v)}
        for exact in (fitting | wanted, wanted):  # a trip through the cube would round the former
            with suppress(UserError):
                if (
                    wanted.keys()
                    <= self.flatten(params := self.validate(self.decode(point, exact))).keys()
                ):
                    return params
        raise UserError(f"`when` does not let these exist together: {dict(given)!r:.200}")

    def decode(self, point: np.ndarray, exact: Params | None = None) -> Params:
        """The parameters nearest to the point. `exact` replaces the values of active axes."""
        values, flat = self.domain.values(point[None])[0].tolist(), {}
        for axis, parameter in self.axes.items():
            first = self._first[axis]
            if math.isnan(values[first]):
                continue
            if not isinstance(parameter, Choice):
                value = value_of(parameter, values[first])
            elif width_of(parameter) > 1:
                value = parameter.options[values.index(1.0, first) - first]
            else:
                value = parameter.options[int(values[first])]
            flat[axis] = (exact or {}).get(axis, value)
        return self.nest(flat)

    def with_defaults(self, point: np.ndarray) -> Params:
        """The defaults where they are given, and the point's values elsewhere."""
        start = self._pinned(point, self.defaults)
        params = self.decode(start, self.defaults)
        if not any(rule.exact for rule in self.broken(self.flatten(params))):
            return params
        for near in islice(self.points_near(start, np.random.default_rng(0)), _PROBES):
            params = self.decode(self._pinned(self.encode(near), self.defaults), self.defaults)
            if not self.broken(self.flatten(params)):
                return params
        what = "no point with the defaults" if self.defaults else "no point"
        raise UserError(f"{what} satisfies the constraints: {'; '.join(self.constraints)}")

    def _pinned(self, point: np.ndarray, flat: Params, what: str = "the defaults") -> np.ndarray:
        """The nearest feasible point that has those values."""
        domain, given = self.domain, self._values(flat)[0]
        free = np.isnan(given)
        kept = free | (given == domain.special)  # no constraint moves such a column
        low, high = np.where(kept, domain.low, given), np.where(kept, domain.high, given)
        start = np.where(free, point, domain.points(given))
        moved = project(replace(domain, low=low, high=high), start)
        if moved is None:
            raise UserError(f"{what} break the constraints: {'; '.join(self.constraints)}")
        return np.where(free, moved, start)

    def _checked(self, params: Mapping[str, Any]) -> Params:
        """By axis, and in their own types."""
        if not isinstance(params, Mapping):
            raise UserError(f"params must map names to values, but is {params!r}")
        flat = self.flatten(params)
        for axis, value in flat.items():
            if axis not in self.axes:
                raise unknown("parameter", axis, self.axes)
            with about(axis):
                flat[axis] = kinds.member(self.axes[axis], value)
        return flat

    def stored(self, params: Mapping[str, Any]) -> Params:
        """With tuples and the like as options are held, which JSON keeps."""
        scalar = {name for name, own in self.parameters.items() if not own.size}
        return {
            k: boxed(v) if k in scalar and isinstance(v, tuple | list | dict) else v
            for k, v in params.items()
        }

    def validate(self, params: Mapping[str, Any]) -> Params:
        """The parameters in their own types, or an error that says why they are not in the space.

        A value for a parameter whose `when` does not hold is left out.
        """
        flat = self._checked(params)
        values = self._values(flat)
        active = ~np.isnan(self.domain.deactivate(np.nan_to_num(values))[0])
        for axis, first in self._first.items():
            if not active[first]:
                flat.pop(axis, None)
            elif axis not in flat:
                raise UserError(f"parameter {axis!r} has no value")
        for rule in self.broken(flat):
            raise UserError(f"the values break the constraint {rule.text!r}")
        return self.nest(flat)
