"""Checks a parameter as the user wrote it, and brings its fields into plain types.

A `Space` does this, and not the parameter itself, so that an error can give the parameter's name.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from orchestrator.errors import UserError
from orchestrator.inputs.names import one_of
from orchestrator.inputs.values import is_finite, number, switch, whole
from orchestrator.space import units
from orchestrator.space.beliefs import checked_belief
from orchestrator.space.options import boxed, unboxed
from orchestrator.space.parameters import (
    MAX_OPTIONS,
    MAX_PARAMETERS,
    NO_DEFAULT,
    Choice,
    Float,
    Int,
    Parameter,
    member,
    plain,
    same,
)


@contextmanager
def about(name: str) -> Iterator[None]:
    """Puts the parameter's name before any error of the user's that is raised inside."""
    try:
        yield
    except UserError as error:
        raise UserError(f"parameter {name!r}: {error}") from None


def checked(parameter: Parameter) -> Parameter:
    """The parameter with its fields in plain types, or an error."""
    if isinstance(parameter, Choice):
        options = _checked_options(parameter.options)
        ordered = switch("ordered", parameter.ordered)
        parameter = replace(parameter, options=options, ordered=ordered)
    else:
        parameter = _checked_range(_in_base_units(parameter))
    if parameter.unit is not None:
        one_of("unit", parameter.unit, units.UNITS)
    size = _checked_size(parameter)
    default = _checked_default(parameter, size)
    when = _checked_when(parameter.when)
    likely = checked_belief(parameter)
    return replace(parameter, size=size, default=default, when=when, likely=likely)


def _checked_size(parameter: Parameter) -> int | None:
    if parameter.size is None:
        return None
    options = parameter.options if isinstance(parameter, Choice) else ()
    has_boxes = any(isinstance(option, dict) for option in options)
    if parameter.size and has_boxes:
        raise UserError("a vector's options must be single values")
    return whole("size", parameter.size, 1, MAX_PARAMETERS)


def _checked_default(parameter: Parameter, size: int | None) -> Any:
    """A vector's default becomes a list, also where one value was given for all its entries."""
    if parameter.default is NO_DEFAULT:
        return NO_DEFAULT
    if size is None:
        return _default_entry(parameter, parameter.default)
    default = plain(parameter.default)
    entries = default if isinstance(default, list) else [default] * size
    if len(entries) != size:
        raise UserError(f"the default has {len(entries)} entries, not {size}")
    return [_default_entry(parameter, entry) for entry in entries]


def _default_entry(parameter: Parameter, value: Any) -> Any:
    try:
        return member(parameter, value)
    except UserError as error:
        raise UserError(f"bad default: {error}") from None


def _checked_when(when: Any) -> dict[str, list[Any]] | None:
    """Each parent gets a list of values, also where a single one was given."""
    if when is None:
        return None
    if not isinstance(when, Mapping):
        raise UserError(f"`when` maps other parameters to their values, but is {when!r}")
    listed = {}
    for parent, given in when.items():
        values = plain(given)
        listed[parent] = values if isinstance(values, list) else [values]
    return listed or None


def _checked_options(options: Any) -> list[Any]:
    if isinstance(options, tuple | range | np.ndarray) and np.iterable(options):
        options = list(options)
    if not isinstance(options, list) or not 0 < len(options) <= MAX_OPTIONS:
        raise UserError(f"a choice needs a list of 1 to {MAX_OPTIONS:,} options")
    options = list(map(boxed, options))
    for index, option in enumerate(options):
        if any(same(option, earlier) for earlier in options[:index]):
            raise UserError(f"the option {option!r} is repeated")
    return options


def _in_base_units(parameter: Float | Int) -> Float | Int:
    """Turns a range like "1MB" to "8GB" into bytes, and one like "10ms" to "2s" into seconds.

    Its values are then the whole numbers of the smallest unit that it was written with.
    """
    written = {name: getattr(parameter, name) for name in ("low", "high", "step", "default")}
    used = [unit for unit in map(units.unit_of, written.values()) if unit]
    if not used:
        return parameter
    _check_units(parameter, used)
    smallest = min(used, key=units.UNITS.__getitem__)
    if not units.unit_of(parameter.step):
        written["step"] = f"{parameter.step or 1}{smallest}"
    amounts = {name: units.amount(value) for name, value in written.items()}
    converted: dict[str, Any] = vars(parameter) | amounts | {"unit": smallest}
    return Int(**converted) if units.is_size(smallest) else Float(**converted)


def _check_units(parameter: Float | Int, used: list[str]) -> None:
    """Only a bound of 0 may go without a unit."""
    lacks_unit = any(end != 0 and not units.unit_of(end) for end in (parameter.low, parameter.high))
    mixes_sizes_and_times = len(set(map(units.is_size, used))) > 1
    if lacks_unit or mixes_sizes_and_times:
        raise UserError(
            f"both bounds need units of one kind, not {parameter.low}, {parameter.high}"
        )


def _checked_range(parameter: Float | Int) -> Float | Int:
    read: Any = whole if isinstance(parameter, Int) else number
    low = read("the lower bound", parameter.low)
    high = read("the upper bound", parameter.high)
    is_continuum = isinstance(parameter, Float) and parameter.step is None
    step: Any = None if is_continuum else read("step", parameter.step)
    if low > high:
        raise UserError(f"the lower bound {low} is above the upper bound {high}")
    if not isinstance(parameter.log, bool):
        raise UserError(f"log must be true or false, not {parameter.log!r}")
    if parameter.log and low <= 0:
        raise UserError(f"a log scale needs a lower bound above 0, not {low}")
    if step is not None and step <= 0:
        raise UserError(f"step must be above 0, not {step}")
    special = _checked_special(parameter.special, low, high)
    return replace(parameter, low=low, high=high, step=step, special=special)


def _checked_special(special: Any, low: float, high: float) -> Any:
    if special is NO_DEFAULT:
        return special
    special = boxed(special)
    is_inside = is_finite(special) and low <= special <= high
    if isinstance(special, dict) or is_inside:
        raise UserError(f"`special` must be one value outside the range, not {unboxed(special)!r}")
    if low == high:
        raise UserError("a range of one value with a `special` one is a choice")
    return special
