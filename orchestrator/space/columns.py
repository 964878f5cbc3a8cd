"""One parameter as columns of numbers. Those of a range are measured from its origin."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from orchestrator.errors import UserError
from orchestrator.inputs.values import is_finite
from orchestrator.space.magnitudes import origin_of
from orchestrator.space.parameters import (
    NO_DEFAULT,
    Choice,
    Float,
    Int,
    Parameter,
    count,
    index_of,
    is_special,
    level,
)


class Column(NamedTuple):
    """The numbers that one column can hold."""

    low: float
    high: float
    step: float  # 0 for a continuum
    log: bool


def width_of(parameter: Parameter) -> int:
    """How many columns one entry takes: one, or one for each of three or more unordered options."""
    if isinstance(parameter, Choice) and not parameter.ordered and len(parameter.options) > 2:
        return len(parameter.options)
    return 1


def column_of(parameter: Parameter) -> Column:
    """Describes the parameter's columns, which are all alike."""
    if isinstance(parameter, Choice):
        is_one_hot = width_of(parameter) > 1
        return Column(0, 1 if is_one_hot else len(parameter.options) - 1, step=1, log=False)
    levels = count(parameter)
    high = level(parameter, levels - 1) if levels else parameter.high
    origin = origin_of(parameter)
    log = parameter.log and not origin  # over so narrow a range, the two scales are alike
    return Column(parameter.low - origin, high - origin, parameter.step or 0, log)


def stand_in(parameter: Parameter) -> float:
    """A number well below the range that stands for its special value. NaN if it has none."""
    if isinstance(parameter, Choice) or parameter.special is NO_DEFAULT:
        return np.nan
    low = parameter.low - origin_of(parameter)
    return low - 1 - abs(low) - (parameter.step or 0)


def numbers_of(parameter: Parameter, value: Any) -> list[float]:
    """What a valid value puts in the parameter's columns."""
    if isinstance(parameter, Choice):
        index = index_of(parameter, value)
        width = width_of(parameter)
        if width == 1:
            return [index]
        return [float(place == index) for place in range(width)]
    if is_special(parameter, value):
        return [stand_in(parameter)]
    return [value - origin_of(parameter)]


def nearest_numbers(parameter: Parameter, value: Any) -> list[float]:
    """Like `numbers_of`, for a value from another version of the space.

    A missing value, given as `NO_DEFAULT`, is NaN. An option that is gone favours none of today's.
    """
    width = width_of(parameter)
    if value is NO_DEFAULT:
        return [np.nan] * width
    if not isinstance(parameter, Choice):
        has_number = is_finite(value) or is_special(parameter, value)
        return numbers_of(parameter, value) if has_number else [np.nan]
    try:
        return numbers_of(parameter, value)
    except UserError:
        return [0.0] * width if width > 1 else [0.5]


def value_of(parameter: Parameter, numbers: list[float]) -> Any:
    """The inverse of `numbers_of`."""
    if not isinstance(parameter, Choice):
        return _value_in_range(parameter, numbers[0])
    is_one_hot = len(numbers) > 1
    index = numbers.index(1.0) if is_one_hot else int(numbers[0])
    return parameter.options[index]


def _value_in_range(parameter: Float | Int, number: float) -> Any:
    if number == stand_in(parameter):
        return parameter.special
    origin = origin_of(parameter)
    levels = count(parameter)
    if not levels:
        return min(origin + number, parameter.high) if origin else number

    # As floats, the ends of a wide range may be rounded inwards, so they are looked for first.
    last = level(parameter, levels - 1)
    if number >= float(last - origin):
        return last
    if number <= float(parameter.low - origin):
        return level(parameter, 0)
    index = index_of(parameter, Fraction(origin) + Fraction(number))
    return level(parameter, min(max(index, 0), levels - 1))


def offset_of(parameter: Float | Int, value: Any) -> float:
    """A number's distance from the range's origin, and NaN for any other value."""
    if not is_finite(value) or is_special(parameter, value):
        return np.nan
    return float(value - origin_of(parameter))


def option_numbers(choice: Choice) -> np.ndarray:
    """The options as a constraint sees them: as distances from the origin."""
    origin = origin_of(choice)
    return np.array([option - origin for option in choice.options], dtype=float)
