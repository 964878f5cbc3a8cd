"""Ranges whose values are too close together, for their size, for a float to tell apart.

The search works on floats, in which 2**53 + 1 is 2**53. So a narrow range of large numbers is
held as distances from an origin, its lower bound: [2**53, 2**53 + 3] is searched as [0, 3].
A wide range, such as that of a 64-bit seed, gains nothing from an origin. The search lands on
some of its values only, so its constraints are checked again on the whole numbers, and whatever
needs every one of its values is refused.
"""

import math
from collections.abc import Mapping

from orchestrator.errors import UserError
from orchestrator.inputs.values import is_finite
from orchestrator.space.constraints import Constraint
from orchestrator.space.parameters import Choice, Float, Int, Parameter

EXACT_STEPS = 2**48  # within so many steps of 0, the search's rounding never mistakes a value
_EXACT_LOG_STEPS = 2**40  # a logarithm loses more digits
_FLAT_LOG = 1e-3  # a log scale is as good as linear over this share of its lower bound
_CONTINUUM_VALUES = 1000  # a range without a step should have at least so many distinct values


def _ends(parameter: Parameter) -> tuple[float, float]:
    """The least and the greatest number that the parameter can take."""
    if not isinstance(parameter, Choice):
        return parameter.low, parameter.high
    numbers = [option for option in parameter.options if is_finite(option)]
    return min(numbers, default=0), max(numbers, default=0)


def is_whole(parameter: Parameter) -> bool:
    """Whether all its values are whole numbers."""
    if isinstance(parameter, Choice):
        return all(isinstance(option, int) for option in parameter.options)
    return isinstance(parameter, Int)


def origin_of(parameter: Parameter) -> float:
    """The number from which its values are measured: 0, unless they are large and close."""
    low, high = _ends(parameter)
    size = max(abs(low), abs(high))
    return low if _needs_origin(parameter, size, width=high - low) else 0


def _needs_origin(parameter: Parameter, size: float, width: float) -> bool:
    """Whether floats would blur its values, and it is narrow enough for an origin to help."""
    if isinstance(parameter, Choice):
        return is_large(parameter) and width < size / 2
    if isinstance(parameter, Int) and size > EXACT_STEPS and width < size * _FLAT_LOG:
        return True
    gap = parameter.step or width / _CONTINUUM_VALUES
    if parameter.log:
        return 0 < gap < size / _EXACT_LOG_STEPS and width < size * _FLAT_LOG
    return 0 < gap < size / EXACT_STEPS and width < size / 2


def is_large(parameter: Parameter) -> bool:
    """Whether it has whole numbers that sums of floats could round."""
    return is_whole(parameter) and max(map(abs, _ends(parameter))) > EXACT_STEPS


def is_wide(parameter: Parameter) -> bool:
    """Whether, even with its origin, it has more steps than the search can tell apart."""
    if isinstance(parameter, Choice) or not parameter.step:
        return False
    origin = origin_of(parameter)
    reach = max(abs(parameter.low - origin), abs(parameter.high - origin))
    return reach / parameter.step > EXACT_STEPS


def check_step(parameter: Parameter) -> None:
    """Refuses a narrow grid of floats whose neighbours would be the same float."""
    if not (isinstance(parameter, Float) and parameter.step and origin_of(parameter)):
        return
    finest = math.ulp(max(abs(parameter.low), abs(parameter.high)))
    if parameter.step < finest:
        raise UserError(
            f"floats near {parameter.high!r} are {finest!r} apart, so the step cannot be "
            f"{parameter.step!r}. Use a larger step, or an int"
        )


def is_blurred(rule: Constraint, axes: Mapping[str, Parameter]) -> bool:
    """Whether the constraint is on whole numbers of a wide range, and floats may misjudge it."""
    used = [axes[axis] for axis in rule.axes]
    if not all(map(is_whole, used)) or not any(map(is_wide, used)):
        return False
    rise, fall = _reach(rule, axes)
    # Where the sum is near the bound, its terms are no larger than this in all.
    size = min(abs(rule.bound) + 2 * min(rise, fall), rise + fall)
    return size > EXACT_STEPS


def leeway(rule: Constraint, axes: Mapping[str, Parameter]) -> float:
    """How far the search may overstep a constraint that is checked again without rounding.

    Without this room, rounding could hide a valid point from that check.
    """
    if not rule.exact:
        return 0.0
    used = [axes[axis] for axis in rule.axes]
    if not all(map(is_whole, used)) or any(map(is_wide, used)):
        return 0.0
    size = sum(_reach(rule, axes))
    return size / EXACT_STEPS if size > EXACT_STEPS else 0.0


def _reach(rule: Constraint, axes: Mapping[str, Parameter]) -> tuple[float, float]:
    """The most that the positive terms can add up to, and the most that the negative ones can."""
    rise = fall = 0.0
    for factors, coefficient in rule.coefficients.items():
        least = most = coefficient
        for axis in factors:
            origin = origin_of(axes[axis])
            low, high = (end - origin for end in _ends(axes[axis]))
            corners = [least * low, least * high, most * low, most * high]
            least, most = min(corners), max(corners)
        rise += max(most, 0)
        fall -= min(least, 0)
    return rise, fall
