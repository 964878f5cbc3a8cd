"""One parameter as columns of numbers."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from orchestrator.errors import UserError, is_finite
from orchestrator.space import parameters as kinds
from orchestrator.space.parameters import NO_DEFAULT, Choice, Parameter


def width_of(parameter: Parameter) -> int:
    options = (
        len(parameter.options) if isinstance(parameter, Choice) and not parameter.ordered else 1
    )
    return options if options > 2 else 1


def stand_in(parameter: Parameter) -> float:
    """The number for its special value, or NaN."""
    if isinstance(parameter, Choice) or parameter.special is NO_DEFAULT:
        return np.nan
    return parameter.low - 1 - abs(parameter.low) - (parameter.step or 0)


def numbers_of(parameter: Parameter, value: Any) -> list[float]:
    """What a valid value puts in its columns."""
    if not isinstance(parameter, Choice):
        return [stand_in(parameter) if kinds.is_special(parameter, value) else value]
    index, width = kinds.index_of(parameter, value), width_of(parameter)
    return [float(i == index) for i in range(width)] if width > 1 else [index]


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
    return parameter.low, high, parameter.step or 0, parameter.log
