"""Sizes and durations, such as 128MB and 10ms. A size is held in bytes, a duration in seconds."""

import re
from fractions import Fraction
from typing import Any

from orchestrator.errors import UserError

_SIZES = {"B": 1} | {
    spelling: 1024 ** (power + 1)
    for power, letter in enumerate("KMGT")
    for spelling in (
        letter,
        letter.lower(),
        f"{letter}B",
        f"{letter.lower()}B",
        f"{letter.lower()}b",
        f"{letter}iB",
        f"{letter}i",
    )
    if spelling != "m"  # which could be minutes
}
_TIMES = {
    "ns": "1e-9",
    "us": "1e-6",
    "ms": "1e-3",
    "s": "1",
    "min": "60",
    "h": "3600",
    "d": "86400",
}
UNITS = {unit: Fraction(amount) for unit, amount in [*_SIZES.items(), *_TIMES.items()]}
QUANTITY = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?) ?(?![eE][-+])([A-Za-z]{1,3})(?![\w.])")


def is_size(unit: str) -> bool:
    return unit in _SIZES


def unit_of(value: Any) -> str | None:
    """None unless it is a number with a unit."""
    if not (match := isinstance(value, str) and QUANTITY.fullmatch(value.strip())):
        return None
    if match[2] not in UNITS:
        raise UserError(f"{value!r}: the units are B, kB, MB, GB, TB, {', '.join(_TIMES)}")
    return match[2]


def amount(value: Any) -> Any:
    """In bytes or seconds. Anything without a unit is returned as it is."""
    if not (unit := unit_of(value)):
        return value
    exact = Fraction(value.strip().removesuffix(unit).strip()) * UNITS[unit]
    return int(exact) if is_size(unit) and exact.denominator == 1 else float(exact)


def count_of(value: float, unit: str) -> int | float:
    """How many of the unit."""
    exact = Fraction(str(value)) / UNITS[unit]
    return int(exact) if exact.denominator == 1 else float(exact)
