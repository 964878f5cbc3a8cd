"""One parameter as columns of numbers. Those of a range are measured from its origin."""

from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np

from orchestrator.errors import UserError, is_finite
from orchestrator.space import parameters as kinds
from orchestrator.space.magnitudes import origin_of
from orchestrator.space.parameters import NO_DEFAULT, Choice, Float, Int, Parameter


def width_of(parameter: Parameter) -> int:
    options = (
        len(parameter.options) if isinstance(parameter, Choice) and not parameter.ordered else 1
    )
    return options if options > 2 else 1


def stand_in(parameter: Parameter) -> float:
    """The number for its special value, or NaN."""
    if isinstance(parameter, Choice) or parameter.special is NO_DEFAULT:
        return np.nan
    low = parameter.low - origin_of(parameter)
    return low - 1 - abs(low) - (parameter.step or 0)


def numbers_of(parameter: Parameter, value: Any) -> list[float]:
    """What a valid value puts in its columns."""
    if not isinstance(parameter, Choice):
        if kinds.is_special(parameter, value):
            return [stand_in(parameter)]
        return [value - origin_of(parameter)]
    index, width = kinds.index_of(parameter, value), width_of(parameter)
    return [float(i == index) for i in range(width)] if width > 1 else [index]


def value_of(parameter: Float | Int, number: float) -> Any:
    """The inverse of `numbers_of`, for a range."""
    if number == stand_in(parameter):
        return parameter.special
    origin, levels = origin_of(parameter), kinds.count(parameter)
    if not levels:
        return min(origin + number, parameter.high) if origin else number
    last = kinds.level(parameter, levels - 1)
    if number >= float(last - origin):  # as floats, the ends of a wide range may be rounded inwards
        return last
    if number <= float(parameter.low - origin):
        return kinds.level(parameter, 0)
    index = kinds.index_of(parameter, Fraction(origin) + Fraction(number))
    return kinds.level(parameter, min(max(index, 0), levels - 1))


def offset_of(parameter: Float | Int, value: Any) -> float:
    """A number's distance from the range's origin, and NaN for any other value."""
    if not is_finite(value) or kinds.is_special(parameter, value):
        return np.nan
    return float(value - origin_of(parameter))


def option_numbers(choice: Choice) -> np.ndarray:
    """Its options as a constraint sees them."""
    origin = origin_of(choice)
    return np.array([option - origin for option in choice.options], dtype=float)


def nearest_numbers(parameter: Parameter, flat: Mapping[str, Any], axis: str) -> list[float]:
    """The same for any value. An option that is gone is none of today's."""
    value, width = flat.get(axis, NO_DEFAULT), width_of(parameter)
    if value is NO_DEFAULT or not (
        isinstance(parameter, Choice) or is_finite(value) or kinds.is_special(parameter, value)
    ):
        return [np.nan] * width
    with suppress(UserError):
        return numbers_of(parameter, value)
    return [0.0] * width if width > 1 else [0.5]


def misfit(parameter: Parameter, value: Any) -> str | None:
    try:
        kinds.member(parameter, value)
    except UserError as error:
        return str(error)
    return None


def column_of(parameter: Parameter) -> tuple[float, float, float, bool]:
    """The lowest and highest value, the step and the scale of each of its columns."""
    if isinstance(parameter, Choice):
        return 0, len(parameter.options) - 1 if width_of(parameter) == 1 else 1, 1, False
    levels = kinds.count(parameter)
    high = kinds.level(parameter, levels - 1) if levels else parameter.high
    origin = origin_of(parameter)
    log = parameter.log and not origin  # over so narrow a range, the two scales are alike
    return parameter.low - origin, high - origin, parameter.step or 0, log
