"""Optuna's distributions as parameters. A value is a number: an option is its place in the list."""

import math
from typing import Any

from optuna.distributions import CategoricalDistribution, IntDistribution

from orchestrator.space.parameters import Choice, Float, Int, Parameter, count, index_of, level

Distribution = Any  # of floats, of ints or of options
Distributions = dict[str, Distribution]


def as_parameter(distribution: Distribution) -> Parameter:
    if isinstance(distribution, CategoricalDistribution):
        return Choice(range(len(distribution.choices)))
    kind: Any = Int if isinstance(distribution, IntDistribution) else Float
    return kind(distribution.low, distribution.high, log=distribution.log, step=distribution.step)


def position_of(distribution: Distribution, value: float) -> float:
    """Where the value lies in the range, from 0 to 1."""
    if distribution.single():
        return 0.5
    if isinstance(distribution, CategoricalDistribution):
        return value / (len(distribution.choices) - 1)
    scale = math.log if distribution.log else float
    low, high = scale(distribution.low), scale(distribution.high)
    return (scale(value) - low) / (high - low)


def value_at(distribution: Distribution, position: float) -> float:
    """The valid value that is nearest to that position."""
    if isinstance(distribution, CategoricalDistribution):
        return round(position * (len(distribution.choices) - 1))
    low, high = distribution.low, distribution.high
    value = low * (high / low) ** position if distribution.log else low + position * (high - low)
    value = min(max(value, low), high)
    if distribution.step is None:
        return value
    parameter = as_parameter(distribution)
    return level(parameter, index_of(parameter, value))


def least_taken(distribution: Distribution, wanted: float, taken: list[float]) -> float:
    """Of the values that are taken least often, the nearest to the wanted one."""
    parameter = as_parameter(distribution)
    levels = count(parameter)
    if levels is None or wanted not in taken:
        return wanted
    start = index_of(parameter, wanted)
    reach = range(max(start - len(taken), 0), min(start + len(taken) + 1, levels))
    nearest_first = sorted(reach, key=lambda index: abs(index - start))
    return min((level(parameter, index) for index in nearest_first), key=taken.count)
