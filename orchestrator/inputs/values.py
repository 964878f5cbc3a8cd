"""Checks a number or a switch. Each error begins with `what`, the user's name for the value."""

import math
from numbers import Real
from typing import Any

from orchestrator.errors import UserError

_TRUE = "true", "yes", "on", "1"
_FALSE = "false", "no", "off", "0", "none"


def is_finite(value: Any) -> bool:
    """Whether it is a finite number. A boolean is not one."""
    if type(value) is float:  # the usual case, and far quicker than asking `Real`
        return math.isfinite(value)
    try:
        return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    except OverflowError:  # an int beyond any float
        return False


def number(what: str, value: Any, least: float = -math.inf) -> float:
    """The value as a finite float."""
    if not is_finite(value):
        raise UserError(f"{what} must be a finite number, not {value!r}")
    if float(value) < least:
        raise UserError(f"{what} must be at least {least:g}, not {value!r}")
    return float(value)


def whole(what: str, value: Any, least: float = -math.inf, most: float = math.inf) -> int:
    """The value as an int."""
    if not is_finite(value) or not number(what, value, least).is_integer():
        raise UserError(f"{what} must be a whole number, not {value!r}")
    if int(value) > most:
        raise UserError(f"{what} must be at most {most:,.0f}, not {value!r}")
    return int(value)


def switch(what: str, value: Any) -> bool:
    """True or false, however a config spells them."""
    word = str(value).lower()
    if word not in _TRUE + _FALSE:
        raise UserError(f"{what} must be true or false, not {value!r}")
    return word in _TRUE
