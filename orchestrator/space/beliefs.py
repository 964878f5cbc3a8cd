"""Reads `likely`, which says where the user expects a parameter's best value.

A choice's belief is a list of its options. A range's is one part or a list of them, and a part is
either (low, high) or the special value. One belief holds for every entry of a vector.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import ceil, floor
from typing import Any

import numpy as np

from orchestrator.errors import UserError
from orchestrator.inputs.values import is_finite, number
from orchestrator.space import units
from orchestrator.space.parameters import (
    MAX_OPTIONS,
    NO_DEFAULT,
    Choice,
    Float,
    Int,
    Parameter,
    count,
    index_of,
    is_special,
    level,
    member,
    misfit,
    plain,
    same,
    with_unit,
)

_ON_GRID = Fraction(1, 10**6)  # of a step: an end that is so close to a grid's value includes it


def checked_belief(parameter: Parameter) -> Any:
    """The belief in plain types and base units, or an error. The other fields must be checked."""
    if parameter.likely is NO_DEFAULT:
        return NO_DEFAULT
    if parameter.likely is None and misfit(parameter, None):
        return NO_DEFAULT
    try:
        if isinstance(parameter, Choice):
            return _checked_options(parameter)
        parts = [_checked_part(parameter, part) for part in _parts(parameter.likely)]
    except UserError as error:
        raise UserError(f"bad `likely`: {error}") from None
    return parts[0] if len(parts) == 1 else parts


def _checked_options(choice: Choice) -> list[Any]:
    """They come in the order of the choice's own, and each only once."""
    places = {index_of(choice, member(choice, option)) for option in _named_options(choice)}
    return [choice.options[place] for place in sorted(places)]


def _named_options(choice: Choice) -> list[Any]:
    """An option may itself be a tuple or a list, so (64, 64) may be one option or two."""
    given = choice.likely
    if not isinstance(given, list | tuple | set | frozenset | range | np.ndarray):
        return [given]
    entries = list(given) if np.iterable(given) else [plain(given)]
    _check_length(entries)
    lists_options = not any(misfit(choice, entry) for entry in entries)
    if isinstance(given, list) and entries and lists_options:
        return entries
    if not misfit(choice, given):
        return [given]
    if not entries:
        raise UserError("it is empty. Name an option, or leave it out")
    return entries


def _check_length(entries: list[Any]) -> None:
    if len(entries) > MAX_OPTIONS:
        raise UserError(f"it has over {MAX_OPTIONS:,} entries, which is the limit")


def _parts(belief: Any) -> list[Any]:
    """Each is a list of two ends, or a single value."""
    belief = plain(belief)
    if not isinstance(belief, list):
        return [belief]
    if not belief:
        raise UserError("it is empty. Give (low, high) or one value, or leave it out")
    _check_length(belief)
    has_several = any(isinstance(entry, list) for entry in belief)
    return belief if has_several else [belief]


def _checked_part(parameter: Float | Int, part: Any) -> Any:
    ends = part if isinstance(part, list) else [part]
    if len(ends) not in (1, 2):
        raise UserError(f"give (low, high) or one value, not {part!r:.80}")
    are_special = [is_special(parameter, end) for end in ends]
    if all(are_special):
        return parameter.special
    if any(are_special):
        special = parameter.special
        raise UserError(
            f"the special value {special!r} is no end of a range. "
            f"Give it beside one, as in [{special!r}, [low, high]]"
        )
    low, high = _checked_end(parameter, ends[0]), _checked_end(parameter, ends[-1])
    if low > high:
        raise UserError(f"the lower end {ends[0]} is above the upper end {ends[-1]}")
    first, last = _outermost_values(parameter, low, high)
    if first > last:
        start, step = with_unit(parameter, parameter.low), with_unit(parameter, parameter.step)
        raise UserError(
            f"{part!r} has none of its values, which go from {start} in steps of {step}"
        )
    return low, high


