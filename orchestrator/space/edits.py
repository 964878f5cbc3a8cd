"""Says how one version of a space differs from another."""

from collections.abc import Iterator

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
from orchestrator.space.spec import to_spec


def _values(parameter: Parameter) -> str:
    if isinstance(parameter, Choice):
        return f"{{{as_text(parameter.options)}}}"
    return "[{}, {}]".format(
        *(with_unit(parameter, e).removesuffix(".0") for e in (parameter.low, parameter.high))
    )


def _changes(name: str, old: Parameter, new: Parameter) -> Iterator[str]:
    before, after = to_spec(old), to_spec(new)
    (kind, ends), (new_kind, new_ends) = next(iter(before.items())), next(iter(after.items()))
    if count(new) == 1 and count(old) != 1:
        yield f"fixed {name} at {as_text(level(new, 0))}"
        return
    if kind != new_kind or repr(ends) != repr(new_ends):
        verb = "changed"
        if not (isinstance(old, Choice) or isinstance(new, Choice)):
            grew, shrank = (
                new.low < old.low or new.high > old.high,
                new.low > old.low or new.high < old.high,
            )
            verb = verb if grew == shrank else "widened" if grew else "narrowed"
        kinds = (f"{kind} ", f"{new_kind} ") if kind != new_kind else ("", "")
        yield f"{verb} {name} from {kinds[0]}{_values(old)} to {kinds[1]}{_values(new)}"
    for key in (key for key in before | after if key not in (kind, new_kind)):
        if repr(before.get(key)) != repr(after.get(key)):
            yield f"changed `{key}` of {name} from {before.get(key)!r} to {after.get(key)!r}"


def edits(old: Space, new: Space) -> Iterator[str]:
    for name, parameter in new.parameters.items():
        if name in old.parameters:
            yield from _changes(name, old.parameters[name], parameter)
        elif parameter.default is NO_DEFAULT:
            yield f"added {name}, with no default, so earlier trials count as at its middle"
        else:
            yield f"added {name}, which earlier trials had at {as_text(parameter.default)}"
    yield from (f"removed {name}" for name in old.parameters if name not in new.parameters)
    yield from (f"added the constraint {c!r}" for c in new.constraints if c not in old.constraints)
    yield from (
        f"removed the constraint {c!r}" for c in old.constraints if c not in new.constraints
    )
