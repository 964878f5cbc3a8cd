"""Says in words how one version of a space differs from another."""

from collections.abc import Iterator

from orchestrator.space.beliefs import belief_text
from orchestrator.space.parameters import (
    NO_DEFAULT,
    Choice,
    Parameter,
    as_text,
    count,
    level,
    with_unit,
)
from orchestrator.space.space import Space
from orchestrator.space.spec import kind_of, to_spec


def edits(old: Space, new: Space) -> Iterator[str]:
    """One phrase for each edit, such as `widened x from [0, 1] to [0, 2]`."""
    for name, parameter in new.parameters.items():
        if name in old.parameters:
            yield from _changes(name, old.parameters[name], parameter)
        else:
            yield _addition(name, parameter)
    for name in old.parameters:
        if name not in new.parameters:
            yield f"removed {name}"
    for text in new.constraints:
        if text not in old.constraints:
            yield f"added the constraint {text!r}"
    for text in old.constraints:
        if text not in new.constraints:
            yield f"removed the constraint {text!r}"


def belief_edits(old: Space, new: Space) -> Iterator[str]:
    """One phrase for each belief that is new, edited or gone. These make no new version."""
    before, after = old.beliefs, new.beliefs
    for name, parameter in new.parameters.items():
        if name in after and repr(before.get(name, NO_DEFAULT)) != repr(after[name]):
            yield f"set `likely` of {name} to {belief_text(parameter)}"
        elif name in before and name not in after:
            yield f"removed `likely` of {name}"


def _addition(name: str, parameter: Parameter) -> str:
    if parameter.default is NO_DEFAULT:
        return f"added {name}, with no default, so earlier trials count as at its middle"
    return f"added {name}, which earlier trials had at {as_text(parameter.default)}"


def _changes(name: str, old: Parameter, new: Parameter) -> Iterator[str]:
    """Values are compared by their `repr`, under which 1, 1.0 and True differ."""
    if count(new) == 1 and count(old) != 1:
        yield f"fixed {name} at {as_text(level(new, 0))}"
        return
    before, after = to_spec(old), to_spec(new)
    old_kind, new_kind = kind_of(old), kind_of(new)
    old_values, new_values = before.pop(old_kind), after.pop(new_kind)
    verb = _verb(old, new)
    if old_kind != new_kind:
        yield f"{verb} {name} from {old_kind} {_values(old)} to {new_kind} {_values(new)}"
    elif repr(old_values) != repr(new_values):
        yield f"{verb} {name} from {_values(old)} to {_values(new)}"
    for key in before | after:
        if repr(before.get(key)) != repr(after.get(key)):
            yield f"changed `{key}` of {name} from {before.get(key)!r} to {after.get(key)!r}"


def _verb(old: Parameter, new: Parameter) -> str:
    if isinstance(old, Choice) or isinstance(new, Choice):
        return "changed"
    grew = new.low < old.low or new.high > old.high
    shrank = new.low > old.low or new.high < old.high
    if grew == shrank:
        return "changed"
    return "widened" if grew else "narrowed"


def _values(parameter: Parameter) -> str:
    if isinstance(parameter, Choice):
        return "{" + as_text(parameter.options) + "}"
    low = with_unit(parameter, parameter.low).removesuffix(".0")
    high = with_unit(parameter, parameter.high).removesuffix(".0")
    return f"[{low}, {high}]"
