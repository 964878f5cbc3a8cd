"""Refuses a space in which the search could not work, before any trial is run."""

from typing import Any

import numpy as np

from orchestrator.errors import UserError
from orchestrator.space import magnitudes
from orchestrator.space.checking import about
from orchestrator.space.constraints import Constraint
from orchestrator.space.feasible import project
from orchestrator.space.parameters import is_special, member
from orchestrator.space.space import Space

_PROBES = 60  # random points from which feasible ones are sought
_ENOUGH = 5  # distinct feasible points show that a constraint leaves room


def check_searchable(space: Space) -> None:
    """Refuses what floats cannot resolve, and constraints that the defaults or all points break."""
    for name, parameter in space.parameters.items():
        with about(name):
            magnitudes.check_step(parameter)
            for parent, values in (parameter.when or {}).items():
                _check_condition(space, parent, values)
    for rule in space.rules:
        if magnitudes.is_blurred(rule, space.axes):
            _check_room(space, rule)
    if project(space.domain, space.centre) is None:
        raise UserError(f"no point satisfies the constraints: {'; '.join(space.constraints)}")
    space.with_defaults(space.centre)


def _check_condition(space: Space, parent: str, values: list[Any]) -> None:
    """Refuses a value of a wide range that the search cannot land on."""
    parameter = space.axes[parent]
    if not magnitudes.is_wide(parameter):
        return
    domain = space.domain.unconditional
    column = space.columns[parent].start
    for given in values:
        value = member(parameter, given)
        if is_special(parameter, value):
            continue
        wanted = space.values_of([{parent: value}])
        reached = domain.values(domain.points(wanted))[0, column]
        is_small = abs(reached) / domain.step[column] <= magnitudes.EXACT_STEPS
        if not is_small or reached != wanted[0, column]:
            raise UserError(
                f"`when` cannot tell {given!r} from its neighbours, because the range of "
                f"{parent!r} is too wide. Make it a `special` value, or narrow the range"
            )


def _check_room(space: Space, rule: Constraint) -> None:
    """Refuses a constraint on wide ranges if the search can land on few of its values."""
    found = set()
    for start in np.random.default_rng(0).random((_PROBES, space.domain.dim)):
        point = project(space.domain, start)
        if point is None:
            continue
        flat = space.flatten(space.decode(point))
        if not space.broken(flat):
            found.add(tuple(flat[axis] for axis in sorted(rule.axes)))
        if len(found) == _ENOUGH:
            return
    raise UserError(
        f"constraint {rule.text!r} leaves too little of such wide ranges for the search to "
        "find. Narrow the ranges to the values that it allows"
    )
