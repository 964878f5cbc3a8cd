"""Sizes and durations, such as 128MB and 10ms. A size is held in bytes, a duration in seconds."""

import re
from fractions import Fraction
from typing import Any

from orchestrator.errors import UserError


def _size_units() -> dict[str, int]:
    """Each spelling with its bytes. As in servers' config files, kB and KiB are both 1024."""
    sizes = {"B": 1}
    for power, upper in enumerate("KMGT", start=1):
        lower = upper.lower()
        spellings = upper, lower, f"{upper}B", f"{lower}B", f"{lower}b", f"{upper}iB", f"{upper}i"
        sizes |= dict.fromkeys(spellings, 1024**power)
    del sizes["m"]  # it is minutes
    return sizes


_SIZES = _size_units()
_TIMES = {
    "ns": "1e-9",
    "us": "1e-6",
    "ms": "1e-3",
    "s": "1",
    "m": "60",
    "min": "60",
    "h": "3600",
    "d": "86400",
}
UNITS = {unit: Fraction(size) for unit, size in (_SIZES | _TIMES).items()}
# A number and up to three letters, such as 1.5GB. The exponent of 1e-3 is not a unit.
QUANTITY = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?) ?(?![eE][-+])([A-Za-z]{1,3})(?![\w.])")

_TIME_PART = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_TIMES)})(?![a-z]) ?")


def _time_parts(value: Any) -> list[tuple[str, str]]:
    """The counts and the units of a duration such as 15min or 1h30m. Anything else has none."""
    if not isinstance(value, str) or _TIME_PART.sub("", value.strip()):
        return []
    return _TIME_PART.findall(value)


def seconds_in(text: str) -> float | None:
    """For text that can only be a time, so it may have capitals or no unit. None if it is none."""
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    return amount(text.lower()) if _time_parts(text.lower()) else None


def is_size(unit: str) -> bool:
    return unit in _SIZES


def unit_of(value: Any) -> str | None:
    """The unit of a text like 128MB, and None for anything that is not a number with a unit."""
    if parts := _time_parts(value):
        return parts[-1][1]  # the minutes of 1h30m
    if not isinstance(value, str):
        return None
    match = QUANTITY.fullmatch(value.strip())
    if match is None:
        return None
    unit = match[2]
    if unit not in UNITS:
        raise UserError(f"{value!r}: the units are B, kB, MB, GB, TB, {', '.join(_TIMES)}")
    return unit


def amount(value: Any) -> Any:
    """The value in bytes or seconds. Anything without a unit is returned as it is."""
    if parts := _time_parts(value):
        return float(sum(Fraction(count) * UNITS[unit] for count, unit in parts))
    unit = unit_of(value)
    if unit is None:
        return value
    digits = value.strip().removesuffix(unit).strip()
    exact = Fraction(digits) * UNITS[unit]
    return int(exact) if is_size(unit) and exact.denominator == 1 else float(exact)


def count_of(value: float, unit: str) -> int | float:
    """How many of the unit make so many bytes or seconds."""
    exact = Fraction(str(value)) / UNITS[unit]
    return int(exact) if exact.denominator == 1 else float(exact)
