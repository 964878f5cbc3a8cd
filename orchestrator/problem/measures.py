"""The units in which programs print their results, and the conversion between them."""

import re
from fractions import Fraction

CLOCK = "m:ss"  # of a time like 1:02.50, which is held in seconds
MULTIPLES = {
    **dict.fromkeys(("k", "K", "thousand"), 10**3),
    **dict.fromkeys(("M", "million"), 10**6),
    **dict.fromkeys(("G", "billion"), 10**9),
    "T": 10**12,
}
SECONDS = {
    spelling: Fraction(size)
    for size, spellings in {
        "1e-12": "ps",
        "1e-9": "ns nsec nsecs nanos nanosecond nanoseconds",
        "1e-6": "us µs μs usec usecs micros microsecond microseconds",
        "1e-3": "ms msec msecs millis millisecond milliseconds",
        "1": "s sec secs second seconds",
        "60": "m min mins minute minutes",
        "3600": "h hr hrs hour hours",
        "86400": "d day days",
    }.items()
    for spelling in spellings.split()
}
_BYTES = re.compile(r"([kKMGT]i?)?(B|[Bb]ytes?)|[KMGT]i|[kmg]b")
_PREFIXED = re.compile(
    r"([nuµμmkKMGT]?)(Hz|Wh?|J|bps|b|(?i:bits?|flops?|iops|ops?|reqs?|[qrt]ps|it|tok|tokens?))"
)
_PREFIXES = {"": "1", "m": "1e-3", "n": "1e-9"} | dict.fromkeys("uµμ", "1e-6")
_PREFIXES |= {prefix: str(size) for prefix, size in MULTIPLES.items()}


class Measured(float):
    """A number, with the unit in which it was printed. That is empty if it had none."""

    unit: str

    def __new__(cls, value: float, unit: str = "") -> "Measured":
        number = super().__new__(cls, value)
        number.unit = unit
        return number


def _simple(unit: str) -> tuple[str, Fraction] | None:
    """What a unit without a slash measures, and how much of that it is. None if it is unknown."""
    if unit in MULTIPLES:
        return "", Fraction(MULTIPLES[unit])
    if unit.lower() in SECONDS and (unit.islower() or len(unit) > 2):
        return "time", SECONDS[unit.lower()]
    if _BYTES.fullmatch(unit):
        return "bytes", Fraction(1024 ** "BKMGT".index(unit[0].upper()))
    if match := _PREFIXED.fullmatch(unit):
        return match[2].lower().removesuffix("s"), Fraction(_PREFIXES[match[1]])
    return None


def _measure(unit: str) -> tuple[list[str], Fraction]:
    """The same for any unit, such as MB/s. An unknown one measures only itself."""
    parts = [_simple(part) or (part, Fraction(1)) for part in unit.split("/")]
    size = parts[0][1]
    for _, divisor in parts[1:]:
        size /= divisor
    return [kind for kind, _ in parts], size


def is_unit(word: str) -> bool:
    """Whether a word that stands apart from a number is its unit, and not just the next word."""
    return any(map(_simple, word.split("/")))


def convert(value: float, unit: str, wanted: str) -> float | None:
    """None if the two units measure different things."""
    if value == 0 or unit == wanted or {unit, wanted} == {CLOCK, ""}:
        return value
    kinds, size = _measure("s" if unit == CLOCK else unit)
    wanted_kinds, wanted_size = _measure("s" if wanted == CLOCK else wanted)
    if kinds != wanted_kinds:
        return None
    return float(f"{value * float(size / wanted_size):.15g}")  # so 1.1 s is 1100 ms exactly