def _checked_end(parameter: Float | Int, given: Any) -> float:
    unit = units.unit_of(given)
    if unit and not parameter.unit:
        raise UserError(f"{given} has a unit, but the bounds have none")
    if unit and parameter.unit and units.is_size(unit) != units.is_size(parameter.unit):
        raise UserError(f"{given} and the bounds need units of one kind")
    end = units.amount(given)
    number("an end", end)
    if not parameter.low <= end <= parameter.high:
        low, high = with_unit(parameter, parameter.low), with_unit(parameter, parameter.high)
        raise UserError(f"{given} is outside [{low}, {high}]")
    is_whole = isinstance(parameter, Int) and end == int(end)
    return int(end) if is_whole else float(end)


def _outermost_values(parameter: Float | Int, low: float, high: float) -> tuple[float, float]:
    """The first and the last of its values from `low` to `high`. Without any, they are reversed."""
    levels = count(parameter)
    if not levels or not parameter.step:
        return low, high
    origin, step = Fraction(parameter.low), Fraction(parameter.step)
    tolerance = _ON_GRID if isinstance(parameter, Float) else 0
    first = ceil((Fraction(low) - origin) / step - tolerance)
    last = min(floor((Fraction(high) - origin) / step + tolerance), levels - 1)
    if first > last:
        return parameter.high, parameter.low - parameter.step
    return level(parameter, first), level(parameter, last)


def beliefs_by_name(likely: Any) -> dict[str, Any]:
    """The `likely` of a tool that declares its ranges in its own way. None is no beliefs."""
    if likely is None:
        return {}
    if not isinstance(likely, Mapping) or not all(isinstance(name, str) for name in likely):
        raise UserError(
            f"`likely` maps names to beliefs, like {{'rate': [0.01, 0.1]}}, but is {likely!r:.100}"
        )
    return dict(likely)


def likely_places(options: Sequence[Any], likely: Any) -> list[int]:
    """A belief in options of any type, as the places of those in the list."""

    def places_of(wanted: Any) -> list[int]:
        return [place for place, option in enumerate(options) if same(option, wanted)]

    are_several = isinstance(likely, list | tuple | set) and not places_of(likely)
    places = []
    for wanted in likely if are_several else [likely]:
        if not places_of(wanted):
            raise UserError(f"bad `likely`: {wanted!r} is not one of {list(options)!r:.200}")
        places += places_of(wanted)
    return places


def spans(parameter: Parameter) -> list[tuple[Any, Any]]:
    """The first and the last value of each part. An option or the special value is both."""
    if isinstance(parameter, Choice):
        return [(option, option) for option in parameter.likely]
    return [
        _outermost_values(parameter, *part) if isinstance(part, list) else (part, part)
        for part in _parts(parameter.likely)
    ]


def is_likely(parameter: Parameter, value: Any) -> bool:
    """Whether the value of one entry lies inside the parameter's belief."""
    if isinstance(parameter, Choice):
        if misfit(parameter, value):
            return False
        places = [index_of(parameter, option) for option in parameter.likely]
        return index_of(parameter, value) in places
    for part in _parts(parameter.likely):
        if isinstance(part, list):
            if is_finite(value) and part[0] <= value <= part[1]:
                return True
        elif is_special(parameter, value):
            return True
    return False


def belief_text(parameter: Parameter) -> str:
    """Such as `1GB to 2GB` or `adam or sgd`."""
    if isinstance(parameter, Choice):
        return " or ".join(with_unit(parameter, option) for option in parameter.likely)
    return " or ".join(_part_text(parameter, part) for part in _parts(parameter.likely))


def _part_text(parameter: Float | Int, part: Any) -> str:
    if not isinstance(part, list):
        return with_unit(parameter, part)
    low, high = (with_unit(parameter, end).removesuffix(".0") for end in part)
    return low if low == high else f"{low} to {high}"
